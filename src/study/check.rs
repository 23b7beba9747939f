//! Whether results meet what was expected of them.

use std::fmt;

use super::{Check, Estimate, Results, Row};
use crate::scenario::Scenario;

impl Check {
    pub(super) fn all(scenario: &Scenario, rows: &[Row], spread_rows: Option<&[Row]>) -> Vec<Self> {
        let mut checks = Vec::new();
        for expectation in &scenario.expectations {
            for (position, policy) in scenario.policies.iter().enumerate() {
                if !expectation.is_about(position, policy) {
                    continue;
                }
                let find = |rows: &[Row]| {
                    let mut own = rows.chunks(scenario.rows_per_policy()).nth(position)?.iter();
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

impl Results {
    /// Whether every expectation holds.
    pub fn meets_expectations(&self) -> bool {
        self.checks.iter().all(Check::holds)
    }
}
