//! Drives a policy's limits one request at a time, outside the engine's loop.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::seed_of;
use crate::engine::{LoggedTimes, Placement, Policy, Record, WorkerPool};
use crate::limiter::Level;
use crate::model::{Attempt, Instant, Seed, Verdict};
use crate::policy::{Committed, CompiledKeys, Decision, Enforcer, Lease, ReplicaId, Rules};
use crate::scenario::Scenario;
use crate::traffic::{Traffic, TrafficSample};

impl Scenario {
    /// Each group's seed in the run that `observe` repeats.
    pub(crate) fn first_run_seeds(&self) -> Vec<Seed> {
        self.traffic.group_seeds(TrafficSample { seed: seed_of(self, 0), spread: false })
    }
}

/// An attempt on its way through a `Replayer`, with what it holds so far.
pub struct Replayed {
    pub attempt: Attempt,
    lease: Lease,
    /// With `None`, it is answered when the backend would answer it.
    answered: Option<Instant>,
    /// False if it is known to get a 503.
    is_served: bool,
}

impl Replayed {
    pub fn new(attempt: Attempt, answered: Option<Instant>) -> Self {
        Self { attempt, lease: Lease::default(), answered, is_served: true }
    }

    /// An attempt that ends as it did in a recorded run.
    pub fn of_record(record: &Record) -> Self {
        let released = record.ending.map_or(record.time, |ending| ending.released);
        let is_served = record.ending.is_none_or(|ending| !ending.unavailable);
        Self { is_served, ..Self::new(record.attempt, Some(released)) }
    }

    /// Takes what a stage has charged, and gives that stage's verdict.
    pub fn charge(&mut self, decision: Committed) -> Verdict {
        let verdict = decision.verdict();
        self.lease.extend(decision.into_lease());
        verdict
    }
}

/// What a waiting attempt does next, in the order for ties.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Completion,
    Release,
    DelayEnds,
}

/// A policy's limits, with a clock that releases leases and ends delays when they are due. There
/// are no clients: nothing is retried. Time must never run backwards.
pub struct Replayer<'a> {
    enforcer: Enforcer<'a>,
    backend: Option<WorkerPool<'a, u64>>,
    logged_times: Option<LoggedTimes<'a>>,
    due: BTreeMap<(Instant, Due, u64), Replayed>,
    /// Those that wait for a worker, by number.
    queued: FxHashMap<u64, Replayed>,
    numbered: u64,
    /// The latest releases, with the newest last.
    released: VecDeque<(Instant, Attempt)>,
}

impl<'a> Replayer<'a> {
    const RELEASES_KEPT: usize = 64;

    /// With the policy's backend, and the random draws of the scenario's first run.
    pub fn new(scenario: &'a Scenario, policy: &'a Policy) -> Self {
        let (traffic, seeds) = (&*scenario.traffic, scenario.first_run_seeds());
        let backend = policy.backend.as_ref().filter(|_| policy.rules.takes_leases());
        Self {
            backend: backend
                .map(|backend| WorkerPool::new(backend, traffic, &seeds, traffic.costs(&seeds))),
            logged_times: LoggedTimes::new(traffic, policy),
            ..Self::of_rules(&policy.rules, traffic, &seeds)
        }
    }

    /// With no backend.
    pub fn of_rules(rules: &'a Rules, traffic: &Traffic, group_seeds: &[Seed]) -> Self {
        let keys = CompiledKeys::new(rules, &traffic.field_index);
        Self {
            enforcer: Enforcer::new(
                rules,
                keys,
                group_seeds,
                traffic.origin,
                traffic.costs(group_seeds),
            ),
            logged_times: None,
            backend: None,
            due: BTreeMap::new(),
            queued: FxHashMap::default(),
            numbered: 0,
            released: VecDeque::new(),
        }
    }

    /// What the first stage of limits would say to an attempt, which is not charged.
    pub fn peek(&mut self, attempt: &Attempt, now: Instant) -> Decision<'_, 'a> {
        self.catch_up(now);
        self.enforcer.check(attempt, now)
    }

    /// Decides and charges an attempt. If a stage delays it, the stages after that one meet it
    /// when the clock gets there, and the verdict is only that of the stages so far.
    pub fn send(&mut self, replayed: Replayed, now: Instant) -> Verdict {
        self.catch_up(now);
        self.decide(replayed, now)
    }

    /// One limit's level for the key of this attempt, on the first replica.
    pub fn level(&mut self, limit: usize, attempt: &Attempt, now: Instant) -> Option<Level> {
        self.level_on(ReplicaId(0), limit, attempt, now)
    }

    /// The same on any replica.
    pub fn level_on(
        &mut self,
        replica: ReplicaId,
        limit: usize,
        attempt: &Attempt,
        now: Instant,
    ) -> Option<Level> {
        self.catch_up(now);
        self.enforcer.level(limit, attempt, replica, now)
    }

    /// Asks the attempt's next stage. With `proceed` and `next_delayed`, this is `send` in parts,
    /// for a caller that looks at every decision before it is committed.
    pub fn check(&mut self, replayed: &Replayed, now: Instant) -> Decision<'_, 'a> {
        self.enforcer.check_next(&replayed.lease, &replayed.attempt, now)
    }

