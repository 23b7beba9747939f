//! The counters that a run updates as it goes.
//!
//! Peaks and timelines cost an attempt nothing: they are the differences between the running
//! totals, taken when the clock moves on to a new step.

use super::clients::ClientCounts;
use super::{BitSet, Flow, Load, Spans, Timeline};
use crate::model::{Attempt, Cause, ClientId, GroupId, Instant, Request, Span, Verdict};
use crate::traffic::Traffic;

/// The most in one clock second.
#[derive(Clone, Copy, Default)]
pub(super) struct Peak {
    second: Instant,
    count: u64,
    pub most: u64,
}

impl Peak {
    #[inline(always)]
    fn add(&mut self, second: Instant, count: u64) {
        self.count = if second == self.second { self.count + count } else { count };
        self.second = second;
        self.most = self.most.max(self.count);
    }
}

/// What adds up over groups.
#[derive(Clone, Default)]
pub(super) struct Counters {
    pub flow: Flow,
    pub delayed: u64,
    pub banned: u64,
    pub keyless: u64,
    pub shed: u64,
    pub cost_accepted: u64,
    pub clients_rejected: u64,
    pub rejected_by: Vec<u64>,
    pub last_success: Instant,
    pub last_failure: Instant,
    pub waits: Spans,
    pub latencies: Spans,
}

/// One group's counters, with what its peaks are worked out from.
pub(super) struct GroupStats {
    pub counters: Counters,
    pub clients: ClientCounts,
    /// The slot in `clients` of the records of a log that name no client.
    pub nameless: Option<ClientId>,
    /// Their serial numbers, if they are kept.
    pub failed_requests: Option<BitSet>,
    pub peak: Peak,
    step_end: Instant,
    before_step: Flow,
}

/// The counters of one service during a run. What every attempt calls is inlined for the
/// `token-bucket` benchmark.
pub struct RunStats {
    pub(super) groups: Vec<GroupStats>,
    pub(super) peak: Peak,
    pub(super) timeline: Option<Timeline>,
    step: Span,
    step_start: Instant,
    /// Those with any activity in this step.
    active: Vec<GroupId>,
    load: Load,
    load_before_step: Load,
    most_load_in_step: Load,
}

impl RunStats {
    pub fn new(traffic: &Traffic, limits: usize, keep_timeline: bool) -> Self {
        let groups = traffic.groups.iter().map(|group| GroupStats {
            counters: Counters { rejected_by: vec![0; limits], ..Counters::default() },
            clients: ClientCounts::new(group.client_slots()),
            nameless: group.log.as_ref().map(|_| ClientId(group.client_slots() - 1)),
            failed_requests: None,
            peak: Peak::default(),
            step_end: Instant::EPOCH,
            before_step: Flow::default(),
        });
        let timeline =
            keep_timeline.then(|| Timeline::new(traffic.origin, traffic.expected_span()));
        let step = timeline.as_ref().map_or(Span::SECOND, |timeline| timeline.step);
        Self {
            groups: groups.collect(),
            peak: Peak::default(),
            timeline,
            step,
            step_start: traffic.origin.floor(step),
            active: Vec::new(),
            load: Load::default(),
            load_before_step: Load::default(),
            most_load_in_step: Load::default(),
        }
    }

    /// Makes the run remember which requests failed, for a comparison with a baseline.
    pub fn keep_failed_requests(&mut self) {
        self.groups.iter_mut().for_each(|group| group.failed_requests = Some(BitSet::default()));
    }

