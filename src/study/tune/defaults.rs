//! What `tune` does when it is not told what to vary.

use crate::model::Error;
use crate::scenario::{Draft, Scenario};
use crate::study::axis::Axis;

pub(super) const REQUIREMENT: &str = "client_reject_rate <= 1%";
/// The share of clients that `REQUIREMENT` lets be rejected.
pub(super) const SHARE_REJECTED: f64 = 0.01;
/// Is added for a limit that delays, since a long enough queue refuses nobody.
pub(super) const WAIT_REQUIREMENT: &str = "wait_max <= 2s";
pub(super) const HOLDOUT: f64 = 0.25;
pub(super) const HEADROOM: f64 = 0.2;

const LARGEST: u64 = 1_000_000;
/// The round numbers from 10 up to 100. Other decades are multiples of them.
const COARSE_STEPS: [u64; 10] = [10, 12, 15, 20, 25, 30, 40, 50, 60, 80];
const FINE_STEPS: [u64; 24] = [
    10, 11, 12, 13, 14, 15, 16, 18, 20, 22, 25, 28, 30, 33, 36, 40, 45, 50, 55, 60, 65, 70, 80, 90,
];

fn ladder(steps: &[u64]) -> impl Iterator<Item = u64> {
    (0..5)
        .flat_map(move |decade| steps.iter().map(move |step| step * 10_u64.pow(decade)))
        .chain([LARGEST])
}

/// Every count up to 50, and then steps of about a tenth.
fn counts() -> impl Iterator<Item = u64> {
    (1..50).chain(ladder(&FINE_STEPS).skip_while(|count| *count < 50))
}

fn rates() -> impl Iterator<Item = String> {
    let per_minute = [1, 2, 3, 4, 5, 6, 8]
        .into_iter()
        .chain(ladder(&COARSE_STEPS).take_while(|count| *count < 600));
    let per_second = ladder(&COARSE_STEPS).map(|count| format!("{count}/s"));
    per_minute.map(|count| format!("{count}/min")).chain(per_second)
}

/// The settings of one search, and the limit that they belong to.
#[derive(Default)]
pub(super) struct LimitSearch {
    pub axes: Vec<Axis>,
    /// The limit's path and its positions in the policy. They are empty if the user chose the axes.
    pub path: String,
    pub positions: Vec<usize>,
}

/// For each limit of the one policy that has a rate: that rate, and its burst if it has one.
pub(super) fn searches(draft: &Draft, scenario: &Scenario) -> Result<Vec<LimitSearch>, Error> {
    let cure = "say what to vary, as in `vary = \"burst=1..100\"`";
    if scenario.policies.len() != 1 {
        let error =
            Error::new("with nothing to vary, `tune` takes one policy and tunes its limits");
        return Err(error.help(format!("keep one policy, or {cure}")));
    }
    let limits = draft.adjustable_limits(scenario);
    let is_alone = limits.len() == 1;
    if limits.is_empty() {
        return Err(Error::new("this policy has no limit with a rate to tune").help(cure));
    }
    let each = limits.into_iter().map(|limit| {
        let path = |setting: &str| {
            if is_alone { setting.to_owned() } else { format!("{}.{setting}", limit.path) }
        };
        let axes = if limit.has_burst {
            let bursts = counts().map(|count| count.to_string());
            vec![Axis::new(&path("rate"), rates()), Axis::new(&path("burst"), bursts)]
        } else {
            // The length of a window stands in for a burst, so it stays as it is.
            let rates = counts().map(|count| limit.rate.with_count(count).to_string());
            vec![Axis::new(&path("rate"), rates)]
        };
        LimitSearch { axes, path: limit.path, positions: limit.positions }
    });
    Ok(each.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ladders_rise_in_small_steps() {
        let bursts = Axis::new("burst", counts().map(|count| count.to_string()));
        for (axis, from, largest_step) in [(Axis::new("rate", rates()), 2, 1.34), (bursts, 7, 1.15)]
        {
            let sizes: Vec<_> = axis.values.iter().map(|value| value.size.unwrap()).collect();
            assert!(sizes.is_sorted_by(|a, b| a < b));
            assert!(sizes[from..].windows(2).all(|pair| pair[1] / pair[0] <= largest_step));
        }
    }
}
