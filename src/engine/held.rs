//! The attempts that clients hold back, in the order in which they may leave.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::outgoing::Outgoing;
use crate::traffic::HoldKey;

/// One queue for each `HoldKey`. The first attempt of a queue waits in the event queue and stands
/// for the rest, so that a longer hold is one step, and not one for each attempt.
#[derive(Default)]
pub struct HeldAttempts {
    queues: FxHashMap<HoldKey, Followers>,
    len: usize,
}

#[derive(Default)]
struct Followers {
    /// Each with its sequence number.
    attempts: VecDeque<(u64, Outgoing)>,
    /// The sequence number from when the whole queue was last held back again.
    sequence: u64,
}

impl HeldAttempts {
    /// Not counting the first of each queue.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Puts an attempt at the back of its queue, or gives it back to be scheduled if it is first.
    pub fn join(&mut self, key: HoldKey, sequence: u64, outgoing: Outgoing) -> Option<Outgoing> {
        match self.queues.entry(key) {
            Entry::Occupied(queue) => {
                queue.into_mut().attempts.push_back((sequence, outgoing));
                self.len += 1;
                None
            }
            Entry::Vacant(queue) => {
                queue.insert(Followers::default());
                Some(outgoing)
            }
        }
    }

    /// The first attempt is still held, and so is everything behind it.
    pub fn hold_again(&mut self, key: HoldKey, sequence: u64) {
        self.queues.entry(key).or_default().sequence = sequence;
    }

    /// The first attempt has gone. Gives the next, with its sequence number.
    pub fn advance(&mut self, key: HoldKey) -> Option<(u64, Outgoing)> {
        let Entry::Occupied(mut queue) = self.queues.entry(key) else { return None };
        let Some((sequence, next)) = queue.get_mut().attempts.pop_front() else {
            queue.remove();
            return None;
        };
        self.len -= 1;
        Some((sequence.max(queue.get().sequence), next))
    }
}
