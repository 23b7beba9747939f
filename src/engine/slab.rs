//! Storage that hands out small indexes and reuses them.

use std::ops::{Index, IndexMut};

/// Values at reusable indexes. Unlike the `slab` crate's, a place can be prefetched without being
/// read, which the `retries` benchmark needs.
pub struct Slab<T> {
    places: Vec<T>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { places: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.places.len() - self.free.len()
    }

    #[inline(always)]
    pub fn insert(&mut self, value: T) -> usize {
        let Some(index) = self.free.pop() else {
            self.places.push(value);
            return self.places.len() - 1;
        };
        self.places[index as usize] = value;
        index as usize
    }

    /// Frees a place. Its value stays there until the next `insert`.
    #[inline]
    pub fn remove(&mut self, index: usize) -> &mut T {
        self.free.push(index as u32);
        &mut self.places[index]
    }

    #[inline]
    pub fn prefetch(&self, index: usize) {
        prefetch_index::prefetch_index(&self.places, index);
    }
}

impl<T> Index<usize> for Slab<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.places[index]
    }
}

impl<T> IndexMut<usize> for Slab<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.places[index]
    }
}
