//! Numbered places for values that wait. Unlike `slab`'s, they can be fetched without being read.

pub struct Slab<T> {
    places: Vec<T>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { places: Vec::new(), free: Vec::new() }
    }
}

impl<T: Copy> Slab<T> {
    #[inline(always)]
    pub fn insert(&mut self, value: T) -> usize {
        let Some(index) = self.free.pop() else {
            self.places.push(value);
            return self.places.len() - 1;
        };
        self.places[index as usize] = value;
        index as usize
    }

    #[inline(always)]
    pub fn remove(&mut self, index: usize) -> T {
        self.free.push(index as u32);
        self.places[index]
    }

    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        prefetch_index::prefetch_index(&self.places, index);
    }
}
