//! IPv4 addresses as written, in a table whose slots can be fetched ahead of need.

use prefetch_index::prefetch_index;

/// An IPv4 address as written: 8 to 15 digits and dots, four bits each, with the length in the top four.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PackedAddress(u64);

const EACH_BYTE: u64 = u64::MAX / 0xff;

impl PackedAddress {
    /// Has no loop, whose end would be hard to predict.
    #[inline]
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

/// One entry of the table, in twelve bytes.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(4))]
struct Slot {
    address: PackedAddress,
    id: u32,
}

impl Slot {
    #[inline]
    fn holds(self, address: PackedAddress) -> bool {
        let held = self.address;
        held == address
    }

    #[inline]
    fn is_free(self) -> bool {
        self.holds(PackedAddress::default())
    }
}

/// A hash table from addresses to ids. It uses open addressing, and is at most three quarters full.
pub struct AddressTable {
    slots: Vec<Slot>,
    len: usize,
}

impl Default for AddressTable {
    fn default() -> Self {
        Self { slots: vec![Default::default(); 256], len: 0 }
    }
}

impl AddressTable {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn prefetch(&self, address: PackedAddress) {
        prefetch_index(&self.slots, self.home(address));
    }

    #[inline]
    pub fn get_or_insert(&mut self, address: PackedAddress, id: u32) -> u32 {
        let place = self.slot_of(address);
        if self.slots[place].holds(address) {
            return self.slots[place].id;
        }
        self.slots[place] = Slot { address, id };
        self.len += 1;
        if self.len * 4 > self.slots.len() * 3 {
            self.grow();
        }
        id
    }

    #[inline]
    fn home(&self, PackedAddress(bits): PackedAddress) -> usize {
        let mixed = (bits ^ bits >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    #[inline]
    fn slot_of(&self, address: PackedAddress) -> usize {
        let mut place = self.home(address);
        while !self.slots[place].holds(address) && !self.slots[place].is_free() {
            place = (place + 1) & (self.slots.len() - 1);
        }
        place
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Default::default(); self.slots.len() * 2];
        let old = std::mem::replace(&mut self.slots, larger);
        for entry in old.into_iter().filter(|entry| !entry.is_free()) {
            let place = self.slot_of(entry.address);
            self.slots[place] = entry;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packs_only_what_it_can_spell_again() {
        for text in ["1.2.3.40", "10.0.0.10", "100.100.100.10", "255.255.255.255", "........"] {
            assert_eq!(
                PackedAddress::new(text.as_bytes()).unwrap().letters().collect::<String>(),
                text
            );
        }
        for text in
            ["1.2.3.4", "1.2.3.4:80", "1.2.3.4,5", "1.2.3.4 5", "a.2.3.40", "255.255.255.2550"]
        {
            assert!(PackedAddress::new(text.as_bytes()).is_none(), "{text}");
        }
    }
}
