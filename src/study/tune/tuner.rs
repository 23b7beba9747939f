//! The steps of `tune`: fill in the defaults, search, add headroom, and try the held-out records.

use ordered_float::OrderedFloat;

use super::defaults::{self, LimitSearch};
use super::holdout::{self, LogPart};
use super::runner::{PointRunner, as_requirements};
use super::search::{Frontier, Search, landscape};
use super::several_limits::{Treatment, treatment};
use super::tuning::{Goal, Recommendation, Tuning};
use super::warnings;
use crate::export::EXPORTERS;
use crate::model::{Error, Metric, Rate};
use crate::scenario::{Draft, Loader};
use crate::stats::{RunStats, Totals};
use crate::study::axis::{Axis, AxisValue};
use crate::study::batch::RunOptions;
use crate::study::grid::{Grid, Point, with_values};
use crate::study::run::run_unless;

/// A search for the best setting, with its logs and configurations read.
///
/// ```
/// use ratesim::{Draft, Goal, Loader, RunOptions, Tuner};
///
/// let draft = Draft::from_toml(r#"
///     expect = ["rejected == 0"]
///     traffic.app.arrivals = { kind = "script", at = ["0s"], count = 10 }
///     policy.api.limits = [{ algorithm = "token-bucket", rate = "1/s" }]"#)?;
/// let goal = Goal { vary: vec!["burst=1..50".parse()?], headroom: Some(0.2), ..Goal::default() };
/// let tuning = Tuner::new(&draft, goal, Loader::default())?.run(&RunOptions::default())?;
/// assert_eq!(tuning.recommendation.unwrap().point.values[0].text, "12");
/// # Ok::<(), ratesim::Error>(())
/// ```
pub struct Tuner {
    goal: Goal,
    /// Holds the draft and its files.
    grid: Grid,
    /// There are several when several limits are tuned.
    searches: Vec<LimitSearch>,
    has_default_requirement: bool,
}

impl Tuner {
    /// Checks the goal against the draft, fills in the defaults, and reads the files.
    pub fn new(draft: &Draft, mut goal: Goal, loader: Loader) -> Result<Self, Error> {
        let mut draft = draft.clone();
        if !draft.has_policies() && (goal.vary.is_empty() || goal.program.is_some()) {
            draft.policy(goal.program.unwrap_or(&EXPORTERS[0]).starting_policy)?;
        }
        let has_default_requirement = !draft.has_expectations();
        check_goal(&draft, &goal)?;
        if has_default_requirement {
            draft.require(&[defaults::REQUIREMENT.to_owned()]);
        }
        let grid = Grid::new(&draft, in_search_order(&draft, goal.vary.clone()), loader)?;
        let first = with_values(&draft, &grid.axes, &grid.values(0))?;
        grid.builder().build(&first, false)?.expect_exact()?;
        let mut searches = vec![LimitSearch { axes: grid.axes.clone(), ..LimitSearch::default() }];
        if goal.vary.is_empty() {
            let scenario = grid.builder().build(&draft, false)?;
            searches = defaults::searches(&draft, &scenario)?;
            goal.headroom.get_or_insert(defaults::HEADROOM);
            if holdout::cut(&scenario.traffic, defaults::HOLDOUT).is_ok() {
                goal.holdout.get_or_insert(defaults::HOLDOUT);
            }
        }
        for share in [&mut goal.holdout, &mut goal.headroom] {
            share.take_if(|share| *share == 0.0);
        }
        Ok(Self { goal, grid, searches, has_default_requirement })
    }

