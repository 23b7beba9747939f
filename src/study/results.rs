//! What the runs of one scenario find.

use indexmap::IndexSet;

use super::baseline::PolicyChanges;
use super::check::Check;
use super::row::Row;
use crate::model::{Instant, Warning};
use crate::stats::Details;

/// What was read from all the logs together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogTotals {
    pub records: u64,
    pub skipped: u64,
    pub ignored: u64,
    pub first: Instant,
    pub last: Instant,
}

/// What happened to a scenario's traffic under each of its policies.
#[derive(Clone, Debug)]
pub struct Results {
    pub(crate) seed: u64,
    pub(crate) runs: u32,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) has_closed_loop: bool,
    /// For each policy in turn: `all`, then each group.
    pub(crate) rows: Vec<Row>,
    /// The `traffic` of each of a policy's rows.
    pub(crate) scopes: IndexSet<String>,
    /// The same with whole-second stamps spread, when a log is run both ways.
    pub(crate) spread_rows: Option<Vec<Row>>,
    pub(crate) log: Option<LogTotals>,
    pub(crate) checks: Vec<Check>,
    /// Pairs of policies whose failures several runs cannot tell apart.
    pub(crate) ties: Vec<(String, String)>,
    /// By policy, from the first run as logged, with aligned timelines. Empty unless asked for.
    pub(crate) details: Vec<Details>,
    /// By policy, from that same run. Empty without details or without a baseline.
    pub(crate) changes: Vec<PolicyChanges>,
}

impl Results {
    /// For each policy in turn: the row for `all`, then one for each group.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The same rows with a log's whole-second stamps spread at random, if it was run both ways.
    pub fn spread_rows(&self) -> Option<&[Row]> {
        self.spread_rows.as_deref()
    }

    /// One policy's row for a group, or for `all`.
    pub fn row(&self, policy: &str, traffic: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.policy == policy && row.traffic == traffic)
    }

    /// Each expectation, for each policy that it is about.
    pub fn checks(&self) -> &[Check] {
        &self.checks
    }

    /// Whether every expectation holds.
    pub fn meets_expectations(&self) -> bool {
        self.checks.iter().all(Check::holds)
    }

    /// Reasons to doubt these results.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Each policy's row for all traffic.
    pub(crate) fn totals(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().step_by(self.scopes.len())
    }
}
