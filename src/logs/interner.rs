//! Numbers one field's cells, a block at a time.

use rustc_hash::FxHashMap;

use super::addresses::{Addresses, Packed};
use crate::model::{Column, Texts};

#[derive(Default)]
pub struct Interner {
    ids: Vec<u32>,
    /// With many clients most lookups miss the cache, so they wait until their place is fetched.
    deferred: Vec<(Packed, usize)>,
    addresses: Addresses,
    others: FxHashMap<Box<[u8]>, u32>,
    new_others: Vec<Box<[u8]>>,
}

impl Interner {
    #[inline(always)]
    pub fn push(&mut self, cell: &[u8]) {
        if !self.push_if_ipv4(cell) {
            let id = if cell.is_empty() { Column::ABSENT } else { self.id_of_other(cell) };
            self.ids.push(id);
        }
    }

    #[inline(always)]
    pub fn push_if_ipv4(&mut self, cell: &[u8]) -> bool {
        let Some(packed) = Packed::new(cell) else { return false };
        self.addresses.prefetch(packed);
        self.deferred.push((packed, self.ids.len()));
        self.ids.push(Column::ABSENT);
        true
    }

    /// The ids of the cells pushed since the last call, and the texts of the new ids.
    pub fn take(&mut self, text_of: impl Fn(&[u8]) -> String) -> (Vec<u32>, Texts) {
        let mut texts = Texts::default();
        self.new_others.drain(..).for_each(|cell| texts.push([text_of(&cell)]));
        for &(packed, place) in &self.deferred {
            let fresh = self.count();
            self.ids[place] = self.addresses.get_or_insert(packed, fresh);
            if self.ids[place] == fresh {
                texts.push(packed.letters());
            }
        }
        self.deferred.clear();
        let next_ids = Vec::with_capacity(self.ids.len() * 9 / 8);
        (std::mem::replace(&mut self.ids, next_ids), texts)
    }

    fn count(&self) -> u32 {
        (self.addresses.len() + self.others.len()) as u32
    }

    fn id_of_other(&mut self, cell: &[u8]) -> u32 {
        self.others.get(cell).copied().unwrap_or_else(|| {
            let id = self.count();
            self.others.insert(cell.into(), id);
            self.new_others.push(cell.into());
            id
        })
    }
}
