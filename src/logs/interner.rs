//! Numbers one field's cells, a block at a time.

use rustc_hash::FxHashMap;

use super::addresses::{AddressTable, PackedAddress};
use crate::model::{Column, Texts};

/// Gives each distinct cell of one field a number.
#[derive(Default)]
pub struct Interner {
    ids: Vec<u32>,
    /// With many clients most lookups miss the cache, so they wait until their place is fetched.
    deferred: Vec<(PackedAddress, usize)>,
    addresses: AddressTable,
    others: FxHashMap<Box<[u8]>, u32>,
    new_others: Vec<Box<[u8]>>,
}

impl Interner {
    /// Rows come in rising order.
    #[inline]
    pub fn note(&mut self, row: usize, cell: &[u8]) {
        if !cell.is_empty() && !self.note_if_ipv4(row, cell) {
            self.note_other(row, cell);
        }
    }

    /// Runs for each record of the `replay` benchmark.
    #[inline(always)]
    pub fn note_if_ipv4(&mut self, row: usize, cell: &[u8]) -> bool {
        let Some(packed) = PackedAddress::new(cell) else { return false };
        self.addresses.prefetch(packed);
        self.deferred.push((packed, row));
        true
    }

    /// The ids of the rows up to the last that was noted since the last call, and the texts of the new ids.
    pub fn take(&mut self, text_of: impl Fn(&[u8]) -> String) -> (Vec<u32>, Texts) {
        let mut texts = Texts::default();
        self.new_others.drain(..).for_each(|cell| texts.push([text_of(&cell)]));
        let rows = self.deferred.last().map_or(0, |(_, row)| row + 1);
        let mut ids = std::mem::take(&mut self.ids);
        ids.resize(ids.len().max(rows), Column::ABSENT);
        for &(packed, row) in &self.deferred {
            let fresh = self.count();
            ids[row] = self.addresses.get_or_insert(packed, fresh);
            if ids[row] == fresh {
                texts.push(packed.letters());
            }
        }
        self.deferred.clear();
        (ids, texts)
    }

    fn count(&self) -> u32 {
        (self.addresses.len() + self.others.len()) as u32
    }

    fn note_other(&mut self, row: usize, cell: &[u8]) {
        let id = self.others.get(cell).copied().unwrap_or_else(|| {
            let id = self.count();
            self.others.insert(cell.into(), id);
            self.new_others.push(cell.into());
            id
        });
        self.ids.resize(row, Column::ABSENT);
        self.ids.push(id);
    }
}
