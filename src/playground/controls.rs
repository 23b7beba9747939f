//! A control for each number and choice in a scenario's text, and for a few defaults beside them.

use toml::{Table, Value};
use toml_edit::Key;

use super::protocol::{Control, ControlSection};
use super::schema::{SettingSchema, ValueKind};
use super::stops::stops;
use crate::model::Rate;

const MOST_SECTIONS: usize = 60;
/// Settings that say what the rest of their table means, or that are not quantities.
const LEFT_TO_THE_TEXT: [&str; 5] = ["kind", "only", "except", "status", "zones"];
/// What `retry` does without a preset, where the text is silent.
const RETRY_DEFAULTS: [(&str, &str); 3] =
    [("backoff", "exponential"), ("base", "1s"), ("jitter", "none")];

/// A dotted TOML key, which quotes any part that needs it.
pub fn dotted<'a>(keys: impl IntoIterator<Item = &'a str>) -> String {
    keys.into_iter().map(|key| Key::new(key).to_string()).collect::<Vec<_>>().join(".")
}

/// A slider or a menu, if the setting is of a kind that one can change.
pub fn control(
    path: String,
    label: String,
    schema: &SettingSchema,
    value: String,
) -> Option<Control> {
    Some(control_of_kind(path, label, schema, &schema.kind(&value)?, value))
}

fn control_of_kind(
    path: String,
    label: String,
    schema: &SettingSchema,
    kind: &ValueKind,
    value: String,
) -> Control {
    // A wrong value keeps its control, so that it can be put right there.
    let mut options = stops(kind, &value).unwrap_or_default();
    if !options.contains(&value) {
        options.insert(0, value.clone());
    }
    let is_slider = !matches!(kind, ValueKind::Choice(_));
    Control { path, label, help: schema.description().to_owned(), value, options, is_slider }
}

fn spelled(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(spelled).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// A place in the scenario: its path, what a control there is called, and its schema.
#[derive(Clone)]
struct Position {
    path: String,
    label: String,
    schema: SettingSchema,
}

impl Position {
    fn inner(&self, key: &str, schema: SettingSchema) -> Self {
        let join = |above: &str, separator: &str, own: &str| {
            if above.is_empty() { own.to_owned() } else { [above, separator, own].concat() }
        };
        let word = key.trim_start_matches("traffic.").replace(['.', '_'], " ");
        let is_silent = ["arrivals", "set"].contains(&key);
        let label = if is_silent { self.label.clone() } else { join(&self.label, " ", &word) };
        Self { path: join(&self.path, ".", &dotted([key])), label, schema }
    }

    fn member(&self, key: &str) -> Self {
        self.inner(key, self.schema.member(key))
    }

    fn unlabelled(self) -> Self {
        Self { label: String::new(), ..self }
    }

    fn fitting(&self, table: &Table) -> Self {
        Self { schema: self.schema.fitting(table), ..self.clone() }
    }

    fn control(self, value: String) -> Option<Control> {
        control(self.path, self.label, &self.schema, value)
    }

    fn menu(self, choices: Vec<String>, value: String) -> Control {
        control_of_kind(self.path, self.label, &self.schema, &ValueKind::Choice(choices), value)
    }

    /// Each table of a list, or the one table that stands for a list.
    fn tables<'a>(&self, value: &'a Value) -> Vec<(Self, &'a Table)> {
        let items = value.as_array().into_iter().flatten().enumerate();
        let items = items.filter_map(|(index, item)| {
            let at = self.inner(&index.to_string(), self.schema.clone());
            Some((Self { label: format!("{} {}", self.label, index + 1), ..at }, item.as_table()?))
        });
        items.chain(value.as_table().map(|table| (self.clone(), table))).collect()
    }

    /// The controls for what is written in a table, apart from the keys in `except`.
    fn written(&self, table: &Table, except: &[&str]) -> Vec<Control> {
        let here = self.fitting(table);
        let mut controls = Vec::new();
        for (key, value) in table {
            if except.contains(&key.as_str()) || LEFT_TO_THE_TEXT.contains(&key.as_str()) {
                continue;
            }
            controls.extend(here.member(key).of_value(value));
        }
        controls
    }

    fn of_value(self, value: &Value) -> Vec<Control> {
        if value.is_table() || value.is_array() {
            self.tables(value).iter().flat_map(|(at, table)| at.written(table, &[])).collect()
        } else {
            self.control(spelled(value)).into_iter().collect()
        }
    }

    fn of_limit(&self, limit: &Table, keys: &[String]) -> Vec<Control> {
        let (here, own) = (self.fitting(limit), self.schema.algorithm_settings(limit));
        let written = |key: &str| limit.get(key).map(spelled);
        let algorithms = self.schema.algorithms_for(limit);
        let mut controls: Vec<_> = written("algorithm")
            .map(|name| self.member("algorithm").menu(algorithms, name))
            .into_iter()
            .collect();
        for &key in own.iter().filter(|key| **key != "algorithm") {
            let at = here.member(key);
            let value = written(key).or_else(|| at.schema.default_value()).or_else(|| {
                // A burst with no default of its own is the rate's count.
                let rate: Rate = written("rate")?.parse().ok()?;
                (key == "burst").then(|| rate.count().to_string())
            });
            controls.extend(value.and_then(|value| at.control(value)));
        }
        let key = written("key").unwrap_or("ip".to_owned());
        controls.push(here.member("key").menu(keys.to_vec(), key));
        controls.extend(self.written(limit, &[&own[..], &["key"]].concat()));
        controls
    }

    fn of_group(&self, group: &Table) -> Vec<Control> {
        let mut controls = Vec::new();
        let arrivals = group.get("arrivals");
        if arrivals.is_none_or(|arrivals| arrivals.get("files").is_none()) {
            let clients = group.get("clients").map_or("1".to_owned(), spelled);
            controls.extend(self.member("clients").control(clients));
        }
        controls.extend(self.written(group, &["clients", "retry"]));
        let at = self.member("retry");
        match group.get("retry") {
            None => controls.extend(at.member("attempts").control("1".to_owned())),
            Some(Value::Table(retry)) if !retry.contains_key("preset") => {
                controls.extend(at.written(retry, &RETRY_DEFAULTS.map(|(key, _)| key)));
                for (key, default) in RETRY_DEFAULTS {
                    let value = retry.get(key).map_or(default.to_owned(), spelled);
                    controls.extend(at.member(key).control(value));
                }
            }
            Some(retry) => controls.extend(at.of_value(retry)),
        }
        controls
    }

    /// A policy's `set`, whose keys are paths from the top of the scenario.
    fn of_overrides(&self, overrides: &Table) -> Vec<Control> {
        let each = overrides.iter().flat_map(|(path, value)| {
            let schema = path.split('.').fold(SettingSchema::root(), |at, key| at.member(key));
            self.inner(path, schema).of_value(value)
        });
        each.collect()
    }

    /// A policy or a tier. Its other settings join its limit's, if it has only one.
    fn of_service(&self, title: &str, table: &Table, keys: &[String]) -> Vec<ControlSection> {
        let limits = table.get("limits").map(|limits| self.member("limits").tables(limits));
        let limits = limits.unwrap_or_default();
        let mut sections = Vec::new();
        for (index, (at, limit)) in limits.iter().enumerate() {
            let name = limit.get("name").map_or(format!("limit {}", index + 1), spelled);
            let title =
                if limits.len() > 1 { format!("{title}, {name}") } else { title.to_owned() };
            sections.push(section(title, at.clone().unlabelled().of_limit(limit, keys)));
        }
        let mut rest = self.written(table, &["limits", "set"]);
        if let Some(Value::Table(overrides)) = table.get("set") {
            rest.extend(self.member("set").of_overrides(overrides));
        }
        match &mut sections[..] {
            [only] => only.controls.extend(rest),
            _ => sections.push(section(title.to_owned(), rest)),
        }
        sections
    }
}

