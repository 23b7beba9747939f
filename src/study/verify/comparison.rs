//! Takes each logged request through the policy's limits, and notes where the two differ.

use std::ops::Range;

use super::findings::{ComparedDecision, Mismatch, Verification};
use crate::limiter::{Gauge, Level};
use crate::logs::{Decisions, Log, LoggedDecision, LoggedReply};
use crate::model::{Attempt, GroupId, Instant, Seed, Span, Verdict};
use crate::policy::{Decision, Rules};
use crate::scenario::Scenario;
use crate::study::history::{self, EarlierCharge};
use crate::study::replayer::{Replayed, Replayer};
use crate::traffic::Traffic;

/// What nginx answers to a request that it cannot read, before any limit.
const MALFORMED: [u16; 7] = [400, 405, 408, 413, 414, 494, 505];
const SHOWN: usize = 5;
const SEARCHED_FOR_HISTORY: usize = 200_000;
const MOST_PASSES_OVER_A_TIE: usize = 8;

/// One log and one policy, compared request by request.
pub struct LogComparison<'a> {
    seeds: Vec<Seed>,
    traffic: &'a Traffic,
    rules: &'a Rules,
    log: &'a Log,
    decisions: &'a Decisions,

    statuses: Vec<u16>,
    statuses_are_given: bool,
    /// How far a logged time may be from the one that the limiter saw.
    tick: Span,
    clock: Instant,
    pub has_delayed: bool,
    pub found: Verification,
}

impl<'a> LogComparison<'a> {
    /// The scenario has one policy, and this log is its one group.
    pub fn run(
        scenario: &'a Scenario,
        (log, decisions): (&'a Log, &'a Decisions),
        reject_statuses: &[u16],
        tick: Span,
    ) -> Self {
        let (traffic, policy) = (&*scenario.traffic, &scenario.policies[0]);
        let rules = &policy.rules;
        let mut replayer = Replayer::new(scenario, policy);
        let mut replay = Self {
            seeds: scenario.first_run_seeds(),
            statuses: if reject_statuses.is_empty() {
                rules.statuses().into_iter().collect()
            } else {
                reject_statuses.to_vec()
            },
            statuses_are_given: !reject_statuses.is_empty(),
            tick,
            clock: traffic.origin,
            has_delayed: false,
            found: Verification { requests: log.times.len() as u64, ..Verification::default() },
            traffic,
            rules,
            log,
            decisions,
        };
        let mut start = 0;
        for tied in log.times.chunk_by(|a, b| a == b && !decisions.in_decision_order) {
            replay.arrive(&mut replayer, start..start + tied.len());
            start += tied.len();
        }
        replay.catch_up(&mut replayer, Instant::HORIZON);
        replay
    }

    /// Compares the records that have one stamp.
    fn arrive(&mut self, replayer: &mut Replayer, rows: Range<usize>) {
        let now = self.log.times[rows.start];
        let a_tick_early = now.earlier_by(self.tick).max(self.clock);
        self.catch_up(replayer, a_tick_early);
        let mut waiting = Vec::new();
        for row in rows {
            let LoggedReply { said, status, .. } = self.decisions.replies[row];
            if said != Some(LoggedDecision::NoLimitMet)
                || status.is_none_or(|status| !MALFORMED.contains(&status))
            {
                let replayed = Replayed::new(self.attempt(row), None);
                let may_be_early = a_tick_early < now && waiting.is_empty();
                let early = may_be_early.then(|| replayer.check(&replayed, a_tick_early).verdict());
                waiting.push((replayed, early));
            }
        }
        self.catch_up(replayer, now);
        self.clock = now;
        self.in_any_order(replayer, waiting, now);
    }

    /// Compares the later stages of delayed requests that are due by then.
    fn catch_up(&mut self, replayer: &mut Replayer, until: Instant) {
        while let Some((now, delayed)) = replayer.next_delayed(until) {
            self.clock = now;
            self.compare(replayer, delayed, None, now, true);
        }
    }

