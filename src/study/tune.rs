//! The smallest setting that meets every requirement.
//!
//! Results need not be monotonic in a setting, so every setting that could beat the answer is
//! tried. The time is saved by ending a run once it can no longer qualify.

use std::sync::Arc;

use ordered_float::OrderedFloat;

use super::batch::IsHopeless;
use super::grid::MAX_ROWS_SEARCHED;
use super::run::{check_size, run_unless};
use super::{Axis, Check, Grid, Point, Results, RunOptions, Sweep, Tuning};
use crate::model::{Error, Metric, Span};
use crate::model::{Warning, WarningKind};
use crate::scenario::{Comparison, Draft, Loader, Scenario};
use crate::stats::{RunStats, Totals};
use crate::traffic::Traffic;

/// What `tune` looks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Goal {
    /// Whether the largest setting is wanted, and not the smallest.
    pub maximize: bool,
    /// The share of a log's records, at its end, to leave out of the search.
    pub holdout: Option<f64>,
}

/// Settings tried side by side before looking for a qualifier among them.
const WAVE: usize = 32;

impl Grid {
    /// The draft's expectations are the requirements. Values go in rising order.
    pub fn to_tune(draft: &Draft, mut axes: Vec<Axis>, loader: Loader) -> Result<Self, Error> {
        if !(1..=2).contains(&axes.len()) {
            return Err(Error::new("`tune` takes one or two --vary")
                .help("fix the other settings with --set, or use `sweep`"));
        }
        for axis in
            axes.iter_mut().filter(|axis| axis.values.iter().all(|value| value.size.is_some()))
        {
            axis.values.sort_by_key(|value| value.size.map(OrderedFloat));
            axis.values.dedup();
        }
        Self::new(draft, axes, loader, MAX_ROWS_SEARCHED)
    }
}

/// Finds the best setting that meets every requirement. Also gives the scenario that was searched, at the leading setting.
pub fn tune(
    mut grid: Grid,
    goal: Goal,
    run_options: &RunOptions,
) -> Result<(Tuning, Scenario), Error> {
    check_size(&grid.scenarios.iter().collect::<Vec<_>>(), run_options)?;
    let later_part = goal.holdout.map(|share| hold_out(&mut grid, share)).transpose()?;
    let search = Search {
        grid: &grid,
        maximize: goal.maximize,
        run_options: RunOptions { details: false, ..*run_options },
    };
    let answers = search.frontier()?;
    let runner_up = match answers.first() {
        Some(&answer) => search.just_before(answer),
        None => Some(search.nearest()?),
    };
    let shown: Vec<_> = answers.iter().copied().chain(runner_up).collect();
    let mut points = strictly(grid.run(&shown, &RunOptions { details: true, ..*run_options })?);
    let runner_up = runner_up.and_then(|_| points.pop());
    let held_out = later_part.map(|later| later.run(&answers, &search.run_options)).transpose()?;
    let held_out = strictly(held_out.unwrap_or_default());
    let tuning = Tuning {
        warnings: search.warnings(&answers, &held_out),
        landscape: run_options.details.then(|| search.landscape(&shown)).transpose()?,
        axes: grid.axes.clone(),
        maximize: goal.maximize,
        answers: points,
        runner_up,
        held_out,
    };
    Ok((tuning, grid.scenarios[shown[0]].clone()))
}

fn strictly(mut points: Vec<Point>) -> Vec<Point> {
    points.iter_mut().for_each(|point| demand_whole_intervals(&mut point.results));
    points
}

fn demand_whole_intervals(results: &mut Results) {
    results.checks.iter_mut().for_each(|check| check.needs_whole_interval = true);
}

