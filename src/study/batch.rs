//! Runs many simulations in parallel. Those on the same requests share one generation of them.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;
use rayon::prelude::*;

use crate::engine::{self, Policy, RunControls, Stop};
use crate::model::{Error, ErrorKind, thousands};
use crate::policy::{CompiledKeys, Rules};
use crate::stats::{RunOutcome, RunStats};
use crate::traffic::{ArrivalBatches, Traffic, TrafficSample};

/// The most simulations that take turns on one thread.
const MAX_SIDE_BY_SIDE: usize = 32;
/// Bounds the memory of the simulations that take turns on one thread.
const MAX_CLIENTS_SIDE_BY_SIDE: usize = 2_000_000;

/// What a run keeps, how much work it may do, and how it reports progress.
#[derive(Clone, Copy, Default)]
pub struct RunOptions<'a> {
    /// Whether to keep timelines, the most rejected clients, and the changes from a baseline.
    pub details: bool,
    /// The most requests that a run may be expected to make under all its policies together, and
    /// the most attempts that any one policy may then see.
    pub max_attempts: Option<u64>,
    /// Once this is set, the run ends with an error of the kind `Cancelled`.
    pub cancelled: Option<&'a AtomicBool>,
    /// Is told how far the work has come.
    pub progress: Option<&'a dyn Progress>,
}

impl RunOptions<'_> {
    /// Fails if the run has been cancelled, or if this is too many attempts.
    pub(crate) fn check(&self, attempts: f64) -> Result<(), Error> {
        if self.cancelled.is_some_and(|cancelled| cancelled.load(Ordering::Relaxed)) {
            return Err(Error::of(ErrorKind::Cancelled, "this run was cancelled"));
        }
        match self.max_attempts {
            Some(most) if attempts > most as f64 => {
                let problem = format!(
                    "this run needs more than the {} attempts allowed here",
                    thousands(most)
                );
                Err(Error::of(ErrorKind::TooLarge, problem)
                    .help("lower `duration`, `clients` or the rates, or use `ratesim run`"))
            }
            _ => Ok(()),
        }
    }
}

/// A receiver of progress reports. It counts a request once for each simulation that it goes through.
pub trait Progress: Sync {
    /// This many more requests are to be simulated.
    fn expect(&self, requests: u64);
    /// This many have just been simulated.
    fn advance(&self, requests: u64);
}

/// Looks at a run's counters now and then, and says whether to give the run up.
pub type StopCondition<'a> = dyn Fn(&RunStats) -> bool + Sync + 'a;

/// One simulation: a policy on one sample of the traffic.
pub struct Job<'a> {
    pub traffic: &'a Arc<Traffic>,
    pub policy: &'a Policy,
    pub sample: TrafficSample,
    pub details: bool,
    pub stop_if: Option<Box<StopCondition<'a>>>,
}

/// The compiled keys of the latest jobs. They are expensive on a large log, and policies that
/// differ only in their numbers can share them.
#[derive(Default)]
pub struct KeyCache(RefCell<Vec<(Arc<Traffic>, Rules, CompiledKeys)>>);

impl KeyCache {
    /// The keys of each job.
    fn compile(&self, jobs: &[Job]) -> Vec<CompiledKeys> {
        let serves = |traffic: &Arc<Traffic>, rules: &Rules, job: &Job| {
            Arc::ptr_eq(traffic, job.traffic) && CompiledKeys::is_shared(rules, &job.policy.rules)
        };
        let mut distinct: Vec<&Job> = Vec::new();
        let position = |job| {
            let known =
                distinct.iter().rposition(|first| serves(first.traffic, &first.policy.rules, job));
            known.unwrap_or_else(|| {
                distinct.push(job);
                distinct.len() - 1
            })
        };
        let positions: Vec<_> = jobs.iter().map(position).collect();
        let earlier = self.0.take();
        let entry = |job: &&Job| {
            earlier
                .iter()
                .find(|(traffic, rules, _)| serves(traffic, rules, job))
                .cloned()
                .unwrap_or_else(|| {
                    let rules = &job.policy.rules;
                    (
                        job.traffic.clone(),
                        rules.clone(),
                        CompiledKeys::new(rules, &job.traffic.field_index),
                    )
                })
        };
        let entries: Vec<_> = distinct.par_iter().map(entry).collect();
        let keys = positions.iter().map(|position| entries[*position].2.clone()).collect();
        self.0.replace(entries);
        keys
    }
}

