//! Finds the best settings on a grid of one or two axes.
//!
//! Results need not be monotonic in a setting, so every point that could beat an answer is tried.
//! Time is saved by ending a run once it can no longer qualify, and by trying no more points at
//! once than there are threads: a run that qualifies cannot end early, and only the first counts.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use ordered_float::OrderedFloat;

use super::early_stop::cannot_qualify;
use super::runner::{PointRunner, as_requirements};
use crate::model::{Error, Metric};
use crate::scenario::Scenario;
use crate::study::axis::{Axis, AxisValue};
use crate::study::check::Check;
use crate::study::grid::{Point, Sweep};
use crate::study::results::Results;
use crate::study::run::run_unless;

/// Points that cannot end early are tried this many at a time, so that they share their traffic.
const LARGEST_WAVE: usize = 32;
/// On a larger grid with no answer, the nearest point is sought on a sample of it.
const MOST_TRIED_FOR_NEAREST: usize = 1_024;

/// What the search of one grid found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frontier {
    /// One or two. A rate comes before its burst.
    pub axes: Vec<Axis>,
    /// The best setting, or every qualifying pair that no other beats on both settings, in rising
    /// order of the first. It is empty if nothing qualifies.
    pub answers: Vec<Point>,
    /// The position of the answer to use. `None` for a pair that is not a rate and its burst.
    pub chosen: Option<usize>,
    /// A failing neighbour of that answer, or with no answer whatever came nearest.
    pub runner_up: Option<Point>,
    /// Whether the axes are a limit's rate and its burst.
    pub is_rate_and_burst: bool,
}

impl Frontier {
    /// The chosen answer, or else the first, or with none whatever came nearest.
    pub fn lead(&self) -> &Point {
        let answer = self.answers.get(self.chosen.unwrap_or(0));
        answer.or(self.runner_up.as_ref()).expect("a search with no answer has a nearest point")
    }
}

/// The most that a rate and a burst let one client through in a minute.
pub(crate) fn per_minute(rate_and_burst: &[AxisValue]) -> f64 {
    let size = |axis: usize| rate_and_burst[axis].size.unwrap_or_default();
    // Rounding makes 7/min exactly 7 again, so that equal sums compare as equal.
    ((size(0) * 60.0 + size(1)) * 1e6).round() / 1e6
}

/// One search of a grid.
pub(super) struct Search<'a> {
    pub runner: &'a PointRunner<'a>,
    pub maximize: bool,
    pub is_rate_and_burst: bool,
    /// Whether to leave out rates that are too high to be recommended.
    pub stops_at_high_rates: bool,
}