/// Cuts the grid's traffic short, and gives a grid with the rest.
fn hold_out(grid: &mut Grid, share: f64) -> Result<Grid, Error> {
    let traffic = &grid.scenarios[0].traffic;
    let log = traffic.groups.iter().find_map(|group| group.log.as_ref()).ok_or_else(|| {
        Error::new("`--holdout` splits a log, and this scenario has none")
            .help("for made-up traffic, use --runs")
    })?;
    let cut = log.times
        [((log.times.len() as f64 * (1.0 - share)) as usize).min(log.times.len() - 1)]
        - traffic.origin;
    if cut == Span::ZERO {
        return Err(
            Error::new("`--holdout` leaves nothing to tune on").help("hold out a smaller share")
        );
    }
    let mut later = Grid { axes: grid.axes.clone(), scenarios: grid.scenarios.clone() };
    retime(grid, |traffic| {
        traffic.duration = Some(traffic.duration.map_or(cut, |duration| duration.min(cut)))
    });
    retime(&mut later, |traffic| {
        traffic.groups.iter_mut().for_each(|group| group.spec.from = group.spec.from.max(cut))
    });
    Ok(later)
}

fn retime(grid: &mut Grid, change: impl Fn(&mut Traffic)) {
    for sharers in grid.scenarios.chunk_by_mut(|a, b| Arc::ptr_eq(&a.traffic, &b.traffic)) {
        let mut traffic = sharers[0].traffic.clone();
        change(Arc::make_mut(&mut traffic));
        sharers.iter_mut().for_each(|scenario| scenario.traffic = traffic.clone());
    }
}

struct Search<'a> {
    grid: &'a Grid,
    maximize: bool,
    run_options: RunOptions<'a>,
}

impl<'a> Search<'a> {
    fn row_length(&self) -> usize {
        self.grid.axes.last().map_or(1, |axis| axis.values.len())
    }

    /// The point that is this many places from the most wanted one, and the other way round.
    fn ranked(&self, place: usize) -> usize {
        if self.maximize { self.grid.scenarios.len() - 1 - place } else { place }
    }

    /// Row by row, the first qualifier that beats every earlier row's on the second setting.
    fn frontier(&self) -> Result<Vec<usize>, Error> {
        let first = &self.grid.scenarios[self.ranked(0)];
        let sample = super::run(first, &self.run_options)?;
        let (mut frontier, mut to_beat) = (Vec::new(), self.row_length());
        for row in (0..self.grid.scenarios.len()).step_by(self.row_length()) {
            let candidates: Vec<_> = (row..row + to_beat).map(|place| self.ranked(place)).collect();
            for wave in candidates.chunks(WAVE) {
                let scenarios: Vec<_> =
                    wave.iter().map(|&point| &self.grid.scenarios[point]).collect();
                let results = run_unless(&scenarios, &self.run_options, |scenario, policy| {
                    let is_alike = Arc::ptr_eq(&scenario.traffic, &first.traffic)
                        && scenario.seed == first.seed;
                    hopeless(scenario, policy, Some(&sample).filter(|_| is_alike))
                })?;
                let qualifies = |results: Option<Results>| {
                    results.is_some_and(|mut results| {
                        demand_whole_intervals(&mut results);
                        results.meets_expectations()
                    })
                };
                if let Some(found) = results.into_iter().position(qualifies) {
                    frontier.push(wave[found]);
                    to_beat = self.ranked(wave[found]) - row;
                    break;
                }
            }
        }
        frontier.sort_unstable();
        Ok(frontier)
    }

    /// A neighbour that would have been preferred, and so must fail.
    fn just_before(&self, point: usize) -> Option<usize> {
        let place = self.ranked(point);
        let step = if place.is_multiple_of(self.row_length()) { self.row_length() } else { 1 };
        place.checked_sub(step).map(|place| self.ranked(place))
    }

    fn nearest(&self) -> Result<usize, Error> {
        let every: Vec<_> =
            (0..self.grid.scenarios.len()).map(|place| self.ranked(place)).collect();
        let mut shortfalls = Vec::new();
        for wave in every.chunks(8 * WAVE) {
            let points = strictly(self.grid.run(wave, &self.run_options)?);
            shortfalls.extend(points.iter().map(|point| {
                OrderedFloat(point.results.checks.iter().map(Check::shortfall).sum::<f64>())
            }));
        }
        Ok(every
            .into_iter()
            .zip(shortfalls)
            .min_by_key(|(_, shortfall)| *shortfall)
            .map_or(0, |(point, _)| point))
    }

