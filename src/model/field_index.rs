//! Numbers every value of every field once, so that no attempt touches text.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Attempt, ClientId, Dictionary, Field, Modulus, Request, RotationCounts, secret};

/// One field's value in each row.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// Ids in `dictionary`, or `ABSENT`.
    pub ids: Arc<Vec<u32>>,
    pub dictionary: Arc<Dictionary>,
}

impl Column {
    pub const ABSENT: u32 = u32::MAX;

    /// This column where it has a value, and otherwise the other. Ids follow the order of rows.
    pub fn or(&self, other: &Self) -> Self {
        let mut dictionary = Dictionary::default();
        dictionary.may_hold_keys = self.dictionary.may_hold_keys;
        let mut known = [self, other].map(|column| vec![None; column.dictionary.len() as usize]);
        let ids = (0..self.ids.len()).map(|row| {
            [self, other].into_iter().zip(&mut known).find_map(|(column, known)| {
                let id = *column.ids.get(row)?;
                let new_id = known.get_mut(id as usize)?;
                Some(*new_id.get_or_insert_with(|| dictionary.intern(column.dictionary.text(id))))
            })
        });
        let ids = ids.map(|id| id.unwrap_or(Self::ABSENT)).collect();
        Self { ids: Arc::new(ids), dictionary: Arc::new(dictionary) }
    }
}

/// Where one group's attempts get the id of one field.
#[derive(Clone, Debug)]
pub enum Source {
    Absent,
    Fixed(u32),
    PerClient {
        first: u32,
    },
    Pool {
        first: u32,
        size: Modulus,
    },
    NextOnRequest {
        first: u32,
        size: u32,
    },
    NextOnRejection {
        first: u32,
        size: u32,
    },
    PerRow(Arc<Vec<u32>>),
    /// By row, and then `originals` higher for each copy of the log, which has `clients` client ids.
    Copied {
        ids: Arc<Vec<u32>>,
        originals: u32,
        clients: u32,
    },
}

impl Source {
    /// The rarer kinds are apart, since a jump table for all costs more than these tests.
    #[inline(always)]
    pub fn id(&self, attempt: &Attempt) -> Option<u32> {
        let Request { client, row, .. } = attempt.request;
        match self {
            Self::PerClient { first } => Some(first + client.0),
            Self::Pool { first, size } => Some(first + size.remainder_of(client.0)),
            Self::PerRow(ids) => Some(ids[row as usize]).filter(|&id| id != Column::ABSENT),
            _ => self.rarer_id(client, row, attempt.turns),
        }
    }

