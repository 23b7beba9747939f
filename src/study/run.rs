//! Scenarios to results: every policy, replication and reading of a log.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::baseline::{PolicyChanges, compare_with_baseline};
use super::batch::{self, Job, KeyCache, RunOptions, StopCondition};
use super::check::Check;
use super::estimate::{Estimate, Randomness, estimates};
use super::results::{LogTotals, Results};
use super::row::Row;
use crate::engine::{self, BaselineRole, Observer, RunControls, Stop};
use crate::model::{Error, ErrorKind, Metric, Seed, thousands};
use crate::policy::CompiledKeys;
use crate::scenario::{ALL_TRAFFIC, Scenario};
use crate::stats::{RunOutcome, Timeline};
use crate::traffic::{ArrivalBatches, Traffic, TrafficSample};

const MAX_REQUESTS: f64 = 5e11;
/// A comparison with a baseline keeps a bit for each request of each simulation.
const MAX_REQUESTS_COMPARED: f64 = 4e9;
const MAX_ROWS: f64 = 2e6;

impl Scenario {
    /// Simulates every policy, on rayon's current thread pool.
    pub fn run(&self) -> Result<Results, Error> {
        self.run_with(&RunOptions::default())
    }

    /// `all`, each group and each tier.
    pub(crate) fn rows_per_policy(&self) -> usize {
        1 + self.traffic.groups.len() + self.policies.first().map_or(0, |policy| policy.tiers.len())
    }

    /// Simulates every policy, with details, progress reports or cancellation.
    pub fn run_with(&self, options: &RunOptions) -> Result<Results, Error> {
        run(self, options)
    }
}

/// The seed of one of the scenario's runs, counted from 0.
pub fn seed_of(scenario: &Scenario, run: u32) -> Seed {
    Seed(scenario.seed).numbered(run.into())
}

pub fn run(scenario: &Scenario, options: &RunOptions) -> Result<Results, Error> {
    Ok(run_each(std::slice::from_ref(scenario), options, &KeyCache::default())?.remove(0))
}

/// Runs every scenario to its end.
pub(super) fn run_each(
    scenarios: &[Scenario],
    options: &RunOptions,
    keys: &KeyCache,
) -> Result<Vec<Results>, Error> {
    Ok(run_unless(scenarios, options, keys, |_, _| None)?.into_iter().flatten().collect())
}

/// `stop_if` may give a condition for one policy of a scenario. Once that is met, the scenario's
/// other simulations stop too, and its result is `None`.
pub(super) fn run_unless<'a>(
    scenarios: &'a [Scenario],
    options: &RunOptions,
    keys: &KeyCache,
    stop_if: impl Fn(&'a Scenario, usize) -> Option<Box<StopCondition<'a>>>,
) -> Result<Vec<Option<Results>>, Error> {
    check_size(scenarios, scenarios.len(), options)?;
    let stopped: Vec<_> = scenarios.iter().map(|_| AtomicBool::new(false)).collect();
    let mut jobs = Vec::new();
    for (scenario, stopped) in scenarios.iter().zip(&stopped) {
        let shared = |own: Box<StopCondition<'a>>| -> Box<StopCondition> {
            Box::new(move |stats| {
                stopped.fetch_or(own(stats), Ordering::Relaxed);
                stopped.load(Ordering::Relaxed)
            })
        };
        for spread in readings(scenario) {
            for (position, policy) in scenario.policies.iter().enumerate() {
                jobs.extend((0..scenario.runs).map(|run| Job {
                    traffic: &scenario.traffic,
                    policy,
                    sample: TrafficSample { seed: seed_of(scenario, run), spread },
                    details: options.details && run == 0 && !spread,
                    stop_if: stop_if(scenario, position).map(shared),
                }));
            }
        }
    }
    let mut outcomes = batch::run_all(&jobs, options, keys)?.into_iter();
    let results = scenarios.iter().map(|scenario| {
        let own: Vec<_> = outcomes.by_ref().take(simulations(scenario)).collect();
        Some(summarise(scenario, own.into_iter().collect::<Option<_>>()?))
    });
    Ok(results.collect())
}

/// Runs one policy again, as logged and with the first run's random draws, and shows every attempt
/// that its own limits see.
pub fn observe(scenario: &Scenario, policy: usize, observer: &mut Observer) -> Result<(), Error> {
    observe_with_tiers(scenario, policy, &mut |record| {
        if record.tier.is_none() {
            observer(record);
        }
    })
}