    /// A server logs a request when its reply ends, so those with one stamp may have come in any
    /// order. Each that would mismatch waits for the others.
    fn in_any_order(
        &mut self,
        replayer: &mut Replayer,
        mut waiting: Vec<(Replayed, Option<Verdict>)>,
        now: Instant,
    ) {
        let mut is_stuck = waiting.len() == 1;
        for pass in 0..=MOST_PASSES_OVER_A_TIE {
            let (before, must) = (waiting.len(), is_stuck || pass == MOST_PASSES_OVER_A_TIE);
            let left = waiting.into_iter().filter_map(|(replayed, early)| {
                self.catch_up(replayer, now);
                Some((self.compare(replayer, replayed, early, now, must)?, None))
            });
            waiting = left.collect();
            if waiting.is_empty() {
                break;
            }
            is_stuck = waiting.len() == before;
        }
    }

    fn attempt(&self, row: usize) -> Attempt {
        Attempt::first(Traffic::logged_request(self.log, GroupId(0), row), row as u64)
    }

    /// What the log says of a request. With a decision, what it says of that stage of limits.
    fn logged(&self, row: usize, stage: Option<&Decision>) -> ComparedDecision {
        let reply = self.decisions.replies[row];
        let accepts = stage.filter(|stage| !matches!(stage.verdict(), Verdict::Reject { .. }));
        let is_rejection = |status: u16| {
            let of_stage = match stage {
                Some(stage) if !self.statuses_are_given => stage.refuses_with(status),
                _ => None,
            };
            of_stage.unwrap_or_else(|| self.statuses.contains(&status))
                && !accepts.is_some_and(|stage| stage.may_be_followed_by(status))
        };
        let is_last = stage.is_none_or(Decision::is_last_stage);
        let delay = if is_last { reply.delay } else { None };
        match self.said(row, stage) {
            Some(LoggedDecision::Rejected) if accepts.is_some() && !is_last => {
                ComparedDecision::Accept(None)
            }
            Some(LoggedDecision::Rejected | LoggedDecision::LimitRejected) => {
                ComparedDecision::Reject
            }
            Some(LoggedDecision::LimitPassed) => {
                ComparedDecision::Accept(reply.delay.or(Some(Span::ZERO)))
            }
            Some(LoggedDecision::LimitDelayed) if reply.delay.is_none() => ComparedDecision::Delay,
            None if reply.status.is_some_and(is_rejection) => ComparedDecision::Reject,
            _ => ComparedDecision::Accept(delay),
        }
    }

    /// nginx's `$limit_req_status` says nothing of `limit_conn`.
    fn said(&self, row: usize, stage: Option<&Decision>) -> Option<LoggedDecision> {
        match self.decisions.replies[row].said? {
            said @ (LoggedDecision::Accepted | LoggedDecision::Rejected) => Some(said),
            _ if stage.is_some_and(Decision::counts_in_flight) => None,
            said => Some(said),
        }
    }

