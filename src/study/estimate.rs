//! Means over several runs, and their 95% intervals.
//!
//! The interval is Student's t. That fails for rare events: ten runs that saw no rejection would
//! give [0, 0]. So the interval of a rare event is widened to cover the Poisson interval too.

use indexmap::IndexMap;

use crate::model::{Metric, Unit};
use crate::stats::MetricValues;

/// With fewer independent events than this in all runs together, an event is rare.
const RARE_BELOW: f64 = 30.0;
/// A count that is the same in this many runs, and is not zero, is taken to be fixed.
const FIXED_AFTER_RUNS: usize = 4;
/// The standard normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;

/// The value of a metric: over several runs, the mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// A count, a share from 0 to 1, or seconds.
    pub value: f64,
    /// The ends of the 95% interval, when at least two runs have a value.
    pub interval: Option<(f64, f64)>,
    /// Whether some runs had no value.
    pub(crate) is_partial: bool,
    /// Whether every run gave the same value.
    pub(crate) is_constant: bool,
}

/// What chance can change from one run of a policy to the next.
#[derive(Clone, Copy)]
pub(super) struct Randomness {
    /// False if every run must give the same results.
    pub is_random: bool,
    /// False if nothing could refuse or fail a request, whatever the seed.
    pub can_fail: bool,
    /// The baseline never differs from itself, and any other policy may differ from it.
    pub is_baseline: bool,
}

impl Estimate {
    /// The mean, with Student's t interval. `None` if no run has a value.
    pub(super) fn of(runs: impl ExactSizeIterator<Item = Option<f64>>) -> Option<Self> {
        let (run_count, samples): (_, Vec<_>) = (runs.len(), runs.flatten().collect());
        let (mean, variance) = mean_and_variance(&samples)?;
        let count = samples.len() as f64;
        let interval = variance.map(|variance| {
            let margin = distrs::StudentsT::ppf(0.975, count - 1.0) * (variance / count).sqrt();
            (mean - margin, mean + margin)
        });
        Some(Self {
            value: mean,
            interval,
            is_partial: samples.len() < run_count,
            is_constant: samples.iter().all(|sample| *sample == mean),
        })
    }

    /// The interval, or else the value twice.
    pub(crate) fn bounds(self) -> (f64, f64) {
        self.interval.unwrap_or((self.value, self.value))
    }
}

/// Every metric of one row, from its values in each run.
pub(super) fn estimates(
    runs: &[&MetricValues],
    randomness: Randomness,
) -> IndexMap<Metric, Option<Estimate>> {
    let samples = |index: usize| runs.iter().map(move |run| run[index].1);
    let index_of = |metric: Metric| runs[0].iter().position(|(other, _)| *other == metric);
    let estimate = |index: usize, metric: &Metric| {
        let mut estimate = Estimate::of(samples(index))?;
        let Some((mut low, mut high)) = estimate.interval else { return Some(estimate) };
        let mut ceiling = if metric.unit() == Unit::Share { 1.0 } else { f64::INFINITY };
        if let Some(whole) = whole_of(metric).and_then(index_of) {
            let pairs = samples(index).zip(samples(whole)).filter_map(|(a, b)| a.zip(b));
            let can_happen =
                if metric.needs_baseline() { !randomness.is_baseline } else { randomness.can_fail };
            if randomness.is_random && can_happen {
                for (rare_low, rare_high) in rare_intervals(metric, &pairs.collect::<Vec<_>>()) {
                    (low, high) = (low.min(rare_low), high.max(rare_high));
                }
            }
            if metric.unit() == Unit::Count {
                ceiling = Estimate::of(samples(whole))?.bounds().1.max(estimate.value);
            }
        }
        estimate.interval = Some((low.max(0.0), high.min(ceiling)));
        Some(estimate)
    };
    let metrics = runs[0].iter().enumerate();
    metrics.map(|(index, (metric, _))| (metric.clone(), estimate(index, metric))).collect()
}

/// For a metric that counts some of the requests, attempts or clients: the count of them all.
fn whole_of(metric: &Metric) -> Option<Metric> {
    use Metric::*;
    match metric {
        NewlyFailed | NewlySucceeded | Succeeded | Failed | FailRate | Shed => Some(Requests),
        Accepted | Rejected | RejectedBy(_) | RejectRate | Delayed | Banned | Keyless
        | Unavailable | TimedOut => Some(Attempts),
        ClientsRejected | ClientRejectRate | ClientsNewlyFailed => Some(Clients),
        _ => None,
    }
}

/// The Poisson intervals that apply to a metric, given its value and its whole in each run.
/// A share is near a rare event at both ends: few requests fail, or few do not.
fn rare_intervals(metric: &Metric, runs: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let counts = |count: fn(f64, f64) -> f64| -> Vec<f64> {
        runs.iter().map(|&(value, whole)| count(value, whole).round()).collect()
    };
    if metric.unit() == Unit::Count {
        // Most policies never delay or ban, so these count as possible only once they are seen.
        let needs_a_setting = matches!(metric, Metric::Delayed | Metric::Banned | Metric::Keyless);
        if needs_a_setting && runs.iter().all(|(value, _)| *value == 0.0) {
            return Vec::new();
        }
        return Vec::from_iter(poisson_interval(&counts(|value, _| value)));
    }
    let whole = runs.iter().map(|(_, whole)| whole).sum::<f64>() / runs.len() as f64;
    let near_none = poisson_interval(&counts(|share, whole| share * whole))
        .map(|(low, high)| (low / whole, high / whole));
    let near_all = poisson_interval(&counts(|share, whole| (1.0 - share) * whole))
        .map(|(low, high)| (1.0 - high / whole, 1.0 - low / whole));
    near_none.into_iter().chain(near_all).collect()
}

