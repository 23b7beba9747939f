//! From an attempt to a dense number, without touching text for each attempt.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Attempt, Column, Dictionary, Field, FieldIndex, Formula, Source, Values};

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
    Computed(Box<Computed>),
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

#[derive(Clone)]
pub struct Joined {
    left: Lookup,
    right: Lookup,
    pairs: Pairs,
}

type Evaluate = dyn Fn(&[Option<&str>], &mut Dictionary) -> Option<u32> + Send + Sync;

/// A formula of several fields, evaluated when a combination is first seen.
#[derive(Clone)]
pub struct Computed {
    first: Values,
    rest: Vec<(Values, Pairs)>,
    evaluate: Arc<Evaluate>,
    texts: Dictionary,
    results: Vec<Option<u32>>,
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
        let fields = formula.fields().to_vec();
        let evaluate: Arc<Evaluate> =
            Arc::new(move |values, texts| Some(texts.intern(&formula.evaluate(values)?)));
        Self::computed(&fields, evaluate, field_index)
    }

    pub fn of_number(formula: Arc<dyn Formula<usize>>, field_index: &FieldIndex) -> Self {
        let fields = formula.fields().to_vec();
        Self::computed(
            &fields,
            Arc::new(move |values, _| Some(formula.evaluate(values) as u32)),
            field_index,
        )
    }

    fn computed(fields: &[Field], evaluate: Arc<Evaluate>, field_index: &FieldIndex) -> Self {
        let mut texts = Dictionary::default();
        match fields {
            [] => Self::Constant(evaluate(&[], &mut texts)),
            [field] => {
                let values = &field_index[field];
                let inputs = (0..values.count()).map(|id| Some(values.text(id))).chain([None]);
                let results = inputs
                    .map(|text| evaluate(&[text.as_deref()], &mut texts).unwrap_or(Column::ABSENT));
                Self::Mapped { sources: values.sources.clone(), results: results.collect() }
            }
            [first, rest @ ..] => Self::Computed(Box::new(Computed {
                first: field_index[first].clone(),
                rest: rest
                    .iter()
                    .map(|field| (field_index[field].clone(), Pairs::default()))
                    .collect(),
                evaluate,
                texts,
                results: Vec::new(),
            })),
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

    /// Whether `number` is too cheap to be worth remembering and leaves nothing behind.
    pub fn is_pure(&self) -> bool {
        !matches!(self, Self::Joined(_) | Self::Computed(_))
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

impl Computed {
    fn number(&mut self, attempt: &Attempt) -> Option<u32> {
        let id = |values: &Values| values.id(attempt).unwrap_or(Column::ABSENT);
        let combination = self
            .rest
            .iter_mut()
            .fold(id(&self.first), |left, (values, pairs)| pairs.number(left, id(values)));
        if combination as usize == self.results.len() {
            let fields =
                [&self.first].into_iter().chain(self.rest.iter().map(|(values, _)| values));
            let texts: Vec<_> = fields.map(|values| values.text_for(attempt)).collect();
            let texts: Vec<_> = texts.iter().map(Option::as_deref).collect();
            self.results.push((self.evaluate)(&texts, &mut self.texts));
        }
        self.results[combination as usize]
    }
}
