//! Distinct texts, numbered densely in order of first sight.

use std::borrow::Cow;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;

use super::secret;

/// A list of texts. They lie end to end, since a log may have millions of short ones.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    all: String,
    ends: Vec<usize>,
}

impl Texts {
    pub fn push<Part>(&mut self, text: impl IntoIterator<Item = Part>)
    where
        String: Extend<Part>,
    {
        self.all.extend(text);
        self.ends.push(self.all.len());
    }

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        &self.all[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }
}

/// A set of texts, each with a number.
#[derive(Clone, Debug, Default)]
pub struct Dictionary {
    /// Whether these are user names, in place of which some APIs take a key.
    pub may_hold_keys: bool,
    texts: Texts,
    /// Each id is beside half of its text's hash, so that growing reads no text.
    ids: HashTable<(u32, u32)>,
}

fn short_hash(text: &str) -> u32 {
    FxBuildHasher.hash_one(text) as u32
}

fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Dictionary {
    pub fn intern(&mut self, text: &str) -> u32 {
        let (hash, fresh) = (short_hash(text), self.len());
        let is_it =
            |known: &(u32, u32)| known.1 == hash && self.texts.get(known.0 as usize) == text;
        match self.ids.entry(widened(hash), is_it, |known| widened(known.1)) {
            Entry::Occupied(known) => known.get().0,
            Entry::Vacant(place) => {
                place.insert((fresh, hash));
                self.texts.push([text]);
                fresh
            }
        }
    }

    pub fn find(&self, text: &str) -> Option<u32> {
        self.ids
            .find(widened(short_hash(text)), |(id, _)| self.text(*id) == text)
            .map(|(id, _)| *id)
    }

    pub fn text(&self, id: u32) -> &str {
        self.texts.get(id as usize)
    }

    /// The text for people to read, masked if it looks like a key.
    pub fn shown(&self, id: u32) -> Cow<'_, str> {
        match self.text(id) {
            key if self.may_hold_keys && secret::looks_like_key(key) => {
                secret::masked(key, id).into()
            }
            text => text.into(),
        }
    }

    pub fn len(&self) -> u32 {
        self.texts.len() as u32
    }
}
