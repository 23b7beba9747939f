//! A formula of several fields, evaluated once for each combination that it can tell apart.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::model::{Attempt, Column, Dictionary, Source, Values};

/// Gives a formula's result as a number. Equal texts get one number in the dictionary.
pub type Evaluate = dyn Fn(&[Option<&str>], &mut Dictionary) -> Option<u32> + Send + Sync;

/// One field's values, sorted into classes that the formula cannot tell apart.
pub struct ValueClasses {
    pub values: Values,
    /// By id, if some values share a class.
    class_of: Option<Vec<u32>>,
    /// The field's absence is one more class, with this number.
    count: u32,
}

impl ValueClasses {
    pub fn new(values: &Values, digest: impl Fn(&str) -> Option<Vec<u8>>) -> Self {
        let mut classes = FxHashMap::default();
        let class_of = (0..values.count()).map(|id| {
            let next = classes.len() as u32;
            Some(*classes.entry(digest(&values.text(id))?).or_insert(next))
        });
        let class_of: Option<Vec<u32>> = class_of.collect();
        let count = if class_of.is_some() { classes.len() as u32 } else { values.count() };
        Self { values: values.clone(), class_of, count }
    }

    /// The result of a formula of this field alone for each id, and last for the field's absence.
    pub fn results(&self, evaluate: &Evaluate) -> impl Iterator<Item = u32> {
        let mut texts = Dictionary::default();
        let mut by_class =
            vec![None; if self.class_of.is_some() { self.count as usize } else { 0 }];
        (0..=self.values.count()).map(move |id| {
            let id = (id < self.values.count()).then_some(id);
            let mut result = || {
                let text = id.map(|id| self.values.text(id));
                evaluate(&[text.as_deref()], &mut texts).unwrap_or(Column::ABSENT)
            };
            match by_class.get_mut(self.of(id) as usize) {
                Some(known) => *known.get_or_insert_with(result),
                None => result(),
            }
        })
    }

    /// `None` is the field's absence.
    fn of(&self, id: Option<u32>) -> u32 {
        let class = |id: u32| self.class_of.as_ref().map_or(id, |classes| classes[id as usize]);
        id.map_or(self.count, class)
    }
}

/// The results so far, which every run over one traffic shares.
struct SharedResults {
    fields: Vec<ValueClasses>,
    /// The position of the field with the most classes.
    widest: usize,
    evaluate: Arc<Evaluate>,
    /// By class of the widest field: the first combination of the others that came with it, counted
    /// from 1, and then its result. Most values only ever come with one.
    first: Vec<AtomicU64>,
    /// If the traffic is one log: by row, the client that last sent it, counted from 1, and then
    /// its result. A run reads these in order, where `first` would miss the cache.
    by_row: Vec<AtomicU64>,
    /// Every other combination, and the texts of the results.
    rest: Mutex<(FxHashMap<Vec<u32>, u32>, Dictionary)>,
}

/// Looks up a formula of several fields, and evaluates it when a combination is new.
#[derive(Clone)]
pub struct Combinations {
    shared: Arc<SharedResults>,
    /// The part of `rest` that this run has met, so that runs do not wait for each other.
    known: FxHashMap<Vec<u32>, u32>,
    classes: Vec<u32>,
}

impl Combinations {
    pub fn new(fields: Vec<ValueClasses>, evaluate: Arc<Evaluate>) -> Self {
        let widest = (0..fields.len()).max_by_key(|&position| fields[position].count).unwrap_or(0);
        let first = (0..=fields[widest].count).map(|_| AtomicU64::new(0)).collect();
        let rows = fields.iter().map(|field| match &field.values.sources[..] {
            [Source::PerRow(ids)] => Some(ids.len()),
            [Source::PerClient { .. } | Source::Fixed(_)] => Some(0),
            _ => None,
        });
        let rows = rows.collect::<Option<Vec<_>>>().into_iter().flatten().max().unwrap_or(0);
        let by_row = (0..rows).map(|_| AtomicU64::new(0)).collect();
        let classes = vec![0; fields.len()];
        let shared =
            SharedResults { fields, widest, evaluate, first, by_row, rest: Mutex::default() };
        Self { shared: Arc::new(shared), known: FxHashMap::default(), classes }
    }

    pub fn number(&mut self, attempt: &Attempt) -> Option<u32> {
        let (row, client) = (attempt.request.row as usize, u64::from(attempt.request.client.0) + 1);
        let result = match self.shared.by_row.get(row).map(|known| known.load(Relaxed)) {
            Some(known) if known >> 32 == client => known as u32,
            Some(_) => {
                let result = self.result(attempt);
                self.shared.by_row[row].store(client << 32 | u64::from(result), Relaxed);
                result
            }
            None => self.result(attempt),
        };
        (result != Column::ABSENT).then_some(result)
    }

    fn result(&mut self, attempt: &Attempt) -> u32 {
        let shared = &*self.shared;
        let mut others = 0_u64;
        for (position, field) in shared.fields.iter().enumerate() {
            let class = field.of(field.values.id(attempt));
            self.classes[position] = class;
            if position != shared.widest {
                others =
                    others.saturating_mul(u64::from(field.count) + 1).saturating_add(class.into());
            }
        }
        // A combination whose number does not fit in half a word is never a first one.
        let tag = others.saturating_add(1);
        let first = shared.first[self.classes[shared.widest] as usize].load(Relaxed);
        if first >> 32 == tag { first as u32 } else { self.other_result(attempt, tag) }
    }

    fn other_result(&mut self, attempt: &Attempt, tag: u64) -> u32 {
        if let Some(&result) = self.known.get(&self.classes) {
            return result;
        }
        let shared = &*self.shared;
        let (rest, texts) = &mut *shared.rest.lock().unwrap_or_else(PoisonError::into_inner);
        let result = rest.get(&self.classes).copied().unwrap_or_else(|| {
            let values: Vec<_> =
                shared.fields.iter().map(|field| field.values.text_for(attempt)).collect();
            let values: Vec<_> = values.iter().map(Option::as_deref).collect();
            (shared.evaluate)(&values, texts).unwrap_or(Column::ABSENT)
        });
        let first = &shared.first[self.classes[shared.widest] as usize];
        if first.load(Relaxed) == 0 && tag <= u32::MAX.into() {
            first.store(tag << 32 | u64::from(result), Relaxed);
        } else {
            rest.insert(self.classes.clone(), result);
            self.known.insert(self.classes.clone(), result);
        }
        result
    }
}
