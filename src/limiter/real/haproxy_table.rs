//! A HAProxy stick table with the rules of a configuration that count in it and test it.

use std::any::Any;
use std::sync::Arc;

use super::haproxy::{Haproxy, rolled};
use super::lru::LruList;
use crate::limiter::keyed::{admit_if, bisect, same_kind};
use crate::limiter::settings::{AlgorithmDefaults, AlgorithmSettings, SettingsCheck, resized_rate};
use crate::limiter::sliding_window::WindowPair;
use crate::limiter::{Admission, Gauge, Hit, KeyIndex, KeyedLimiter, Level, PerKey};
use crate::model::{Cause, Instant, Rate, Span};

/// A stick table from a haproxy.cfg. Users cannot type one.
#[derive(Clone, Debug, PartialEq)]
pub struct HaproxyTable {
    /// The limit that stands for the table in reports.
    pub rate: Option<Rate>,
    /// The period of each stored counter, or `None` for a running total.
    pub periods: Vec<Option<Span>>,
    pub expire: Option<Span>,
    pub size: usize,
    /// `nopurge`: a full table tracks no new key, where it would drop its oldest.
    pub keeps_oldest: bool,
    /// By `Hit::usage`.
    pub uses: Arc<[TableUse]>,
}

/// What one step of a route does in a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableUse<T = Threshold> {
    /// The rules of this request's earlier steps. A step is asked before any of them is charged.
    pub earlier: Vec<TableRule<T>>,
    pub own: Vec<TableRule<T>>,
}

/// An action that is taken if all of its thresholds hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableRule<T = Threshold> {
    pub when: Vec<T>,
    pub action: TableAction,
}

/// A test of one counter: it holds from `from` up, or if `is_negated`, below that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Threshold {
    pub counter: usize,
    pub from: u64,
    pub is_negated: bool,
}

/// What a rule does to a key's entry. A number is a position in `HaproxyTable::periods`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TableAction {
    /// Creates the entry if need be, and starts its expiry again.
    Track,
    Add(usize),
    Set(usize, u64),
    /// Refuses the request, and adds one to these counters of errors.
    Deny([Option<usize>; 2]),
}

impl AlgorithmSettings for HaproxyTable {
    type KeyedLimiter = TableEntries;

    const DEFAULTS: AlgorithmDefaults = Haproxy::DEFAULTS;
    const INLINED: bool = false;

    fn rate(&self) -> Option<Rate> {
        self.rate
    }

    fn check(&self) -> SettingsCheck {
        self.rate.map_or(Ok(()), |rate| Haproxy { rate, expire: self.expire }.check())
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        let mut uses = self.uses.to_vec();
        let rules =
            uses.iter_mut().flat_map(|usage| usage.earlier.iter_mut().chain(&mut usage.own));
        for threshold in rules.flat_map(|rule| &mut rule.when) {
            threshold.from = threshold.from.checked_sub(1).map_or(0, |most| resize(most) + 1);
        }
        let rate = self.rate.map(|rate| resized_rate(rate, &resize));
        Self { rate, uses: uses.into(), ..self.clone() }
    }

    fn counters(&self) -> TableEntries {
        TableEntries { table: self.clone(), entries: PerKey::default(), lru: LruList::default() }
    }
}

impl HaproxyTable {
    /// The most counters of one table that rules may read.
    pub const MAX_COUNTERS: usize = 4;
}

/// The entries of a stick table, by key.
pub struct TableEntries {
    table: HaproxyTable,
    entries: PerKey<Stored>,
    lru: LruList,
}

#[derive(Clone, Copy, Default)]
struct Stored {
    counts: [WindowPair; HaproxyTable::MAX_COUNTERS],
    last_seen: Option<Instant>,
}

impl TableEntries {
    /// A key's entry as a request finds it, with `now` in whole milliseconds.
    fn found(&self, key: KeyIndex, now: Instant) -> Stored {
        let is_live = |seen| self.table.expire.is_none_or(|expire| now - seen < expire);
        match self.entries.get(key) {
            Some(stored) if stored.last_seen.is_some_and(is_live) => *stored,
            _ => Stored::default(),
        }
    }

    fn has_room_for(&self, key: KeyIndex, now: Instant) -> bool {
        !self.table.keeps_oldest
            || self.lru.len() < self.table.size
            || self.lru.contains(key)
            || self.lru.oldest().is_some_and(|old| self.found(old, now).last_seen.is_none())
    }

    fn value(&self, stored: &Stored, counter: usize, now: Instant) -> u64 {
        let pair = stored.counts[counter];
        let Some(period) = self.table.periods[counter] else { return pair.current };
        let WindowPair { start, previous, current } = rolled(pair, now, period);
        let in_view = u128::from((start + period - now).min(period).nanos());
        current + (u128::from(previous) * in_view / u128::from(period.nanos())) as u64
    }

    fn add(&self, stored: &mut Stored, counter: usize, now: Instant) {
        let pair = &mut stored.counts[counter];
        if let Some(period) = self.table.periods[counter] {
            *pair = rolled(*pair, now, period);
        }
        pair.current += 1;
    }

