//! Replays a log that has decisions, and compares them with a policy's.

use std::ops::Range;
use std::path::PathBuf;

use super::{RunOptions, run, seed_of};
use crate::limiter::Level;
use crate::logs::{Decisions, Log, LoggedDecision, LoggedReply};
use crate::model::{Attempt, Error, GroupId, Instant, Metric, Span, Verdict};
use crate::policy::{AnyStack, CompiledKeys, Gate, Replies, Routing, Rules};
use crate::scenario::Scenario;
use crate::traffic::{Spread, Traffic, TrafficSample};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// With the delay, where it is known.
    Accept(Option<Span>),
    /// Accepted after a delay of unknown length.
    Delay,
    Reject,
}

#[derive(Clone, Debug)]
pub struct Mismatch {
    pub file: PathBuf,
    pub line: u64,
    pub time: Instant,
    pub logged: Decision,
    pub simulated: Decision,
    /// The limit that refused or came closest: its name, the key, and its level before charging.
    pub state: Option<(String, String, Level)>,
    /// The key's last few requests, as logged: line, time and decision.
    pub history: Vec<(u64, Instant, Decision)>,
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
const HISTORY: usize = 5;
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
    let seeds = traffic.group_seeds(TrafficSample { seed: seed_of(scenario, 0), spread: false });
    let mut replay = Replay {
        gate: Gate::new(rules, CompiledKeys::new(rules, &traffic.field_index), &seeds),
        statuses: if reject_statuses.is_empty() {
            rules.statuses().into_iter().collect()
        } else {
            reject_statuses.to_vec()
        },
        statuses_are_given: !reject_statuses.is_empty(),
        tick: if decisions.in_decision_order { Span::ZERO } else { log.summary.resolution },
        clock: traffic.origin,
        has_delayed: false,
        found: Verification { requests: log.times.len() as u64, ..Verification::default() },
        traffic,
        rules,
        log,
        decisions,
    };
    if group.spread() == Some(Spread::None) {
        replay.tick = Span::ZERO;
    }
    let mut start = 0;
    for tied in log.times.chunk_by(|a, b| a == b && !decisions.in_decision_order) {
        replay.in_any_order(start..start + tied.len());
        start += tied.len();
    }
    if decisions.are_stamped_at_the_end && replay.has_delayed && replay.found.mismatches > 0 {
        let error = Error::new(
            "this policy delays requests, and `$msec` alone says only when their replies ended",
        );
        return Err(error.help("add request_time=$request_time to the log_format"));
    }
    if group.spread().is_none_or(|spread| spread == Spread::None) {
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

struct Replay<'a> {
    traffic: &'a Traffic,
    rules: &'a Rules,
    log: &'a Log,
    decisions: &'a Decisions,
    gate: Gate<'a, AnyStack>,
    statuses: Vec<u16>,
    statuses_are_given: bool,
    /// How far a logged time may be from the one that the limiter saw.
    tick: Span,
    clock: Instant,
    has_delayed: bool,
    found: Verification,
}

impl Replay<'_> {
    /// A server logs a request when its reply ends, so those with one stamp may have come in any
    /// order. Each that would mismatch waits for the others.
    fn in_any_order(&mut self, rows: Range<usize>) {
        if rows.len() == 1 {
            self.compare(rows.start, true);
            return;
        }
        let mut waiting: Vec<usize> = rows.collect();
        for _ in 0..MOST_PASSES_OVER_A_TIE {
            let before = waiting.len();
            waiting.retain(|&row| !self.compare(row, false));
            if waiting.len() == before {
                break;
            }
        }
        for row in waiting {
            self.compare(row, true);
        }
    }

    fn attempt(&self, row: usize) -> Attempt {
        Attempt::first(Traffic::logged_request(self.log, GroupId(0), row), row as u64)
    }

