//! The arithmetic of an nginx zone, in milliseconds and thousandths of a request.

use super::nginx::NginxUse;
use super::recency::Recency;
use crate::limiter::{Answer, Claim, Gauge, KeyedLimiter, Level, Slot, Slots};
use crate::model::{Cause, Instant, Rate, Span};

const REQUEST: u64 = 1_000;
const MILLIS_PER_SECOND: u64 = 1_000;
/// How long after its last charge a key is safe from being tidied away.
const KEPT_MILLIS: u64 = 60_000;
/// The zone's clock at the epoch. It is late enough that a key last charged at 0 acts as unknown.
const EPOCH_MILLIS: u64 = 1_000_000;

pub struct Zone {
    per_second: u64,
    uses: Vec<Allowance>,
    keys: Slots<Backlog>,
    /// Left out where dropping keys could not change a decision.
    recency: Option<Recency>,
    max_keys: usize,
}

#[derive(Clone, Copy)]
struct Allowance {
    burst: u64,
    undelayed: u64,
}

#[derive(Clone, Copy, Default)]
struct Backlog {
    excess: u64,
    last: u64,
}

#[inline]
fn clock(now: Instant) -> u64 {
    now.nanos() / Span::MILLISECOND.nanos() + EPOCH_MILLIS
}

#[inline]
fn millis(count: u64) -> Span {
    Span::from_nanos(count.saturating_mul(Span::MILLISECOND.nanos()))
}

impl Zone {
    pub fn new(rate: Rate, uses: &[NginxUse], max_keys: Option<usize>) -> Self {
        let per_second = rate.count() * REQUEST / (rate.window().nanos() / Span::SECOND.nanos());
        let allowance = |usage: &NginxUse| Allowance {
            burst: usage.burst * REQUEST,
            undelayed: usage.delay.map_or(u64::MAX, |delay| delay * REQUEST),
        };
        let uses: Vec<_> = uses.iter().map(allowance).collect();
        let drained_while_kept = per_second * (KEPT_MILLIS / MILLIS_PER_SECOND);
        let drops_matter = max_keys.is_some()
            || uses.iter().any(|usage| usage.burst + REQUEST > drained_while_kept);
        Self {
            per_second,
            uses,
            keys: Slots::default(),
            recency: drops_matter.then(Recency::default),
            max_keys: max_keys.unwrap_or(usize::MAX),
        }
    }

    #[inline]
    fn backlog(&self, slot: Slot) -> Backlog {
        self.keys.get(slot).copied().unwrap_or_default()
    }

    /// The excess that one more request would bring the key to.
    #[inline]
    fn next_excess(&self, claim: Claim) -> u64 {
        let backlog = self.backlog(claim.slot);
        (backlog.excess + REQUEST).saturating_sub(backlog.drained(self.per_second, claim.now))
    }

    /// The first instant at which one more request would bring the key to at most `excess`.
    fn falls_to(&self, claim: Claim, excess: u64) -> Instant {
        let backlog = self.backlog(claim.slot);
        if self.next_excess(claim) <= excess {
            return claim.now;
        }
        let to_drain = backlog.excess + REQUEST - excess;
        let wait = (to_drain * MILLIS_PER_SECOND).div_ceil(self.per_second);
        Instant::EPOCH + millis(backlog.last + wait - EPOCH_MILLIS)
    }

    #[inline]
    fn store(&mut self, claim: Claim, excess: u64) {
        let backlog = self.keys.entry(claim.slot);
        *backlog = Backlog { excess, last: backlog.last.max(clock(claim.now)) };
    }

    /// Before it adds a key, nginx drops up to two idle ones. If the zone is still full, it drops
    /// the least recently used whatever its state, and then up to two idle ones again.
    fn add_key(&mut self, newcomer: Slot, now: Instant) {
        let Self { keys, recency: Some(recency), per_second, max_keys, .. } = self else { return };
        let mut drop_oldest = |recency: &mut Recency, by_force: bool| {
            let Some(slot) = recency.oldest() else { return };
            let backlog = keys.entry(slot);
            if by_force || backlog.is_idle(*per_second, now) {
                *backlog = Backlog::default();
                recency.remove(slot);
            }
        };
        for by_force in [false, false] {
            drop_oldest(recency, by_force);
        }
        if recency.len() >= *max_keys {
            for by_force in [true, false, false] {
                drop_oldest(recency, by_force);
            }
        }
        recency.push(newcomer);
    }
}

impl Backlog {
    /// Where the product saturates, it is still more than any backlog.
    #[inline]
    fn drained(self, per_second: u64, now: Instant) -> u64 {
        per_second.saturating_mul(clock(now).saturating_sub(self.last)) / MILLIS_PER_SECOND
    }

    fn is_idle(self, per_second: u64, now: Instant) -> bool {
        clock(now) >= self.last + KEPT_MILLIS && self.excess <= self.drained(per_second, now)
    }
}

impl KeyedLimiter for Zone {
    #[inline(always)]
    fn visit(&mut self, claim: Claim) {
        match &mut self.recency {
            Some(recency) if recency.contains(claim.slot) => recency.refresh(claim.slot),
            Some(_) => self.add_key(claim.slot, claim.now),
            None => {}
        }
    }

    #[inline(always)]
    fn ask(&self, claim: Claim) -> Answer {
        let Allowance { burst, undelayed } = self.uses[claim.usage];
        match self.next_excess(claim) {
            excess if excess > burst => Answer::Refuse(Cause::TooFast),
            excess if excess <= undelayed => Answer::Admit { delay: Span::ZERO },
            excess => Answer::Admit {
                delay: millis((excess - undelayed) * MILLIS_PER_SECOND / self.per_second),
            },
        }
    }

    #[inline(always)]
    fn charge(&mut self, claim: Claim) {
        // Another replica's charge comes without a visit.
        if self.recency.as_ref().is_some_and(|recency| !recency.contains(claim.slot)) {
            self.add_key(claim.slot, claim.now);
        }
        self.store(claim, self.next_excess(claim));
    }

    #[inline(always)]
    fn refused(&mut self, claim: Claim, counted: bool) {
        if counted {
            let standing = self.next_excess(claim).saturating_sub(REQUEST);
            self.store(claim, standing.max(self.uses[claim.usage].burst));
        }
    }

    fn release(&mut self, _: Claim) {}

    fn ready_at(&self, claim: Claim) -> Option<Instant> {
        Some(self.falls_to(claim, self.uses[claim.usage].burst))
    }

    fn inspect(&self, claim: Claim) -> Level {
        let (excess, depth) = (self.next_excess(claim), self.uses[claim.usage].burst + REQUEST);
        Level {
            gauge: Gauge::Queue,
            reading: excess as f64 / REQUEST as f64,
            capacity: depth / REQUEST,
            remaining: depth.saturating_sub(excess) / REQUEST,
            full_at: Some(self.falls_to(claim, 0)),
            window_end: None,
        }
    }

    #[inline(always)]
    fn prefetch(&self, slot: Slot) {
        self.keys.prefetch(slot);
        if let Some(recency) = &self.recency {
            recency.prefetch(slot);
        }
    }
}