impl Search<'_> {
    pub fn run(&self) -> Result<Frontier, Error> {
        let (mut found, rows_searched) = self.frontier()?;
        found.sort_by_key(|(point, _)| *point);
        if self.is_rate_and_burst {
            for (_, answer) in &mut found {
                answer.values = self.runner.in_effect(answer.values.clone())?;
            }
        }
        let grid = self.runner.grid;
        let chosen = match grid.axes.len() {
            1 => (!found.is_empty()).then_some(0),
            _ if self.is_rate_and_burst => {
                (0..found.len()).min_by(|&a, &b| self.preference(&found[a].1, &found[b].1))
            }
            _ => None,
        };
        let runner_up = match found.get(chosen.unwrap_or(0)) {
            Some((point, _)) => {
                self.just_before(*point).map(|point| self.runner.run_one(grid.values(point)))
            }
            None => Some(self.nearest()),
        };
        let mut axes = grid.axes.clone();
        if self.stops_at_high_rates {
            axes[0].values.truncate(rows_searched);
        }
        Ok(Frontier {
            axes,
            answers: found.into_iter().map(|(_, answer)| answer).collect(),
            chosen,
            runner_up: runner_up.transpose()?,
            is_rate_and_burst: self.is_rate_and_burst,
        })
    }

    /// Of two pairs, the one that lets less through in a minute comes first, and then the one with
    /// the lower burst. With `maximize` it is the other way round.
    fn preference(&self, one: &Point, other: &Point) -> Ordering {
        let key = |point: &Point| {
            (OrderedFloat(per_minute(&point.values)), point.values[1].size.map(OrderedFloat))
        };
        let order = key(one).cmp(&key(other));
        if self.maximize { order.reverse() } else { order }
    }

    fn row_length(&self) -> usize {
        self.runner.grid.axes.last().map_or(1, |axis| axis.values.len())
    }

    /// Turns a rank, where 0 is the most wanted, into the number of its point, and back again.
    fn ranked(&self, rank: usize) -> usize {
        if self.maximize { self.runner.grid.size() - 1 - rank } else { rank }
    }

    /// From each row, the first qualifying point that beats every earlier row's on the last axis.
    /// It also gives the number of rows that were searched.
    fn frontier(&self) -> Result<(Vec<(usize, Point)>, usize), Error> {
        let grid = self.runner.grid;
        let first = self.runner.scenario(&grid.values(self.ranked(0)))?;
        let sample = self.runner.run_one(grid.values(self.ranked(0)))?.results;
        check_clients_are_known(&sample)?;
        let (mut found, mut to_beat, mut rows) =
            (Vec::<(usize, Point)>::new(), self.row_length(), 0);
        for row in (0..grid.size()).step_by(self.row_length()) {
            // A rate cannot be recommended once it alone lets more through than an earlier pair.
            // The search goes on to twice that, to show the trade-off.
            let is_far_above = |(_, answer): &(usize, Point)| {
                per_minute(&grid.values(row)) > 2.0 * per_minute(&answer.values)
            };
            if self.stops_at_high_rates && found.iter().any(is_far_above) {
                break;
            }
            rows += 1;
            let candidates: Vec<_> = (row..row + to_beat).map(|rank| self.ranked(rank)).collect();
            if let Some((point, results)) = self.first_to_qualify(&candidates, &first, &sample)? {
                found.push((point, Point { values: grid.values(point), results }));
                to_beat = self.ranked(point) - row;
            }
        }
        Ok((found, rows))
    }

    /// `sample` holds the results of a whole run of the scenario `first`.
    fn first_to_qualify(
        &self,
        mut candidates: &[usize],
        first: &Scenario,
        sample: &Results,
    ) -> Result<Option<(usize, Results)>, Error> {
        let PointRunner { grid, options, keys, .. } = self.runner;
        let threads = rayon::current_num_threads();
        let mut wave_size = threads;
        while !candidates.is_empty() {
            let (wave, rest) = candidates.split_at(wave_size.min(candidates.len()));
            let scenarios = wave.iter().map(|&point| self.runner.scenario(&grid.values(point)));
            let ran = scenarios.collect::<Result<Vec<_>, _>>().and_then(|scenarios| {
                run_unless(&scenarios, options, keys, |scenario, policy| {
                    let has_same_requests = Arc::ptr_eq(&scenario.traffic, &first.traffic)
                        && scenario.seed == first.seed;
                    cannot_qualify(scenario, policy, has_same_requests.then_some(sample))
                })
            });
            // An error counts only if no earlier point qualifies, however many threads there are.
            if ran.is_err() && wave.len() > 1 {
                wave_size = 1;
                continue;
            }
            let ran = ran?;
            let none_stopped = ran.iter().all(Option::is_some);
            for (&point, results) in wave.iter().zip(ran) {
                if let Some(results) =
                    results.map(as_requirements).filter(Results::meets_expectations)
                {
                    return Ok(Some((point, results)));
                }
            }
            wave_size =
                if none_stopped { (2 * wave_size).min(LARGEST_WAVE).max(threads) } else { threads };
            candidates = rest;
        }
        Ok(None)
    }

    /// A neighbour that would have been preferred, and so must have failed.
    fn just_before(&self, point: usize) -> Option<usize> {
        let rank = self.ranked(point);
        let step = if rank.is_multiple_of(self.row_length()) { self.row_length() } else { 1 };
        rank.checked_sub(step).map(|rank| self.ranked(rank))
    }

    /// The point that misses the requirements by least, and of equal ones rejects least.
    fn nearest(&self) -> Result<Point, Error> {
        let grid = self.runner.grid;
        let axes = match grid.size() {
            ..=MOST_TRIED_FOR_NEAREST => grid.axes.clone(),
            _ => thinned(&grid.axes, &[]),
        };
        let mut points = run_all(self.runner, axes)?.points;
        if self.maximize {
            points.reverse();
        }
        let shortfall = |point: &Point| {
            let rejected = point.results.totals().filter_map(|row| row.value(&Metric::RejectRate));
            [point.results.checks.iter().map(Check::shortfall).sum::<f64>(), rejected.sum()]
                .map(OrderedFloat)
        };
        Ok(points.into_iter().min_by_key(shortfall).expect("a grid has a point"))
    }
}

/// A coarser grid that includes the answers, run in full for the plots.
pub(super) fn landscape(runner: &PointRunner, frontier: &Frontier) -> Result<Sweep, Error> {
    let shown: Vec<_> = frontier.answers.iter().chain(&frontier.runner_up).collect();
    run_all(runner, thinned(&frontier.axes, &shown))
}

fn run_all(runner: &PointRunner, axes: Vec<Axis>) -> Result<Sweep, Error> {
    let grid = runner.grid.sibling(runner.grid.draft.clone(), axes);
    let points = runner.run((0..grid.size()).map(|point| grid.values(point)))?;
    Ok(Sweep { axes: grid.axes, points })
}

/// Evenly spaced values of each axis, and those of the points to keep.
fn thinned(axes: &[Axis], keep: &[&Point]) -> Vec<Axis> {
    let samples = if axes.len() == 1 { 40 } else { 16 };
    let thin = |(index, axis): (usize, &Axis)| {
        let even = (0..samples).map(|sample| sample * (axis.values.len() - 1) / (samples - 1));
        let kept = keep
            .iter()
            .filter_map(|point| axis.values.iter().position(|value| *value == point.values[index]));
        let positions: BTreeSet<_> = even.chain(kept).collect();
        Axis {
            path: axis.path.clone(),
            values: positions.into_iter().map(|at| axis.values[at].clone()).collect(),
        }
    };
    axes.iter().enumerate().map(thin).collect()
}

/// No setting could meet a requirement about clients in a log that names none.
fn check_clients_are_known(sample: &Results) -> Result<(), Error> {
    for check in &sample.checks {
        let Check { expectation, policy, .. } = check;
        let row = sample.row(policy, &expectation.traffic);
        if expectation.metric.is_about_clients()
            && row.is_some_and(|row| row.value(&Metric::Clients).is_none())
        {
            return Err(Error::new(format!("`{expectation}` is about clients, and this log names no client")).help(
                "name the client's column, as in `field.ip = \"NAME\"`, or ask for something about requests, as in `require = \"reject_rate <= 1%\"`",
            ));
        }
    }
    Ok(())
}
