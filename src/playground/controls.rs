//! A control for each number and choice in a scenario's text, and for a few defaults beside them.

use toml::{Table, Value};
use toml_edit::Key;

use super::protocol::Control;
use super::schema::{SettingSchema, ValueKind};
use super::stops::stops;
use crate::model::Rate;

const MOST_ITEMS: usize = 6;
/// Settings that a heading or another section shows.
const SHOWN_ELSEWHERE: [&str; 3] = ["name", "limits", "zones"];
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

pub fn spelled(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(spelled).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// A place in the scenario: its path, what a control there is called, and its schema.
#[derive(Clone)]
pub struct SettingPlace {
    path: String,
    label: String,
    schema: SettingSchema,
}

impl SettingPlace {
    pub fn root() -> Self {
        Self { path: String::new(), label: String::new(), schema: SettingSchema::root() }
    }

    fn inner(&self, key: &str, schema: SettingSchema) -> Self {
        let join = |above: &str, separator: &str, own: &str| {
            if above.is_empty() { own.to_owned() } else { [above, separator, own].concat() }
        };
        let word = key.trim_start_matches("traffic.").replace(['.', '_'], " ");
        let is_silent = ["arrivals", "set"].contains(&key);
        let label = if is_silent { self.label.clone() } else { join(&self.label, " ", &word) };
        Self { path: join(&self.path, ".", &dotted([key])), label, schema }
    }

    pub fn member(&self, key: &str) -> Self {
        self.inner(key, self.schema.member(key))
    }

    pub fn unlabelled(self) -> Self {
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
    pub fn tables<'a>(&self, value: &'a Value) -> Vec<(Self, &'a Table)> {
        let items = value.as_array().into_iter().flatten().enumerate();
        let items = items.filter_map(|(index, item)| {
            let at = self.inner(&index.to_string(), self.schema.clone());
            Some((Self { label: format!("{} {}", self.label, index + 1), ..at }, item.as_table()?))
        });
        items.chain(value.as_table().map(|table| (self.clone(), table))).collect()
    }

    /// The controls for what is written in a table, apart from the keys in `except`.
    pub fn written(&self, table: &Table, except: &[&str]) -> Vec<Control> {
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

    pub fn of_value(self, value: &Value) -> Vec<Control> {
        if value.is_table() || value.is_array() {
            self.tables(value).iter().flat_map(|(at, table)| at.written(table, &[])).collect()
        } else {
            self.control(spelled(value)).into_iter().collect()
        }
    }

    pub fn of_limit(&self, limit: &Table, keys: &[String]) -> Vec<Control> {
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

    pub fn of_group(&self, group: &Table) -> Vec<Control> {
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
    pub fn of_overrides(&self, overrides: &Table) -> Vec<Control> {
        let each = overrides.iter().flat_map(|(path, value)| {
            let schema = path.split('.').fold(SettingSchema::root(), |at, key| at.member(key));
            self.inner(path, schema).of_value(value)
        });
        each.collect()
    }

    /// The settings of a table that have no control, as a note, so that the page hides none.
    pub fn uncontrolled(&self, table: &Table, controls: &[Control]) -> Option<String> {
        let mut settings = Vec::new();
        let mut unseen = vec![(self.clone(), table)];
        while let Some((above, table)) = unseen.pop() {
            for (key, value) in
                table.iter().filter(|(key, _)| !SHOWN_ELSEWHERE.contains(&key.as_str()))
            {
                let at = above.member(key);
                let inner = at.tables(value);
                if inner.is_empty() && controls.iter().all(|control| control.path != at.path) {
                    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                    let mut shown: Vec<_> = items.iter().take(MOST_ITEMS).map(spelled).collect();
                    shown.extend((items.len() > MOST_ITEMS).then(|| "…".to_owned()));
                    let shown = if shown.is_empty() { "none".to_owned() } else { shown.join(", ") };
                    settings.push(format!("{}: {shown}", at.label));
                }
                unseen.extend(inner);
            }
        }
        (!settings.is_empty()).then(|| settings.join("; "))
    }
}