    fn logged(&self, row: usize, own_status: Option<u16>) -> Decision {
        let is_rejection =
            |status: u16| own_status.map_or(self.statuses.contains(&status), |own| own == status);
        let reply = self.decisions.replies[row];
        match reply.said {
            Some(LoggedDecision::Rejected | LoggedDecision::NginxRejected) => Decision::Reject,
            Some(LoggedDecision::NginxPassed) => Decision::Accept(reply.delay.or(Some(Span::ZERO))),
            Some(LoggedDecision::NginxDelayed) if reply.delay.is_none() => Decision::Delay,
            None if reply.status.is_some_and(is_rejection) => Decision::Reject,
            _ => Decision::Accept(reply.delay),
        }
    }

    /// Says whether the row was dealt with: one that mismatches is left alone until it `must` be.
    fn compare(&mut self, row: usize, must: bool) -> bool {
        let LoggedReply { said, status, .. } = self.decisions.replies[row];
        if said == Some(LoggedDecision::NginxNothing)
            && status.is_some_and(|status| MALFORMED.contains(&status))
        {
            return true;
        }
        let attempt = self.attempt(row);
        let now = attempt.request.wanted;
        let a_tick_early = now.earlier_by(self.tick).max(self.clock);
        let early = (a_tick_early < now).then(|| self.gate.judge(&attempt, a_tick_early));
        self.clock = now;
        let verdict = self.gate.judge(&attempt, now);
        let logged =
            self.logged(row, self.gate.route_status().filter(|_| !self.statuses_are_given));
        let tells_dry_runs = matches!(
            said,
            Some(
                LoggedDecision::NginxPassed
                    | LoggedDecision::NginxDelayed
                    | LoggedDecision::NginxRejected
            )
        );
        let simulated = match if tells_dry_runs { verdict } else { self.gate.as_seen(verdict) } {
            Verdict::Accept { delay } => Decision::Accept(Some(delay)),
            Verdict::Reject { .. } => Decision::Reject,
        };
        self.has_delayed |=
            matches!(simulated, Decision::Accept(Some(delay)) if delay > Span::ZERO);
        let agrees = match (logged, simulated) {
            (Decision::Accept(Some(theirs)), Decision::Accept(Some(ours))) => {
                ours.nanos().abs_diff(theirs.nanos()) <= Span::MILLISECOND.nanos()
            }
            (Decision::Delay, Decision::Accept(ours)) => ours != Some(Span::ZERO),
            (Decision::Accept(_), Decision::Accept(_)) | (Decision::Reject, Decision::Reject) => {
                true
            }
            _ => false,
        };
        if !agrees && !must {
            return false;
        }
        self.found.logged_rejections += u64::from(logged == Decision::Reject);
        if agrees {
            self.gate.settle(verdict);
            return true;
        }
        let reply = self.gate.reply(verdict);
        let is_too_close = match logged {
            Decision::Reject => matches!(early, Some(Verdict::Reject { .. })),
            Decision::Delay if simulated != Decision::Reject => {
                early.is_some_and(|early| early != Verdict::Accept { delay: Span::ZERO })
            }
            Decision::Accept(_) | Decision::Delay => {
                reply.ready_at.is_some_and(|ready| ready <= now + self.tick)
            }
        };
        if is_too_close {
            self.found.too_close_to_call += 1;
        } else {
            self.found.mismatches += 1;
            self.describe(row, logged, simulated, reply.described);
        }
        self.gate.overrule(logged != Decision::Reject, reply.described.map(|(limit, _)| limit));
        true
    }

    fn describe(
        &mut self,
        row: usize,
        logged: Decision,
        simulated: Decision,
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
        let shares_key = |earlier: &usize| {
            described
                .zip(state.as_ref())
                .is_some_and(|((limit, _), (_, key, _))| key_of(limit, *earlier) == *key)
        };
        let earlier = (0..row).rev().take(SEARCHED_FOR_HISTORY).filter(shares_key).take(HISTORY);
        let mut history: Vec<_> = earlier
            .map(|row| (self.decisions.line(row).1, self.log.times[row], self.logged(row, None)))
            .collect();
        history.reverse();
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
