//! The JSON Schema of scenario files, made from the types that read them.

use std::sync::LazyLock;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use super::document::Document;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut schema =
        SchemaSettings::draft2020_12().into_generator().into_root_schema_for::<Document>();
    schemars::transform::Transform::transform(
        &mut RecursiveTransform(close_shared_table),
        &mut schema,
    );
    allow_shorthands(&mut schema);
    schema.to_value()
});

/// The JSON Schema with which editors complete and check scenario files.
pub fn schema() -> String {
    format!("{:#}\n", *SCHEMA)
}

fn has_type(schema: &Value, name: &str) -> bool {
    let types = &schema["type"];
    types == name || types.as_array().is_some_and(|types| types.contains(&json!(name)))
}

/// A table whose keys come from its own `properties` and from one of several choices is closed
/// only as a whole.
fn close_shared_table(schema: &mut Schema) {
    if schema.get("properties").is_some()
        && let Some(Value::Array(choices)) = schema.get_mut("oneOf")
    {
        for choice in choices.iter_mut().filter_map(Value::as_object_mut) {
            choice.shift_remove("additionalProperties");
        }
        schema.remove("additionalProperties");
        schema.insert("unevaluatedProperties".to_owned(), false.into());
    }
}

/// Allows what the reader allows: a number in place of text, and one value in place of a list.
fn allow_shorthands(schema: &mut Schema) {
    schemars::transform::transform_subschemas(&mut allow_shorthands, schema);
    let plain = schema.as_value();
    let is_one_of_some_words = plain.get("enum").or(plain.get("const")).is_some();
    if has_type(plain, "string") && !has_type(plain, "number") && !is_one_of_some_words {
        let mut types = plain["type"].as_array().cloned().unwrap_or_else(|| vec![json!("string")]);
        types.push(json!("number"));
        schema.insert("type".to_owned(), types.into());
    } else if let Some(item) = plain.get("items").cloned() {
        let notes =
            ["description", "default"].map(|key| Some((key.to_owned(), schema.remove(key)?)));
        let mut either = schemars::json_schema!({ "anyOf": [schema.as_value(), item] });
        either.ensure_object().extend(notes.into_iter().flatten());
        *schema = either;
    }
}

/// The schema itself and every choice within it, with references followed.
fn choices(schema: &'static Value) -> Vec<&'static Value> {
    let target = schema["$ref"].as_str().and_then(|name| SCHEMA.pointer(&name[1..]));
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array());
    [schema]
        .into_iter()
        .chain(target.into_iter().chain(listed.flatten()).flat_map(choices))
        .collect()
}

/// Whether the setting at these keys can be text, and cannot be a list.
pub fn takes_only_text(keys: &[String]) -> bool {
    let descend = |schemas: Vec<&'static Value>, key: &String| {
        let child = |schema: &'static Value| match key.parse::<usize>() {
            Ok(_) if has_type(schema, "array") => schema.get("items"),
            _ => schema["properties"].get(key).or(schema.get("additionalProperties")),
        };
        schemas.into_iter().filter_map(child).flat_map(choices).collect()
    };
    let found = keys.iter().fold(choices(&SCHEMA), descend);
    let can_be = |name| found.iter().any(|schema| has_type(schema, name));
    can_be("string") && !can_be("array")
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_is_told_from_lists_at_any_depth() {
        let takes_only_text = |path: &str| {
            super::takes_only_text(&path.split('.').map(str::to_owned).collect::<Vec<_>>())
        };
        for path in
            ["description", "traffic.a.method", "policy.p.limits.0.name", "policy.p.define.X"]
        {
            assert!(takes_only_text(path), "{path}");
        }
        for path in ["expect", "seed", "traffic.a.obey", "policy.p.limits.0.key", "nonsense"] {
            assert!(!takes_only_text(path), "{path}");
        }
    }
}
