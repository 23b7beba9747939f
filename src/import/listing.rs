//! Long lists, cut short for a summary.

const SHOWN: usize = 8;

/// The first few lines, and then one that counts the rest as `noun`.
pub fn capped(mut lines: Vec<String>, noun: &str) -> Vec<String> {
    if lines.len() > SHOWN + 1 {
        let more = lines.split_off(SHOWN).len();
        lines.push(format!("and {more} more {noun}"));
    }
    lines
}

/// The first few items, with commas.
pub fn some_of(items: impl IntoIterator<Item = String>) -> String {
    capped(items.into_iter().collect(), "like these").join(", ")
}
