//! Groups a scenario's controls by limit, traffic group and backend.

use toml::{Table, Value};

use super::controls::{SettingPlace, spelled};
use super::protocol::{Control, ControlSection};

const MOST_SECTIONS: usize = 60;

/// What the controls need to know that the text does not say.
pub struct ControlContext<'a> {
    /// The name to show for each policy, in order.
    pub policy_names: &'a [String],
    /// The fields that a limit can use as its key.
    pub keys: &'a [String],
    /// Gives the sections for the configuration of the policy with this position and written name.
    pub of_config: &'a dyn Fn(usize, &str) -> Vec<ControlSection>,
}

fn bare(title: &str, controls: Vec<Control>) -> ControlSection {
    ControlSection { title: title.to_owned(), notes: Vec::new(), controls }
}

fn section(
    title: &str,
    at: &SettingPlace,
    table: &Table,
    controls: Vec<Control>,
) -> ControlSection {
    let notes = at.uncontrolled(table, &controls).into_iter().collect();
    ControlSection { notes, ..bare(title, controls) }
}

/// A policy or a tier. Its other settings join its limit's, if it has only one.
fn of_service(
    title: &str,
    at: &SettingPlace,
    table: &Table,
    keys: &[String],
) -> Vec<ControlSection> {
    let limits = table.get("limits").map(|limits| at.member("limits").tables(limits));
    let is_unlimited = limits.as_ref().is_some_and(Vec::is_empty);
    let limits = limits.unwrap_or_default();
    let mut sections = Vec::new();
    for (index, (at, limit)) in limits.iter().enumerate() {
        let name = limit.get("name").map_or(format!("limit {}", index + 1), spelled);
        let title = if limits.len() > 1 { format!("{title}, {name}") } else { title.to_owned() };
        let at = at.clone().unlabelled();
        sections.push(section(&title, &at, limit, at.of_limit(limit, keys)));
    }
    let mut controls = at.written(table, &["limits", "set"]);
    if let Some(Value::Table(overrides)) = table.get("set") {
        controls.extend(at.member("set").of_overrides(overrides));
    }
    let mut rest = section(title, at, table, controls);
    rest.notes.extend(is_unlimited.then(|| "limits: none".to_owned()));
    match &mut sections[..] {
        [only] => {
            only.notes.extend(rest.notes);
            only.controls.extend(rest.controls);
        }
        _ => sections.push(rest),
    }
    sections
}

/// The policies' controls come first, and then those of the traffic and the backend.
pub fn sections(scenario: &Table, context: &ControlContext) -> Vec<ControlSection> {
    let root = SettingPlace::root();
    let each = |key: &str| {
        let above = root.member(key);
        let tables = scenario.get(key).and_then(Value::as_table).into_iter().flatten();
        tables.filter_map(move |(name, table)| {
            Some((name, above.member(name).unlabelled(), table.as_table()?))
        })
    };
    let mut sections = Vec::new();
    for (index, (name, at, policy)) in each("policy").enumerate() {
        let title = format!("Policy: {}", context.policy_names.get(index).unwrap_or(name));
        let mut of_config = (context.of_config)(index, name);
        if let (true, Some(zones)) = (of_config.is_empty(), policy.get("zones")) {
            // The scenario has an error, which may be in one of these.
            of_config.push(bare(&title, at.member("zones").unlabelled().of_value(zones)));
        }
        sections.extend(of_config);
        sections.extend(of_service(&title, &at, policy, context.keys));
    }
    for (name, at, group) in each("traffic") {
        sections.push(section(&format!("Traffic: {name}"), &at, group, at.of_group(group)));
    }
    if let Some(Value::Table(backend)) = scenario.get("backend") {
        let at = root.member("backend").unlabelled();
        sections.push(section("Backend", &at, backend, at.written(backend, &[])));
    }
    for (name, at, tier) in each("tier") {
        sections.extend(of_service(&format!("Tier: {name}"), &at, tier, context.keys));
    }
    sections
        .push(bare("The run", root.written(scenario, &["policy", "traffic", "backend", "tier"])));
    sections.retain(|section| !section.controls.is_empty() || !section.notes.is_empty());
    if sections.len() > MOST_SECTIONS {
        sections.truncate(MOST_SECTIONS);
        sections.push(bare("The other settings are in the text", Vec::new()));
    }
    sections
}
