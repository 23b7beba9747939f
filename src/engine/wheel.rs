//! A priority queue for times that never run backwards: a hierarchical timing wheel.
//!
//! Its inlining and its sort are tuned on the `retries` benchmark.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use prefetch_index::prefetch_index;

use super::event_key::EventKey;
use crate::model::Instant;

const BITS: u32 = 6;
const SLOTS: usize = 1 << BITS;
const LEVELS: usize = u64::BITS.div_ceil(BITS) as usize;
/// A slot with no more than this is sorted, not dealt out to the level below.
const FEW: usize = 512;
/// More would push each other out of the cache before their turn.
const WORTH_WARMING: RangeInclusive<usize> = 4..=2_048;
const WORTH_DEALING: usize = 16;
const KEYS_IN_A_CACHE_LINE: usize = 4;
const KEPT_CAPACITY: usize = 1 << 14;

/// Event keys in slots by time. A key lies on the level of the highest digit in which its time
/// differs from the cursor.
pub struct Wheel {
    slots: Vec<Vec<EventKey>>,
    occupied: [u64; LEVELS],
    cursor: u64,
    /// Where the earliest occupied slot starts.
    next_slot: Instant,
    /// Keys from opened slots, the earliest last.
    sorted: Vec<EventKey>,
    /// Keys from slots that were opened while `sorted` still had some.
    stragglers: BinaryHeap<Reverse<EventKey>>,
    /// No key is earlier.
    quiet_until: Instant,
}

impl Wheel {
    pub fn new(start: Instant) -> Self {
        Self {
            slots: vec![Vec::new(); LEVELS * SLOTS],
            occupied: [0; LEVELS],
            cursor: start.nanos(),
            next_slot: Instant::NEVER,
            sorted: Vec::new(),
            stragglers: BinaryHeap::new(),
            quiet_until: Instant::NEVER,
        }
    }

    #[inline(always)]
    pub fn may_have_one_by(&self, time: Instant) -> bool {
        self.quiet_until <= time
    }

    /// The key's time is no earlier than that of the last one popped or of the last limit.
    #[inline(always)]
    pub fn push(&mut self, key: EventKey) {
        let slot_start = self.place(key);
        // A branch, so that the next pop need not wait for this key's time to be worked out.
        if slot_start < self.next_slot {
            self.expect_sooner(slot_start);
        }
    }

    #[cold]
    #[inline(never)]
    fn expect_sooner(&mut self, slot_start: Instant) {
        self.next_slot = slot_start;
        self.quiet_until = self.quiet_until.min(slot_start);
    }

    /// `warm` is shown keys that are soon due, many at a time, so that cache misses can overlap.
    #[inline(always)]
    pub fn pop_before(&mut self, limit: EventKey, warm: impl Fn(EventKey)) -> Option<EventKey> {
        loop {
            let sorted = self.sorted.last().copied().unwrap_or(EventKey::LAST);
            let first = self.stragglers.peek().map_or(sorted, |straggler| sorted.min(straggler.0));
            if self.next_slot <= first.min(limit).time() && self.next_slot != Instant::NEVER {
                self.open_next_slot(&warm);
            } else if first >= limit {
                self.quiet_until = first.time().min(self.next_slot);
                return None;
            } else if first == sorted {
                return self.sorted.pop();
            } else {
                return self.stragglers.pop().map(|straggler| straggler.0);
            }
        }
    }

    /// Gives the start of the slot.
    #[inline(always)]
    fn place(&mut self, key: EventKey) -> Instant {
        let time = key.time().nanos();
        debug_assert!(time >= self.cursor, "time ran backwards");
        let level = ((time ^ self.cursor) | 1).ilog2() / BITS;
        let digits = time >> (level * BITS);
        let slot = digits as usize % SLOTS;
        let keys = &mut self.slots[level as usize * SLOTS + slot];
        keys.push(key);
        prefetch_index(&*keys, keys.len() + KEYS_IN_A_CACHE_LINE);
        self.occupied[level as usize] |= 1 << slot;
        Instant::from_nanos(digits << (level * BITS))
    }

    #[inline(always)]
    fn earliest_slot(&self) -> Option<(usize, usize)> {
        let level = self.occupied.iter().position(|slots| *slots != 0)?;
        Some((level, self.occupied[level].trailing_zeros() as usize))
    }

