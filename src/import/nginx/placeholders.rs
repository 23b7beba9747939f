//! Fills in a configuration that is a template: `${NAME}`, `$NAME` and `{{ name }}`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::{Captures, Regex};

use super::syntax::Directive;
use crate::import::blockers::define;
use crate::model::Error;

/// A bare name must be in capitals, since nginx's own variables are written that way too.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x-u)
        \$\{ (?<name>\w+) (?: :?[-=] (?<default>(?u:[^}\n])*) )? \}
        | \$ (?<bare>[A-Z_][A-Z0-9_]*) \b
        | \{\{ -? \ * [.$]* (?<braced>[A-Za-z_][\w.]*) (?u:[^{}\n])* \}\}"#;
    Regex::new(pattern).expect("the pattern is valid")
});

fn name_in(found: &Captures) -> String {
    let name = ["name", "bare", "braced"].into_iter().find_map(|group| found.name(group));
    name.map_or("", |name| name.as_str()).replace('.', "_")
}

/// A placeholder with no value stays, as `${name}`, and is an error only where it matters.
pub fn fill(text: &str, values: &BTreeMap<String, String>) -> String {
    let value = |found: &Captures| {
        let name = name_in(found);
        match (values.get(&name), found.name("default")) {
            // Lines keep their numbers.
            (Some(value), _) => value.replace('\n', " "),
            (None, Some(default)) => default.as_str().to_owned(),
            (None, None) if found.name("braced").is_some() => format!("${{{name}}}"),
            (None, None) => found[0].to_owned(),
        }
    };
    PLACEHOLDER.replace_all(text, value).into_owned()
}

/// Refuses these words of a directive if any still has a placeholder.
pub fn expect_filled(words: &[String], at: &Directive) -> Result<(), Error> {
    let found = words.iter().flat_map(|word| PLACEHOLDER.captures_iter(word));
    let names: IndexSet<_> = found.map(|found| name_in(&found)).collect();
    if names.is_empty() {
        return Ok(());
    }
    let listed = |spell: fn(&String) -> String| names.iter().map(spell).collect::<Vec<_>>();
    Err(at.error(
        format!(
            "the template has no value for {}",
            listed(|name| format!("${{{name}}}")).join(" or ")
        ),
        format!("add {}", listed(|name| define(name, "VALUE")).join(" and ")),
    ))
}
