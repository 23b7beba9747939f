//! Numbers one field's cells, a block at a time.
//!
//! With many clients most lookups miss the cache. Done in a loop of their own, the misses overlap.

use rustc_hash::FxHashMap;

use crate::model::Column;

/// Any IPv4 address is shorter.
const SHORT: usize = 16;

#[derive(Default)]
pub struct Interner {
    /// The cells of this block, end to end.
    cells: Vec<u8>,
    ends: Vec<u32>,
    /// A short cell and its length are the key itself, so that no pointer is followed.
    short: FxHashMap<[u64; 2], u32>,
    long: FxHashMap<Box<[u8]>, u32>,
}

impl Interner {
    #[inline]
    pub fn push(&mut self, cell: &[u8]) {
        if !cell.is_empty() {
            self.cells.extend_from_slice(cell);
        }
        self.ends.push(self.cells.len() as u32);
    }

    /// The ids of the cells pushed since the last call, in order of first sight.
    pub fn take_ids(&mut self, mut on_new: impl FnMut(&[u8])) -> Vec<u32> {
        let Self { cells, ends, short, long } = self;
        cells.extend([0; SHORT]);
        let mut next_start = 0;
        let ids = ends.drain(..).map(|end| {
            let start = std::mem::replace(&mut next_start, end as usize);
            let (cell, fresh) = (&cells[start..end as usize], (short.len() + long.len()) as u32);
            let id = match cells[start..].first_chunk() {
                _ if cell.is_empty() => return Column::ABSENT,
                Some(bytes) if cell.len() < SHORT => {
                    let key = u128::from_le_bytes(*bytes) << (8 * (SHORT - cell.len()))
                        | cell.len() as u128;
                    *short.entry([key as u64, (key >> 64) as u64]).or_insert(fresh)
                }
                _ => long
                    .get(cell)
                    .copied()
                    .unwrap_or_else(|| *long.entry(cell.into()).or_insert(fresh)),
            };
            if id == fresh {
                on_new(cell);
            }
            id
        });
        let ids = ids.collect();
        cells.clear();
        ids
    }
}
