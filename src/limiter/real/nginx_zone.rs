//! The arithmetic of an nginx zone, in milliseconds and thousandths of a request.

use std::any::Any;

use super::lru::LruList;

use crate::limiter::keyed::same_kind;
use crate::limiter::{Admission, Gauge, Hit, KeyIndex, KeyedLimiter, Level, PerKey};
use crate::model::{Cause, Instant, Rate, Span};

const REQUEST: u64 = 1_000;
const MILLIS_PER_SECOND: u64 = 1_000;
/// How long after its last charge a key is safe from being tidied away.
const KEPT_MILLIS: u64 = 60_000;
/// The zone's clock at the epoch. It is late enough that a key last charged at 0 acts as unknown.
const EPOCH_MILLIS: u64 = 1_000_000;

/// One `limit_req` line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NginxUse {
    pub burst: u64,
    /// `None` is `nodelay`.
    pub delay: Option<u64>,
}

/// The state of one `limit_req_zone`, for every key.
pub struct NginxZone {
    per_second: u64,
    uses: Vec<Allowance>,
    keys: PerKey<Backlog>,
    /// Left out where dropping keys could not change a decision.
    lru: Option<LruList>,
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

impl NginxZone {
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
            keys: PerKey::default(),
            lru: drops_matter.then(LruList::default),
            max_keys: max_keys.unwrap_or(usize::MAX),
        }
    }

    #[inline]
    fn backlog(&self, key: KeyIndex) -> Backlog {
        self.keys.get(key).copied().unwrap_or_default()
    }

    /// The excess that one more request would bring the key to.
    #[inline]
    fn next_excess(&self, hit: Hit) -> u64 {
        let backlog = self.backlog(hit.key);
        (backlog.excess + REQUEST).saturating_sub(backlog.drained(self.per_second, hit.now))
    }

    /// The first instant at which one more request would bring the key to at most `excess`.
    fn falls_to(&self, hit: Hit, excess: u64) -> Instant {
        let backlog = self.backlog(hit.key);
        if self.next_excess(hit) <= excess {
            return hit.now;
        }
        let to_drain = backlog.excess + REQUEST - excess;
        let wait = (to_drain * MILLIS_PER_SECOND).div_ceil(self.per_second);
        Instant::EPOCH + millis(backlog.last + wait - EPOCH_MILLIS)
    }

    #[inline]
    fn store(&mut self, hit: Hit, excess: u64) {
        let backlog = self.keys.entry(hit.key);
        *backlog = Backlog { excess, last: backlog.last.max(clock(hit.now)) };
    }

    /// Before it adds a key, nginx drops up to two idle ones. If the zone is still full, it drops
    /// the least recently used whatever its state, and then up to two idle ones again.
    fn add_key(&mut self, newcomer: KeyIndex, now: Instant) {
        let Self { keys, lru: Some(lru), per_second, max_keys, .. } = self else { return };
        let mut drop_oldest = |lru: &mut LruList, by_force: bool| {
            let Some(key) = lru.oldest() else { return };
            let backlog = keys.entry(key);
            if by_force || backlog.is_idle(*per_second, now) {
                *backlog = Backlog::default();
                lru.remove(key);
            }
        };
        for by_force in [false, false] {
            drop_oldest(lru, by_force);
        }
        if lru.len() >= *max_keys {
            for by_force in [true, false, false] {
                drop_oldest(lru, by_force);
            }
        }
        lru.push(newcomer);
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

// The per-attempt methods are inlined for the `nginx-nodelay` benchmark.
impl KeyedLimiter for NginxZone {
    #[inline(always)]
    fn visit(&mut self, hit: Hit) {
        match &mut self.lru {
            Some(lru) if lru.contains(hit.key) => lru.refresh(hit.key),
            Some(_) => self.add_key(hit.key, hit.now),
            None => {}
        }
    }

    #[inline(always)]
    fn ask(&self, hit: Hit) -> Admission {
        let Allowance { burst, undelayed } = self.uses[hit.usage];
        match self.next_excess(hit) {
            excess if excess > burst => Admission::Refuse(Cause::TooFast),
            excess if excess <= undelayed => Admission::Admit { delay: Span::ZERO },
            excess => Admission::Admit {
                delay: millis((excess - undelayed) * MILLIS_PER_SECOND / self.per_second),
            },
        }
    }

    #[inline(always)]
    fn charge(&mut self, hit: Hit) {
        // Another replica's charge comes without a visit.
        if self.lru.as_ref().is_some_and(|lru| !lru.contains(hit.key)) {
            self.add_key(hit.key, hit.now);
        }
        self.store(hit, self.next_excess(hit));
    }

    #[inline(always)]
    fn refused(&mut self, hit: Hit, counted: bool) {
        if counted {
            let standing = self.next_excess(hit).saturating_sub(REQUEST);
            self.store(hit, standing.max(self.uses[hit.usage].burst));
        }
    }

    fn release(&mut self, _: Hit) {}

    fn resize(&mut self, resized: &mut dyn Any, now: Instant) {
        let resized = same_kind::<Self>(resized);
        // Moves each key's last charge so that the new rate has drained as much as the old one had.
        for backlog in self.keys.iter_mut().filter(|backlog| backlog.last > 0) {
            let drained = backlog.drained(self.per_second, now).min(backlog.excess + REQUEST);
            let of_excess = drained.min(backlog.excess);
            let since = ((drained - of_excess) * MILLIS_PER_SECOND).div_ceil(resized.per_second);
            *backlog = Backlog { excess: backlog.excess - of_excess, last: clock(now) - since };
        }
        self.per_second = resized.per_second;
        self.uses = std::mem::take(&mut resized.uses);
        self.lru = self.lru.take().or(resized.lru.take());
    }

    fn ready_at(&self, hit: Hit) -> Option<Instant> {
        Some(self.falls_to(hit, self.uses[hit.usage].burst))
    }

    fn inspect(&self, hit: Hit) -> Level {
        let (excess, depth) = (self.next_excess(hit), self.uses[hit.usage].burst + REQUEST);
        Level {
            gauge: Gauge::Queue,
            reading: excess as f64 / REQUEST as f64,
            capacity: depth / REQUEST,
            remaining: depth.saturating_sub(excess) / REQUEST,
            full_at: Some(self.falls_to(hit, 0)),
            window_end: None,
        }
    }

    #[inline(always)]
    fn prefetch(&self, key: KeyIndex) {
        self.keys.prefetch(key);
        if let Some(lru) = &self.lru {
            lru.prefetch(key);
        }
    }
}
