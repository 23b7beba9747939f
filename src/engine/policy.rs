//! One alternative to simulate: the service's rules, with the clients and backend around them.

use super::Backend;
use crate::model::{Counts, Metric};
use crate::policy::{Limit, Routing, Rules};
use crate::traffic::ClientBehaviour;

/// One alternative of a scenario: limits, and the clients, backend and tiers as it sets them.
#[derive(Clone, Debug)]
pub struct Policy {
    pub name: String,
    pub rules: Rules,
    /// By group, after the policy's `set`.
    pub behaviour: Vec<ClientBehaviour>,
    pub backend: Option<Backend>,
    /// In the order in which they are called, and then any that nothing calls.
    pub tiers: Vec<Tier>,
    /// `None` if the scenario has no baseline.
    pub baseline_role: Option<BaselineRole>,
}

/// A policy's part in the comparison with a baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BaselineRole {
    Baseline,
    Compared,
}

/// A service that the backend calls, directly or through other tiers.
#[derive(Clone, Debug)]
pub struct Tier {
    pub name: String,
    /// Its position in the scenario, which is the same under every policy.
    pub row: usize,
    /// 1 if the backend calls it, and so on. `None` if nothing does.
    pub depth: Option<usize>,
    /// How the service above it retries, paces and times out its calls.
    pub caller: ClientBehaviour,
    pub rules: Rules,
    pub backend: Backend,
}

impl Tier {
    /// The metrics of its row of results.
    pub fn metrics(&self) -> Vec<Metric> {
        metrics(&self.rules, std::slice::from_ref(&self.caller), true)
    }
}

fn metrics(rules: &Rules, callers: &[ClientBehaviour], has_backend: bool) -> Vec<Metric> {
    let has = |metric: &&Metric| match metric {
        Metric::Unavailable => has_backend,
        Metric::LatencyP50 | Metric::LatencyP99 => {
            has_backend || callers.iter().any(|caller| caller.latency.is_some())
        }
        Metric::Shed => callers.iter().any(|caller| caller.breaker.is_some()),
        Metric::TimedOut => has_backend || callers.iter().any(|caller| caller.timeout.is_some()),
        _ => !metric.needs_baseline(),
    };
    let mut metrics: Vec<_> = Metric::FIXED.iter().filter(has).cloned().collect();
    if rules.limits.len() > 1 || rules.routes.is_some() {
        metrics.extend(rules.limits.iter().map(|limit| Metric::RejectedBy(limit.name.clone())));
    }
    metrics
}

impl Policy {
    /// The metrics that a run of it has, in the order in which they are written.
    pub fn metrics(&self) -> Vec<Metric> {
        let mut metrics = metrics(&self.rules, &self.behaviour, self.backend.is_some());
        if self.baseline_role.is_some() {
            metrics.extend(Metric::FIXED.iter().filter(|metric| metric.needs_baseline()).cloned());
        }
        metrics
    }

    /// The metrics of the row with this name, which is a tier's, a group's or `all`.
    pub fn metrics_of(&self, row: &str) -> Vec<Metric> {
        let tier = self.tiers.iter().find(|tier| tier.name == row);
        tier.map_or_else(|| self.metrics(), Tier::metrics)
    }

    /// The tiers in the order of their rows.
    pub fn tiers_by_row(&self) -> Vec<&Tier> {
        let mut tiers: Vec<_> = self.tiers.iter().collect();
        tiers.sort_by_key(|tier| tier.row);
        tiers
    }

    /// Its own rules, and then each tier's.
    pub fn all_rules(&self) -> impl Iterator<Item = &Rules> {
        [&self.rules].into_iter().chain(self.tiers.iter().map(|tier| &tier.rules))
    }

    /// The backend, and then each tier's.
    pub fn all_backends(&self) -> impl Iterator<Item = &Backend> {
        self.backend.iter().chain(self.tiers.iter().map(|tier| &tier.backend))
    }

    /// Each group's behaviour, and then that of each tier's caller.
    pub fn all_callers(&self) -> impl Iterator<Item = &ClientBehaviour> {
        self.behaviour.iter().chain(self.tiers.iter().map(|tier| &tier.caller))
    }

    /// Every named cost that its limits, pacers and backends read.
    pub fn named_costs(&self) -> impl Iterator<Item = &String> {
        let limits = self.all_rules().flat_map(|rules| &rules.limits);
        let of_pacers = self.all_callers().flat_map(|caller| &caller.pace).map(|pace| &pace.counts);
        let of_backends = self.all_backends().flat_map(|backend| backend.per_cost.keys());
        limits
            .flat_map(Limit::named_costs)
            .chain(of_pacers.chain(of_backends).flat_map(Counts::names))
    }

    /// Whether only a log can say how long its concurrency slots are held.
    pub fn needs_logged_durations(&self) -> bool {
        self.backend.is_none() && self.rules.holds_slots()
    }

    /// Whether the seed matters even to traffic that is not random.
    pub fn is_random(&self) -> bool {
        let routes_at_random = |rules: &Rules| {
            rules.replicas.views() > 1 && rules.replicas.routing != Routing::RoundRobin
        };
        self.all_callers().any(ClientBehaviour::is_random)
            || self.all_backends().any(Backend::is_random)
            || self.all_rules().any(routes_at_random)
    }
}
