//! Runs many simulations in parallel, sharing each generation of traffic among them.

use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;
use rayon::prelude::*;

use crate::engine::{self, Policy, RunControls, Stop};
use crate::model::{Error, ErrorKind, thousands};
use crate::policy::CompiledKeys;
use crate::stats::{RunOutcome, RunStats};
use crate::traffic::{ArrivalBatches, Traffic, TrafficSample};

/// How much to keep, and how much work to allow.
#[derive(Clone, Copy, Default)]
pub struct RunOptions<'a> {
    /// Whether to keep timelines and the most rejected clients.
    pub details: bool,
    /// For one policy in one run.
    pub max_attempts: Option<u64>,
    /// Once this is set, the run ends with an error of the kind `Cancelled`.
    pub cancelled: Option<&'a AtomicBool>,
    /// Is told how far the work has come.
    pub progress: Option<&'a dyn Progress>,
}

/// Counts requests, once for each simulation that they go through.
pub trait Progress: Sync {
    /// This many more requests are to be simulated.
    fn expect(&self, requests: u64);
    /// This many have just been simulated.
    fn advance(&self, requests: u64);
}

pub type IsHopeless<'a> = dyn Fn(&RunStats) -> bool + Sync + 'a;

pub struct Job<'a> {
    pub traffic: &'a Traffic,
    pub policy: &'a Policy,
    pub draw: TrafficSample,
    pub details: bool,
    pub is_hopeless: Option<Box<IsHopeless<'a>>>,
}

const MAX_SIDE_BY_SIDE: usize = 32;
/// Bounds the memory of simulations that run side by side.
const MAX_CLIENTS_SIDE_BY_SIDE: usize = 2_000_000;

/// One result for each job: `None` where it was given up as hopeless.
pub fn run_all(jobs: &[Job], run_options: &RunOptions) -> Result<Vec<Option<RunOutcome>>, Error> {
    if let Some(progress) = run_options.progress {
        progress.expect(jobs.iter().map(|job| job.traffic.expected_requests()).sum::<f64>() as u64);
    }
    let (readings, reading_of) = readings(jobs);
    let run_team = |team: Vec<usize>| {
        let members: Vec<_> =
            team.iter().map(|&job| (&jobs[job], &readings[reading_of[job]])).collect();
        let results = side_by_side(&members, run_options).into_iter().zip(&members).map(
            |(result, member)| match result {
                Err(Stop::QueueFull) => side_by_side(&[*member], run_options).remove(0),
                result => result,
            },
        );
        team.into_iter().zip(results).collect::<Vec<_>>()
    };
    let mut results: Vec<_> =
        teams(jobs).into_par_iter().with_max_len(1).flat_map_iter(run_team).collect();
    results.sort_unstable_by_key(|(job, _)| *job);
    let outcome = |(_, result)| match result {
        Ok(outcome) => Ok(Some(outcome)),
        Err(Stop::Failed(error)) => Err(error),
        Err(Stop::QueueFull | Stop::Dropped) => Ok(None),
    };
    results.into_iter().map(outcome).collect()
}

/// The distinct readings, and which one each job uses.
fn readings(jobs: &[Job]) -> (Vec<CompiledKeys>, Vec<usize>) {
    let mut firsts: Vec<&Job> = Vec::new();
    let reading_of = jobs.iter().map(|job| {
        let serves = |first: &&Job| {
            std::ptr::eq(first.traffic, job.traffic)
                && CompiledKeys::is_shared(&first.policy.rules, &job.policy.rules)
        };
        firsts.iter().rposition(serves).unwrap_or_else(|| {
            firsts.push(job);
            firsts.len() - 1
        })
    });
    let reading_of = reading_of.collect();
    (
        firsts
            .par_iter()
            .map(|job| CompiledKeys::new(&job.policy.rules, &job.traffic.field_index))
            .collect(),
        reading_of,
    )
}

/// Splits jobs on the same requests into as few teams as keep every thread busy.
fn teams(jobs: &[Job]) -> Vec<Vec<usize>> {
    let mut by_requests: IndexMap<_, Vec<usize>> = IndexMap::new();
    for (index, job) in jobs.iter().enumerate() {
        by_requests
            .entry((std::ptr::from_ref(job.traffic), job.draw.seed.0, job.draw.spread))
            .or_default()
            .push(index);
    }
    let threads_each = rayon::current_num_threads().div_ceil(by_requests.len().max(1));
    let split = |sharers: Vec<usize>| {
        let clients = jobs[sharers[0]].traffic.client_slots();
        let largest = (MAX_CLIENTS_SIDE_BY_SIDE / clients).clamp(1, MAX_SIDE_BY_SIDE);
        let count =
            sharers.len().div_ceil(largest).next_multiple_of(threads_each).min(sharers.len());
        (0..count).map(move |team| sharers[team..].iter().copied().step_by(count).collect())
    };
    by_requests.into_values().flat_map(split).collect()
}

fn side_by_side<'a>(
    members: &[(&'a Job<'a>, &CompiledKeys)],
    run_options: &'a RunOptions<'a>,
) -> Vec<Result<RunOutcome, Stop>> {
    let start = |&(job, reading): &(&'a Job<'a>, &CompiledKeys)| {
        let watch = Box::new(move |tally: &RunStats| {
            run_options.check(tally.attempts() as f64).map_err(Stop::Failed)?;
            if job.is_hopeless.as_ref().is_some_and(|is_hopeless| is_hopeless(tally)) {
                Err(Stop::Dropped)
            } else {
                Ok(())
            }
        });
        let controls = RunControls {
            keep_details: job.details,
            side_by_side: members.len(),
            watch,
            observer: None,
        };
        Ok(engine::start(job.traffic, job.policy, reading.clone(), job.draw, controls))
    };
    let mut runs: Vec<_> = members.iter().map(start).collect();
    let mut feed = ArrivalBatches::new(members[0].0.traffic, members[0].0.draw);
    while runs.iter().any(Result::is_ok)
        && let Some(batch) = feed.next_batch()
    {
        for slot in &mut runs {
            if let Ok(run) = slot
                && let Err(stop) = run.feed(batch)
            {
                *slot = Err(stop);
            }
        }
        run_options
            .progress
            .inspect(|progress| progress.advance((batch.len() * members.len()) as u64));
    }
    runs.into_iter().map(|run| run?.finish()).collect()
}

impl RunOptions<'_> {
    pub(crate) fn check(&self, attempts: f64) -> Result<(), Error> {
        if self.cancelled.is_some_and(|cancelled| cancelled.load(Ordering::Relaxed)) {
            return Err(Error::of(ErrorKind::Cancelled, "this run was cancelled"));
        }
        match self.max_attempts {
            Some(most) if attempts > most as f64 => {
                let error = Error::of(
                    ErrorKind::TooLarge,
                    format!(
                        "this run needs more than the {} attempts allowed here",
                        thousands(most)
                    ),
                );
                Err(error.help("lower `duration`, `clients` or the rates, or use `ratesim run`"))
            }
            _ => Ok(()),
        }
    }
}
