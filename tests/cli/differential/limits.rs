//! The plain loop's limits, bans, replicas and headers.

use std::collections::{BTreeMap, VecDeque};

use super::SECOND;
use super::setup::{Limit, Policy, tokens};

const MOST_REPLICAS: usize = 4;

/// What one replica knows.
#[derive(Clone, Default)]
struct Counters {
    full_at: BTreeMap<String, u64>,
    used_in_second: BTreeMap<u64, u64>,
    tokens_in_second: BTreeMap<u64, u64>,
    drained_at: u64,
    in_flight: u64,
}

impl Counters {
    fn remaining(&self, limit: Limit, client: &str, now: u64) -> u64 {
        let tokens = |full_at: u64, interval: u64, burst: u64| {
            burst.saturating_sub(full_at.saturating_sub(now).div_ceil(interval))
        };
        match limit {
            Limit::Bucket { interval, burst } => tokens(self.bucket(client), interval, burst),
            Limit::Window { per_second } => per_second.saturating_sub(self.used(now)),
            Limit::Leaky { interval, queue } => tokens(self.drained_at, interval, queue + 1),
            Limit::Slots { max } => max.saturating_sub(self.in_flight),
            Limit::Tokens { per_second, .. } => per_second.saturating_sub(self.tokens(now)),
        }
    }

    fn refuses(&self, limit: Limit, client: &str, now: u64) -> bool {
        match limit {
            Limit::Tokens { per_second, reserve } => {
                self.tokens(now) + reserve.unwrap_or(tokens(client)) > per_second
            }
            _ => self.remaining(limit, client, now) == 0,
        }
    }

    fn tokens(&self, now: u64) -> u64 {
        self.tokens_in_second.get(&(now / SECOND)).copied().unwrap_or(0)
    }

    fn bucket(&self, client: &str) -> u64 {
        self.full_at.get(client).copied().unwrap_or(0)
    }

    fn used(&self, now: u64) -> u64 {
        self.used_in_second.get(&(now / SECOND)).copied().unwrap_or(0)
    }

    /// When a limit with nothing remaining admits one more, and when it is as good as idle.
    fn recovers_at(&self, limit: Limit, client: &str, now: u64) -> Option<(u64, u64)> {
        let next_second = (now / SECOND + 1) * SECOND;
        match limit {
            Limit::Bucket { interval, burst } => Some((
                self.bucket(client).saturating_sub((burst - 1) * interval),
                self.bucket(client),
            )),
            Limit::Window { .. } | Limit::Tokens { .. } => Some((next_second, next_second)),
            Limit::Leaky { interval, queue } => {
                Some((self.drained_at - queue * interval, self.drained_at))
            }
            Limit::Slots { .. } => None,
        }
    }

    fn apply(&mut self, limits: &[Limit], at: u64, change: &Change) {
        for limit in limits {
            match (limit, change) {
                (Limit::Bucket { interval, .. }, Change::Charge(client)) => {
                    self.full_at.insert(client.clone(), self.bucket(client).max(at) + interval);
                }
                (Limit::Window { .. }, Change::Charge(_)) => {
                    *self.used_in_second.entry(at / SECOND).or_default() += 1;
                }
                (Limit::Leaky { interval, .. }, Change::Charge(_)) => {
                    self.drained_at = self.drained_at.max(at) + interval;
                }
                (Limit::Slots { .. }, Change::Charge(_)) => self.in_flight += 1,
                (Limit::Slots { .. }, Change::Release { .. }) => self.in_flight -= 1,
                (Limit::Tokens { reserve, .. }, Change::Charge(client)) => {
                    *self.tokens_in_second.entry(at / SECOND).or_default() +=
                        reserve.unwrap_or(tokens(client));
                }
                (
                    Limit::Tokens { reserve: Some(reserved), .. },
                    Change::Release { charged, used },
                ) => {
                    self.tokens_in_second
                        .insert(charged / SECOND, self.tokens(*charged) - reserved + used);
                }
                (_, Change::Release { .. }) => {}
            }
        }
    }
}

enum Change {
    Charge(String),
    Release { charged: u64, used: u64 },
}

#[derive(Default)]
struct Record {
    strikes: Vec<u64>,
    banned_until: u64,
}

/// Header values are waits, rounded up to a second.
#[derive(Clone, Copy, Default)]
pub struct Reply {
    /// `None` for a rejection.
    pub delay: Option<u64>,
    pub is_rejected: bool,
    pub is_banned: bool,
    pub is_charged: bool,
    pub replica: usize,
    pub time: u64,
    pub retry_after: Option<u64>,
    /// Only when nothing remains.
    pub reset: Option<u64>,
}