/// The 95% interval of the mean count in a run, if the events are rare. Events that come in
/// clusters count as fewer and larger ones. The limits are Byar's approximation.
fn poisson_interval(counts: &[f64]) -> Option<(f64, f64)> {
    let (mean, variance) = mean_and_variance(counts)?;
    let (variance, runs) = (variance?, counts.len() as f64);
    let cluster = if mean > 0.0 { (variance / mean).max(1.0) } else { 1.0 };
    let events = mean * runs / cluster;
    let is_fixed = mean > 0.0 && variance == 0.0 && counts.len() >= FIXED_AFTER_RUNS;
    if events >= RARE_BELOW || is_fixed {
        return None;
    }
    let limit = |events: f64, z: f64| {
        let root = 1.0 - 1.0 / (9.0 * events) + z / (3.0 * events.sqrt());
        events * root * root * root * cluster / runs
    };
    Some((if events > 0.0 { limit(events, -Z) } else { 0.0 }, limit(events + 1.0, Z)))
}

/// The variance needs two samples.
fn mean_and_variance(samples: &[f64]) -> Option<(f64, Option<f64>)> {
    let (&first, count) = (samples.first()?, samples.len() as f64);
    // Measured from the first sample, so that equal samples give exactly themselves.
    let mean = first + samples.iter().map(|sample| sample - first).sum::<f64>() / count;
    let squares = samples.iter().map(|sample| (sample - mean) * (sample - mean)).sum::<f64>();
    Some((mean, (samples.len() > 1).then(|| squares / (count - 1.0))))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::Poisson;

    use super::*;
    use crate::model::Seed;

    const RANDOM: Randomness = Randomness { is_random: true, can_fail: true, is_baseline: false };

    /// The intervals of `rejected` and `reject_rate`, with 200 attempts in each run.
    fn intervals(rejected: &[f64], randomness: Randomness) -> [(f64, f64); 2] {
        let run = |rejected: &f64| {
            vec![
                (Metric::Attempts, Some(200.0)),
                (Metric::Rejected, Some(*rejected)),
                (Metric::RejectRate, Some(rejected / 200.0)),
            ]
        };
        let runs: Vec<_> = rejected.iter().map(run).collect();
        let row = estimates(&runs.iter().collect::<Vec<_>>(), randomness);
        [Metric::Rejected, Metric::RejectRate].map(|metric| row[&metric].unwrap().bounds())
    }

    #[test]
    fn an_event_that_no_run_saw_may_still_happen() {
        // The exact Poisson limit for no events is 3.689.
        let [(low, high), (_, share)] = intervals(&[0.0; 10], RANDOM);
        assert!(low == 0.0 && (high - 0.3689).abs() < 0.005, "{high}");
        assert_eq!(share, high / 200.0);
        for certain in
            [Randomness { is_random: false, ..RANDOM }, Randomness { can_fail: false, ..RANDOM }]
        {
            assert_eq!(intervals(&[0.0; 10], certain), [(0.0, 0.0); 2]);
        }
    }

    #[test]
    fn intervals_cover_the_mean_of_rare_and_of_clustered_events() {
        let mut stream = Seed(1).stream();
        for (runs, mean, cluster) in
            [(10, 0.139, 1.0), (3, 0.5, 1.0), (2, 1.0, 1.0), (10, 0.5, 6.0), (20, 30.0, 1.0)]
        {
            let poisson = Poisson::new(mean).unwrap();
            let covers = |_: &u32| {
                let counts: Vec<f64> =
                    (0..runs).map(|_| stream.sample(poisson) * cluster).collect();
                let [(low, high), _] = intervals(&counts, RANDOM);
                (low..=high).contains(&(mean * cluster))
            };
            let covered = (0..1_000).filter(covers).count();
            assert!(covered >= 930, "{covered} of 1000 for {runs} runs of {mean} x {cluster}");
        }
    }

    #[test]
    fn intervals_stay_within_what_the_metric_can_be() {
        assert_eq!(intervals(&[0.0, 200.0], RANDOM), [(0.0, 200.0), (0.0, 1.0)]);
        let [_, (low, high)] = intervals(&[200.0; 5], RANDOM);
        assert!(low < 1.0 && high == 1.0);
    }

    #[test]
    fn a_common_event_has_the_t_interval() {
        // t is 4.303 for three samples, and their standard error is 2 / sqrt(3).
        let [(low, high), _] = intervals(&[98.0, 100.0, 102.0], RANDOM);
        assert!((high - 104.968).abs() < 0.001 && (low - 95.032).abs() < 0.001);
    }
}
