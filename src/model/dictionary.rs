//! Distinct texts, numbered densely in order of first sight.

use std::hash::Hasher;
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::FxHasher;

/// The texts lie end to end, since a log may have millions of short ones.
#[derive(Clone, Debug, Default)]
pub struct Dictionary {
    texts: String,
    ends: Vec<usize>,
    ids: HashTable<u32>,
}

#[inline]
fn hash(text: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(text);
    hasher.finish()
}

#[inline]
fn extent(ends: &[usize], id: u32) -> Range<usize> {
    id.checked_sub(1).map_or(0, |before| ends[before as usize])..ends[id as usize]
}

impl Dictionary {
    pub fn intern(&mut self, text: &str) -> u32 {
        self.find(text).unwrap_or_else(|| {
            let id = self.len();
            self.texts.push_str(text);
            self.ends.push(self.texts.len());
            let rehash = |id: &u32| hash(&self.texts.as_bytes()[extent(&self.ends, *id)]);
            self.ids.insert_unique(hash(text.as_bytes()), id, rehash);
            id
        })
    }

    #[inline]
    pub fn find(&self, text: &str) -> Option<u32> {
        let text = text.as_bytes();
        let is_it = |id: &u32| self.texts.as_bytes()[extent(&self.ends, *id)] == *text;
        self.ids.find(hash(text), is_it).copied()
    }

    pub fn text(&self, id: u32) -> &str {
        &self.texts[extent(&self.ends, id)]
    }

    pub fn len(&self) -> u32 {
        self.ends.len() as u32
    }
}
