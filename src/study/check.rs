//! Whether results meet what was expected of them.

use std::fmt;

use super::estimate::Estimate;
use super::row::Row;
use crate::scenario::{Expectation, Scenario};

/// One expectation, tried on one policy.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub(crate) expectation: Expectation,
    pub(crate) policy: String,
    /// As logged, and then spread if the log was run both ways.
    pub(crate) actual: Vec<Option<Estimate>>,
    /// A requirement must hold over the whole interval; an expectation, for the mean.
    pub(crate) needs_whole_interval: bool,
}

impl Check {
    /// Tries each expectation on each policy that it is about.
    pub(super) fn all(scenario: &Scenario, rows: &[Row], spread_rows: Option<&[Row]>) -> Vec<Self> {
        let mut checks = Vec::new();
        for expectation in &scenario.expectations {
            for (position, policy) in scenario.policies.iter().enumerate() {
                if !expectation.is_about(position, policy) {
                    continue;
                }
                let find = |rows: &[Row]| {
                    let mut own =
                        rows.chunks(rows.len() / scenario.policies.len()).nth(position)?.iter();
                    own.find(|row| row.traffic == expectation.traffic)?
                        .estimate(&expectation.metric)
                        .filter(|estimate| !estimate.is_partial)
                };
                let actual = [rows].into_iter().chain(spread_rows).map(find).collect();
                checks.push(Self {
                    expectation: expectation.clone(),
                    policy: policy.name.clone(),
                    actual,
                    needs_whole_interval: false,
                });
            }
        }
        checks
    }

    /// Whether the expectation is met. A metric with no value fails.
    pub fn holds(&self) -> bool {
        self.judged_values().all(|value| value.is_some_and(|value| self.expectation.admits(value)))
    }

    /// How far from holding it is, as a share of the larger of the bound and the value.
    pub(super) fn shortfall(&self) -> f64 {
        let bound = self.expectation.bound;
        let miss = |value: Option<f64>| match value {
            Some(value) if self.expectation.admits(value) => 0.0,
            Some(value) if bound == 0.0 => value.abs() / (1.0 + value.abs()),
            Some(value) => (value - bound).abs() / value.abs().max(bound.abs()),
            None => 1.0,
        };
        self.judged_values().map(miss).fold(0.0, f64::max)
    }

    /// Every value that must meet the expectation: for each reading of a log, the mean or both ends
    /// of its interval.
    fn judged_values(&self) -> impl Iterator<Item = Option<f64>> {
        let ends = |estimate: Estimate| {
            // No number of runs could prove `rejected == 0` over the interval of a rare event.
            if self.needs_whole_interval && !estimate.is_constant {
                estimate.bounds()
            } else {
                (estimate.value, estimate.value)
            }
        };
        self.actual.iter().flat_map(move |actual| {
            [actual.map(|actual| ends(actual).0), actual.map(|actual| ends(actual).1)]
        })
    }
}

impl fmt::Display for Check {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = |actual: &Option<Estimate>| {
            actual.map_or("null".to_owned(), |actual| actual.value.to_string())
        };
        let values: Vec<_> = self.actual.iter().map(value).collect();
        write!(
            out,
            "{} (under `{}` it is {})",
            self.expectation,
            self.policy,
            values.join(", and when spread ")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(expectation: &str, actual: &[Option<Estimate>], needs_whole_interval: bool) -> Check {
        let scenario = Scenario::from_toml(&format!(
            "expect = ['{expectation}']\npolicy.p.limits = []\ntraffic.a.arrivals = {{ kind = 'script', at = '0s' }}"
        ));
        let expectation = scenario.unwrap().expectations.remove(0);
        Check { expectation, policy: "p".to_owned(), actual: actual.to_vec(), needs_whole_interval }
    }

    fn between(low: f64, value: f64, high: f64, is_constant: bool) -> Option<Estimate> {
        Some(Estimate { value, interval: Some((low, high)), is_partial: false, is_constant })
    }

    #[test]
    fn a_requirement_must_hold_over_the_interval_unless_every_run_agrees() {
        let varies = [between(1.0, 4.0, 7.0, false)];
        assert!(check("rejected <= 5", &varies, false).holds());
        assert!(!check("rejected <= 5", &varies, true).holds());
        assert!(check("rejected == 0", &[between(0.0, 0.0, 0.4, true)], true).holds());
    }

    #[test]
    fn both_readings_must_hold_and_a_null_fails() {
        let [low, high] = [2.0, 8.0].map(|value| between(value, value, value, true));
        assert!(check("rejected <= 4", &[low, low], false).holds());
        assert_eq!(check("rejected <= 4", &[low, high], false).shortfall(), 0.5);
        assert!(!check("rejected <= 4", &[low, None], false).holds());
    }
}