    /// Acts on the verdict of a stage. Gives the attempt back if it meets another stage at once.
    pub fn proceed(
        &mut self,
        replayed: Replayed,
        verdict: Verdict,
        now: Instant,
    ) -> Option<Replayed> {
        let passed_on = now + verdict.delay();
        match verdict {
            Verdict::Reject { .. } => self.fail(replayed, now),
            _ if replayed.lease.has_stages_left() && passed_on == now => return Some(replayed),
            _ if !replayed.lease.has_stages_left() && self.is_done_with(&replayed) => {}
            _ if passed_on == now => self.pass_on(replayed, now),
            _ => self.schedule(passed_on, Due::DelayEnds, replayed),
        }
        None
    }

    /// Runs the clock on towards `now`, and stops at an attempt whose next stage is due.
    pub fn next_delayed(&mut self, now: Instant) -> Option<(Instant, Replayed)> {
        while let Some(entry) = self.due.first_entry().filter(|entry| entry.key().0 <= now) {
            match entry.remove_entry() {
                ((time, Due::DelayEnds, _), replayed) if replayed.lease.has_stages_left() => {
                    return Some((time, replayed));
                }
                ((time, Due::DelayEnds, _), replayed) => self.pass_on(replayed, time),
                ((time, Due::Release, _), replayed) => self.release(replayed, time),
                ((time, Due::Completion, _), mut replayed) => {
                    replayed.is_served =
                        self.backend.as_ref().is_none_or(|pool| !pool.fails(&replayed.attempt));
                    self.release(replayed, time);
                    if let Some(work) = self.backend.as_mut().and_then(WorkerPool::finish)
                        && let Some(next) = self.queued.remove(&work.attempt)
                    {
                        self.schedule(time + work.time, Due::Completion, next);
                    }
                }
            }
        }
        None
    }

    /// The attempts whose leases ended, or are due to end, in this span of time.
    pub fn releases_within(&self, from: Instant, to: Instant) -> impl Iterator<Item = &Attempt> {
        let past = self.released.iter().filter(move |(time, _)| *time >= from);
        let due = self.due.iter().take_while(move |((time, ..), _)| *time <= to);
        let coming = due.filter(|((_, due, _), _)| *due != Due::DelayEnds);
        past.map(|(_, attempt)| attempt).chain(coming.map(|(_, replayed)| &replayed.attempt))
    }

    fn catch_up(&mut self, now: Instant) {
        while let Some((time, delayed)) = self.next_delayed(now) {
            self.decide(delayed, time);
        }
    }

    fn decide(&mut self, mut replayed: Replayed, now: Instant) -> Verdict {
        loop {
            let decision = self.check(&replayed, now).commit();
            let verdict = replayed.charge(decision);
            match self.proceed(replayed, verdict, now) {
                Some(undecided) => replayed = undecided,
                None => return verdict,
            }
        }
    }

    /// An attempt that holds nothing matters only by the worker that it takes.
    fn is_done_with(&self, replayed: &Replayed) -> bool {
        replayed.lease.is_empty() && (self.backend.is_none() || replayed.answered.is_some())
    }

    fn pass_on(&mut self, mut replayed: Replayed, now: Instant) {
        if let Some(times) = self.logged_times {
            // Only slots last for a logged duration. Reservations are corrected at once.
            let (slots, request) = (replayed.lease.take_slots(), replayed.attempt.request);
            let reservations = std::mem::replace(&mut replayed.lease, slots);
            self.enforcer.release(reservations, Some(&replayed.attempt), now);
            replayed.answered.get_or_insert(times.end(&request, request.wanted, now));
        }
        let (None, Some(backend)) = (replayed.answered, &mut self.backend) else {
            let answered = replayed.answered.unwrap_or(now);
            return self.schedule(answered.max(now), Due::Release, replayed);
        };
        self.numbered += 1;
        match backend.admit(self.numbered, &replayed.attempt, now) {
            Placement::Started(time) => self.schedule(now + time, Due::Completion, replayed),
            Placement::Refused => self.fail(replayed, now),
            Placement::Queued => drop(self.queued.insert(self.numbered, replayed)),
            Placement::Displaced(other) => {
                self.queued.insert(self.numbered, replayed);
                self.queued.remove(&other).into_iter().for_each(|other| self.fail(other, now));
            }
        }
    }

    fn schedule(&mut self, time: Instant, due: Due, replayed: Replayed) {
        self.numbered += 1;
        if time != Instant::NEVER {
            self.due.insert((time, due, self.numbered), replayed);
        }
    }

    fn fail(&mut self, replayed: Replayed, now: Instant) {
        self.release(Replayed { is_served: false, ..replayed }, now);
    }

    fn release(&mut self, replayed: Replayed, now: Instant) {
        if replayed.lease.is_empty() {
            return;
        }
        if self.released.len() == Self::RELEASES_KEPT {
            self.released.pop_front();
        }
        self.released.push_back((now, replayed.attempt));
        self.enforcer.release(replayed.lease, replayed.is_served.then_some(&replayed.attempt), now);
    }
}
