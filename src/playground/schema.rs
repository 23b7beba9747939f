//! Looks settings up in the scenario's JSON Schema, which is the one description of them.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde_json::Value;
use toml::Table;

use crate::model::{Rate, Span};

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(&crate::scenario::schema()).expect("the schema is JSON"));

/// What the schema says about one setting: each form that it, or an item in it, may take.
#[derive(Clone, Default)]
pub struct SettingSchema(Vec<&'static Value>);

/// The kinds of value that a control can give.
pub enum ValueKind {
    Count { least: u64 },
    Number,
    Rate,
    Duration,
    Choice(Vec<String>),
}

impl SettingSchema {
    pub fn root() -> Self {
        Self::of([&*SCHEMA])
    }

    fn of(schemas: impl IntoIterator<Item = &'static Value>) -> Self {
        let mut forms: Vec<_> = schemas.into_iter().collect();
        let mut next = 0;
        while let Some(&form) = forms.get(next) {
            let target = form["$ref"].as_str().and_then(|name| SCHEMA.pointer(name.get(1..)?));
            let lists = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| form[key].as_array());
            for inner in target.into_iter().chain(form.get("items")).chain(lists.flatten()) {
                if !forms.iter().any(|known| std::ptr::eq(*known, inner)) {
                    forms.push(inner);
                }
            }
            next += 1;
        }
        Self(forms)
    }

    /// The forms that fit a table, going by its `algorithm` or `kind`.
    pub fn fitting(&self, table: &Table) -> Self {
        let fits = |form: &&Value| {
            let mut members = form["properties"].as_object().into_iter().flatten();
            members.all(|(key, member)| match member["const"].as_str() {
                Some(tag) => table.get(key).and_then(toml::Value::as_str) == Some(tag),
                None => true,
            })
        };
        Self(self.0.iter().copied().filter(fits).collect())
    }

    /// The schema of a setting in this table. It has no forms if there is no such setting.
    pub fn member(&self, key: &str) -> Self {
        let member = |form: &&'static Value| {
            let any_key = form.get("additionalProperties").filter(|any| any.is_object());
            form["properties"].get(key).or(any_key)
        };
        Self::of(self.0.iter().filter_map(member))
    }

    pub fn exists(&self) -> bool {
        !self.0.is_empty()
    }

    /// The forms of a limit that belong to one algorithm each.
    fn algorithms(&self) -> impl Iterator<Item = (&'static str, &'static Value)> {
        let named = |form: &&'static Value| {
            Some((form["properties"]["algorithm"]["const"].as_str()?, *form))
        };
        self.0.iter().filter_map(named)
    }

    /// The algorithms that need no setting which this limit lacks.
    pub fn algorithms_for(&self, limit: &Table) -> Vec<String> {
        let is_written = |key: &Value| key.as_str().is_some_and(|key| limit.contains_key(key));
        self.algorithms()
            .filter(|(_, form)| form["required"].as_array().into_iter().flatten().all(is_written))
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    /// The settings that belong to this limit's algorithm.
    pub fn algorithm_settings(&self, limit: &Table) -> Vec<&'static str> {
        let fitting = self.fitting(limit);
        let members = fitting.algorithms().filter_map(|(_, form)| form["properties"].as_object());
        members.flat_map(|members| members.keys().map(String::as_str)).collect()
    }

    pub fn description(&self) -> &'static str {
        self.0.iter().find_map(|form| form["description"].as_str()).unwrap_or_default()
    }

    pub fn default_value(&self) -> Option<String> {
        self.0.iter().find_map(|form| match &form["default"] {
            Value::String(text) => Some(text.clone()),
            value @ (Value::Number(_) | Value::Bool(_)) => Some(value.to_string()),
            _ => None,
        })
    }

    /// `value` tells a share from other text.
    pub fn kind(&self, value: &str) -> Option<ValueKind> {
        let refers_to = |name: &str| {
            let mut targets = self.0.iter().filter_map(|form| form["$ref"].as_str());
            targets.any(|target| target.rsplit('/').next() == Some(name))
        };
        let of_type = |name: &str| {
            let is_listed = |types: &Vec<Value>| types.iter().any(|each| each == name);
            self.0
                .iter()
                .find(|form| form["type"] == name || form["type"].as_array().is_some_and(is_listed))
        };
        let words = self.0.iter().flat_map(|form| {
            form["enum"].as_array().into_iter().flatten().chain(form.get("const"))
        });
        let words: Vec<_> = words.filter_map(|word| Some(word.as_str()?.to_owned())).collect();
        if refers_to(&Rate::schema_name()) {
            Some(ValueKind::Rate)
        } else if refers_to(&Span::schema_name()) {
            Some(ValueKind::Duration)
        } else if !words.is_empty() {
            Some(ValueKind::Choice(words))
        } else if let Some(form) = of_type("integer") {
            Some(ValueKind::Count { least: form["minimum"].as_u64().unwrap_or(0) })
        } else if of_type("string").is_some() {
            // Text may be written as a number, which does not make it a quantity.
            value.strip_suffix('%')?.parse::<f64>().ok().map(|_| ValueKind::Number)
        } else if of_type("number").is_some() {
            Some(ValueKind::Number)
        } else if of_type("boolean").is_some() {
            Some(ValueKind::Choice(vec!["false".to_owned(), "true".to_owned()]))
        } else {
            None
        }
    }
}