    fn landscape(&self, shown: &[usize]) -> Result<Sweep, Error> {
        let samples = if self.grid.axes.len() == 1 { 40 } else { 16 };
        let thinned = |length: usize, place_of: &dyn Fn(usize) -> usize| {
            let even = (0..samples).map(|sample| sample * (length - 1) / (samples - 1));
            even.chain(shown.iter().map(|&point| place_of(point)))
                .collect::<std::collections::BTreeSet<_>>()
        };
        let length = self.row_length();
        let rows = thinned(self.grid.scenarios.len() / length, &|point| point / length);
        let columns = thinned(length, &|point| point % length);
        let points: Vec<_> = rows
            .iter()
            .flat_map(|row| columns.iter().map(move |column| row * length + column))
            .collect();
        let mut axes = self.grid.axes.clone();
        for (axis, kept) in axes.iter_mut().rev().zip([columns, rows]) {
            axis.values = kept.into_iter().map(|place| axis.values[place].clone()).collect();
        }
        Ok(Sweep { axes, points: strictly(self.grid.run(&points, &self.run_options)?) })
    }

    fn warnings(&self, answers: &[usize], held_out: &[Point]) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let (better, end) = if self.maximize { ("larger", "top") } else { ("smaller", "bottom") };
        for (index, axis) in
            self.grid.axes.iter().enumerate().filter(|(_, axis)| axis.values.len() > 1)
        {
            let is_answer = |place: usize| {
                answers.iter().any(|&point| self.grid.values(point)[index] == axis.values[place])
            };
            let (first, last) =
                if self.maximize { (axis.values.len() - 1, 0) } else { (0, axis.values.len() - 1) };
            if is_answer(first) {
                warnings.push(Warning::new(WarningKind::RangeEnd, format!("an answer is at the {end} end of the range of `{}`: a {better} value may qualify too", axis.path)));
            } else if is_answer(last) {
                warnings.push(Warning::new(WarningKind::RangeEnd, format!("an answer is at the far end of the range of `{}`: nothing shows that it has any margin", axis.path)));
            }
        }
        let scenario = &self.grid.scenarios[0];
        if scenario.runs == 1 && scenario.is_random() {
            warnings.push(Warning::new(
                WarningKind::SingleRun,
                "this is one run of random traffic, so the answer may be luck: add `runs = 10`",
            ));
        }
        if held_out.iter().any(|point| !point.results.meets_expectations()) {
            warnings.push(Warning::new(
                WarningKind::Holdout,
                "an answer does not meet the requirements on the held-out part of the log",
            ));
        }
        warnings
    }
}

/// `sample` is a whole run on the same requests, which tells how many there are.
fn hopeless<'a>(
    scenario: &'a Scenario,
    position: usize,
    sample: Option<&Results>,
) -> Option<Box<IsHopeless<'a>>> {
    let (policy, traffic) = (&scenario.policies[position], &scenario.traffic);
    let sample =
        sample.filter(|_| !traffic.groups.iter().any(|group| group.spec.arrivals.is_closed()));
    // Where an accepted attempt can be retried, the number still to be accepted has no bound.
    let retries_accepted = policy.metrics().contains(&Metric::TimedOut);
    let ceilings = scenario.expectations.iter().filter(|requirement| {
        matches!(requirement.comparison, Comparison::AtMost | Comparison::Below | Comparison::Equal)
            && requirement.is_about(position, policy)
            && !(retries_accepted && requirement.metric == Metric::RejectRate)
    });
    let ceilings: Vec<_> = ceilings
        .map(|requirement| {
            let row = sample.and_then(|sample| {
                sample.rows.iter().find(|row| row.traffic == requirement.traffic)
            });
            let total = |metric| row.and_then(|row| row.value(&metric)).unwrap_or(f64::INFINITY);
            let scope = traffic
                .each()
                .find(|(_, group)| group.name == requirement.traffic)
                .map(|(id, _)| id);
            (
                requirement,
                scope,
                Totals { requests: total(Metric::Requests), clients: total(Metric::Clients) },
            )
        })
        .collect();
    let is_over = move |tally: &RunStats| {
        ceilings.iter().any(|(requirement, scope, totals)| {
            tally.floor(&requirement.metric, *scope, *totals) > requirement.bound
        })
    };
    // One bad run of several does not settle their interval.
    (scenario.runs == 1).then(|| Box::new(is_over) as _)
}