fn section(title: String, controls: Vec<Control>) -> ControlSection {
    ControlSection { title, notes: Vec::new(), controls }
}

/// What the controls need to know that the text does not say.
pub struct ControlContext<'a> {
    /// The name to show for each policy, in order.
    pub policy_names: &'a [String],
    /// The fields that a limit can use as its key.
    pub keys: &'a [String],
    /// Gives the sections for the configuration of the policy with this position and written name.
    pub of_config: &'a dyn Fn(usize, &str) -> Vec<ControlSection>,
}

/// The policies' controls come first, and then those of the traffic and the backend.
pub fn sections(scenario: &Table, context: &ControlContext) -> Vec<ControlSection> {
    let root =
        Position { path: String::new(), label: String::new(), schema: SettingSchema::root() };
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
            of_config.push(section(title.clone(), at.member("zones").unlabelled().of_value(zones)));
        }
        sections.extend(of_config);
        sections.extend(at.of_service(&title, policy, context.keys));
    }
    for (name, at, group) in each("traffic") {
        sections.push(section(format!("Traffic: {name}"), at.of_group(group)));
    }
    if let Some(Value::Table(backend)) = scenario.get("backend") {
        let controls = root.member("backend").unlabelled().written(backend, &[]);
        sections.push(section("Backend".to_owned(), controls));
    }
    for (name, at, tier) in each("tier") {
        sections.extend(at.of_service(&format!("Tier: {name}"), tier, context.keys));
    }
    let rest = root.written(scenario, &["policy", "traffic", "backend", "tier"]);
    sections.push(section("The run".to_owned(), rest));
    sections.retain(|section| !section.controls.is_empty() || !section.notes.is_empty());
    if sections.len() > MOST_SECTIONS {
        sections.truncate(MOST_SECTIONS);
        sections.push(section("The other settings are in the text".to_owned(), Vec::new()));
    }
    sections
}
