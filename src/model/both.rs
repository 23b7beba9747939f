//! Two sets of settings written in one table.

use serde::{Deserialize, Deserializer};

/// The scenario reader deals a table's keys to both halves and, unlike `#[serde(flatten)]`, keeps
/// the place of an error. Required keys go in `second`, so that a misspelt one is reported as such.
#[derive(Clone, Debug, PartialEq, schemars::JsonSchema)]
#[schemars(deny_unknown_fields, inline)]
pub struct Both<A, B> {
    #[schemars(flatten)]
    pub first: A,
    #[schemars(flatten)]
    pub second: B,
}

impl<'de, A: Deserialize<'de>, B: Deserialize<'de>> Deserialize<'de> for Both<A, B> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Halves<A, B>(A, B);

        Halves::deserialize(from).map(|Halves(first, second)| Self { first, second })
    }
}