    #[inline(never)]
    fn open_next_slot(&mut self, warm: impl Fn(EventKey)) {
        let Some((level, slot)) = self.earliest_slot() else { return };
        self.occupied[level] &= !(1 << slot);
        self.cursor = self.next_slot.nanos();
        let mut keys = std::mem::take(&mut self.slots[level * SLOTS + slot]);
        if WORTH_WARMING.contains(&keys.len()) {
            keys.iter().copied().for_each(warm);
        }
        if level > 0 && keys.len() > FEW {
            for key in keys.drain(..) {
                self.place(key);
            }
        } else if self.sorted.is_empty() {
            self.sort_in(&keys, level as u32 * BITS);
            keys.clear();
        } else {
            self.stragglers.extend(keys.drain(..).map(Reverse));
        }
        if keys.capacity() <= KEPT_CAPACITY {
            self.slots[level * SLOTS + slot] = keys;
        }
        self.next_slot = self.earliest_slot().map_or(Instant::NEVER, |(level, slot)| {
            let shift = level as u32 * BITS;
            Instant::from_nanos((self.cursor >> shift & !(SLOTS as u64 - 1) | slot as u64) << shift)
        });
    }

    /// Comparing is slow, since no outcome can be predicted. Dealt by time into four times as many
    /// piles, few keys are left to compare.
    fn sort_in(&mut self, keys: &[EventKey], slot_bits: u32) {
        self.sorted.extend(keys);
        if (WORTH_DEALING..=FEW).contains(&keys.len()) {
            let pile_bits = (keys.len().ilog2() + 2).min(slot_bits);
            let pile = |key: &EventKey| {
                (!key.time().nanos() >> (slot_bits - pile_bits)) as usize % (1 << pile_bits)
            };
            let starts = &mut [0_u16; 4 * FEW][..1 << pile_bits];
            keys.iter().for_each(|key| starts[pile(key)] += 1);
            if starts.iter().copied().fold(0, u16::max) < WORTH_DEALING as u16 {
                starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
                for key in keys {
                    let start = &mut starts[pile(key)];
                    self.sorted[usize::from(*start)] = *key;
                    *start += 1;
                }
                return finish_sorting(&mut self.sorted);
            }
        }
        self.sorted.sort_unstable_by_key(|&key| Reverse(key));
    }
}

/// An insertion sort, latest first.
fn finish_sorting(keys: &mut [EventKey]) {
    for mut place in 1..keys.len() {
        while place > 0 && keys[place - 1] < keys[place] {
            keys.swap(place - 1, place);
            place -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::engine::event_key::{EventKind, Handle};
    use crate::model::{Seed, Span};

    fn key_at(time: Instant, sequence: u32) -> EventKey {
        EventKey::of_handle(time, EventKind::Send, Handle::new(sequence.into(), 0))
    }

    #[test]
    fn pops_what_a_binary_heap_pops() {
        for seed in 0..60 {
            let mut stream = Seed(seed).stream();
            let mut now = Instant::from_nanos(stream.random::<u64>() >> stream.random_range(2..64));
            let (mut wheel, mut heap) = (Wheel::new(now), BinaryHeap::new());
            let (longest, crowd) = (stream.random_range(1..50), stream.random_range(1..1_500));
            let span = |stream: &mut crate::model::Stream| {
                Span::from_nanos(stream.random::<u64>() >> (64 - stream.random_range(1..=longest)))
            };
            for round in 0..=20 {
                for _ in 0..stream.random_range(0..crowd) {
                    let key = key_at(now + span(&mut stream), stream.random());
                    wheel.push(key);
                    heap.push(Reverse(key));
                }
                now = now + span(&mut stream);
                let limit = if round < 20 { key_at(now, stream.random()) } else { EventKey::LAST };
                while let Some(&Reverse(due)) = heap.peek().filter(|first| first.0 < limit) {
                    assert!(wheel.may_have_one_by(due.time()));
                    assert_eq!(wheel.pop_before(limit, |_| ()), heap.pop().map(|first| first.0));
                    if stream.random_ratio(1, 3) {
                        let follower = key_at(due.time() + span(&mut stream), stream.random());
                        wheel.push(follower);
                        heap.push(Reverse(follower));
                    }
                }
                assert_eq!(wheel.pop_before(limit, |_| ()), None);
            }
        }
    }
}
