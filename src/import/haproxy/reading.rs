//! Works out what a rule's tests of counters come to for the requests of one journey.

use super::journey::Journey;
use super::rules::Rule;
use super::sample::{CounterKey, NOT_MODELLED, REMOVE};
use super::tables::{Tables, Tracked};
use super::term::{CounterTest, Term, TermTest};
use crate::import::Remark;
use crate::import::routing::RouteBuilder;
use crate::limiter::TableAction;

pub const TWO_ENTRIES: &str =
    "this rule ties together the counters of two tables or keys, which is not modelled";

/// The stored counter that a fetch reads.
pub fn counter_name(fetch: &str) -> &str {
    ["get_", "inc_", "clr_"].iter().find_map(|verb| fetch.strip_prefix(verb)).unwrap_or(fetch)
}

/// What a rule's counter terms come to for one request.
pub enum Reading {
    Fails,
    Holds,
    /// They depend on what one entry has counted.
    Depends(Tracked, Vec<super::table::BoundTest>),
}

/// Terms such as `sc0_inc_gpc0` change the entry as they are read.
pub fn read_counters(
    rule: &Rule,
    section: &str,
    journey: &mut Journey,
    tables: &mut Tables,
    builder: &mut RouteBuilder,
) -> Result<Reading, Remark> {
    let (mut found, mut when, mut has_changed) = (None, Vec::new(), false);
    for Term { test, is_negated, at: place } in &rule.terms {
        let TermTest::Counter(test) = test else {
            if has_changed {
                let cure = "put the ACL that changes a counter last in the condition";
                return Err(place.remark(NOT_MODELLED, cure));
            }
            continue;
        };
        let CounterTest { read, from, is_below, .. } = test;
        let entry = match &read.key {
            CounterKey::Unreadable(blocker) => return Err(blocker.clone()),
            CounterKey::Given(key) => {
                let table = read.table.as_deref().unwrap_or(section);
                Some(tables.entry(table, key, place, builder)?)
            }
            CounterKey::Tracked(tracker) => match (journey.trackers.get(*tracker), &read.table) {
                (Some(&Some(own)), Some(table)) => {
                    Some(tables.same_key_in(table, own, place, builder)?)
                }
                (own, _) => own.copied().flatten(),
            },
        };
        let counter = counter_name(&read.name);
        let stored = entry.and_then(|entry| tables.all[entry.table].counter(counter));
        let holds_at_zero = (*from == 0) != *is_below;
        let holds = match (entry, stored) {
            (Some(_), _) if counter == "tracked" => true,
            (Some(entry), Some(stored)) if found.is_none_or(|own| own == entry) => {
                if counter != read.name && !read.name.starts_with("get_") {
                    has_changed = true;
                    let to = read.name.starts_with("clr_").then_some(0);
                    journey.push(entry, when.clone(), TableAction::Track, None);
                    journey.change(entry, counter, to, &when, tables);
                }
                tables.read.insert(place.clone());
                if *from > 0 {
                    found = Some(entry);
                    when.push((tables.bound(entry, stored, test), is_below != is_negated));
                    continue;
                }
                holds_at_zero
            }
            (Some(_), Some(_)) => return Err(place.remark(TWO_ENTRIES, REMOVE)),
            (Some(entry), None) => tables.leaves_out(entry, counter, place) && holds_at_zero,
            (None, _) => false,
        };
        if holds == *is_negated {
            return Ok(Reading::Fails);
        }
    }
    Ok(found.map_or(Reading::Holds, |entry| Reading::Depends(entry, when)))
}