    #[inline(never)]
    fn rarer_id(&self, client: ClientId, row: u32, turns: RotationCounts) -> Option<u32> {
        let turned = |turns: u32, size: u32| {
            ((u64::from(client.0) + u64::from(turns)) % u64::from(size)) as u32
        };
        match *self {
            Self::Fixed(id) => Some(id),
            Self::Copied { ref ids, originals, clients } => match ids[row as usize] {
                Column::ABSENT => None,
                id if id < originals => Some(id + client.0 / clients * originals),
                shared => Some(shared),
            },
            Self::NextOnRequest { first, size } => Some(first + turned(turns.requests, size)),
            Self::NextOnRejection { first, size } => Some(first + turned(turns.rejections, size)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
enum Names {
    Given(Arc<Dictionary>),
    /// Made-up identities, named only when someone looks: `office-1`, `office-2`...
    Numbered(String),
    /// The values of all the earlier runs again, once for each copy that `scale` makes.
    Copies,
}

const COPY_MARK: &str = " (copy ";

/// The name of a value in a copy of a log. Copy 0 is the log itself.
pub fn copy_name(original: Cow<'_, str>, copy: u32) -> Cow<'_, str> {
    if copy == 0 { original } else { format!("{original}{COPY_MARK}{})", copy + 1).into() }
}

/// The value that this one is a copy of, and the rest of its name.
pub fn split_copy_name(name: &str) -> (&str, &str) {
    let mark = name.ends_with(')').then(|| name.rfind(COPY_MARK)).flatten();
    name.split_at(mark.unwrap_or(name.len()))
}

pub fn numbered_name(prefix: &str, index: u32) -> String {
    [prefix, "-", itoa::Buffer::new().format(index + 1)].concat()
}

/// Every value of one field. Equal texts have one id, across groups.
#[derive(Clone, Debug, Default)]
pub struct Values {
    /// By group.
    pub sources: Vec<Source>,
    /// Runs of ids, each with its first id.
    runs: Vec<(u32, Names)>,
    count: u32,
    derived: Derived,
}

type Erased = Box<dyn Any + Send>;

/// What formulas have made of a field's values: each formula's address, the formula itself, which
/// keeps that address from being used again, and the result.
#[derive(Debug, Default)]
struct Derived(Mutex<Vec<(usize, Erased, Erased)>>);

/// A copy of the values may be changed, so it starts afresh.
impl Clone for Derived {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Values {
    /// Calls `make` only the first time for each formula, so that all runs share its work.
    pub fn derived<F, T>(&self, formula: &Arc<F>, make: impl FnOnce() -> T) -> T
    where
        F: ?Sized + Send + Sync + 'static,
        T: Clone + Send + 'static,
    {
        let address = Arc::as_ptr(formula).addr();
        let mut all = self.derived.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all.iter().find(|(own, ..)| *own == address);
        if let Some(result) = known.and_then(|(.., result)| result.downcast_ref::<T>()) {
            return result.clone();
        }
        let result = make();
        all.push((address, Box::new(formula.clone()), Box::new(result.clone())));
        result
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    #[inline(always)]
    pub fn id(&self, attempt: &Attempt) -> Option<u32> {
        self.sources[attempt.request.group.index()].id(attempt)
    }

    pub fn text(&self, id: u32) -> Cow<'_, str> {
        let (first, names) = self.run_of(id);
        match names {
            Names::Given(dictionary) => dictionary.text(id - first).into(),
            Names::Numbered(prefix) => numbered_name(prefix, id - first).into(),
            Names::Copies => copy_name(self.text(id % first), id / first),
        }
    }

    pub fn text_for(&self, attempt: &Attempt) -> Option<Cow<'_, str>> {
        self.id(attempt).map(|id| self.text(id))
    }

    /// A value of this field for people to read, masked if it may be a credential.
    pub fn shown(&self, field: &Field, id: u32) -> Cow<'_, str> {
        match self.run_of(id) {
            (_, Names::Given(_)) if field.is_secret() => secret::masked(&self.text(id), id).into(),
            (_, Names::Given(_))
                if matches!(field, Field::Column(_)) && self.text(id).contains('?') =>
            {
                let text = self.text(id);
                format!("{}?***#{}", text.split('?').next().unwrap_or_default(), id + 1).into()
            }
            (first, Names::Given(dictionary)) => dictionary.shown(id - first),
            (_, Names::Numbered(_)) => self.text(id),
            (first, Names::Copies) => copy_name(self.shown(field, id % first), id / first),
        }
    }

    fn run_of(&self, id: u32) -> &(u32, Names) {
        &self.runs[self.runs.partition_point(|(first, _)| *first <= id) - 1]
    }

    pub fn any_given(&self, test: impl Fn(&str) -> bool) -> bool {
        self.runs.iter().any(|(_, names)| match names {
            Names::Given(texts) => (0..texts.len()).any(|id| test(texts.text(id))),
            Names::Numbered(_) | Names::Copies => false,
        })
    }

    /// Makes up `count` values, and returns the first id.
    pub fn add_numbered(&mut self, prefix: &str, count: u32) -> u32 {
        self.add_run(Names::Numbered(prefix.to_owned()), count)
    }

    pub fn add_text(&mut self, text: &str) -> u32 {
        self.find(text).unwrap_or_else(|| {
            let mut dictionary = Dictionary::default();
            dictionary.intern(text);
            self.add_run(Names::Given(Arc::new(dictionary)), 1)
        })
    }

    pub fn add_column(&mut self, column: &Column) -> Source {
        let dictionary = &column.dictionary;
        if self.count == 0 {
            self.add_run(Names::Given(dictionary.clone()), dictionary.len());
            return Source::PerRow(column.ids.clone());
        }
        let renumbered: Vec<u32> = (0..dictionary.len())
            .map(|id| self.find(dictionary.text(id)).unwrap_or(self.count + id))
            .collect();
        if renumbered.iter().copied().eq(0..dictionary.len()) {
            return Source::PerRow(column.ids.clone());
        }
        self.add_run(Names::Given(dictionary.clone()), dictionary.len());
        let renumber = |&id: &u32| renumbered.get(id as usize).copied().unwrap_or(Column::ABSENT);
        Source::PerRow(Arc::new(column.ids.iter().map(renumber).collect()))
    }

    /// Adds all the values so far again, so that there are this many copies of each.
    pub fn add_copies(&mut self, copies: u32) {
        if copies > 1 && self.count > 0 {
            self.add_run(Names::Copies, self.count * (copies - 1));
        }
    }

    pub fn has_copies(&self) -> bool {
        self.runs.iter().any(|(_, names)| matches!(names, Names::Copies))
    }

    /// The id of the value that this one is a copy of, or else its own.
    pub fn original(&self, id: u32) -> u32 {
        match self.run_of(id) {
            (first, Names::Copies) => id % first,
            _ => id,
        }
    }

    fn add_run(&mut self, names: Names, count: u32) -> u32 {
        let first = self.count;
        self.runs.push((first, names));
        self.count += count;
        first
    }

    fn find(&self, text: &str) -> Option<u32> {
        self.runs.iter().find_map(|(first, names)| match names {
            Names::Given(dictionary) => Some(first + dictionary.find(text)?),
            Names::Numbered(_) | Names::Copies => None,
        })
    }
}

/// The values of each field that the scenario reads.
pub type FieldIndex = BTreeMap<Field, Values>;
