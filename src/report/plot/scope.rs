//! Which part of the results a plot shows.

use crate::study::Results;

/// More would be too small to read.
pub const MAX_POLICIES: usize = 12;

/// Sentences for the subtitle of a plot that is drawn from one run's details.
pub fn scope_note(results: &Results) -> String {
    let parts = [
        (results.spread_rows.is_some(), " Times are as logged."),
        (results.runs > 1, " This is the first run."),
        (results.details.len() > MAX_POLICIES, " These are the first 12 policies."),
    ];
    parts.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text).collect()
}
