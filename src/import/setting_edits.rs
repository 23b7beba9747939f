//! Edits to one setting of a YAML, JSON or TOML file, or of a label.

use std::fmt::Display;

use super::{Edit, Excerpt};

/// The part of an excerpt that is this text, without the quotes or the label's name around it.
pub fn narrowed(at: &Excerpt, text: &str) -> Excerpt {
    let Some(start) = at.text().rfind(text).map(|start| at.bytes.start + start) else {
        return at.clone();
    };
    Excerpt { file: at.file.clone(), bytes: start..start + text.len() }
}

/// Changes a setting's value. If the setting is not written, adds it in the style of `sibling`,
/// which is the value of another setting in the same place.
pub fn set(written: Option<&Excerpt>, name: &str, value: impl Display, sibling: &Excerpt) -> Edit {
    if let Some(at) = written {
        return at.replaced_by(value);
    }
    let text = &sibling.file.text;
    let line_start = text[..sibling.bytes.start].rfind('\n').map_or(0, |newline| newline + 1);
    let lead = &text[line_start..sibling.bytes.start];
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let through_name = lead.trim_end_matches(|letter| !is_in_name(letter));
    let (before_name, joint) =
        (through_name.trim_end_matches(is_in_name), &lead[through_name.len()..]);
    let quote = text[sibling.bytes.end..].chars().next().filter(|next| ['"', '\''].contains(next));
    let end = sibling.bytes.end + usize::from(quote.is_some());
    let is_bare_text = quote.is_none() && value.to_string().parse::<u64>().is_err();
    let is_json = text.trim_start().starts_with('{');
    // TOML and JSON need quotes around a duration, and YAML and labels do not.
    let needs_quotes = is_bare_text && (is_json || sibling.file.name.ends_with(".toml"));
    let setting = match quote {
        Some(quote) => format!("{name}{joint}{value}{quote}"),
        None if needs_quotes => format!("{name}{joint}\"{value}\""),
        None => format!("{name}{joint}{value}"),
    };
    let inserted = |at: usize, text| Excerpt { bytes: at..at, ..sibling.clone() }.replaced_by(text);
    if is_json || before_name.replace("${", "").contains('{') {
        let opening = if before_name.ends_with('"') { "\"" } else { "" };
        return inserted(end, format!(", {opening}{setting}"));
    }
    let line_end = text[end..].find(['\r', '\n']).map_or(text.len(), |length| end + length);
    inserted(line_end, format!("\n{before_name}{setting}"))
}
