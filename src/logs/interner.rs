//! Numbers one field's cells, a block at a time.

use std::hash::BuildHasher;
use std::mem::take;
use std::ops::Range;

use hashbrown::HashTable;
use prefetch_index::prefetch_index;
use rustc_hash::FxBuildHasher;

use super::addresses::{AddressTable, PackedAddress};
use crate::model::{Column, Texts};

/// Past this many bytes of cells an interner forgets them, so that a log of distinct URLs is not
/// held twice. A cell that comes again gets a second number, and the merge makes the two one.
const MOST_BYTES_KEPT: usize = 4 << 20;

/// This many cells are looked up together, so that their cache misses overlap.
const BATCH: usize = 32;

/// Gives each distinct cell of one field a number.
#[derive(Default)]
pub struct Interner {
    ids: Vec<u32>,
    /// With many clients most lookups miss the cache, so they wait until their place is fetched.
    deferred: Vec<(PackedAddress, usize)>,
    addresses: AddressTable,
    /// Every other cell, as its place in `bytes`, with its number.
    others: HashTable<(Range<u32>, u32)>,
    bytes: Vec<u8>,
    new_others: Vec<Range<u32>>,
    forgotten: usize,
    /// The row, hash and place in `batch_bytes` of each such cell that waits to be looked up.
    batch: Vec<(usize, u64, Range<u32>)>,
    batch_bytes: Vec<u8>,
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
        self.look_up_batch();
        let mut texts = Texts::default();
        for place in self.new_others.drain(..) {
            texts.push([text_of(cell_at(&self.bytes, &place))]);
        }
        if self.bytes.len() > MOST_BYTES_KEPT {
            self.forgotten += self.others.len();
            self.others.clear();
            self.bytes.clear();
        }
        let rows = self.deferred.last().map_or(0, |(_, row)| row + 1);
        let mut ids = take(&mut self.ids);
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
        (self.addresses.len() + self.others.len() + self.forgotten) as u32
    }

    fn note_other(&mut self, row: usize, cell: &[u8]) {
        let start = self.batch_bytes.len() as u32;
        self.batch_bytes.extend_from_slice(cell);
        self.batch.push((row, FxBuildHasher.hash_one(cell), start..self.batch_bytes.len() as u32));
        if self.batch.len() == BATCH {
            self.look_up_batch();
        }
    }

    fn look_up_batch(&mut self) {
        for (_, hash, _) in &self.batch {
            if let Some((likely_place, _)) = self.others.find(*hash, |_| true) {
                prefetch_index(&self.bytes, likely_place.start as usize);
            }
        }
        let (mut batch, mut cells) = (take(&mut self.batch), take(&mut self.batch_bytes));
        for (row, hash, place) in batch.drain(..) {
            let id = self.id_of_other(hash, cell_at(&cells, &place));
            self.ids.resize(row, Column::ABSENT);
            self.ids.push(id);
        }
        cells.clear();
        (self.batch, self.batch_bytes) = (batch, cells);
    }

    fn id_of_other(&mut self, hash: u64, cell: &[u8]) -> u32 {
        let known = self.others.find(hash, |(place, _)| cell_at(&self.bytes, place) == cell);
        known.map(|(_, id)| *id).unwrap_or_else(|| {
            let (id, start) = (self.count(), self.bytes.len() as u32);
            self.bytes.extend_from_slice(cell);
            let place = start..self.bytes.len() as u32;
            self.new_others.push(place.clone());
            let rehash = |(place, _): &_| FxBuildHasher.hash_one(cell_at(&self.bytes, place));
            self.others.insert_unique(hash, (place, id), rehash);
            id
        })
    }
}

#[inline]
fn cell_at<'a>(bytes: &'a [u8], place: &Range<u32>) -> &'a [u8] {
    &bytes[place.start as usize..place.end as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forgotten_cell_gets_a_new_number_with_the_same_text() {
        let (mut interner, long) = (Interner::default(), vec![b'x'; MOST_BYTES_KEPT]);
        let mut block = |cells: &[&[u8]]| {
            cells.iter().enumerate().for_each(|(row, cell)| interner.note(row, cell));
            let (ids, texts) = interner.take(|cell| String::from_utf8_lossy(&cell[..1]).into());
            (ids, (0..texts.len()).map(|index| texts.get(index)).collect::<String>())
        };
        assert_eq!(block(&[b"a", b"b", b"a"]), (vec![0, 1, 0], "ab".to_owned()));
        assert_eq!(block(&[b"b", &long]), (vec![1, 2], "x".to_owned()));
        assert_eq!(block(&[b"b", b"b"]), (vec![3, 3], "b".to_owned()));
    }
}
