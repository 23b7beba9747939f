//! Replays a log that has decisions, and compares them with a policy's.

use std::ops::Range;
use std::path::PathBuf;

use super::history::{self, EarlierCharge};
use super::replayer::{Replayed, Replayer};
use super::{RunOptions, run};
use crate::limiter::{Gauge, Level};
use crate::logs::{Decisions, Log, LoggedDecision, LoggedReply};
use crate::model::{Attempt, Counts, Error, GroupId, Instant, Metric, Span, Verdict};
use crate::policy::{Decision, Routing, Rules};
use crate::scenario::Scenario;
use crate::traffic::{Spread, Traffic};

/// A decision in the terms in which a log and a policy are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComparedDecision {
    /// With the delay, where it is known.
    Accept(Option<Span>),
    /// Accepted after a delay of unknown length.
    Delay,
    Reject,
}

impl ComparedDecision {
    /// Whether a simulated decision is this logged one. Delays may differ by a millisecond.
    fn agrees_with(self, simulated: Self) -> bool {
        match (self, simulated) {
            (Self::Accept(Some(theirs)), Self::Accept(Some(ours))) => {
                ours.nanos().abs_diff(theirs.nanos()) <= Span::MILLISECOND.nanos()
            }
            (Self::Delay, Self::Accept(ours)) => ours != Some(Span::ZERO),
            (Self::Accept(_), Self::Accept(_)) | (Self::Reject, Self::Reject) => true,
            _ => false,
        }
    }
}

/// A request that the log and the policy decided differently.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub file: PathBuf,
    pub line: u64,
    pub time: Instant,
    pub logged: ComparedDecision,
    pub simulated: ComparedDecision,
    /// The limit that refused or came closest: its name, the key, and its level before charging.
    pub state: Option<(String, String, Level)>,
    /// The key's earlier requests that fill that limit.
    pub history: Vec<EarlierCharge>,
}

/// How a log's decisions compare with a policy's.
#[derive(Clone, Debug, Default)]
pub struct Verification {
    /// How many records were compared.
    pub requests: u64,
    /// How many of them the real limiter rejected.
    pub logged_rejections: u64,
    /// How many the policy would have decided otherwise.
    pub mismatches: u64,
    /// Decisions that one tick of the log's clock would turn, and so are not held against anyone.
    pub too_close_to_call: u64,
    pub(crate) first_few: Vec<Mismatch>,
    /// With whole-second stamps nothing is compared; this is the fewest and most rejections simulated.
    pub coarse: Option<(u64, u64)>,
}

/// What nginx answers to a request that it cannot read, before any limit.
const MALFORMED: [u16; 7] = [400, 405, 408, 413, 414, 494, 505];
const SHOWN: usize = 5;
const SEARCHED_FOR_HISTORY: usize = 200_000;
const MOST_PASSES_OVER_A_TIE: usize = 8;

/// Compares a log's decisions with a policy's. Build the scenario with [`Loader::decisions`](crate::Loader::decisions).
/// With no `reject_statuses`, a logged status is a rejection if it is the policy's own.
pub fn verify(scenario: &Scenario, reject_statuses: &[u16]) -> Result<Verification, Error> {
    let traffic = &*scenario.traffic;
    let ([policy], [group]) = (&scenario.policies[..], &traffic.groups[..]) else {
        return Err(Error::new("`verify` takes one log and one policy")
            .help("give one policy or one configuration, and stack limits with ` + `"));
    };
    let logged = group.log.as_deref().and_then(|log| Some((log, log.decisions.as_ref()?)));
    let (log, decisions) =
        logged.ok_or_else(|| Error::new("`verify` needs a log with decisions or statuses"))?;
    let rules = &policy.rules;
    if rules.replicas.views() > 1
        && !(rules.replicas.routing == Routing::RoundRobin && decisions.in_decision_order)
    {
        return Err(Error::new("the log does not say which replica took each request")
            .help("verify each replica's own log, without `replicas`"));
    }
    if rules.takes_leases() && policy.tiers.iter().any(|tier| tier.depth.is_some()) {
        let error = Error::new(
            "`verify` cannot tell how long a backend that `calls` a tier holds a request",
        );
        return Err(error.help("remove `calls`, and give the whole time as `backend.service`"));
    }
    // A limiter's own trace has the very times that it decided by, however round they are.
    let is_exact = decisions.in_decision_order || group.spread() == Some(Spread::None);
    let mut replayer = Replayer::new(scenario, policy);
    let mut replay = LogComparison {
        statuses: if reject_statuses.is_empty() {
            rules.statuses().into_iter().collect()
        } else {
            reject_statuses.to_vec()
        },
        statuses_are_given: !reject_statuses.is_empty(),
        tick: if is_exact { Span::ZERO } else { log.summary.resolution },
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
    if decisions.are_stamped_at_the_end && replay.has_delayed && replay.found.mismatches > 0 {
        let error = Error::new(
            "this policy delays requests, and `$msec` alone says only when their replies ended",
        );
        return Err(error.help("add request_time=$request_time to the log_format"));
    }
    if is_exact || group.spread().is_none() {
        return Ok(replay.found);
    }
    let results = run(scenario, &RunOptions::default())?;
    let rows = results
        .rows
        .first()
        .into_iter()
        .chain(results.spread_rows.iter().flat_map(|rows| rows.first()));
    let rejected =
        rows.filter_map(|row| row.value(&Metric::Rejected)).map(|rejected| rejected as u64);
    let Verification { requests, logged_rejections, .. } = replay.found;
    Ok(Verification {
        requests,
        logged_rejections,
        coarse: rejected.clone().min().zip(rejected.max()),
        ..Verification::default()
    })
}

struct LogComparison<'a> {
    traffic: &'a Traffic,
    rules: &'a Rules,
    log: &'a Log,
    decisions: &'a Decisions,

    statuses: Vec<u16>,
    statuses_are_given: bool,
    /// How far a logged time may be from the one that the limiter saw.
    tick: Span,
    clock: Instant,
    has_delayed: bool,
    found: Verification,
}

impl LogComparison<'_> {
    /// Compares the records that have one stamp.
    fn arrive(&mut self, replayer: &mut Replayer, rows: Range<usize>) {
        let now = self.log.times[rows.start];
        let a_tick_early = now.earlier_by(self.tick).max(self.clock);
        self.catch_up(replayer, a_tick_early);
        let mut waiting = Vec::new();
        for row in rows {
            let LoggedReply { said, status, .. } = self.decisions.replies[row];
            if said != Some(LoggedDecision::NginxNothing)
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
            Some(LoggedDecision::Rejected | LoggedDecision::NginxRejected) => {
                ComparedDecision::Reject
            }
            Some(LoggedDecision::NginxPassed) => {
                ComparedDecision::Accept(reply.delay.or(Some(Span::ZERO)))
            }
            Some(LoggedDecision::NginxDelayed) if reply.delay.is_none() => ComparedDecision::Delay,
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
                    LoggedDecision::NginxPassed
                        | LoggedDecision::NginxDelayed
                        | LoggedDecision::NginxRejected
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
                let cost = if limit.counts == Counts::Cost { attempt.request.cost } else { 1 };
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