    /// Runs the search. With `details` it also runs a coarse grid for the plots.
    pub fn run(&self, options: &RunOptions) -> Result<Tuning, Error> {
        let tuned_part = self.goal.holdout.map_or(LogPart::Whole, LogPart::Tuned);
        let mut draft = self.grid.draft.clone();
        let mut default_requirements = vec![defaults::REQUIREMENT.to_owned()];
        if self.has_default_requirement && self.delays_requests(options)? {
            default_requirements.push(defaults::WAIT_REQUIREMENT.to_owned());
            draft.require(&default_requirements);
        }
        // Each limit is searched with the earlier ones at their recommendation, and the later ones
        // as wide open as they go.
        let (mut frontiers, mut unchanged_limits, mut plotted) = (Vec::new(), Vec::new(), None);
        let (mut axes, mut found, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let mut opened = Vec::new();
        for (index, search) in self.searches.iter().enumerate() {
            let (own_axes, later) = (&search.axes, all_axes(&self.searches[index + 1..]));
            let widest: Vec<_> =
                later.iter().filter_map(|axis| axis.values.last().cloned()).collect();
            let mut grid =
                self.grid.sibling(with_values(&draft, &later, &widest)?, own_axes.clone());
            if self.searches.len() > 1 {
                match treatment(&PointRunner::new(&grid, tuned_part, options), search)? {
                    Treatment::Leave => {
                        unchanged_limits.push(search.path.clone());
                        continue;
                    }
                    Treatment::Tune(Some(own)) if self.has_default_requirement => {
                        grid.draft.require(&[&default_requirements[..], &[own]].concat());
                    }
                    Treatment::Tune(_) => {}
                }
            }
            let runner = PointRunner::new(&grid, tuned_part, options);
            let frontier = self.search(&runner)?;
            if options.details && self.searches.len() == 1 {
                plotted = Some(landscape(&runner, &frontier)?);
            }
            let lead = frontier.lead().values.clone();
            if frontier.chosen.is_none() {
                draft = with_values(&with_values(&draft, &later, &widest)?, own_axes, &lead)?;
                opened = later
                    .iter()
                    .zip(&widest)
                    .map(|(axis, value)| format!("{}={}", axis.path, value.text))
                    .collect();
                (axes, frontiers) = (own_axes.clone(), vec![frontier]);
                break;
            }
            let mut with_headroom = self.with_headroom(&lead);
            if frontier.is_rate_and_burst {
                with_headroom =
                    runner.in_effect(self.fitted_to_program(&runner, with_headroom)?)?;
            }
            draft = with_values(&draft, own_axes, &with_headroom)?;
            axes.extend(frontier.axes.iter().cloned());
            found.extend(lead);
            values.extend(with_headroom);
            frontiers.push(frontier);
        }

        let grid = self.grid.sibling(draft.clone(), axes.clone());
        let scenario = grid.builder().build(&draft, true)?;
        let results =
            as_requirements(scenario.run_with(&RunOptions { details: true, ..*options })?);
        let (mut recommendation, mut to_hold_out) = (None, Vec::new());
        if let Some(frontier) = frontiers.iter().find(|frontier| frontier.chosen.is_none()) {
            to_hold_out.extend(frontier.answers.iter().map(|answer| answer.values.clone()));
        } else {
            to_hold_out.push(values.clone());
            let point = match tuned_part {
                LogPart::Whole => Point { values, results: results.clone() },
                part => PointRunner::new(&grid, part, options).run_one(values)?,
            };
            recommendation = Some(Recommendation { axes, without_headroom: found, point });
        }
        let held_out = match self.goal.holdout {
            Some(share) => {
                PointRunner::new(&grid, LogPart::HeldOut(share), options).run(to_hold_out)?
            }
            None => Vec::new(),
        };
        let mut tuning = Tuning {
            goal: self.goal.clone(),
            frontiers,
            unchanged_limits,
            recommendation,
            held_out,
            draft,
            scenario,
            results,
            landscape: plotted,
            warnings: Vec::new(),
        };
        tuning.warnings = warnings::about(&tuning);
        tuning.warnings.extend(warnings::about_opened_limits(&opened));
        Ok(tuning)
    }

    fn search(&self, runner: &PointRunner) -> Result<Frontier, Error> {
        let (grid, uses_defaults) = (runner.grid, self.goal.vary.is_empty());
        // The default grid is large, and most of it is never reached.
        if !uses_defaults {
            grid.check_size(&runner.options)?;
        }
        let is_rate_and_burst = is_rate_and_burst(&grid.draft, &grid.axes);
        let stops_at_high_rates = uses_defaults && is_rate_and_burst;
        Search { runner, maximize: self.goal.maximize, is_rate_and_burst, stops_at_high_rates }
            .run()
    }

    fn with_headroom(&self, values: &[AxisValue]) -> Vec<AxisValue> {
        let Some(share) = self.goal.headroom else { return values.to_vec() };
        let factor = if self.goal.maximize { 1.0 - share } else { 1.0 + share };
        values.iter().map(|value| value.scaled(factor).unwrap_or_else(|| value.clone())).collect()
    }

    /// Some programs take a burst only as a multiple of the rate's count. For those it is rounded up.
    fn fitted_to_program(
        &self,
        runner: &PointRunner,
        pair: Vec<AxisValue>,
    ) -> Result<Vec<AxisValue>, Error> {
        let (Some(program), Ok(rate), Ok(burst)) =
            (self.goal.program, pair[0].text.parse::<Rate>(), pair[1].text.parse::<u64>())
        else {
            return Ok(pair);
        };
        let has_lines = |pair: &[AxisValue]| {
            let scenario = runner.scenario(pair)?;
            Ok::<_, Error>(program.lines(&scenario.policies[0].rules, &scenario.traffic).is_ok())
        };
        let multiple = burst.next_multiple_of(rate.count().max(1));
        let rounded = vec![pair[0].clone(), AxisValue::new(multiple.to_string())];
        Ok(if !has_lines(&pair)? && has_lines(&rounded)? { rounded } else { pair })
    }

    /// Whether a limit holds requests back, at its lowest rate and its highest burst.
    fn delays_requests(&self, options: &RunOptions) -> Result<bool, Error> {
        let grid = self.grid.sibling(self.grid.draft.clone(), all_axes(&self.searches));
        let extremes = self.searches.iter().flat_map(|LimitSearch { axes, .. }| {
            let burst = axes.get(1).and_then(|burst| burst.values.last());
            [&axes[0].values[0]].into_iter().chain(burst).cloned()
        });
        let runner = PointRunner::new(&grid, LogPart::Whole, options);
        let scenario = runner.scenario(&extremes.collect::<Vec<_>>())?;
        let has_delayed = |stats: &RunStats| {
            stats.floor(&Metric::Delayed, None, Totals { requests: 0.0, clients: 0.0 }) > 0.0
        };
        let ran = run_unless(&[scenario], &runner.options, &runner.keys, |_, _| {
            Some(Box::new(has_delayed))
        })?;
        Ok(ran[0].is_none())
    }
}

fn all_axes(searches: &[LimitSearch]) -> Vec<Axis> {
    searches.iter().flat_map(|search| search.axes.iter().cloned()).collect()
}

fn is_rate_and_burst(draft: &Draft, axes: &[Axis]) -> bool {
    matches!(axes, [rate, burst] if rate.is_numeric() && burst.is_numeric() && draft.is_rate_and_burst(&rate.path, &burst.path))
}

/// Puts numbers in rising order, and a rate before its burst.
fn in_search_order(draft: &Draft, mut axes: Vec<Axis>) -> Vec<Axis> {
    for axis in axes.iter_mut().filter(|axis| axis.is_numeric()) {
        axis.values.sort_by_key(|value| value.size.map(OrderedFloat));
        axis.values.dedup();
    }
    let reversed: Vec<_> = axes.iter().rev().cloned().collect();
    if is_rate_and_burst(draft, &reversed) { reversed } else { axes }
}

fn check_goal(draft: &Draft, goal: &Goal) -> Result<(), Error> {
    let refuse = |problem: &str, cure: &str| Err(Error::new(problem).help(cure));
    let axes = in_search_order(draft, goal.vary.clone());
    let headroom = goal.headroom.unwrap_or(0.0);
    if axes.len() > 2 {
        return refuse(
            "`tune` varies at most two settings",
            "fix the others, as in `set = \"burst=5\"`, or use `sweep`",
        );
    }
    if !axes.is_empty() && !draft.has_expectations() {
        return refuse(
            "`tune` needs a requirement",
            &format!("add one, such as `require = \"{}\"`", defaults::REQUIREMENT),
        );
    }
    if axes.is_empty() && goal.maximize {
        return refuse(
            "there is no setting to maximize",
            "name one, as in `vary = \"scale=1..20\"`",
        );
    }
    if !(0.0..1.0).contains(&goal.holdout.unwrap_or(0.0)) {
        return refuse("a holdout must be below 100%", "hold out a share such as 25%");
    }
    if !(0.0..=10.0).contains(&headroom) || goal.maximize && headroom >= 1.0 {
        return refuse(
            "headroom is at most 1000%, and below 100% when it lowers a setting",
            "use a share such as 20%",
        );
    }
    if headroom > 0.0 && axes.len() == 2 && !is_rate_and_burst(draft, &axes) {
        return refuse(
            "headroom applies to a recommendation, and of two settings `tune` recommends only a rate with its burst",
            "vary one setting, or leave the headroom out",
        );
    }
    match axes
        .iter()
        .flat_map(|axis| &axis.values)
        .find(|value| headroom > 0.0 && value.scaled(1.0).is_none())
    {
        Some(word) => refuse(
            &format!("headroom cannot be added to `{}`", word.text),
            "vary a number, a rate or a duration",
        ),
        None => Ok(()),
    }
}
