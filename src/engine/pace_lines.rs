//! The attempts that wait in line for their pacers.

use super::outgoing::Outgoing;
use super::slab::Slab;
use crate::limiter::{KeyIndex, PerKey};
use crate::traffic::Pace;

/// One line for each bucket of each pacer. An attempt stands in one line of every pacer, and its
/// turn comes when it is first in all of them. Each method takes the attempt's buckets, by pacer.
#[derive(Default)]
pub struct PaceLines {
    lines: [PerKey<Option<Line>>; Pace::MAX_PACERS],
    waiting: Slab<Waiter>,
}

/// The ends of a line that is not empty, as indexes in `waiting`.
#[derive(Clone, Copy)]
struct Line {
    first: u32,
    last: u32,
}

struct Waiter {
    outgoing: Outgoing,
    /// In how many of its lines it is not yet first.
    behind_in: u8,
    /// Who comes after it in each line.
    next: [Option<u32>; Pace::MAX_PACERS],
}

impl PaceLines {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn are_empty(&self, buckets: impl Iterator<Item = KeyIndex>) -> bool {
        self.lines
            .iter()
            .zip(buckets)
            .all(|(lines, key)| lines.get(key).is_none_or(Option::is_none))
    }

    pub fn join(&mut self, buckets: impl Iterator<Item = KeyIndex>, outgoing: Outgoing) {
        let waiter = Waiter { outgoing, behind_in: 0, next: [None; Pace::MAX_PACERS] };
        let index = self.waiting.insert(waiter);
        for (pacer, key) in buckets.enumerate() {
            match self.lines[pacer].entry(key) {
                Some(Line { last, .. }) => {
                    self.waiting[*last as usize].next[pacer] = Some(index as u32);
                    self.waiting[index].behind_in += 1;
                    *last = index as u32;
                }
                empty => *empty = Some(Line { first: index as u32, last: index as u32 }),
            }
        }
    }

    /// Takes out the attempt whose turn it was, and calls `wake` for each whose turn it now is.
    pub fn leave(
        &mut self,
        buckets: impl Iterator<Item = KeyIndex>,
        mut wake: impl FnMut(Outgoing),
    ) {
        let mut leaver = None;
        for (pacer, key) in buckets.enumerate() {
            let place = self.lines[pacer].entry(key);
            let line = place.take().expect("the attempt is first in each of its lines");
            leaver = Some(line.first as usize);
            if let Some(first) = self.waiting[line.first as usize].next[pacer] {
                *place = Some(Line { first, ..line });
                let follower = &mut self.waiting[first as usize];
                follower.behind_in -= 1;
                if follower.behind_in == 0 {
                    wake(follower.outgoing);
                }
            }
        }
        self.waiting.remove(leaver.expect("there is a pacer"));
    }
}
