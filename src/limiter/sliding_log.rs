//! An exact count of the last window's use.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::Deserialize;

use super::keyed::{KeyedAlgorithm, PerKeyAlgorithm, admit_within};
use super::settings::{AlgorithmDefaults, AlgorithmSettings, resized_rate};
use super::{Admission, Gauge, Hit, Level};
use crate::model::{Instant, Rate, Span};

/// A limit that remembers each charge for exactly one window.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlidingLog {
    /// The cost that passes in any span as long as the window.
    rate: Rate,
}

impl AlgorithmSettings for SlidingLog {
    type KeyedLimiter = KeyedAlgorithm<SlidingLogCounter>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::RESERVING;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        KeyedAlgorithm::new(SlidingLogCounter {
            count: self.rate.count(),
            lifetime: self.rate.window(),
        })
    }
}

/// The arithmetic of a sliding log.
pub struct SlidingLogCounter {
    pub count: u64,
    /// A charge stops counting when it is exactly this old.
    pub lifetime: Span,
}

/// Charges in order of time, with running totals that may wrap: only their differences are read.
#[derive(Default)]
pub struct Charges {
    entries: VecDeque<LogEntry>,
    total: u64,
}

/// All the charges of one instant.
struct LogEntry {
    expires: Instant,
    total_before: u64,
}

impl Charges {
    /// The cost of this entry and of all later ones.
    #[inline]
    fn cost_from(&self, entry: &LogEntry) -> u64 {
        self.total.wrapping_sub(entry.total_before)
    }

    #[inline]
    fn used(&self, now: Instant) -> u64 {
        let oldest = match self.entries.front() {
            Some(entry) if entry.expires <= now => {
                self.entries.get(self.entries.partition_point(|entry| entry.expires <= now))
            }
            front => front,
        };
        oldest.map_or(0, |entry| self.cost_from(entry))
    }

    #[inline]
    fn add(&mut self, expires: Instant, cost: u64) {
        match self.entries.back() {
            Some(last) if last.expires > expires => self.make_room_earlier(expires, cost),
            Some(last) if last.expires == expires => {}
            _ => self.entries.push_back(LogEntry { expires, total_before: self.total }),
        }
        self.total = self.total.wrapping_add(cost);
    }

    #[cold]
    fn make_room_earlier(&mut self, expires: Instant, cost: u64) {
        let later = self.entries.partition_point(|entry| entry.expires <= expires);
        let total_before = self.entries[later].total_before;
        for entry in self.entries.range_mut(later..) {
            entry.total_before = entry.total_before.wrapping_add(cost);
        }
        if later == 0 || self.entries[later - 1].expires < expires {
            self.entries.insert(later, LogEntry { expires, total_before });
        }
    }

    /// Lowers the cost of the entry that expires then, and drops it if nothing is left.
    fn take_back(&mut self, expires: Instant, cost: u64) {
        let Ok(index) = self.entries.binary_search_by_key(&expires, |entry| entry.expires) else {
            return;
        };
        let of_later = self.entries.get(index + 1).map_or(0, |next| self.cost_from(next));
        let own = self.cost_from(&self.entries[index]) - of_later;
        let cost = cost.min(own);
        for entry in self.entries.range_mut(index + 1..) {
            entry.total_before = entry.total_before.wrapping_sub(cost);
        }
        self.total = self.total.wrapping_sub(cost);
        if cost == own {
            self.entries.remove(index);
        }
    }

    /// Forgets all but the newest `most` of the cost.
    fn keep_newest(&mut self, most: u64) {
        while self.entries.get(1).is_some_and(|second| self.cost_from(second) >= most) {
            self.entries.pop_front();
        }
        self.entries[0].total_before = self.total.wrapping_sub(most);
    }
}

impl PerKeyAlgorithm for SlidingLogCounter {
    type State = Charges;

    #[inline]
    fn visit(&mut self, charges: &mut Charges, now: Instant) {
        while charges.entries.front().is_some_and(|entry| entry.expires <= now) {
            charges.entries.pop_front();
        }
    }

    #[inline]
    fn ask(&self, charges: &Charges, now: Instant, cost: u64) -> Admission {
        admit_within(self.count, cost, |room| charges.used(now) <= room)
    }

    #[inline]
    fn charge(&self, charges: &mut Charges, at: Instant, cost: u64) {
        if cost == 0 {
            return;
        }
        // One over the count already refuses everything, until anything older has expired too.
        let most = self.count + 1;
        charges.add(at + self.lifetime, cost.min(most));
        if charges.cost_from(&charges.entries[0]) > most {
            charges.keep_newest(most);
        }
    }

    fn correct(&self, charges: &mut Charges, charged: Hit, used: u64, now: Instant) {
        let expires = charged.now + self.lifetime;
        match used.checked_sub(charged.cost) {
            _ if expires <= now || used == charged.cost => {}
            Some(more) => charges.add(expires, more),
            None => charges.take_back(expires, charged.cost - used),
        }
    }

    fn entries(charges: &Charges) -> usize {
        charges.entries.len()
    }

    fn ready_at(&self, charges: &Charges, now: Instant, cost: u64) -> Option<Instant> {
        let room = self.count.checked_sub(cost)?;
        let in_the_way = charges.entries.partition_point(|entry| charges.cost_from(entry) > room);
        Some(in_the_way.checked_sub(1).map_or(now, |last| charges.entries[last].expires.max(now)))
    }

    fn inspect(&self, charges: &Charges, now: Instant) -> Level {
        let used = charges.used(now);
        Level {
            gauge: Gauge::Count,
            reading: used as f64,
            capacity: self.count,
            remaining: self.count.saturating_sub(used),
            full_at: Some(charges.entries.back().map_or(now, |last| last.expires.max(now))),
            window_end: None,
        }
    }
}

#[cfg(test)]
mod tests;
