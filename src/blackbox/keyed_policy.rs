//! A one-line policy that is asked about bare requests, each only a time, a key and a cost.

use rustc_hash::FxHashMap;

use crate::limiter::Level;
use crate::model::{
    Attempt, ClientId, Error, ErrorKind, Instant, Request, Seed, Source, Span, Values, Verdict,
};
use crate::policy::Rules;
use crate::scenario::Draft;
use crate::study::{Replayed, Replayer};
use crate::traffic::Traffic;

/// A probe of a limiter, which is a request with a numbered key at a whole millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyedRequest {
    pub unix_ms: u64,
    pub key: u32,
    pub cost: u32,
}

/// What a policy does with a probe.
#[derive(Clone, Debug)]
pub struct Prediction {
    pub accepted: bool,
    pub delay: Span,
    /// After a rejection, the time until a retry would pass, if one ever would.
    pub wait: Option<Span>,
    /// Each limit's level for the key, afterwards.
    pub levels: Vec<Level>,
}

/// A policy in which every limit that is not global counts by the probe's key.
pub struct KeyedPolicy {
    pub name: String,
    pub rules: Rules,
    /// Each field of a request has its client's number.
    traffic: Traffic,
}

/// A keyed policy's counters, from idle.
pub struct KeyedRun<'a> {
    replayer: Replayer<'a>,
    limits: usize,
    clients: FxHashMap<u32, ClientId>,
}

pub const NANOS_PER_MS: u64 = Span::MILLISECOND.nanos();

impl KeyedPolicy {
    pub fn new(line: &str) -> Result<Self, Error> {
        let (draft, has_filters) = Draft::for_one_client(line)?;
        let mut scenario = draft.build()?;
        let policy = scenario.policies.remove(0);
        let rules = policy.rules;
        let unsupported = [
            (
                has_filters,
                "`only` or `except`",
                "remove the filter, and pass every request to the limit",
            ),
            (
                rules.holds_slots(),
                "a `concurrency` limit",
                "compare a log that has durations with `ratesim verify`",
            ),
            (rules.replicas.count.most() > 1, "`replicas`", "test one replica, without `replicas`"),
            (rules.has_schedule(), "outages of the `store`", "remove `store`"),
            (
                rules.takes_leases(),
                "`reserve`",
                "remove `reserve`, and charge the whole cost on arrival",
            ),
        ];
        if let Some((_, what, cure)) = unsupported.into_iter().find(|(applies, ..)| *applies) {
            let message = format!(
                "a test request has only a time, a key and a cost, so it cannot test {what}"
            );
            return Err(Error::of(ErrorKind::Unsupported, message).help(cure));
        }
        let mut by_client = Values::default();
        by_client.sources = vec![Source::PerClient { first: 0 }];
        let field_index =
            rules.fields().into_iter().map(|field| (field, by_client.clone())).collect();
        let mut traffic = Traffic::clone(&scenario.traffic);
        traffic.field_index = field_index;
        Ok(Self { name: policy.name, rules, traffic })
    }

    pub fn start(&self) -> KeyedRun<'_> {
        let replayer = Replayer::of_rules(&self.rules, &self.traffic, &[Seed(0)]);
        KeyedRun { replayer, limits: self.rules.limits.len(), clients: FxHashMap::default() }
    }

    /// What the policy does with each probe, from idle.
    pub fn predictions(&self, trace: &[KeyedRequest]) -> impl Iterator<Item = Prediction> {
        let mut run = self.start();
        trace.iter().map(move |probe| run.decide(*probe))
    }
}

impl KeyedRun<'_> {
    pub fn decide(&mut self, probe: KeyedRequest) -> Prediction {
        let next = ClientId(self.clients.len() as u32);
        let client = *self.clients.entry(probe.key).or_insert(next);
        let now = Instant::from_nanos(probe.unix_ms * NANOS_PER_MS);
        let attempt = Attempt::first(
            Request { wanted: now, client, cost: probe.cost, ..Request::default() },
            0,
        );
        let decision = self.replayer.check(&Replayed::new(attempt, None), now).commit();
        let (verdict, wait) =
            (decision.verdict(), decision.reply().ready_at.map(|ready| ready - now));
        let levels = (0..self.limits)
            .filter_map(|limit| self.replayer.level(limit, &attempt, now))
            .collect();
        match verdict {
            Verdict::Accept { delay } => Prediction { accepted: true, delay, wait: None, levels },
            Verdict::Reject { .. } => {
                Prediction { accepted: false, delay: Span::ZERO, wait, levels }
            }
        }
    }
}
