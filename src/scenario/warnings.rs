//! Settings that are allowed, but that do not do what they seem to.

use super::plan::Plan;
use crate::engine::Policy;
use crate::model::{Obey, Span, Warning, WarningKind};
use crate::traffic::{Arrivals, ClientBehaviour, Traffic};

pub fn about(plan: &Plan, traffic: &Traffic) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (index, group) in traffic.groups.iter().enumerate() {
        let under_each = plan.policies.iter().map(|policy| (policy, &policy.behaviour[index]));
        let idle = unused_behaviour(under_each.collect()).into_iter().chain(
            traffic
                .active(group)
                .is_empty()
                .then(|| "sends nothing: its `from` is not before the `duration`".to_owned()),
        );
        warnings.extend(idle.map(|warning| format!("`traffic.{}` {warning}", group.name)));
        if let Arrivals::Script(script) = &group.spec.arrivals
            && !script.times().all(|at| traffic.active(group).contains(&(traffic.origin + at)))
        {
            warnings.push(format!(
                "`traffic.{}` has times in `at` that `from`, `until` or `duration` leave out",
                group.name
            ));
        }
    }
    for (name, _) in plan.draft.section("tier") {
        let mut tiers = plan.policies.iter().flat_map(|policy| &policy.tiers);
        if !tiers.any(|tier| tier.name == name && tier.depth.is_some()) {
            warnings.push(format!("nothing calls `tier.{name}`: name it in the `calls` of the backend or of another tier"));
        }
    }
    if plan.workload.start.is_some_and(|start| start != traffic.origin) {
        warnings.push("`start` has no effect: time 0 is the log's first record".to_owned());
    }
    let unused = warnings.iter().map(|message| Warning::new(WarningKind::UnusedSetting, message));
    let short = short_run(&plan.policies, traffic);
    unused.chain(short.map(|message| Warning::new(WarningKind::ShortRun, message))).collect()
}

fn unused_behaviour(under_each: Vec<(&Policy, &ClientBehaviour)>) -> Vec<String> {
    let sends =
        |policy: &Policy, header| policy.rules.headers.iter().any(|style| style.carries(header));
    let mut idle = Vec::new();
    for (header, name) in
        [(Obey::RetryAfter, "retry-after"), (Obey::Reset, "reset"), (Obey::Remaining, "remaining")]
    {
        let mut obeying =
            under_each.iter().filter(|(_, behaviour)| behaviour.obey.contains(&header)).peekable();
        if obeying.peek().is_none() {
            continue;
        }
        if !obeying.clone().any(|(policy, _)| sends(policy, header)) {
            idle.push(format!("obeys `{name}`, which no policy sends: see a policy's `headers`"));
        } else if header != Obey::Remaining
            && obeying.all(|(_, behaviour)| behaviour.retry.is_empty())
        {
            idle.push(format!("obeys `{name}`, but has no `retry`"));
        }
    }
    let caps_nothing = |(_, behaviour): &(&Policy, &ClientBehaviour)| {
        behaviour.retry.iter().any(|layer| layer.has_header_cap && layer.obey.is_empty())
    };
    if !under_each.is_empty() && under_each.iter().all(caps_nothing) {
        idle.push("has a `retry.retry_after_cap`, but reads no header: add `obey = [\"retry-after\"]` to the group".to_owned());
    }
    let idle_setting =
        under_each.iter().map(|(_, behaviour)| behaviour.idle_retry_setting).reduce(Option::and);
    idle.extend(
        idle_setting
            .flatten()
            .map(|setting| format!("has a `retry.{setting}`, which its `backoff` does not use")),
    );
    let is_replaced = |(policy, behaviour): &(&Policy, &ClientBehaviour)| {
        let is_told =
            behaviour.obey.iter().any(|&header| header != Obey::Remaining && sends(policy, header));
        is_told && policy.backend.is_none() && behaviour.timeout.is_none()
    };
    let jittered: Vec<_> =
        under_each.iter().filter(|(_, behaviour)| behaviour.has_replaceable_jitter).collect();
    if !jittered.is_empty() && jittered.into_iter().all(is_replaced) {
        idle.push("has a `jitter` that the header's wait replaces: `jitter = \"added\"` applies on top of it".to_owned());
    }
    let may_keep_waiting = |policy: &Policy| {
        policy.backend.is_some()
            || policy.rules.limits.iter().any(|limit| limit.algorithm.defaults().can_delay)
    };
    let timed: Vec<_> =
        under_each.iter().filter(|(_, behaviour)| behaviour.timeout.is_some()).collect();
    if !timed.is_empty()
        && !timed
            .iter()
            .any(|(policy, behaviour)| behaviour.latency.is_some() || may_keep_waiting(policy))
    {
        idle.push("has a `timeout`, but with no `[backend]` every reply is instant".to_owned());
    }
    idle
}

/// Scripts and jobs are not samples of a longer stream, so their length does not bias them.
fn short_run(policies: &[Policy], traffic: &Traffic) -> Option<String> {
    let is_sample = traffic.groups.iter().any(|group| {
        group.log.is_some()
            || !group.spec.arrivals.is_finite()
                && (group.spec.until.is_none() || group.spec.is_random())
    });
    let span = traffic.expected_span().ceil(Span::SECOND);
    let rates = policies
        .iter()
        .flat_map(|policy| &policy.rules.limits)
        .filter_map(|limit| limit.algorithm.rate());
    let longest = rates
        .max_by_key(|rate| rate.window())
        .filter(|rate| is_sample && span < rate.window() + rate.window())?;
    Some(format!(
        "the run lasts {span}, under two windows of the {longest} limit: limits start idle, so a longer run may reject more"
    ))
}
