//! A flat array with a place for every key.

use super::Slot;

/// Grows on demand, filling the places in between with the default.
#[derive(Clone, Debug)]
pub struct Slots<T>(Vec<T>);

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Default> Slots<T> {
    /// `None` past the highest slot entered so far.
    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&T> {
        self.0.get(slot)
    }

    #[inline]
    pub fn entry(&mut self, slot: Slot) -> &mut T {
        if slot < self.0.len() { &mut self.0[slot] } else { self.grow_to(slot) }
    }

    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        prefetch_index::prefetch_index(&self.0, slot);
    }

    #[cold]
    #[inline(never)]
    fn grow_to(&mut self, slot: Slot) -> &mut T {
        self.0.resize_with(slot + 1, T::default);
        &mut self.0[slot]
    }
}
