//! Runs a comparison with a baseline, and lists who and what changed.

use std::borrow::Cow;

use super::baseline::{ChangeCounts, endpoint_name};
use super::batch::RunOptions;
use super::results::Results;
use crate::model::Error;
use crate::scenario::Scenario;

/// One client's requests to one endpoint that end otherwise than they do under the baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangedRequests<'a> {
    /// The policy that is compared with the baseline.
    pub policy: &'a str,
    /// The traffic group.
    pub traffic: &'a str,
    /// `None` if the log names no client.
    pub client: Option<Cow<'a, str>>,
    /// `None` if the log has no path.
    pub endpoint: Option<Cow<'a, str>>,
    /// How many requests changed, in each direction.
    pub counts: ChangeCounts,
}

impl Scenario {
    /// Runs a scenario that has a baseline, and keeps the [`changes`](Results::changes). An
    /// expectation that names no policy is then not about the baseline, so that a change can
    /// meet a requirement that the baseline fails.
    ///
    /// ```
    /// let scenario = ratesim::Scenario::from_toml(r#"
    ///     baseline = "old"
    ///     traffic.app.arrivals = { kind = "script", at = ["0s"], count = 5 }
    ///     policy.old.limits = [{ algorithm = "fixed-window", rate = "4/min" }]
    ///     policy.new.limits = [{ algorithm = "fixed-window", rate = "1/min" }]"#)?;
    /// let results = scenario.diff(&Default::default())?;
    /// let change = results.changes(&scenario).next().expect("one client is hurt");
    /// assert_eq!((change.policy, change.counts.newly_failed), ("new", 3));
    /// # Ok::<(), ratesim::Error>(())
    /// ```
    pub fn diff(&self, options: &RunOptions) -> Result<Results, Error> {
        let baseline = self.baseline().ok_or_else(|| {
            Error::new("this scenario has no baseline to compare with")
                .help("name one of its policies, as in `baseline = \"old\"`")
        })?;
        let mut results = self.run_with(&RunOptions { details: true, ..*options })?;
        results.checks.retain(|check| {
            check.expectation.policy.is_some() || check.policy != self.policies[baseline].name
        });
        Ok(results)
    }
}

impl Results {
    /// Who and what changed from the baseline in the first run, as logged: policy by policy, with
    /// the most newly failed first. It is empty unless the scenario was run with `details`.
    pub fn changes<'a>(
        &'a self,
        scenario: &'a Scenario,
    ) -> impl Iterator<Item = ChangedRequests<'a>> {
        let traffic = &*scenario.traffic;
        scenario.policies.iter().zip(&self.changes).flat_map(move |(policy, changes)| {
            let mut changes: Vec<_> = changes.iter().map(|(key, counts)| (*key, *counts)).collect();
            changes.sort_unstable_by_key(|&(key, counts)| (std::cmp::Reverse(counts), key));
            changes.into_iter().map(move |((group, client, endpoint), counts)| {
                let group = &traffic.groups[group.index()];
                ChangedRequests {
                    policy: &policy.name,
                    traffic: &group.name,
                    client: group.is_named(client).then(|| group.client_name(client)),
                    endpoint: endpoint.map(|id| endpoint_name(traffic, id)),
                    counts,
                }
            })
        })
    }
}