/// The same, with the calls to its tiers.
pub fn observe_with_tiers<'a>(
    scenario: &'a Scenario,
    policy: usize,
    observer: &'a mut Observer<'a>,
) -> Result<(), Error> {
    let (traffic, policy) = (&*scenario.traffic, &scenario.policies[policy]);
    let draw = TrafficSample { seed: seed_of(scenario, 0), spread: false };
    let controls = RunControls {
        keep_details: false,
        side_by_side: 1,
        watch: Box::new(|_| Ok(())),
        observer: Some(observer),
    };
    let mut run = engine::start(
        traffic,
        policy,
        CompiledKeys::new(&policy.rules, &traffic.field_index),
        draw,
        controls,
    );
    let mut feed = ArrivalBatches::new(traffic, draw);
    let fed = std::iter::from_fn(|| feed.next_batch().map(|batch| run.feed(batch)))
        .collect::<Result<(), _>>();
    match fed.and_then(|()| run.finish()) {
        Err(Stop::Failed(error)) => Err(error),
        _ => Ok(()),
    }
}

/// Whether whole-second stamps are spread, for each way that the scenario is run.
fn readings(scenario: &Scenario) -> impl Iterator<Item = bool> + use<> {
    [false].into_iter().chain(scenario.traffic.is_run_both_ways().then_some(true))
}

fn simulations(scenario: &Scenario) -> usize {
    readings(scenario).count() * scenario.policies.len() * scenario.runs as usize
}

/// Refuses too much work. The `samples` stand for this many `points`.
pub(super) fn check_size(
    samples: &[Scenario],
    points: usize,
    options: &RunOptions,
) -> Result<(), Error> {
    let weight = points as f64 / samples.len() as f64;
    let (mut count, mut requests, mut rows) = (0.0, 0.0, 0.0);
    for scenario in samples {
        if scenario.policies.is_empty() {
            return Err(Error::new("there is no policy to simulate")
                .help("add one, such as `policy = \"token-bucket 10/s burst=20\"`"));
        }
        let (own, each) = (simulations(scenario), scenario.traffic.expected_requests());
        options.check(own as f64 * each)?;
        if scenario.baseline().is_some() && own as f64 * each > MAX_REQUESTS_COMPARED {
            let problem =
                "with a baseline, all policies and runs together have at most 4 billion requests";
            return Err(Error::of(ErrorKind::TooLarge, problem).help("lower `runs` or `duration`"));
        }
        let own = own as f64 * weight;
        count += own;
        requests += own * each;
        rows += own * scenario.rows_per_policy() as f64;
    }
    if requests > MAX_REQUESTS || rows > MAX_ROWS {
        let size = format!(
            "{} simulations of {} requests in all",
            thousands(count as u64),
            thousands(requests as u64)
        );
        let error = Error::of(
            ErrorKind::TooLarge,
            format!("this is {size}; the most is 500 billion requests, and 2 million results"),
        );
        return Err(error.help("lower `runs`, or vary fewer values, as in lo..hi:step"));
    }
    Ok(())
}

fn summarise(scenario: &Scenario, mut outcomes: Vec<RunOutcome>) -> Results {
    let changes = compare_runs(scenario, &mut outcomes);
    let mut details: Vec<_> =
        outcomes.iter_mut().filter_map(|outcome| outcome.details.take()).collect();
    Timeline::align(
        details
            .iter_mut()
            .flat_map(|details| details.tiers.iter_mut().chain([&mut details.timeline])),
    );
    let by_policy: Vec<_> = outcomes.chunks(scenario.runs as usize).collect();
    let (logged, spread) = by_policy.split_at(scenario.policies.len());
    let spread_rows = (!spread.is_empty()).then(|| rows(scenario, spread, true));
    let rows = rows(scenario, logged, false);
    Results {
        seed: scenario.seed,
        runs: scenario.runs,
        warnings: scenario.warnings.clone(),
        has_closed_loop: (scenario.traffic.groups.iter())
            .any(|group| matches!(group.spec.arrivals, crate::traffic::Arrivals::Closed(_))),
        checks: Check::all(scenario, &rows, spread_rows.as_deref()),
        scopes: rows[..scenario.rows_per_policy()].iter().map(|row| row.traffic.clone()).collect(),
        rows,
        spread_rows,
        log: log_totals(&scenario.traffic),
        ties: if scenario.runs > 1 { ties(scenario, logged, spread) } else { Vec::new() },
        details,
        changes,
    }
}

