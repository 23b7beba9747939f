//! Settings that do not do what they seem to.

use super::frontend::Frontend;
use super::rules::{Action, Rule};
use super::table::KeyType;
use super::tables::Tables;
use super::term::TermTest;
use crate::import::Remark;

pub fn traps(frontends: &[Frontend], tables: &Tables) -> Vec<Remark> {
    let mut traps = Vec::new();
    for (position, table) in tables.all.iter().enumerate() {
        let keys = tables.key_names(position);
        if !tables.denying.contains(&position) {
            continue;
        }
        let longest = table.counters.iter().filter_map(|counter| counter.period).max();
        if let Some((expire, period)) = table.expire.zip(longest).filter(|(e, p)| *e < *p + *p) {
            let problem = format!(
                "`expire {expire}` forgets a client who pauses that long, though a rate over {period} looks back up to {}",
                period + period
            );
            traps.push(table.at.remark(
                problem,
                format!("use `expire {}s` or more", (period + period).seconds().ceil()),
            ));
        }
        if table.key_type == KeyType::Ipv4 && keys.contains(&"src") {
            let problem =
                "a table of `type ip` does not track IPv6 clients, so they are never limited";
            traps.push(table.at.remark(problem, "use `type ipv6`, which takes IPv4 clients too"));
        }
        if let Some(key) = keys.iter().find(|key| key.contains("hdr") || key.contains("cook")) {
            let problem =
                format!("a client chooses its own {key}, and a request without one is not counted");
            traps.push(table.at.remark(problem, "limit by `src` as well"));
            if table.key_type == KeyType::Text(31) {
                let problem = "keys are cut to 31 bytes, so those that start alike share one count";
                traps.push(
                    table.at.remark(problem, "give the table a `len` that fits the whole key"),
                );
            }
        }
        if table.counters.is_empty() {
            let problem =
                "this refuses every request whose counter is not set, such as one without the key";
            traps
                .push(table.at.remark(problem, "write it with `if` and `gt` to let those through"));
        }
    }
    for rule in frontends.iter().flat_map(Frontend::all_rules) {
        for term in &rule.terms {
            let TermTest::Counter(test) = &term.test else { continue };
            if !tables.read.contains(&term.at)
                && !["tracked", ""].contains(&test.read.name.as_str())
            {
                let problem =
                    "this test never holds, as no request comes to it with that counter set";
                let cure =
                    "put it below its `track-sc` rule, and have the table `store` the counter";
                traps.push(term.at.remark(problem, cure));
            }
        }
        if rule.reads_counters() && matches!(rule.action, Action::Answer { status: 403, .. }) {
            let problem = "this refuses with 403, which tells a client not to try again";
            traps.push(rule.at.remark(problem, "add `deny_status 429`"));
        }
    }
    traps.extend(frontends.iter().flat_map(shadowed_trackers));
    traps.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

/// The first `track-sc` of a number wins, even over a backend's own.
fn shadowed_trackers(frontend: &Frontend) -> Vec<Remark> {
    let tracker = |rule: &Rule| match rule.action {
        Action::Track { tracker, .. } => Some(tracker),
        _ => None,
    };
    let of_backends = frontend.backends.values().flat_map(|backend| &backend.rules);
    let shadowed = of_backends.filter_map(|rule| {
        let number = tracker(rule)?;
        let first = frontend.rules.iter().find(|other| tracker(other) == Some(number))?;
        let problem = format!(
            "this counts nothing for a request that took sc{number} at {}",
            first.at.position()
        );
        Some(rule.at.remark(problem, "give each table a tracker of its own"))
    });
    shadowed.collect()
}
