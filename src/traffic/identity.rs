//! Which address, account, session or key each made-up client has.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Modulus, OrTable, Source, Values};

/// The most identities of one kind, and so the most clients.
pub const MAX_IDENTITIES: u32 = 20_000_000;

/// A group's addresses, accounts, sessions or API keys: `false` for none, a name that clients
/// share, or a pool. By default each client has its own.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "OrTable<SingleIdentity, Pool>")]
pub enum Identity {
    None,
    Own,
    Shared(String),
    Pooled(Pool),
}

/// An identity that is written as a single value.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an identity is a name in quotes, `false`, or `{ pool = N }`")]
#[schemars(inline)]
pub enum SingleIdentity {
    Present(bool),
    Name(String),
}

/// A number of identities that the clients share.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// How many identities are dealt to the clients in turn.
    pool: NonZeroU32,
    rotate: Option<Rotation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Rotation {
    OnReject,
    EachRequest,
}

impl TryFrom<OrTable<SingleIdentity, Pool>> for Identity {
    type Error = &'static str;

    fn try_from(written: OrTable<SingleIdentity, Pool>) -> Result<Self, Self::Error> {
        Ok(match written {
            OrTable::Value(SingleIdentity::Present(false)) => Self::None,
            OrTable::Value(SingleIdentity::Present(true)) => Self::Own,
            OrTable::Value(SingleIdentity::Name(name)) => Self::Shared(name),
            OrTable::Table(pool) if pool.pool.get() <= MAX_IDENTITIES => Self::Pooled(pool),
            OrTable::Table(_) => return Err("`pool` is at most 20,000,000"),
        })
    }
}

impl Identity {
    pub fn rotates(&self) -> bool {
        matches!(self, Self::Pooled(Pool { rotate: Some(_), .. }))
    }

    /// How many values it adds to its field.
    pub fn count(&self, clients: u32) -> u32 {
        match self {
            Self::None | Self::Shared(_) => 1,
            Self::Own => clients,
            Self::Pooled(pool) => pool.pool.get(),
        }
    }

    pub fn register(&self, group: &str, clients: u32, values: &mut Values) -> Source {
        match self {
            Self::None => Source::Absent,
            Self::Shared(name) => Source::Fixed(values.add_text(name)),
            Self::Own => Source::PerClient { first: values.add_numbered(group, clients) },
            Self::Pooled(Pool { pool, rotate }) => {
                let size = pool.get();
                let first = values.add_numbered(group, size);
                match rotate {
                    None if size >= clients => Source::PerClient { first },
                    None => Source::Pool { first, size: Modulus::new(size) },
                    Some(Rotation::OnReject) => Source::NextOnRejection { first, size },
                    Some(Rotation::EachRequest) => Source::NextOnRequest { first, size },
                }
            }
        }
    }
}