    /// The way to count anything that happens to a group now.
    #[inline(always)]
    pub fn at(&mut self, group: GroupId, now: Instant) -> GroupCounters<'_> {
        if now >= self.groups[group.index()].step_end {
            self.enter_step(group, now);
        }
        GroupCounters { group: &mut self.groups[group.index()], now }
    }

    pub fn keeps_timeline(&self) -> bool {
        self.timeline.is_some()
    }

    /// Notes what the backend holds from now on.
    pub fn backend_load(&mut self, load: Load, now: Instant) {
        self.advance(now);
        self.load = load;
        self.most_load_in_step = self.most_load_in_step.most(load);
    }

    #[inline(always)]
    pub fn prefetch(&self, request: &Request) {
        self.groups[request.group.index()].clients.prefetch(request.client);
    }

    /// The counts so far, for all traffic.
    pub fn flow(&self) -> Flow {
        self.groups.iter().fold(Flow::default(), |all, group| all.plus(group.counters.flow))
    }

    /// A group's counts so far, and when the latest of its requests ended.
    pub fn progress(&self, group: GroupId) -> (Flow, Instant) {
        let counters = &self.groups[group.index()].counters;
        (counters.flow, counters.last_success.max(counters.last_failure))
    }

    pub fn attempts(&self) -> u64 {
        self.groups.iter().map(|group| group.counters.flow.attempts()).sum()
    }

    #[inline(never)]
    fn enter_step(&mut self, group: GroupId, now: Instant) {
        self.advance(now);
        self.groups[group.index()].step_end = self.step_start + self.step;
        self.active.push(group);
    }

    #[inline]
    fn advance(&mut self, now: Instant) {
        if now >= self.step_start + self.step {
            self.close_step();
            self.step_start = now.floor(self.step);
        }
    }

    #[inline]
    pub(super) fn close_step(&mut self) {
        let second = self.step_start.floor(Span::SECOND);
        let mut all = Flow::default();
        for group in self.active.drain(..) {
            let group = &mut self.groups[group.index()];
            let in_step =
                group.counters.flow.zip(group.before_step, |total, before| total - before);
            group.before_step = group.counters.flow;
            group.peak.add(second, in_step.passed_on);
            all = all.plus(in_step);
        }
        self.peak.add(second, all.passed_on);
        if let Some(timeline) = &mut self.timeline {
            timeline.add(self.step_start, all, self.most_load_in_step, self.load_before_step);
            (self.load_before_step, self.most_load_in_step) = (self.load, self.load);
        }
    }
}

/// One group's counters at one instant, ready to count what happens then.
pub struct GroupCounters<'a> {
    group: &'a mut GroupStats,
    now: Instant,
}

impl GroupCounters<'_> {
    /// Counts a new request, and gives its serial number.
    #[inline(always)]
    pub fn requested(&mut self) -> u64 {
        self.group.counters.flow.requests += 1;
        self.group.counters.flow.requests - 1
    }

    #[inline(always)]
    pub fn decided(&mut self, attempt: &Attempt, verdict: Verdict, keyless: bool) {
        let GroupStats { counters, clients, .. } = self.group;
        clients.attempted(attempt.request.client);
        counters.flow.retried += u64::from(attempt.number > 1);
        if keyless {
            counters.keyless += 1;
        }
        match verdict {
            Verdict::Accept { delay } => {
                counters.flow.accepted += 1;
                counters.delayed += u64::from(delay > Span::ZERO);
                counters.cost_accepted =
                    counters.cost_accepted.saturating_add(attempt.request.cost.into());
            }
            Verdict::Reject { limit, cause } => {
                counters.flow.rejected += 1;
                counters.banned += u64::from(cause == Cause::Banned);
                counters.rejected_by[limit] += 1;
                counters.clients_rejected += u64::from(clients.rejected(attempt.request.client));
            }
        }
    }

    #[inline(always)]
    pub fn passed_on(&mut self) {
        self.group.counters.flow.passed_on += 1;
    }

    #[inline(always)]
    pub fn succeeded(&mut self, wait: Span) {
        self.group.counters.flow.succeeded += 1;
        self.group.counters.last_success = self.now;
        self.group.counters.waits.record(wait);
    }

    pub fn answered(&mut self, latency: Span) {
        self.group.counters.latencies.record(latency);
    }

    #[inline(always)]
    pub fn failed(&mut self, last_attempt: &Attempt) {
        if let Some(failed_requests) = &mut self.group.failed_requests {
            failed_requests.insert(last_attempt.serial);
        }
        self.group.counters.flow.failed += 1;
        self.group.counters.last_failure = self.now;
    }

    /// Requests of a job that ran out of time before they were sent.
    pub fn abandoned(&mut self, count: u64) {
        self.group.counters.flow.requests += count;
        self.group.counters.flow.failed += count;
        self.group.counters.last_failure = self.now;
    }

    pub fn shed(&mut self) {
        self.group.counters.shed += 1;
    }

    pub fn unavailable(&mut self) {
        self.group.counters.flow.unavailable += 1;
    }

    pub fn timed_out(&mut self) {
        self.group.counters.flow.timed_out += 1;
    }
}
