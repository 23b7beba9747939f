//! One alternative to simulate: the service's rules, with the clients and backend around them.

use super::Backend;
use crate::model::Metric;
use crate::policy::{Routing, Rules};
use crate::traffic::ClientBehaviour;

#[derive(Clone, Debug)]
pub struct Policy {
    pub name: String,
    pub rules: Rules,
    /// By group, after the policy's `set`.
    pub behaviour: Vec<ClientBehaviour>,
    pub backend: Option<Backend>,
}

impl Policy {
    /// The metrics that a run of it has, in the order in which they are written.
    pub fn metrics(&self) -> Vec<Metric> {
        let has = |metric: &&Metric| match metric {
            Metric::Unavailable | Metric::LatencyP50 | Metric::LatencyP99 => self.backend.is_some(),
            Metric::TimedOut => {
                self.backend.is_some()
                    || self.behaviour.iter().any(|behaviour| behaviour.timeout.is_some())
            }
            _ => true,
        };
        let is_stack = self.rules.limits.len() > 1 || self.rules.routes.is_some();
        let stacked = self
            .rules
            .limits
            .iter()
            .filter(|_| is_stack)
            .map(|limit| Metric::RejectedBy(limit.name.clone()));
        Metric::FIXED.iter().filter(has).cloned().chain(stacked).collect()
    }

    /// Whether the seed matters even to traffic that is not random.
    pub fn is_random(&self) -> bool {
        self.behaviour.iter().any(ClientBehaviour::is_random)
            || self.backend.as_ref().is_some_and(|backend| backend.service.is_random())
            || self.rules.replicas.views() > 1 && self.rules.replicas.routing != Routing::RoundRobin
    }
}
