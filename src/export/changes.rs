//! The lines of a configuration that a policy's changes would alter.

use indexmap::IndexMap;

use crate::import::{ConfiguredPolicy, Edit};
use crate::model::printable;

/// Each changed line under its file and number, as it is and as it would be. `None` if none changes.
pub fn changed_lines(policy: &ConfiguredPolicy) -> Option<String> {
    let mut edits = policy.edits();
    edits.sort_by(|a, b| {
        (&a.at.file.name, a.at.bytes.start).cmp(&(&b.at.file.name, b.at.bytes.start))
    });
    let mut by_line: IndexMap<String, Vec<&Edit>> = IndexMap::new();
    for edit in &edits {
        by_line.entry(edit.at.position()).or_default().push(edit);
    }
    let changes = by_line.iter().map(|(position, edits)| {
        let (before, after) = before_and_after(edits);
        let marked = |mark: char, text: &str| -> String {
            text.lines()
                .map(|line| format!("\n{mark} {}", printable(&line.replace('\t', "  "))))
                .collect()
        };
        format!("{}{}{}", printable(position), marked('-', &before), marked('+', &after))
    });
    changes.reduce(|all, next| all + "\n" + &next)
}

/// The whole lines that these edits touch. They start on one line, and are in order.
fn before_and_after(edits: &[&Edit]) -> (String, String) {
    let text = &edits[0].at.file.text;
    let start = text[..edits[0].at.bytes.start].rfind('\n').map_or(0, |newline| newline + 1);
    let (mut after, mut copied) = (String::new(), start);
    for edit in edits {
        after += &text[copied..edit.at.bytes.start.max(copied)];
        after += &edit.text;
        copied = edit.at.bytes.end.max(copied);
    }
    let end = text[copied..].find('\n').map_or(text.len(), |length| copied + length);
    (text[start..end].to_owned(), after + &text[copied..end])
}
