//! A draft as the text of a scenario file.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::Draft;
use super::expectation::split_name;
use super::secrets::{HIDDEN, hashed, hide_secrets};
use super::tree::{Node, Origin, Value};
use crate::import::CONFIG_FORMATS;

impl Draft {
    /// The text of a file in `folder` that stands for the same scenario.
    pub fn to_toml(&self, folder: &Path) -> String {
        let mut root = self.root.clone();
        let rebase = |node: &mut Node| {
            node.value = Value::Text(seen_from(folder, &node.file()).display().to_string())
        };
        for (_, group) in root.get_mut("traffic").into_iter().flat_map(Node::entries_mut) {
            let files = group.get_mut("arrivals").and_then(|arrivals| arrivals.get_mut("files"));
            files.into_iter().flat_map(Node::items_mut).for_each(rebase);
            let join = group.get_mut("arrivals").and_then(|arrivals| arrivals.get_mut("join"));
            join.into_iter().for_each(rebase);
        }
        for (_, policy) in root.get_mut("policy").into_iter().flat_map(Node::entries_mut) {
            for format in CONFIG_FORMATS {
                policy.get_mut(format.name).into_iter().for_each(rebase);
            }
        }
        // A policy with no name is written under its text as it now is.
        let baseline =
            self.baseline_position().and_then(|position| self.section("policy").nth(position));
        if let (Some(node), Some((name, policy))) = (root.get_mut("baseline"), baseline) {
            node.value = Value::Text(self.shown_name(name, policy));
        }
        for line in root.get_mut("expect").into_iter().flat_map(Node::items_mut) {
            line.value = Value::Text(self.shown_expectation(&line.spelled()));
        }
        let mut text = String::new();
        let sections = ["traffic", "backend", "policy"];
        write_table(&mut text, None, root.entries().filter(|(key, _)| !sections.contains(key)));
        for (section, node) in
            sections.iter().filter_map(|section| Some((*section, root.get(section)?)))
        {
            if section == "backend" {
                write_table(&mut text, Some(section), node.entries());
                continue;
            }
            for (name, table) in node.entries() {
                let name = if section == "policy" {
                    self.shown_name(name, table)
                } else {
                    name.to_owned()
                };
                write_table(
                    &mut text,
                    Some(&format!("{section}.{}", toml_key(&name))),
                    table.entries(),
                );
            }
        }
        text.trim_start().to_owned()
    }

    /// An expectation, with the policy that it names under the name that results give it.
    pub(super) fn shown_expectation(&self, text: &str) -> String {
        let policies: Vec<_> = self.section("policy").collect();
        match split_name(text.trim(), policies.iter().map(|(name, _)| *name)) {
            Some((at, rest)) => {
                format!("{}.{rest}", self.shown_name(policies[at].0, policies[at].1))
            }
            None => text.trim().to_owned(),
        }
    }

    /// The value for a path with its API keys and sessions masked, or `None` if it has none.
    pub(crate) fn masked_value(path: &str, value: &str) -> Option<String> {
        // The last two parts of the path say whether it is a field of a filter.
        let mut parts = path.rsplit('.');
        let (key, parent) = (parts.next()?, parts.next().unwrap_or_default());
        let at = Origin::argument("vary", value);
        let mut table = at.table([(parent, at.table([(key, at.typed(value).ok()?)]))]);
        let mut has_secrets = false;
        hide_secrets(&mut table, &mut |secret| {
            has_secrets = true;
            hashed(secret)
        });
        has_secrets.then(|| table.or_self(parent).or_self(key).spelled())
    }

    /// The lines of a scenario file that hold the settings at these paths.
    pub(crate) fn settings_as_toml(&self, paths: &[&str]) -> String {
        let (mut text, mut written) = (String::new(), IndexSet::new());
        for mut address in paths.iter().flat_map(|path| self.addresses(path)) {
            let has_name = ["traffic", "policy", "tier"].contains(&address[0].as_str());
            address.truncate(if has_name { 3 } else { 2 });
            let node = address.iter().try_fold(&self.root, |node, key| node.get(key));
            if let (Some(node), Some((key, table))) = (node, address.split_last())
                && written.insert(address.clone())
            {
                let header =
                    table.iter().map(|key| toml_key(key)).reduce(|all, key| all + "." + &key);
                let mut node = node.clone();
                hide_secrets(&mut node, &mut |_| HIDDEN.to_owned());
                write_table(&mut text, header.as_deref(), [(key.as_str(), &node)].into_iter());
            }
        }
        text.trim().to_owned()
    }

    /// The same scenario with a made-up name for each API key and session that it spells out.
    pub(crate) fn to_shareable_toml(&self) -> String {
        let mut shareable = self.clone();
        let mut secrets = IndexSet::new();
        let mut stand_in =
            |secret: &str| format!("secret-{}", secrets.insert_full(secret.to_owned()).0 + 1);
        hide_secrets(&mut shareable.root, &mut stand_in);
        shareable.to_toml(Path::new("."))
    }
}

fn seen_from(folder: &Path, file: &Path) -> PathBuf {
    let real = |path: &Path| {
        // The folder may be one that saving is about to create.
        let path = Path::new(".").join(path);
        path.canonicalize().or_else(|_| std::path::absolute(path)).ok()
    };
    let relative =
        || pathdiff::diff_paths(real(file.parent()?)?.join(file.file_name()?), real(folder)?);
    relative().filter(|_| file.is_relative() && file != "-").unwrap_or_else(|| file.to_owned())
}

fn toml_key(name: &str) -> String {
    let line = toml::Table::from_iter([(name.to_owned(), 0.into())]).to_string();
    line.trim_end().trim_end_matches('0').trim_end_matches([' ', '=']).to_owned()
}

/// Nested settings stay inline, as people write them.
fn write_table<'a>(
    text: &mut String,
    header: Option<&str>,
    entries: impl Iterator<Item = (&'a str, &'a Node)>,
) {
    if let Some(header) = header {
        let _ = writeln!(text, "\n[{header}]");
    }
    for (key, node) in entries {
        let _ = writeln!(text, "{} = {}", toml_key(key), node.to_toml());
    }
}
