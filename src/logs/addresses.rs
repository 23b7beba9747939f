//! IPv4 addresses as written, in a table whose places can be fetched ahead of need.

use prefetch_index::prefetch_index;

/// 8 to 15 digits and dots, four bits each, with the length in the top four.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Packed(u64);

const EACH_BYTE: u64 = u64::MAX / 0xff;

impl Packed {
    /// Has no loop, whose end would be hard to predict.
    #[inline(always)]
    pub fn new(cell: &[u8]) -> Option<Self> {
        let ends = [cell.first_chunk().filter(|_| cell.len() < 16)?, cell.last_chunk()?];
        let [head, tail] =
            ends.map(|end| u64::from_le_bytes(*end).wrapping_sub(EACH_BYTE * u64::from(b'.')));
        // From `.` to `9` is 0 to 11, which with 4 added still fits four bits.
        let too_large = |word: u64| (word | word.wrapping_add(EACH_BYTE * 4)) & (EACH_BYTE * 0xf0);
        let after_head = tail >> 8 >> (8 * (15 - cell.len()));
        (too_large(head) | too_large(tail) == 0)
            .then_some(Self(head | after_head << 4 | (cell.len() as u64) << 60))
    }

    pub fn letters(self) -> impl Iterator<Item = char> {
        let letter = move |place: u64| {
            char::from(b'.' + (self.0 >> (place % 8 * 8 + place / 8 * 4)) as u8 % 16)
        };
        (0..self.0 >> 60).map(letter)
    }
}

/// Twelve bytes.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(4))]
struct Place {
    address: Packed,
    id: u32,
}

impl Place {
    #[inline(always)]
    fn holds(self, address: Packed) -> bool {
        let held = self.address;
        held == address
    }

    #[inline(always)]
    fn is_free(self) -> bool {
        self.holds(Packed::default())
    }
}

/// Open addressing, at most three quarters full.
pub struct Addresses {
    places: Vec<Place>,
    len: usize,
}

impl Default for Addresses {
    fn default() -> Self {
        Self { places: vec![Default::default(); 256], len: 0 }
    }
}

impl Addresses {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn prefetch(&self, address: Packed) {
        prefetch_index(&self.places, self.home(address));
    }

    #[inline(always)]
    pub fn get_or_insert(&mut self, address: Packed, id: u32) -> u32 {
        let place = self.place_of(address);
        if self.places[place].holds(address) {
            return self.places[place].id;
        }
        self.places[place] = Place { address, id };
        self.len += 1;
        if self.len * 4 > self.places.len() * 3 {
            self.grow();
        }
        id
    }

    #[inline(always)]
    fn home(&self, Packed(bits): Packed) -> usize {
        let mixed = (bits ^ bits >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> (u64::BITS - self.places.len().trailing_zeros())) as usize
    }

    #[inline(always)]
    fn place_of(&self, address: Packed) -> usize {
        let mut place = self.home(address);
        while !self.places[place].holds(address) && !self.places[place].is_free() {
            place = (place + 1) & (self.places.len() - 1);
        }
        place
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Default::default(); self.places.len() * 2];
        let old = std::mem::replace(&mut self.places, larger);
        for entry in old.into_iter().filter(|entry| !entry.is_free()) {
            let place = self.place_of(entry.address);
            self.places[place] = entry;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packs_only_what_it_can_spell_again() {
        for text in ["1.2.3.40", "10.0.0.10", "100.100.100.10", "255.255.255.255", "........"] {
            assert_eq!(Packed::new(text.as_bytes()).unwrap().letters().collect::<String>(), text);
        }
        for text in
            ["1.2.3.4", "1.2.3.4:80", "1.2.3.4,5", "1.2.3.4 5", "a.2.3.40", "255.255.255.2550"]
        {
            assert!(Packed::new(text.as_bytes()).is_none(), "{text}");
        }
    }
}
