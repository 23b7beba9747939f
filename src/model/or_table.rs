//! A setting written either as one value or as a table.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer};

/// Unlike `#[serde(untagged)]`, this keeps the message and the place of an error inside.
#[derive(schemars::JsonSchema)]
#[schemars(untagged, inline)]
pub enum OrTable<V, T> {
    Value(V),
    Table(T),
}

impl<'de, V: Deserialize<'de>, T: Deserialize<'de>> Deserialize<'de> for OrTable<V, T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Visitor(PhantomData))
    }
}

struct Visitor<V, T>(PhantomData<(V, T)>);

impl<'de, V: Deserialize<'de>, T: Deserialize<'de>> de::Visitor<'de> for Visitor<V, T> {
    type Value = OrTable<V, T>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a single value or a table")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        V::deserialize(text.into_deserializer()).map(OrTable::Value)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        V::deserialize(number.into_deserializer()).map(OrTable::Value)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Self::Value, E> {
        V::deserialize(flag.into_deserializer()).map(OrTable::Value)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table)).map(OrTable::Table)
    }
}
