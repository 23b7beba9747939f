//! What runs, sweeps and searches find.

use indexmap::{IndexMap, IndexSet};

use crate::model::{Instant, Metric, Warning};
use crate::scenario::Expectation;
use crate::stats::Details;

/// The value of a metric: over several runs, the mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// A count, a share from 0 to 1, or seconds.
    pub value: f64,
    /// The ends of the 95% interval, when at least two runs have a value.
    pub interval: Option<(f64, f64)>,
    /// Whether some runs had no value.
    pub(crate) is_partial: bool,
    /// Whether every run gave the same value.
    pub(crate) is_constant: bool,
}

impl Estimate {
    /// The interval, or else the value twice.
    pub(crate) fn bounds(self) -> (f64, f64) {
        self.interval.unwrap_or((self.value, self.value))
    }
}

/// The metrics of one policy, for one traffic group or for `all`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// The policy's name.
    pub policy: String,
    /// The group's name, or `all`.
    pub traffic: String,
    pub(crate) metrics: IndexMap<Metric, Option<Estimate>>,
}

impl Row {
    /// `None` for a share or percentile of nothing, or a metric that this policy does not have.
    pub fn estimate(&self, metric: &Metric) -> Option<Estimate> {
        self.metrics.get(metric).copied().flatten()
    }

    /// Every metric that this policy has, in the order in which they are written.
    pub fn metrics(&self) -> impl Iterator<Item = (&Metric, Option<Estimate>)> {
        self.metrics.iter().map(|(metric, estimate)| (metric, *estimate))
    }

    /// The estimate without its interval.
    pub fn value(&self, metric: &Metric) -> Option<f64> {
        self.estimate(metric).map(|estimate| estimate.value)
    }
}

/// One expectation, tried on one policy.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub(crate) expectation: Expectation,
    pub(crate) policy: String,
    /// As logged, and then spread if the log was run both ways.
    pub(crate) actual: Vec<Option<Estimate>>,
    /// A requirement must hold over the whole interval; an expectation, for the mean.
    pub(crate) needs_whole_interval: bool,
}

/// What was read from all the logs together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogTotals {
    pub records: u64,
    pub skipped: u64,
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

    /// Reasons to doubt these results.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Each policy's row for all traffic.
    pub(crate) fn totals(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().step_by(self.scopes.len())
    }
}

/// One varied setting.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// As typed.
    pub path: String,
    /// In the order in which they are tried.
    pub values: Vec<AxisValue>,
}

/// One value of a varied setting.
#[derive(Clone, Debug, PartialEq)]
pub struct AxisValue {
    /// As it would be typed: `5`, `14/min`, `250ms` or `full`.
    pub text: String,
    /// Its size, comparable along the axis; `None` for a word.
    pub size: Option<f64>,
}

/// The results at one combination of the varied settings.
#[derive(Clone, Debug)]
pub struct Point {
    /// One for each axis.
    pub values: Vec<AxisValue>,
    /// Policies keep their order from point to point, though a default name follows the setting.
    pub results: Results,
}

/// The results at every combination of the varied settings.
#[derive(Clone, Debug)]
pub struct Sweep {
    /// The settings that vary.
    pub axes: Vec<Axis>,
    /// The whole grid, with the last axis changing fastest.
    pub points: Vec<Point>,
}

/// What `tune` found. A point's checks are the requirements.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// One or two.
    pub axes: Vec<Axis>,
    /// Whether the largest setting was wanted, and not the smallest.
    pub maximize: bool,
    /// The best setting, or the frontier by the first setting; empty if nothing qualifies.
    pub answers: Vec<Point>,
    /// The first answer's nearest failing neighbour, or with no answer whatever came nearest.
    pub runner_up: Option<Point>,
    /// Each answer on the held-out part of the log.
    pub held_out: Vec<Point>,
    /// A coarser grid that includes the answers, run in full for the plots. Only with details.
    pub landscape: Option<Sweep>,
    /// Reasons to doubt the answer, apart from the scenario's own.
    pub warnings: Vec<Warning>,
}

impl Tuning {
    /// The answers, and then the failing setting that is shown beside them.
    pub fn points(&self) -> Vec<&Point> {
        self.answers.iter().chain(&self.runner_up).collect()
    }

    /// The first answer, or with none whatever came nearest.
    pub fn lead(&self) -> &Point {
        self.points()[0]
    }
}
