//! Keys in the order in which they were last used.

use crate::limiter::{KeyIndex, PerKey};

/// Keys in order from the least to the most recently used. They form a ring of links, in which key
/// n is at place n + 1, and place 0 joins the newest to the oldest.
#[derive(Default)]
pub struct LruList {
    links: PerKey<Link>,
    len: usize,
}

#[derive(Clone, Copy, Default)]
struct Link {
    older: u32,
    newer: u32,
    listed: bool,
}

const JOIN: usize = 0;

impl LruList {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn contains(&self, key: KeyIndex) -> bool {
        self.links.get(key + 1).is_some_and(|link| link.listed)
    }

    #[inline]
    pub fn prefetch(&self, key: KeyIndex) {
        self.links.prefetch(key + 1);
    }

    pub fn oldest(&self) -> Option<KeyIndex> {
        (self.links.get(JOIN)?.newer as usize).checked_sub(1)
    }

    /// Adds a key that is not listed, as the newest.
    #[inline]
    pub fn push(&mut self, key: KeyIndex) {
        let place = key as u32 + 1;
        let older = std::mem::replace(&mut self.links.entry(JOIN).older, place);
        self.links.entry(older as usize).newer = place;
        *self.links.entry(key + 1) = Link { older, newer: JOIN as u32, listed: true };
        self.len += 1;
    }

    /// Takes out a key that is listed.
    #[inline]
    pub fn remove(&mut self, key: KeyIndex) {
        let Link { older, newer, .. } = std::mem::take(self.links.entry(key + 1));
        self.links.entry(older as usize).newer = newer;
        self.links.entry(newer as usize).older = older;
        self.len -= 1;
    }

    /// Makes any slot the newest. If more than `most` are then listed, takes out the oldest.
    #[inline]
    pub fn touch(&mut self, key: KeyIndex, most: usize) -> Option<KeyIndex> {
        if self.contains(key) {
            self.refresh(key);
            return None;
        }
        let dropped = if self.len >= most { self.oldest() } else { None };
        if let Some(oldest) = dropped {
            self.remove(oldest);
        }
        self.push(key);
        dropped
    }

    /// Makes a key that is listed the newest.
    #[inline]
    pub fn refresh(&mut self, key: KeyIndex) {
        self.remove(key);
        self.push(key);
    }
}
