//! From an attempt to a dense number, without touching text for each attempt.

mod combinations;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Attempt, Column, Dictionary, FieldIndex, Formula, Source};
use combinations::{Combinations, Evaluate, ValueClasses};

/// A way to get a dense number, such as that of a key or a route, from an attempt.
#[derive(Clone)]
pub enum Lookup {
    Constant(Option<u32>),
    /// A field's own id, by group.
    Direct(Vec<Source>),
    /// Worked out in advance for each value of one field, and last for its absence.
    Mapped {
        sources: Vec<Source>,
        results: Arc<[u32]>,
    },
    Joined(Box<Joined>),
    Computed(Box<Combinations>),
}

/// Numbers pairs in order of first sight.
#[derive(Clone, Default)]
struct Pairs(FxHashMap<u64, u32>);

impl Pairs {
    fn number(&mut self, left: u32, right: u32) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(u64::from(left) << 32 | u64::from(right)).or_insert(next)
    }
}

/// A key of two parts, with a number for each pair that has been seen.
#[derive(Clone)]
pub struct Joined {
    left: Lookup,
    right: Lookup,
    pairs: Pairs,
}

impl Lookup {
    pub fn joined(parts: Vec<Self>) -> Self {
        let join =
            |left, right| Self::Joined(Box::new(Joined { left, right, pairs: Pairs::default() }));
        parts.into_iter().reduce(join).unwrap_or(Self::Constant(Some(0)))
    }

    /// Gives `spare` to the attempts that a lookup of one field has no number for.
    pub fn with_absent_as(self, spare: u32) -> Self {
        let fill = |&id: &u32| if id == Column::ABSENT { spare } else { id };
        let complete = |source| match source {
            Source::Absent => Source::Fixed(spare),
            Source::PerRow(ids) if ids.contains(&Column::ABSENT) => {
                Source::PerRow(Arc::new(ids.iter().map(fill).collect()))
            }
            Source::Copied { ids, originals, clients } => {
                Source::Copied { ids: Arc::new(ids.iter().map(fill).collect()), originals, clients }
            }
            source => source,
        };
        match self {
            Self::Direct(sources) => Self::Direct(sources.into_iter().map(complete).collect()),
            Self::Mapped { sources, results } => {
                Self::Mapped { sources, results: results.iter().map(fill).collect() }
            }
            other => other,
        }
    }

    /// Equal texts get one number.
    pub fn of_text(formula: Arc<dyn Formula<Option<String>>>, field_index: &FieldIndex) -> Self {
        Self::computed(formula, |text, texts| Some(texts.intern(&text?)), field_index)
    }

    pub fn of_number(formula: Arc<dyn Formula<usize>>, field_index: &FieldIndex) -> Self {
        Self::computed(formula, |number, _| Some(number as u32), field_index)
    }

    /// Calls `make` once for a formula and a traffic, however many runs there are.
    pub fn remembered<T: 'static>(
        formula: &Arc<dyn Formula<T>>,
        field_index: &FieldIndex,
        make: impl FnOnce() -> Self,
    ) -> Self {
        match formula.fields().first() {
            Some(field) => field_index[field].derived(formula, make),
            None => make(),
        }
    }

    fn computed<T: 'static>(
        formula: Arc<dyn Formula<T>>,
        number: fn(T, &mut Dictionary) -> Option<u32>,
        field_index: &FieldIndex,
    ) -> Self {
        let all = formula.fields().iter().map(|field| &field_index[field]).enumerate();
        let (positions, fields): (Vec<_>, Vec<_>) = all
            .filter(|(_, values)| values.count() > 0)
            .map(|(at, values)| (at, ValueClasses::new(values, |text| formula.digest(at, text))))
            .unzip();
        // It is given only the fields that some request has.
        let evaluate: Arc<Evaluate> = Arc::new(move |present, texts| {
            if present.len() == formula.fields().len() {
                return number(formula.evaluate(present), texts);
            }
            let mut values = vec![None; formula.fields().len()];
            positions.iter().zip(present).for_each(|(&position, value)| values[position] = *value);
            number(formula.evaluate(&values), texts)
        });
        match &fields[..] {
            [] => Self::Constant(evaluate(&[], &mut Dictionary::default())),
            [field] => {
                let results: Arc<[u32]> = field.results(&*evaluate).collect();
                let of_id = |&id: &u32| results[(id as usize).min(results.len() - 1)];
                match &field.values.sources[..] {
                    // A run reads results by row in order, where by value it would miss the cache.
                    [Source::PerRow(ids)] => Self::Direct(vec![Source::PerRow(Arc::new(
                        ids.iter().map(of_id).collect(),
                    ))]),
                    sources => Self::Mapped { sources: sources.to_vec(), results },
                }
            }
            _ => Self::Computed(Box::new(Combinations::new(fields, evaluate))),
        }
    }

    #[inline(always)]
    pub fn number(&mut self, attempt: &Attempt) -> Option<u32> {
        match self {
            Self::Direct(sources) => sources[attempt.request.group.index()].id(attempt),
            Self::Constant(number) => *number,
            Self::Mapped { sources, results } => {
                let id = sources[attempt.request.group.index()].id(attempt);
                Some(results[id.map_or(results.len() - 1, |id| id as usize)])
                    .filter(|&number| number != Column::ABSENT)
            }
            _ => self.remember(*attempt),
        }
    }

    /// Whether `number` is cheap enough to be asked ahead of time as well.
    pub fn is_pure(&self) -> bool {
        !matches!(self, Self::Joined(_))
    }

    #[inline(never)]
    fn remember(&mut self, attempt: Attempt) -> Option<u32> {
        match self {
            Self::Direct(_) | Self::Constant(_) | Self::Mapped { .. } => self.number(&attempt),
            Self::Joined(joined) => {
                let (left, right) = (joined.left.number(&attempt)?, joined.right.number(&attempt)?);
                Some(joined.pairs.number(left, right))
            }
            Self::Computed(computed) => computed.number(&attempt),
        }
    }
}
