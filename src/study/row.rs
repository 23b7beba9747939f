//! One row of results.

use indexmap::IndexMap;

use super::estimate::Estimate;
use crate::model::Metric;

/// The metrics of one policy, for one traffic group, for one tier or for `all`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// The policy's name.
    pub policy: String,
    /// The name of the group or the tier, or `all`.
    pub traffic: String,
    /// Whether it counts the calls to a tier, which are no part of `all`.
    pub is_tier: bool,
    pub(crate) metrics: IndexMap<Metric, Option<Estimate>>,
}

impl Row {
    /// `None` for a share or percentile of nothing, or a metric that this policy does not have.
    pub fn estimate(&self, metric: &Metric) -> Option<Estimate> {
        self.metrics.get(metric).copied().flatten()
    }

    /// Every metric that this policy has, in the order in which they are written.
    pub fn metrics(&self) -> impl Iterator<Item = (&Metric, Option<Estimate>)> {
        self.metrics.iter().map(|(metric, estimate)| (metric, *estimate))
    }

    /// The estimate without its interval.
    pub fn value(&self, metric: &Metric) -> Option<f64> {
        self.estimate(metric).map(|estimate| estimate.value)
    }
}
