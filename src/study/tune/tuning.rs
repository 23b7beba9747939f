//! What a search is asked for, and what it finds.

use super::search::Frontier;
use crate::export::Exporter;
use crate::model::Warning;
use crate::scenario::{Draft, Scenario};
use crate::study::axis::{Axis, AxisValue};
use crate::study::grid::{Point, Sweep};
use crate::study::results::Results;

/// What a [`Tuner`](crate::Tuner) looks for. The draft's expectations are the requirements.
#[derive(Clone, Debug, Default)]
pub struct Goal {
    /// One or two settings. With none, it tunes the rate and the burst of each limit, and the
    /// policy, the requirement, the holdout and the headroom all have defaults.
    pub vary: Vec<Axis>,
    /// Whether the largest setting is wanted, and not the smallest.
    pub maximize: bool,
    /// The share of a log's records, at its end, to leave out of the search.
    pub holdout: Option<f64>,
    /// The share by which to raise each recommended setting, or with `maximize` to lower it.
    pub headroom: Option<f64>,
    /// The program for the default policy, and for the lines to paste.
    pub program: Option<&'static Exporter>,
}

/// The settings to deploy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recommendation {
    /// The settings that it changes.
    pub axes: Vec<Axis>,
    /// Their values as the search found them.
    pub without_headroom: Vec<AxisValue>,
    /// Their values with headroom, and the results on the part of the log that was searched.
    pub point: Point,
}

/// What a [`Tuner`](crate::Tuner) found. The checks in its results are the requirements.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuning {
    /// The goal, with the default holdout and headroom if they applied.
    pub goal: Goal,
    /// One, or when several limits were tuned, one for each that was changed.
    pub frontiers: Vec<Frontier>,
    /// The paths of the limits that were left as they are, because too few clients reach them.
    pub unchanged_limits: Vec<String>,
    /// `None` if nothing qualifies, or for a pair of settings that is not a rate and its burst.
    pub recommendation: Option<Recommendation>,
    /// The recommendation on the held-out part of the log, or with none, each answer.
    pub held_out: Vec<Point>,
    /// The draft at the recommendation, or with none, at the last frontier's leading point.
    pub draft: Draft,
    /// That draft, built with the whole log.
    pub scenario: Scenario,
    /// The results of that scenario, with details.
    pub results: Results,
    /// A coarser grid that includes the answers, for the plots. It needs `details` and one frontier.
    pub landscape: Option<Sweep>,
    /// Reasons to doubt the answer, apart from the scenario's own.
    pub warnings: Vec<Warning>,
}

impl Tuning {
    /// Whether some setting qualifies, and the recommendation still does with its headroom.
    pub fn is_met(&self) -> bool {
        self.lead().1.results.meets_expectations()
    }

    /// The recommendation, or else the first answer, or with none whatever came nearest.
    pub fn lead(&self) -> (&[Axis], &Point) {
        match (&self.recommendation, self.frontiers.last()) {
            (Some(recommendation), _) => (&recommendation.axes, &recommendation.point),
            (None, Some(frontier)) => (&frontier.axes, frontier.lead()),
            (None, None) => unreachable!("a search that fails leaves its frontier"),
        }
    }
}