/// One outcome for each job, or `None` where its stop condition was met.
pub fn run_all(
    jobs: &[Job],
    options: &RunOptions,
    keys: &KeyCache,
) -> Result<Vec<Option<RunOutcome>>, Error> {
    if let Some(progress) = options.progress {
        progress.expect(jobs.iter().map(|job| job.traffic.expected_requests()).sum::<f64>() as u64);
    }
    let keys = keys.compile(jobs);
    let run_task = |task: Vec<usize>| {
        let members: Vec<_> = task.iter().map(|&job| (&jobs[job], &keys[job])).collect();
        // A run that outgrows its share of the event queue's room is run again alone.
        let retried = |(result, member): (_, &(_, _))| match result {
            Err(Stop::QueueFull) => side_by_side(&[*member], options).remove(0),
            result => result,
        };
        let results = side_by_side(&members, options).into_iter().zip(&members).map(retried);
        task.into_iter().zip(results).collect::<Vec<_>>()
    };
    let mut results: Vec<_> =
        tasks(jobs).into_par_iter().with_max_len(1).flat_map_iter(run_task).collect();
    results.sort_unstable_by_key(|(job, _)| *job);
    let outcome = |(_, result)| match result {
        Ok(outcome) => Ok(Some(outcome)),
        Err(Stop::Failed(error)) => Err(error),
        Err(Stop::QueueFull | Stop::Dropped) => Ok(None),
    };
    results.into_iter().map(outcome).collect()
}

/// Splits the jobs into tasks for one thread each. The jobs of a task have the same requests, and
/// there are as few tasks as keep every thread busy.
fn tasks(jobs: &[Job]) -> Vec<Vec<usize>> {
    let mut by_requests: IndexMap<_, Vec<usize>> = IndexMap::new();
    for (index, job) in jobs.iter().enumerate() {
        let requests = (Arc::as_ptr(job.traffic), job.sample.seed.0, job.sample.spread);
        by_requests.entry(requests).or_default().push(index);
    }
    let threads_each = rayon::current_num_threads().div_ceil(by_requests.len().max(1));
    let split = |sharers: Vec<usize>| {
        let clients = jobs[sharers[0]].traffic.client_slots();
        let largest = (MAX_CLIENTS_SIDE_BY_SIDE / clients).clamp(1, MAX_SIDE_BY_SIDE);
        let count =
            sharers.len().div_ceil(largest).next_multiple_of(threads_each).min(sharers.len());
        (0..count).map(move |task| sharers[task..].iter().copied().step_by(count).collect())
    };
    by_requests.into_values().flat_map(split).collect()
}

/// Runs jobs that have the same requests on this thread, by giving each batch to each job in turn.
fn side_by_side<'a>(
    members: &[(&'a Job<'a>, &CompiledKeys)],
    options: &'a RunOptions<'a>,
) -> Vec<Result<RunOutcome, Stop>> {
    let start = |&(job, keys): &(&'a Job<'a>, &CompiledKeys)| {
        let watch = Box::new(move |stats: &RunStats| {
            options.check(stats.attempts() as f64).map_err(Stop::Failed)?;
            if job.stop_if.as_ref().is_some_and(|stop_if| stop_if(stats)) {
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
        Ok(engine::start(job.traffic, job.policy, keys.clone(), job.sample, controls))
    };
    let mut runs: Vec<_> = members.iter().map(start).collect();
    let mut batches = ArrivalBatches::new(members[0].0.traffic, members[0].0.sample);
    while runs.iter().any(Result::is_ok)
        && let Some(batch) = batches.next_batch()
    {
        for slot in &mut runs {
            if let Ok(run) = slot
                && let Err(stop) = run.feed(batch)
            {
                *slot = Err(stop);
            }
        }
        if let Some(progress) = options.progress {
            progress.advance((batch.len() * members.len()) as u64);
        }
    }
    runs.into_iter().map(|run| run?.finish()).collect()
}
