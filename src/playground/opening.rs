//! Makes a scenario for the files that were dropped on the page.

use std::path::Path;

use indexmap::IndexSet;
use toml::{Table, Value};

use super::script::replays_a_log;
use super::workspace::Workspace;
use crate::import::{CONFIG_FORMATS, ConfigFormat, ReadOptions};
use crate::model::{Error, ErrorKind, FileSystem};
use crate::scenario::{Draft, Loader};
use crate::study;

const CONFIG_EXTENSIONS: [&str; 6] = ["conf", "cfg", "yaml", "yml", "toml", "template"];

/// A limit to start from, for traffic that has no policy.
pub fn first_policy(draft: &Draft, loader: Loader) -> Result<String, Error> {
    let scenario = loader.one(draft.clone().policy("none")?)?;
    Ok(study::traffic_profile(&scenario).first_policy())
}

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// The text of a dropped scenario. Other TOML may be a proxy's configuration.
fn as_scenario(workspace: &Workspace, name: &str) -> Option<String> {
    if !has_extension(name, &["toml"]) {
        return None;
    }
    let text = workspace.files.read_text(&workspace.folder().join(name)).ok()?;
    let is_scenario = |table: Table| table.contains_key("traffic") || table.contains_key("policy");
    text.parse().map_or(true, is_scenario).then_some(text)
}

/// A dropped file or folder that is a proxy's configuration.
struct DroppedConfig<'a> {
    name: &'a str,
    format: &'static ConfigFormat,
    /// The files that it reads, such as those that it includes.
    reads: Vec<std::path::PathBuf>,
}

/// `files` are the names of the file itself, or of those in the folder.
fn as_config<'a>(
    workspace: &Workspace,
    name: &'a str,
    files: &[&str],
) -> Option<DroppedConfig<'a>> {
    let path = workspace.folder().join(name);
    let mut errors = Vec::new();
    for format in CONFIG_FORMATS {
        match (format.read)(&path, &ReadOptions::default(), &*workspace.files) {
            Ok(config) if config.limits.is_empty() => {}
            Ok(config) => return Some(DroppedConfig { name, format, reads: config.files }),
            Err(error) => errors.push((format, error)),
        }
    }
    if !files.iter().any(|file| has_extension(file, &CONFIG_EXTENSIONS)) {
        return None;
    }
    // It still becomes a policy, so that the page shows the error and its cure. The program is the
    // one that the name gives, or else the one whose reader came furthest.
    let likeliest = errors.iter().rev().max_by_key(|(format, error)| {
        (name.contains(format.name), error.kind() == ErrorKind::Unsupported, error.line().is_some())
    });
    let format = likeliest.map_or(&CONFIG_FORMATS[0], |(format, _)| format);
    Some(DroppedConfig { name, format, reads: Vec::new() })
}

/// Whether a scenario names this file or folder, or something in it.
fn is_named(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => Path::new(text.trim_start_matches("./")).starts_with(name),
        Value::Array(items) => items.iter().any(|item| is_named(item, name)),
        Value::Table(table) => table.values().any(|item| is_named(item, name)),
        _ => false,
    }
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Table::from_iter(entries.map(|(key, value)| (key.to_owned(), value))).into()
}

/// A dropped scenario replaces the current one, logs replace its traffic, and configurations
/// replace its policies. Files that the current scenario uses already leave it as it is.
pub fn scenario_for(
    workspace: &Workspace,
    current: &str,
    names: &[String],
) -> Result<String, Error> {
    if let Some(text) = names.iter().find_map(|name| as_scenario(workspace, name)) {
        return Ok(text);
    }
    let mut scenario: Table = current.parse().unwrap_or_default();
    let top = |name: &'_ str| name.split('/').next().unwrap_or(name).to_owned();
    let mut dropped: IndexSet<_> = names.iter().map(|name| top(name)).collect();
    let whole = Value::from(scenario.clone());
    let within = |item: &str| -> Vec<&str> {
        names.iter().filter(|name| top(name) == item).map(String::as_str).collect()
    };
    let items = dropped.clone();
    let configs: Vec<_> =
        items.iter().filter_map(|name| as_config(workspace, name, &within(name))).collect();
    let is_included = |name: &str| {
        let path = workspace.folder().join(name);
        let mut others = configs.iter().filter(|config| config.name != name);
        others.any(|config| config.reads.iter().any(|file| file.starts_with(&path)))
    };
    dropped.retain(|name| !is_included(name) && configs.iter().all(|config| config.name != name));
    let logs: Vec<_> = dropped.iter().flat_map(|item| within(item)).collect();
    let policies: Table = (configs.iter().filter(|config| !is_included(config.name)))
        .map(|config| (config.name.to_owned(), table([(config.format.name, config.name.into())])))
        .collect();

    let inputs = workspace.build(current).map(|built| built.inputs).unwrap_or_default();
    let is_in_use =
        |name: &str| is_named(&whole, name) || inputs.contains(&workspace.folder().join(name));
    if dropped.iter().chain(policies.keys()).all(|name| is_in_use(name)) {
        return Ok(current.to_owned());
    }

    let entries =
        |key: &str| whole.get(key).and_then(Value::as_table).into_iter().flat_map(Table::values);
    let names_config =
        |policy: &Value| CONFIG_FORMATS.iter().any(|format| policy.get(format.name).is_some());
    // A lesson's policies are about its own traffic, but the user's are kept for their next log.
    let keeps_policies = entries("policy").any(names_config)
        || entries("traffic").filter_map(Value::as_table).any(replays_a_log);
    scenario.retain(|key, _| !["description", "expect", "baseline"].contains(&key));
    if !logs.is_empty() {
        scenario.retain(|key, _| key == "policy" && keeps_policies);
        let arrivals = table([("kind", "log".into()), ("files", logs.into())]);
        scenario.insert("traffic".to_owned(), table([("log", table([("arrivals", arrivals)]))]));
    }
    if !policies.is_empty() {
        scenario.insert("policy".to_owned(), policies.into());
    }
    let mut draft = workspace.draft(&scenario.to_string())?;
    if !draft.has_policies() {
        // If the log cannot be read, the run says why, and the text is there to add the cure to.
        let policy = first_policy(&draft, workspace.loader());
        draft.policy(policy.as_deref().unwrap_or("token-bucket 1/s burst=10"))?;
    }
    Ok(draft.renamed_policies().to_toml(workspace.folder()))
}
