//! One way through the rules: what is known of the request, and what it has done in the tables.

use super::rules::{Phase, Rule, TRACKERS};
use super::table::BoundTest;
use super::tables::{Tables, Tracked};
use super::term::{RequestTest, Term, TermTest};
use crate::import::Remark;
use crate::import::routing::KeyedStep;
use crate::limiter::{TableAction, TableRule, TableUse};
use crate::policy::Step;

const ERRORS: [&str; 2] = ["http_err_rate", "http_err_cnt"];

/// One thing that a rule does to an entry.
#[derive(Clone)]
pub struct Operation {
    entry: Tracked,
    rule: TableRule<BoundTest>,
    /// The status of a denial.
    status: Option<u16>,
}

/// The requests that take one way through the rules, as far as they have come.
#[derive(Clone, Default)]
pub struct Journey<'a> {
    pub is_new_connection: bool,
    /// Whether the summary leaves these requests out.
    pub is_hidden: bool,
    pub known: Vec<(&'a RequestTest, bool)>,
    /// Sets of answers that are known not to hold all together.
    pub ruled_out: Vec<Vec<(&'a RequestTest, bool)>>,
    /// Whether the request has each key that was looked for.
    pub keys: Vec<(usize, bool)>,
    pub trackers: [Option<Tracked>; TRACKERS],
    pub operations: Vec<Operation>,
    /// In `mode tcp`, HAProxy reads no requests and so counts none.
    pub is_tcp: bool,
    /// Entries that were tracked before the request was read, and have yet to count it.
    pub uncounted: Vec<Tracked>,
}

impl<'a> Journey<'a> {
    /// The tests of the request that are not yet settled, each with the answer that the terms
    /// need. `None` if the terms are known to fail.
    pub fn undecided(&self, terms: &'a [Term]) -> Option<Vec<(&'a RequestTest, bool)>> {
        let mut open = Vec::new();
        for term in terms {
            let TermTest::Request(test) = &term.test else { continue };
            let settled = self.known.iter().find_map(|&(known, holds)| match holds {
                _ if known.text == test.text => Some(holds),
                true if known.excludes(test) => Some(false),
                _ => None,
            });
            match settled.or(test.holds.constant) {
                Some(holds) if holds == term.is_negated => return None,
                Some(_) => {}
                None => open.push((test, !term.is_negated)),
            }
        }
        let is_among = |(test, holds): &(&RequestTest, bool)| {
            open.iter().chain(&self.known).any(|it| it.0.text == test.text && it.1 == *holds)
        };
        (!self.ruled_out.iter().any(|answers| answers.iter().all(is_among))).then_some(open)
    }

    pub fn push(
        &mut self,
        entry: Tracked,
        when: Vec<BoundTest>,
        action: TableAction,
        status: Option<u16>,
    ) {
        self.operations.push(Operation { entry, rule: TableRule { when, action }, status });
    }

    fn add(&mut self, entry: Tracked, names: &[&str], when: &[BoundTest], tables: &Tables) {
        for counter in names.iter().filter_map(|name| tables.all[entry.table].counter(name)) {
            self.push(entry, when.to_vec(), TableAction::Add(counter), None);
        }
    }

    pub fn track(&mut self, tracker: usize, entry: Tracked, phase: Phase, tables: &Tables) {
        self.trackers[tracker] = Some(entry);
        self.push(entry, Vec::new(), TableAction::Track, None);
        // HAProxy counts a connection each time that it starts to track, which after the session's
        // rules is once for each request.
        if phase > Phase::Session || self.is_new_connection {
            self.add(entry, &["conn_rate", "conn_cnt"], &[], tables);
        }
        if phase <= Phase::Session && self.is_new_connection {
            self.add(entry, &["sess_rate", "sess_cnt"], &[], tables);
        }
        self.uncounted.push(entry);
        if phase >= Phase::Http {
            self.count_request(tables);
        }
    }

    pub fn count_request(&mut self, tables: &Tables) {
        if self.is_tcp {
            return;
        }
        for entry in std::mem::take(&mut self.uncounted) {
            self.add(entry, &["http_req_rate", "http_req_cnt"], &[], tables);
        }
    }

    pub fn count_error(&mut self, tables: &Tables) {
        for entry in self.trackers.into_iter().flatten() {
            self.add(entry, &ERRORS, &[], tables);
        }
    }

    /// Sets a general purpose counter, or with no value adds one to it and to its rate.
    pub fn change(
        &mut self,
        entry: Tracked,
        name: &str,
        to: Option<u64>,
        when: &[BoundTest],
        tables: &Tables,
    ) {
        match (to, tables.all[entry.table].counter(name)) {
            (Some(to), Some(counter)) => {
                self.push(entry, when.to_vec(), TableAction::Set(counter, to), None)
            }
            (Some(_), None) => {}
            (None, _) => self.add(entry, &[&format!("{name}_rate"), name], when, tables),
        }
    }

    pub fn deny(
        &mut self,
        entry: Tracked,
        when: Vec<BoundTest>,
        (status, is_error): (u16, bool),
        rule: &Rule,
        tables: &mut Tables,
    ) {
        let errors = |entry: Tracked| match is_error && self.trackers.contains(&Some(entry)) {
            true => ERRORS.map(|name| tables.all[entry.table].counter(name)),
            false => [None; 2],
        };
        let own = errors(entry);
        let mut others = self.trackers.into_iter().flatten().filter(|&other| other != entry);
        if others.any(|other| errors(other) != [None; 2]) {
            let problem =
                "this rule's refusals count as errors in another table, which is not simulated";
            tables.left_out.insert(rule.at.remark(problem, "keep the two counters in one table"));
        }
        tables.denying.insert(entry.table);
        self.push(entry, when, TableAction::Deny(own), Some(status));
    }

    /// One step for each run of operations on one entry, up to a denial.
    pub fn steps(&self, tables: &mut Tables) -> Result<Vec<KeyedStep>, Remark> {
        let matters = |operation: &&Operation| tables.denying.contains(&operation.entry.table);
        let operations: Vec<_> = self.operations.iter().filter(matters).collect();
        let (mut steps, mut start) = (Vec::new(), 0);
        for run in operations.chunk_by(|one, next| one.entry == next.entry && one.status.is_none())
        {
            let Operation { entry, status, rule } = run[run.len() - 1];
            let earlier = operations[..start].iter().filter(|it| it.entry.table == entry.table);
            if let Some(other) = earlier.clone().find(|it| it.entry.key != entry.key) {
                let (one, other) = (tables.key_name(entry.key), tables.key_name(other.entry.key));
                let problem = format!(
                    "one request uses this table by both {other} and {one}, which is not modelled"
                );
                return Err(tables.all[entry.table]
                    .at
                    .remark(problem, "give each key a table of its own"));
            }
            let table = &mut tables.all[entry.table];
            let usage = TableUse {
                earlier: earlier.map(|it| it.rule.clone()).collect(),
                own: run.iter().map(|it| it.rule.clone()).collect(),
            };
            let usage = table.uses.insert_full(usage).0;
            let step = Step { usage, status: *status, ..Step::to(entry.table) };
            let words = status.map(|_| table.words(&rule.when)).unwrap_or_default();
            steps.push(KeyedStep { step, key: entry.key, words });
            start += run.len();
        }
        Ok(steps)
    }
}
