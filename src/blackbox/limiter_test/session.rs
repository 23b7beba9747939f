//! Sends traces to a limiter under test, and compares each answer with the policy's.

use super::episode::{DAY_MS, START_MS};
use super::judge::{self, WrongAnswer};
use super::protocol::{TestAnswer, TestRequest};
use crate::blackbox::keyed_policy::{KeyedPolicy, KeyedRequest, KeyedRun, NANOS_PER_MS};
use crate::model::Error;

/// A limiter that has been started.
pub type Started<'a> = Box<dyn FnMut(&TestRequest) -> Result<TestAnswer, Error> + 'a>;

/// A trace whose last request, and no other, gets a wrong answer.
#[derive(Clone, Debug)]
pub struct Counterexample {
    pub trace: Vec<KeyedRequest>,
    pub got: TestAnswer,
    pub fault: WrongAnswer,
}

/// Starts the limiter, and keeps it running from one trace to the next.
pub struct Session<'a, 'b> {
    start: &'a mut dyn FnMut() -> Result<Started<'b>, Error>,
    limiter: Option<Started<'b>>,
    pub policy: &'a KeyedPolicy,
    run: KeyedRun<'a>,
    pub tolerance_ms: u64,
    /// All that the running limiter has been sent, and whether it accepted each.
    pub history: Vec<(KeyedRequest, bool)>,
    next_key: u32,
    /// Moving a trace by a multiple of this leaves it at the same place in every window.
    period_ms: u64,
    /// After this long, the policy has forgotten every request.
    memory_ms: u64,
    pub starts: u64,
    pub sent: u64,
    pub rejected: u64,
    pub excused: u64,
}

/// The limiter is started again before its clock passes 2036, since 32-bit seconds end in 2038.
const RESTART_AFTER_MS: u64 = 24_000 * DAY_MS;

fn least_common_multiple(a: u64, b: u64) -> u64 {
    let (mut divisor, mut rest) = (a, b);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (a / divisor).saturating_mul(b)
}

impl<'a, 'b> Session<'a, 'b> {
    pub fn new(
        start: &'a mut dyn FnMut() -> Result<Started<'b>, Error>,
        policy: &'a KeyedPolicy,
        tolerance_ms: u64,
    ) -> Self {
        let idle = policy.start().decide(KeyedRequest { unix_ms: START_MS, key: 0, cost: 0 });
        let (mut period_ms, mut memory_ms) = (60_000, 0);
        for (limit, level) in policy.rules.limits.iter().zip(idle.levels) {
            let Some(rate) = limit.algorithm.rate() else { continue };
            let window = rate.window().nanos().div_ceil(NANOS_PER_MS);
            period_ms = least_common_multiple(period_ms, window);
            memory_ms =
                memory_ms.max(window.saturating_mul(level.capacity.div_ceil(rate.count()) + 1));
        }
        let (run, history) = (policy.start(), Vec::new());
        Self {
            start,
            limiter: None,
            policy,
            run,
            tolerance_ms,
            history,
            next_key: 0,
            period_ms,
            memory_ms,
            starts: 0,
            sent: 0,
            rejected: 0,
            excused: 0,
        }
    }

    /// The same limiter, to be compared with another policy or tolerance.
    pub fn against<'c>(
        &'c mut self,
        policy: &'c KeyedPolicy,
        tolerance_ms: u64,
    ) -> Session<'c, 'b> {
        self.stop();
        Session::new(&mut *self.start, policy, tolerance_ms)
    }

    /// The next trace goes to a new limiter, exactly as it is.
    pub fn stop(&mut self) {
        (self.limiter, self.run, self.next_key) = (None, self.policy.start(), 0);
        self.history.clear();
    }

    /// The trace as early as it can be without moving within a window, with its keys renumbered.
    pub fn tidied(&self, trace: &[KeyedRequest]) -> Vec<KeyedRequest> {
        let back = trace[0].unix_ms.saturating_sub(START_MS) / self.period_ms * self.period_ms;
        let mut keys = indexmap::IndexSet::new();
        let tidy = |probe: &KeyedRequest| KeyedRequest {
            unix_ms: probe.unix_ms - back,
            key: keys.insert_full(probe.key).0 as u32,
            ..*probe
        };
        trace.iter().map(tidy).collect()
    }

    /// The trace with new keys and at a later time, so that the running limiter meets it as if it
    /// had just started. Starting a program takes as long as thousands of requests.
    fn moved_on(&mut self, trace: &[KeyedRequest]) -> Vec<KeyedRequest> {
        let (first, last) = (trace[0].unix_ms, trace[trace.len() - 1].unix_ms);
        let idle_from = self
            .history
            .last()
            .map_or(0, |(probe, _)| probe.unix_ms.saturating_add(self.memory_ms));
        let mut later =
            idle_from.saturating_sub(first).div_ceil(self.period_ms).saturating_mul(self.period_ms);
        if last.saturating_add(later) > RESTART_AFTER_MS {
            self.stop();
            later = 0;
        }
        let moved = |probe: &KeyedRequest| KeyedRequest {
            unix_ms: probe.unix_ms + later,
            key: probe.key + self.next_key,
            ..*probe
        };
        trace.iter().map(moved).collect()
    }

    fn ask(&mut self, probe: KeyedRequest) -> Result<TestAnswer, Error> {
        let limiter = match &mut self.limiter {
            Some(limiter) => limiter,
            None => {
                self.starts += 1;
                self.limiter.insert((self.start)()?)
            }
        };
        let answer = limiter(&TestRequest::of(probe))?;
        self.history.push((probe, answer.accept));
        self.next_key = self.next_key.max(probe.key + 1);
        self.sent += 1;
        Ok(answer)
    }

    /// Sends the whole trace, whatever the answers are.
    pub fn record(&mut self, trace: &[KeyedRequest]) -> Result<(), Error> {
        self.moved_on(trace).into_iter().try_for_each(|probe| self.ask(probe).map(drop))
    }

    /// Sends the trace up to its first wrong answer. After one that the tolerance excuses, the
    /// limiter's counts are no longer the policy's, so the rest is left out.
    pub fn check(&mut self, trace: &[KeyedRequest]) -> Result<Option<Counterexample>, Error> {
        if trace.is_empty() {
            return Ok(None);
        }
        let moved = self.moved_on(trace);
        for (position, probe) in moved.iter().enumerate() {
            let (got, prediction) = (self.ask(*probe)?, self.run.decide(*probe));
            self.rejected += u64::from(!prediction.accepted);
            let Some(fault) = judge::fault(&prediction, &got, self.tolerance_ms) else { continue };
            if self.tolerance_ms > 0
                && judge::is_excused(self.policy, &moved[..=position], &got, self.tolerance_ms)
            {
                self.excused += 1;
                break;
            }
            return Ok(Some(Counterexample { trace: trace[..=position].to_vec(), got, fault }));
        }
        Ok(None)
    }

    /// As `check`, in a limiter that has just started.
    pub fn check_afresh(
        &mut self,
        trace: &[KeyedRequest],
    ) -> Result<Option<Counterexample>, Error> {
        self.stop();
        self.check(trace)
    }
}
