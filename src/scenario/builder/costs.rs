//! Checks that the traffic has the named costs and the durations that the policies read.

use crate::model::{Error, Field, Filter, did_you_mean};
use crate::scenario::plan::Plan;
use crate::traffic::Traffic;

pub fn check_named_costs(plan: &Plan, traffic: &Traffic) -> Result<(), Error> {
    let is_unknown = |name: &&String| !traffic.cost_table.contains_key(*name);
    let Some(name) = plan.workload.costs.iter().find(is_unknown) else { return Ok(()) };
    let mut known = vec!["cost".to_owned(), "requests".to_owned()];
    for group in &traffic.groups {
        let columns = group.log.iter().flat_map(|log| &log.summary.available);
        known.extend(
            columns.filter(|field| matches!(field, Field::Column(_))).map(Field::to_string),
        );
        known.extend(group.spec.costs.keys().cloned());
    }
    known.sort_unstable();
    known.dedup();
    let mut cure = did_you_mean(name, known);
    if !cure.ends_with('?') {
        cure += &format!("; or add it to a group, as in costs = {{ {name} = 100 }}");
    }
    let error = Error::new(format!("no request has a cost called `{name}`")).help(cure);
    let reader = plan.limits().find(|(limit, _)| limit.named_costs().any(|read| read == name));
    Err(match reader {
        Some((_, node)) => node.blame(error),
        None => error,
    })
}

/// A configuration is run without them, and its result is then only a lower bound.
pub fn check_durations(plan: &Plan, traffic: &Traffic) -> Result<(), Error> {
    for (policy, (_, node)) in plan.policies.iter().zip(plan.draft.section("policy")) {
        if !policy.needs_logged_durations() || policy.rules.routes.is_some() {
            continue;
        }
        let is_limited = |group: &str| {
            policy.rules.limits.iter().any(|limit| {
                limit.algorithm.defaults().holds_slots
                    && Filter::may_take_group(limit.only.as_ref(), limit.except.as_ref(), group)
            })
        };
        let mut groups = traffic.groups.iter().zip(&traffic.durations);
        let Some((group, _)) =
            groups.find(|(group, known)| known.is_none() && is_limited(&group.name))
        else {
            continue;
        };
        let (fault, cure) = match group.log {
            None => (
                "with no backend nothing is ever in flight",
                "add a `[backend]` with a `service` time",
            ),
            Some(_) => (
                "the log does not say how long each request took",
                "name the column with `field.duration = \"NAME\"` and its unit with `duration_unit = \"ms\"`, or add a `[backend]` with a `service` time",
            ),
        };
        let error = Error::new(format!("`{}` has a `concurrency` limit, but {fault}", policy.name));
        return Err(node.or_self("limits").blame(error.help(cure)));
    }
    Ok(())
}
