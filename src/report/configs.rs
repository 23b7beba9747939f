//! What a run's report adds for policies that come from a configuration.

use super::Block;
use super::side_by_side::Alternative;
use crate::model::{Metric, counted};
use crate::scenario::{ALL_TRAFFIC, Scenario};
use crate::study::Results;

/// Marks lower bounds, and puts a log's own rejections beside the simulated ones.
pub fn beside_the_log(scenario: &Scenario, results: &Results) -> Option<Block> {
    let mut lines = Vec::new();
    for each in Alternative::each(results) {
        let Some(policy) = &scenario.configs[each.policy] else { continue };
        let (name, simulated) = (each.name(), each.shown(ALL_TRAFFIC, &Metric::Rejected));
        if policy.logged_rejections > 0 {
            let logged = counted(policy.logged_rejections, "rejection");
            lines.push(format!("The log has {logged} of its own, and `{name}` gives {simulated}."));
        }
        if let Some(reason) = policy.lower_bounds.first() {
            let place = reason.at.position();
            lines
                .push(format!("The rejections of `{name}` are a lower bound, because of {place}."));
        }
    }
    (!lines.is_empty()).then(|| Block::Text(lines.join("\n")))
}
