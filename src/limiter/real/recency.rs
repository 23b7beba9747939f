//! Slots in the order in which they were last used.

use crate::limiter::{Slot, Slots};

/// A ring of links. Slot n is at place n + 1, and place 0 joins the newest to the oldest.
#[derive(Default)]
pub struct Recency {
    links: Slots<Link>,
    len: usize,
}

#[derive(Clone, Copy, Default)]
struct Link {
    older: u32,
    newer: u32,
    listed: bool,
}

const JOIN: usize = 0;

impl Recency {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn contains(&self, slot: Slot) -> bool {
        self.links.get(slot + 1).is_some_and(|link| link.listed)
    }

    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        self.links.prefetch(slot + 1);
    }

    pub fn oldest(&self) -> Option<Slot> {
        (self.links.get(JOIN)?.newer as usize).checked_sub(1)
    }

    /// Adds a slot that is not listed, as the newest.
    #[inline]
    pub fn push(&mut self, slot: Slot) {
        let place = slot as u32 + 1;
        let older = std::mem::replace(&mut self.links.entry(JOIN).older, place);
        self.links.entry(older as usize).newer = place;
        *self.links.entry(slot + 1) = Link { older, newer: JOIN as u32, listed: true };
        self.len += 1;
    }

    /// Takes out a slot that is listed.
    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        let Link { older, newer, .. } = std::mem::take(self.links.entry(slot + 1));
        self.links.entry(older as usize).newer = newer;
        self.links.entry(newer as usize).older = older;
        self.len -= 1;
    }

    /// Makes any slot the newest. If more than `most` are then listed, takes out the oldest.
    #[inline]
    pub fn touch(&mut self, slot: Slot, most: usize) -> Option<Slot> {
        if self.contains(slot) {
            self.refresh(slot);
            return None;
        }
        let dropped = if self.len >= most { self.oldest() } else { None };
        if let Some(oldest) = dropped {
            self.remove(oldest);
        }
        self.push(slot);
        dropped
    }

    /// Makes a slot that is listed the newest.
    #[inline]
    pub fn refresh(&mut self, slot: Slot) {
        self.remove(slot);
        self.push(slot);
    }
}