/// Compares each run of the policies with the same run of the baseline. It gives the changes of
/// the run that has details.
fn compare_runs(scenario: &Scenario, outcomes: &mut [RunOutcome]) -> Vec<PolicyChanges> {
    let Some(baseline) = scenario.baseline() else { return Vec::new() };
    let (runs, mut comparisons) = (scenario.runs as usize, Vec::new());
    for (spread, outcomes) in
        readings(scenario).zip(outcomes.chunks_mut(runs * scenario.policies.len()))
    {
        let mut by_run: Vec<_> = (0..runs).map(|_| Vec::new()).collect();
        outcomes
            .iter_mut()
            .enumerate()
            .for_each(|(index, outcome)| by_run[index % runs].push(outcome));
        let samples =
            (0..scenario.runs).map(|run| TrafficSample { seed: seed_of(scenario, run), spread });
        comparisons.extend(samples.zip(by_run));
    }
    let compare = |(sample, mut outcomes): (_, Vec<&mut RunOutcome>)| {
        let has_details = outcomes[0].details.is_some();
        compare_with_baseline(&scenario.traffic, sample, &mut outcomes, baseline, has_details)
    };
    comparisons.into_par_iter().flat_map_iter(compare).collect()
}

fn rows(scenario: &Scenario, by_policy: &[&[RunOutcome]], is_spread: bool) -> Vec<Row> {
    let scopes = [ALL_TRAFFIC]
        .into_iter()
        .chain(scenario.traffic.groups.iter().map(|group| group.name.as_str()))
        .chain(scenario.policies[0].tiers_by_row().into_iter().map(|tier| tier.name.as_str()));
    let mut rows = Vec::new();
    for (policy, runs) in scenario.policies.iter().zip(by_policy) {
        let randomness = Randomness {
            is_random: scenario.traffic.is_random() || policy.is_random() || is_spread,
            can_fail: !policy.rules.limits.is_empty() || policy.backend.is_some(),
            is_baseline: policy.baseline_role == Some(BaselineRole::Baseline),
        };
        for (scope, traffic) in scopes.clone().enumerate() {
            let values: Vec<_> = runs.iter().map(|run| &run.scopes[scope]).collect();
            rows.push(Row {
                policy: policy.name.clone(),
                traffic: traffic.to_owned(),
                is_tier: scope > scenario.traffic.groups.len(),
                metrics: estimates(&values, randomness),
            });
        }
    }
    rows
}

/// Policies share each run's traffic, so the differences within runs are what tells them apart.
fn ties(
    scenario: &Scenario,
    logged: &[&[RunOutcome]],
    spread: &[&[RunOutcome]],
) -> Vec<(String, String)> {
    let fail_rate =
        |run: &RunOutcome| run.scopes[0].iter().find(|(metric, _)| *metric == Metric::FailRate)?.1;
    let differ = |ours: &[RunOutcome], theirs: &[RunOutcome]| {
        let gaps = ours.iter().zip(theirs).map(|(a, b)| Some(fail_rate(a)? - fail_rate(b)?));
        Estimate::of(gaps).is_some_and(|gap| gap.bounds().0 > 0.0 || gap.bounds().1 < 0.0)
    };
    let count = scenario.policies.len();
    let pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b)));
    let tied = pairs.filter(|&(a, b)| {
        !differ(logged[a], logged[b]) && (spread.is_empty() || !differ(spread[a], spread[b]))
    });
    tied.map(|(a, b)| (scenario.policies[a].name.clone(), scenario.policies[b].name.clone()))
        .collect()
}

fn log_totals(traffic: &Traffic) -> Option<LogTotals> {
    let logs = traffic.logs();
    Some(LogTotals {
        records: logs.iter().map(|log| log.summary.records).sum(),
        skipped: logs.iter().map(|log| log.summary.skipped).sum(),
        ignored: logs.iter().map(|log| log.summary.ignored).sum(),
        first: logs.iter().map(|log| log.summary.first).min()?,
        last: logs.iter().map(|log| log.summary.last).max()?,
    })
}
