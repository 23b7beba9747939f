//! Which attempts share one pacer, budget or breaker.

use crate::limiter::KeyIndex;
use crate::model::{Attempt, Field, FieldIndex, Source};

/// Whose attempts one set of clients sends.
#[derive(Clone, Copy)]
pub struct Senders<'a> {
    pub field_index: &'a FieldIndex,
    /// Whether they all come from one client, as the calls of a service do.
    pub is_one_caller: bool,
}

/// Finds the pacer, budget or breaker that an attempt uses.
#[derive(Clone, Copy)]
pub enum KeyLookup<'a> {
    Client,
    Shared,
    /// By group. Attempts that lack the field share one.
    Field(&'a [Source]),
}

impl<'a> Senders<'a> {
    /// The default key is the client.
    pub fn lookup(self, key: Option<&Field>) -> KeyLookup<'a> {
        match key.unwrap_or(&Field::Client) {
            Field::Client if !self.is_one_caller => KeyLookup::Client,
            Field::Client | Field::Global => KeyLookup::Shared,
            field => KeyLookup::Field(&self.field_index[field].sources),
        }
    }
}

impl KeyLookup<'_> {
    #[inline]
    pub fn index(self, attempt: &Attempt) -> KeyIndex {
        match self {
            Self::Client => attempt.request.client.index(),
            Self::Shared => 0,
            Self::Field(sources) => {
                let id = sources[attempt.request.group.index()].id(attempt);
                id.map_or(0, |id| id as usize + 1)
            }
        }
    }
}
