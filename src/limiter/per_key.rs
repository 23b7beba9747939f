//! A flat array with a place for every key.

use super::KeyIndex;

/// An array with one value for each key. It grows on demand, and new places hold the default.
#[derive(Clone, Debug)]
pub struct PerKey<T>(Vec<T>);

impl<T> Default for PerKey<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Default> PerKey<T> {
    /// `None` past the highest key entered so far.
    #[inline]
    pub fn get(&self, key: KeyIndex) -> Option<&T> {
        self.0.get(key)
    }

    #[inline]
    pub fn entry(&mut self, key: KeyIndex) -> &mut T {
        if key < self.0.len() { &mut self.0[key] } else { self.grow_to(key) }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }

    #[inline]
    pub fn prefetch(&self, key: KeyIndex) {
        prefetch_index::prefetch_index(&self.0, key);
    }

    #[cold]
    #[inline(never)]
    fn grow_to(&mut self, key: KeyIndex) -> &mut T {
        self.0.resize_with(key + 1, T::default);
        &mut self.0[key]
    }
}
