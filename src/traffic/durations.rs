//! How long a log's requests run, for concurrency limits with no backend.

use std::collections::BTreeSet;

use crate::logs::Log;
use crate::model::{Field, Span};

/// Statuses that mean a refusal whatever the policy is.
const REFUSALS: [u16; 2] = [429, 503];

/// By row, how long each request runs if it is accepted.
///
/// A refused request's logged duration says nothing of that. It borrows the duration of the last
/// served request to its path, or else of the last to any path, or else of the first that follows.
pub fn served_durations(log: &Log, own_refusals: &BTreeSet<u16>) -> Option<Vec<Span>> {
    let mut durations = log.durations.clone()?;
    let Some(statuses) = log.columns.get(&Field::Status) else { return Some(durations) };
    let is_refusal = |id| {
        let status = statuses.dictionary.text(id).parse();
        status.is_ok_and(|status| REFUSALS.contains(&status) || own_refusals.contains(&status))
    };
    let is_refusal: Vec<_> = (0..statuses.dictionary.len()).map(is_refusal).collect();
    let is_served = |row: usize| is_refusal.get(statuses.ids[row] as usize) != Some(&true);
    let Some(first_served) = (0..durations.len()).find(|row| is_served(*row)) else {
        return Some(durations);
    };
    let paths = log.columns.get(&Field::Endpoint);
    let mut last_by_path = vec![None; paths.map_or(0, |paths| paths.dictionary.len() as usize)];
    let mut last = durations[first_served];
    for (row, duration) in durations.iter_mut().enumerate() {
        let of_path = paths.and_then(|paths| last_by_path.get_mut(paths.ids[row] as usize));
        if is_served(row) {
            last = *duration;
            of_path.into_iter().for_each(|of_path| *of_path = Some(last));
        } else {
            *duration = of_path.and_then(|of_path| *of_path).unwrap_or(last);
        }
    }
    Some(durations)
}
