//! Distinct texts, numbered densely in order of first sight.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

#[derive(Clone, Debug, Default)]
pub struct Dictionary(IndexSet<Box<str>, FxBuildHasher>);

impl Dictionary {
    pub fn intern(&mut self, text: &str) -> u32 {
        self.find(text).unwrap_or_else(|| self.0.insert_full(text.into()).0 as u32)
    }

    pub fn find(&self, text: &str) -> Option<u32> {
        self.0.get_index_of(text).map(|id| id as u32)
    }

    pub fn text(&self, id: u32) -> &str {
        &self.0[id as usize]
    }

    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }
}