    /// Runs rules up to the first denial, and says whether there was none.
    fn run(&self, rules: &[TableRule], stored: &mut Stored, now: Instant) -> bool {
        for TableRule { when, action } in rules {
            let holds = |test: &Threshold| {
                (self.value(stored, test.counter, now) >= test.from) != test.is_negated
            };
            match *action {
                _ if !when.iter().all(holds) => {}
                TableAction::Track => stored.last_seen = stored.last_seen.max(Some(now)),
                TableAction::Add(counter) => self.add(stored, counter, now),
                TableAction::Set(counter, value) => stored.counts[counter].current = value,
                TableAction::Deny(errors) => {
                    errors.into_iter().flatten().for_each(|counter| self.add(stored, counter, now));
                    return false;
                }
            }
        }
        true
    }

    /// How many more requests like this one would pass at its instant, and the counter that
    /// decides that. `None` if requests alone never reach a threshold, as with a rate of errors.
    fn remaining(&self, hit: Hit, before: Stored) -> Option<(u64, usize)> {
        let TableUse { earlier, own } = &self.table.uses[hit.usage];
        let (now, mut after) = (hit.now.floor(Span::MILLISECOND), before);
        let passes = self.run(earlier, &mut after, now) && self.run(own, &mut after, now);
        let mut counted = Vec::new();
        let mut fewest = None;
        for TableRule { when, action } in earlier.iter().chain(own) {
            match (action, &when[..]) {
                (TableAction::Add(counter), []) => counted.push(*counter),
                (_, [test, ..]) if !test.is_negated && self.counts_each(hit, test.counter) => {
                    // A test above the rule that counts does not see its own request.
                    let seen = self.value(&before, test.counter, now)
                        + u64::from(counted.contains(&test.counter));
                    let left = (test.from.saturating_sub(seen), test.counter);
                    fewest = Some(fewest.map_or(left, |so_far: (u64, usize)| so_far.min(left)));
                }
                _ => {}
            }
        }
        if passes { fewest } else { Some((0, fewest.map_or(0, |(_, counter)| counter))) }
    }

    fn counts_each(&self, hit: Hit, counter: usize) -> bool {
        let TableUse { earlier, own } = &self.table.uses[hit.usage];
        let adds =
            |rule: &TableRule| rule.when.is_empty() && rule.action == TableAction::Add(counter);
        earlier.iter().chain(own).any(adds)
    }

    /// A wait after which every rate is zero, and the entry has expired if it ever does.
    fn long_enough(&self) -> Span {
        let rates = self.table.periods.iter().flatten().map(|&period| period + period);
        rates.chain(self.table.expire).max().unwrap_or_default()
    }
}

impl KeyedLimiter for TableEntries {
    fn visit(&mut self, _: Hit) {}

    fn ask(&self, hit: Hit) -> Admission {
        let TableUse { earlier, own } = &self.table.uses[hit.usage];
        let now = hit.now.floor(Span::MILLISECOND);
        let mut stored = self.found(hit.key, now);
        self.run(earlier, &mut stored, now);
        let passes = !self.has_room_for(hit.key, now) || self.run(own, &mut stored, now);
        admit_if(passes, Cause::TooFast)
    }

    fn charge(&mut self, hit: Hit) {
        let now = hit.now.floor(Span::MILLISECOND);
        let mut stored = self.found(hit.key, now);
        self.run(&self.table.uses[hit.usage].own, &mut stored, now);
        if stored.last_seen >= Some(now) && self.has_room_for(hit.key, now) {
            if let Some(dropped) = self.lru.touch(hit.key, self.table.size) {
                *self.entries.entry(dropped) = Stored::default();
            }
            *self.entries.entry(hit.key) = stored;
        }
    }

    fn refused(&mut self, hit: Hit, _: bool) {
        self.charge(hit);
    }

    fn release(&mut self, _: Hit) {}

    fn resize(&mut self, resized: &mut dyn Any, _: Instant) {
        std::mem::swap(&mut self.table, &mut same_kind::<Self>(resized).table);
    }

    fn ready_at(&self, hit: Hit) -> Option<Instant> {
        bisect(hit.now, self.long_enough(), |now| self.ask(Hit { now, ..hit }))
    }

    fn inspect(&self, hit: Hit) -> Level {
        let stored = |now: Instant| self.found(hit.key, now.floor(Span::MILLISECOND));
        let left =
            |now, stored| self.remaining(Hit { now, ..hit }, stored).unwrap_or((u64::MAX, 0));
        let (capacity, _) = left(hit.now, Stored::default());
        let (remaining, counter) = left(hit.now, stored(hit.now));
        let is_full = |now| left(now, stored(now)).0 >= capacity;
        let now = hit.now.floor(Span::MILLISECOND);
        let period = self.table.periods.get(counter).copied().flatten();
        let pair = stored(now).counts[counter];
        Level {
            gauge: if period.is_some() { Gauge::Estimate } else { Gauge::Count },
            reading: period.map_or(pair.current, |_| self.value(&stored(now), counter, now)) as f64,
            capacity,
            remaining,
            full_at: bisect(hit.now, self.long_enough(), |then| {
                admit_if(is_full(then), Cause::TooFast)
            }),
            window_end: period.map(|period| rolled(pair, now, period).start + period),
        }
    }

    fn prefetch(&self, key: KeyIndex) {
        self.entries.prefetch(key);
    }
}