pub struct Limits<'a> {
    policy: &'a Policy,
    replicas: Vec<Counters>,
    records: BTreeMap<(usize, String), Record>,
    unsynced: VecDeque<(u64, usize, Change)>,
    routed: usize,
    /// Where `policy.replicas` has come to.
    step: usize,
    restarted: Vec<u64>,
    pub open_leases: u64,
}

impl<'a> Limits<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        let replicas = vec![Counters::default(); MOST_REPLICAS];
        Self {
            policy,
            replicas,
            records: BTreeMap::new(),
            unsynced: VecDeque::new(),
            routed: 0,
            step: 0,
            restarted: vec![0; MOST_REPLICAS],
            open_leases: 0,
        }
    }

    pub fn decide(&mut self, client: &str, now: u64) -> Reply {
        self.scale(now);
        let (limits, replica) = (&self.policy.limits, self.routed);
        self.routed = (replica + 1) % self.policy.replicas[self.step].1;
        self.sync(now);
        if let Some((from, to, is_rejected)) = self.policy.store
            && (from..to).contains(&now)
        {
            return Reply { delay: (!is_rejected).then_some(0), is_rejected, ..Reply::default() };
        }
        let refuser =
            limits.iter().position(|limit| self.replicas[replica].refuses(*limit, client, now));
        let banned_until = self.ban(replica, client, refuser == Some(0), now);
        let mut reply =
            Reply { replica, time: now, is_banned: banned_until.is_some(), ..Reply::default() };
        if refuser.is_none() && !reply.is_banned {
            reply.delay = Some(self.replicas[replica].drained_at.saturating_sub(now));
            self.change(replica, Change::Charge(client.to_owned()), now);
            self.open_leases += 1;
        }
        (reply.is_charged, reply.is_rejected) = (reply.delay.is_some(), reply.delay.is_none());
        let counters = &self.replicas[replica];
        let wait = |until: u64| until.saturating_sub(now).next_multiple_of(SECOND);
        let recovers_at = |limit: &Limit| counters.recovers_at(*limit, client, now);
        reply.reset = match banned_until {
            Some(until) => Some(wait(until.max(counters.bucket(client)))),
            None => {
                let described = refuser.map_or(&limits[..], |at| &limits[at..=at]);
                let spent =
                    described.iter().find(|limit| counters.remaining(**limit, client, now) == 0);
                spent.and_then(recovers_at).map(|(_, idle)| wait(idle))
            }
        };
        if refuser.is_some_and(|at| !matches!(limits[at], Limit::Slots { .. })) {
            let spent = limits.iter().filter(|limit| counters.refuses(**limit, client, now));
            reply.retry_after = spent.filter_map(recovers_at).map(|(ready, _)| wait(ready)).max();
        }
        reply
    }

    pub fn release(&mut self, reply: Reply, used: u64, now: u64) {
        self.open_leases -= u64::from(reply.is_charged);
        self.scale(now);
        if reply.is_charged && self.restarted[reply.replica] <= reply.time {
            self.change(reply.replica, Change::Release { charged: reply.time, used }, now);
        }
    }

    fn scale(&mut self, now: u64) {
        while let [(_, before), (time, after), ..] = self.policy.replicas[self.step..]
            && time <= now
        {
            (self.step, self.routed) = (self.step + 1, self.routed % after);
            if self.policy.sync.is_none() {
                for replica in before.min(after)..before.max(after) {
                    (self.replicas[replica], self.restarted[replica]) = (Counters::default(), time);
                    self.records.retain(|(list, _), _| *list != replica);
                }
            }
        }
    }

    /// When the client's ban ends, if it has one or this rejection starts one.
    fn ban(&mut self, replica: usize, client: &str, is_refused: bool, now: u64) -> Option<u64> {
        let (after, within, length) = self.policy.ban?;
        let list = if self.policy.sync.is_some() { 0 } else { replica };
        let record = self.records.entry((list, client.to_owned())).or_default();
        if record.banned_until > now && self.policy.ban_extends {
            record.banned_until = now + length;
        }
        if record.banned_until <= now && is_refused {
            record.strikes.retain(|strike| strike + within > now);
            record.strikes.push(now);
            if record.strikes.len() == after {
                *record = Record { strikes: Vec::new(), banned_until: now + length };
            }
        }
        (record.banned_until > now).then_some(record.banned_until)
    }

    fn change(&mut self, replica: usize, change: Change, now: u64) {
        self.replicas[replica].apply(&self.policy.limits, now, &change);
        if self.policy.sync.is_some() {
            self.unsynced.push_back((now, replica, change));
        }
    }

    fn sync(&mut self, now: u64) {
        let lag = self.policy.sync.unwrap_or(0);
        while let Some((at, from, change)) = self.unsynced.pop_front_if(|(at, ..)| *at + lag <= now)
        {
            for other in (0..self.replicas.len()).filter(|other| *other != from) {
                self.replicas[other].apply(&self.policy.limits, at, &change);
            }
        }
    }
}
