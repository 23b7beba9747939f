//! Turns the requests that were sent by hand into a scenario.

use toml::{Table, Value};

use super::protocol::Click;
use crate::model::Span;

/// The settings of a group that say who sends a request and what it asks for.
const KEPT_OF_GROUP: [&str; 8] =
    ["ip", "account", "session", "api_key", "endpoint", "method", "cost", "costs"];
/// The settings of a scenario that are about its own traffic.
const DROPPED: [&str; 4] = ["description", "expect", "duration", "runs"];

fn tables<'a>(
    scenario: &'a mut Table,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a mut Table)> + use<'a> {
    let section = scenario.get_mut(key).and_then(Value::as_table_mut).into_iter();
    section
        .flat_map(Table::iter_mut)
        .filter_map(|(name, table)| Some((name, table.as_table_mut()?)))
}

pub fn replays_a_log(group: &Table) -> bool {
    group.get("arrivals").is_some_and(|arrivals| arrivals.get("files").is_some())
}

pub fn time_of(millis: u64) -> Span {
    Span::from_nanos(millis.saturating_mul(Span::MILLISECOND.nanos()))
}

/// The scenario with each group reduced to one client, which sends at its clicks and never retries.
/// A group with no clicks sends once at `never`, or is left out if that is `None`.
pub fn scripted(scenario: &Table, clicks: &[Click], path: &str, never: Option<Span>) -> Table {
    let mut scenario = scenario.clone();
    scenario.retain(|key, _| !DROPPED.contains(&key));
    for (name, group) in tables(&mut scenario, "traffic") {
        if replays_a_log(group) {
            group.insert("endpoint".to_owned(), path.into());
        }
        group.retain(|key, _| KEPT_OF_GROUP.contains(&key));
        let own = clicks.iter().filter(|click| click.group == *name);
        let mut times: Vec<_> = own.map(|click| time_of(click.at_ms).to_string()).collect();
        if times.is_empty() {
            times.extend(never.map(|time| time.to_string()));
        }
        if !times.is_empty() {
            let arrivals = [("kind".to_owned(), "script".into()), ("at".to_owned(), times.into())];
            group.insert("arrivals".to_owned(), Table::from_iter(arrivals).into());
        }
    }
    if let Some(groups) = scenario.get_mut("traffic").and_then(Value::as_table_mut) {
        groups.retain(|_, group| group.get("arrivals").is_some());
    }
    for (_, policy) in tables(&mut scenario, "policy") {
        if let Some(Value::Table(overrides)) = policy.get_mut("set") {
            overrides.retain(|path, _| !path.starts_with("traffic"));
        }
        policy.retain(|_, value| value.as_table().is_none_or(|table| !table.is_empty()));
    }
    scenario
}
