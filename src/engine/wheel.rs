//! A priority queue for times that never run backwards: a hierarchical timing wheel.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::model::Instant;

/// A time, and the order among events at that time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u128);

impl Ticket {
    pub const LAST: Self = Self(u128::MAX);

    #[inline(always)]
    pub fn new(time: Instant, order: u64) -> Self {
        Self(u128::from(time.nanos()) << 64 | u128::from(order))
    }

    #[inline(always)]
    pub fn time(self) -> Instant {
        Instant::from_nanos((self.0 >> 64) as u64)
    }

    #[inline(always)]
    pub fn order(self) -> u64 {
        self.0 as u64
    }
}

const BITS: u32 = 6;
const SLOTS: usize = 1 << BITS;
const LEVELS: usize = u64::BITS.div_ceil(BITS) as usize;
/// A slot with no more than this is sorted, not dealt out to the level below.
const FEW: usize = 20;
const KEPT_CAPACITY: usize = 1 << 14;

/// A ticket lies on the level of the highest digit in which its time differs from the cursor.
pub struct Wheel {
    slots: Vec<Vec<Ticket>>,
    occupied: [u64; LEVELS],
    cursor: u64,
    /// Where the earliest occupied slot starts.
    next_slot: Instant,
    /// Tickets from opened slots, the earliest last.
    sorted: Vec<Ticket>,
    /// Tickets from slots that were opened while `sorted` still had some.
    stragglers: BinaryHeap<Reverse<Ticket>>,
    /// No ticket is earlier.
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

    /// The ticket's time is no earlier than that of the last one popped or of the last limit.
    #[inline(always)]
    pub fn push(&mut self, ticket: Ticket) {
        let slot_start = self.place(ticket);
        self.next_slot = self.next_slot.min(slot_start);
        self.quiet_until = self.quiet_until.min(ticket.time());
    }

    #[inline(always)]
    pub fn pop_before(&mut self, limit: Ticket) -> Option<Ticket> {
        loop {
            let sorted = self.sorted.last().copied().unwrap_or(Ticket::LAST);
            let first = self.stragglers.peek().map_or(sorted, |straggler| sorted.min(straggler.0));
            if self.next_slot <= first.min(limit).time() && self.next_slot != Instant::NEVER {
                self.open_next_slot();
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
    fn place(&mut self, ticket: Ticket) -> Instant {
        let time = ticket.time().nanos();
        debug_assert!(time >= self.cursor, "time ran backwards");
        let level = ((time ^ self.cursor) | 1).ilog2() / BITS;
        let digits = time >> (level * BITS);
        let slot = digits as usize % SLOTS;
        self.slots[level as usize * SLOTS + slot].push(ticket);
        self.occupied[level as usize] |= 1 << slot;
        Instant::from_nanos(digits << (level * BITS))
    }

    #[inline(always)]
    fn earliest_slot(&self) -> Option<(usize, usize)> {
        let level = self.occupied.iter().position(|slots| *slots != 0)?;
        Some((level, self.occupied[level].trailing_zeros() as usize))
    }

    #[inline(never)]
    fn open_next_slot(&mut self) {
        let Some((level, slot)) = self.earliest_slot() else { return };
        self.occupied[level] &= !(1 << slot);
        self.cursor = self.next_slot.nanos();
        let mut tickets = std::mem::take(&mut self.slots[level * SLOTS + slot]);
        if level > 0 && tickets.len() > FEW {
            for ticket in tickets.drain(..) {
                self.place(ticket);
            }
        } else if self.sorted.is_empty() {
            tickets.sort_unstable_by_key(|&ticket| Reverse(ticket));
            std::mem::swap(&mut self.sorted, &mut tickets);
        } else {
            self.stragglers.extend(tickets.drain(..).map(Reverse));
        }
        if tickets.capacity() <= KEPT_CAPACITY {
            self.slots[level * SLOTS + slot] = tickets;
        }
        self.next_slot = self.earliest_slot().map_or(Instant::NEVER, |(level, slot)| {
            let shift = level as u32 * BITS;
            Instant::from_nanos((self.cursor >> shift & !(SLOTS as u64 - 1) | slot as u64) << shift)
        });
    }
}