    /// Takes a request through the stages that it meets now. Unless it `must` be dealt with, one
    /// that mismatches is given back, uncharged by that stage. `early` is the verdict of its
    /// first stage one tick earlier.
    fn compare(
        &mut self,
        replayer: &mut Replayer,
        mut replayed: Replayed,
        mut early: Option<Verdict>,
        now: Instant,
        must: bool,
    ) -> Option<Replayed> {
        let (row, waited) =
            (replayed.attempt.serial as usize, now - replayed.attempt.request.wanted);
        loop {
            let mut decision = replayer.check(&replayed, now);
            let logged = self.logged(row, Some(&decision));
            let tells_dry_runs = matches!(
                self.said(row, Some(&decision)),
                Some(
                    LoggedDecision::LimitPassed
                        | LoggedDecision::LimitDelayed
                        | LoggedDecision::LimitRejected
                )
            );
            let simulated = match decision.verdict() {
                _ if decision.is_dry_run() && !tells_dry_runs => {
                    ComparedDecision::Accept(Some(waited))
                }
                Verdict::Accept { delay } => ComparedDecision::Accept(Some(waited + delay)),
                Verdict::Reject { .. } => ComparedDecision::Reject,
            };
            self.has_delayed |=
                matches!(simulated, ComparedDecision::Accept(Some(delay)) if delay > Span::ZERO);
            let mut mismatch = None;
            if !logged.agrees_with(simulated) {
                if !must {
                    return Some(replayed);
                }
                mismatch = Some(decision.reply());
                decision.overrule(logged != ComparedDecision::Reject);
            }
            self.found.logged_rejections += u64::from(logged == ComparedDecision::Reject);
            let verdict = replayed.charge(decision.commit());
            if let Some(reply) = mismatch {
                let is_close = match logged {
                    ComparedDecision::Reject => matches!(early, Some(Verdict::Reject { .. })),
                    ComparedDecision::Delay if simulated != ComparedDecision::Reject => {
                        early.is_some_and(|early| early != Verdict::Accept { delay: Span::ZERO })
                    }
                    _ => reply.ready_at.is_some_and(|ready| ready <= now + self.tick),
                };
                if is_close || self.is_near_a_release(replayer, row, reply.described, now) {
                    self.found.too_close_to_call += 1;
                } else {
                    self.found.mismatches += 1;
                    self.describe(replayer, row, logged, simulated, reply.described);
                }
            }
            (replayed, early) = (replayer.proceed(replayed, verdict, now)?, None);
        }
    }

    /// Whether the request's key is at its last slot, and one is freed within a tick either way.
    fn is_near_a_release(
        &self,
        replayer: &Replayer,
        row: usize,
        described: Option<(usize, Level)>,
        now: Instant,
    ) -> bool {
        let Some((limit, level)) = described else { return false };
        let key_of =
            |attempt| self.rules.limits[limit].key.shown(attempt, &self.traffic.field_index);
        let attempt = self.attempt(row);
        let releases = replayer.releases_within(now.earlier_by(self.tick), now + self.tick);
        self.tick > Span::ZERO
            && level.gauge == Gauge::InFlight
            && releases.filter(|other| key_of(other) == key_of(&attempt)).count() as u64
                >= level.remaining.max(1)
    }

    fn describe(
        &mut self,
        replayer: &mut Replayer,
        row: usize,
        logged: ComparedDecision,
        simulated: ComparedDecision,
        described: Option<(usize, Level)>,
    ) {
        if self.found.first_few.len() == SHOWN {
            return;
        }
        let key_of = |limit: usize, row| {
            self.rules.limits[limit].key.shown(&self.attempt(row), &self.traffic.field_index)
        };
        let state = described.map(|(limit, level)| {
            (self.rules.limits[limit].name.clone(), key_of(limit, row), level)
        });
        let mut history = Vec::new();
        if let Some((position, level)) = described {
            let (limit, key, now) =
                (&self.rules.limits[position], key_of(position, row), self.log.times[row]);
            let meter = self.traffic.costs(&self.seeds).meter(&limit.counts);
            let horizon = history::horizon(limit, &level, now);
            let rows = (0..row)
                .rev()
                .take(SEARCHED_FOR_HISTORY)
                .take_while(|row| self.log.times[*row] >= horizon);
            let charges = rows.filter_map(|row| {
                let (attempt, accepted) =
                    (self.attempt(row), self.logged(row, None) != ComparedDecision::Reject);
                let is_charged = (accepted || limit.count_rejected)
                    && key_of(position, row) == key
                    && replayer.level(position, &attempt, self.clock).is_some();
                let cost = meter.of(&attempt).try_into().unwrap_or(u32::MAX);
                is_charged.then(|| EarlierCharge {
                    line: self.decisions.line(row).1,
                    time: self.log.times[row],
                    cost,
                    accepted,
                })
            });
            history = history::filling(limit, &level, now, charges);
        }
        let (file, line) = self.decisions.line(row);
        self.found.first_few.push(Mismatch {
            file: file.to_owned(),
            line,
            time: self.log.times[row],
            logged,
            simulated,
            state,
            history,
        });
    }
}
