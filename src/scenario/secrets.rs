//! Takes API keys and sessions out of settings that are shown or shared.

use super::tree::{Node, Value};
use crate::model::{Field, Seed, secret};

/// What stands for an API key or a session in a policy's line starts with this.
pub const HIDDEN: &str = "hidden-";

/// A stand-in that tells two secrets apart.
pub(super) fn hashed(secret: &str) -> String {
    format!("{HIDDEN}{:04x}", Seed(0).named(secret).0 as u16)
}

/// Replaces each credential that a filter spells out. A pattern with a `*` is left as it is.
pub(super) fn hide_secrets(node: &mut Node, stand_in: &mut dyn FnMut(&str) -> String) {
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(|item| hide_secrets(item, stand_in)),
        Value::Table(entries) => {
            for (key, entry) in entries {
                match (key.as_str(), &mut entry.value) {
                    ("only" | "except", Value::Table(filter)) => {
                        for (name, patterns) in filter {
                            hide_patterns(&Field::named(name), patterns, stand_in);
                        }
                    }
                    ("api_key" | "session", Value::Text(_) | Value::List(_)) => {
                        hide_patterns(&Field::named(key), entry, stand_in);
                    }
                    // It holds the names of columns, and not their values.
                    ("field", _) => {}
                    _ => hide_secrets(entry, stand_in),
                }
            }
        }
        _ => {}
    }
}

fn hide_patterns(field: &Field, patterns: &mut Node, stand_in: &mut dyn FnMut(&str) -> String) {
    let names_a_client = matches!(field, Field::Account | Field::Client | Field::RemoteUser);
    for pattern in patterns.items_mut() {
        if let Value::Text(text) = &mut pattern.value
            && !text.contains('*')
            && (field.is_secret() || names_a_client && secret::looks_like_key(text))
        {
            *text = stand_in(text);
        }
    }
}
