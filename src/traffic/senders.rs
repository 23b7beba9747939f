//! Whose attempts a `Clients` sends: a traffic group's, or a tier's calls.

use crate::model::{Attempt, ClientId, Field, FieldIndex, GroupId, Source};

/// A traffic group with its many clients, or a tier, which is one client whose calls carry the
/// fields of requests from any group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Senders {
    Group(GroupId),
    Tier,
}

impl Senders {
    /// The client that makes this attempt.
    #[inline]
    pub fn client(self, attempt: &Attempt) -> ClientId {
        match self {
            Self::Group(_) => attempt.request.client,
            Self::Tier => ClientId(0),
        }
    }

    /// Where these senders' attempts get a field. With no field, they all lack it.
    pub fn field(self, field: Option<&Field>, field_index: &FieldIndex) -> SenderField {
        SenderField(match (self, field) {
            (_, None) | (Self::Tier, Some(Field::Client)) => vec![Source::Absent],
            (Self::Group(id), Some(field)) => vec![field_index[field].sources[id.index()].clone()],
            (Self::Tier, Some(field)) => field_index[field].sources.clone(),
        })
    }
}

/// One field of the attempts of some `Senders`. It has one source, or one for each group.
#[derive(Clone)]
pub struct SenderField(Vec<Source>);

impl SenderField {
    #[inline]
    pub fn id(&self, attempt: &Attempt) -> Option<u32> {
        self.0[attempt.request.group.index().min(self.0.len() - 1)].id(attempt)
    }
}
