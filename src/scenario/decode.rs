//! From written settings to their types, with the place and cure of any mistake.

use std::cell::RefCell;
use std::fmt::{self, Display};

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{
    self, Deserialize, DeserializeOwned, Expected, IntoDeserializer, Unexpected, Visitor,
};

use super::tree::{Node, Value};
use crate::model::{Error, did_you_mean};

pub fn decode<T: DeserializeOwned>(node: &Node) -> Result<T, Error> {
    T::deserialize(Decoder::new(node)).map_err(|fault| node.blame(fault.0))
}

/// The keys that this table may have when it is read as a `T`.
pub fn keys_for<T: DeserializeOwned>(node: &Node) -> Vec<&'static str> {
    let known = RefCell::default();
    let _ = T::deserialize(Decoder { known: Some(&known), ..Decoder::new(node) });
    known.into_inner()
}

#[derive(Debug)]
struct Fault(Error);

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for Fault {}

fn plainly(expected: &dyn Expected) -> String {
    match expected.to_string().as_str() {
        "u8" | "u16" | "u32" | "u64" | "usize" => {
            "a whole number that is not negative or too large".to_owned()
        }
        "f64" => "a number".to_owned(),
        "a boolean" => "true or false".to_owned(),
        "a sequence" => "a list in [ ]".to_owned(),
        "a tuple of size 2" => "a pair in [ ]".to_owned(),
        "a nonzero u32" => "a whole number from 1 to 4,294,967,295".to_owned(),
        "a nonzero u64" => "a whole number from 1 up".to_owned(),
        other if other == "a map" || other.contains("struct ") => "a table in { }".to_owned(),
        other => other.to_owned(),
    }
}

impl de::Error for Fault {
    /// Parsers write "what is wrong; the cure".
    fn custom<T: Display>(message: T) -> Self {
        let message = message.to_string();
        Self(match message.rsplit_once("; ") {
            Some((problem, cure)) => Error::new(problem).help(cure),
            None => Error::new(message),
        })
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "a table".to_owned(),
            other => other.to_string(),
        };
        Self(
            Error::new(format!("{found} does not fit here"))
                .help(format!("write {}", plainly(expected))),
        )
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn invalid_length(length: usize, _: &dyn Expected) -> Self {
        Self(
            Error::new(format!("a list of {length} does not fit here")).help("write a pair in [ ]"),
        )
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self(
            Error::new(format!("`{name}` is not one of the choices here"))
                .help(did_you_mean(name, known)),
        )
    }

    fn missing_field(key: &'static str) -> Self {
        Self(Error::new(format!("`{key}` is missing")).help(format!("add `{key}`")))
    }
}

#[derive(Clone, Copy)]
struct Decoder<'a> {
    node: &'a Node,
    /// The keys of this table that some type has claimed, when several share it.
    known: Option<&'a RefCell<Vec<&'static str>>>,
    /// Whether another type has yet to take its keys.
    is_shared: bool,
}

impl<'a> Decoder<'a> {
    fn new(node: &'a Node) -> Self {
        Self { node, known: None, is_shared: false }
    }

    fn placed<T>(self, result: Result<T, Fault>) -> Result<T, Fault> {
        result.map_err(|fault| Fault(self.node.blame(fault.0)))
    }

    fn visit_entries<'de, V: Visitor<'de>>(
        self,
        wanted: impl Fn(&str) -> bool,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let entries = self.node.entries().filter(|(key, _)| wanted(key));
        visitor.visit_map(Entries { entries, key: "", value: self.node })
    }
}

/// Hands out a table's values, and blames each for whatever is raised while it is read.
struct Entries<'a, I> {
    entries: I,
    key: &'a str,
    value: &'a Node,
}

impl<'de, 'a, I: Iterator<Item = (&'a str, &'a Node)>> de::MapAccess<'de> for Entries<'a, I> {
    type Error = Fault;

    fn next_key_seed<S: de::DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        let Some((key, value)) = self.entries.next() else { return Ok(None) };
        (self.key, self.value) = (key, value);
        Decoder::new(value).placed(seed.deserialize(key.into_deserializer())).map(Some)
    }

    fn next_value_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let decoder = Decoder::new(self.value);
        decoder.placed(seed.deserialize(decoder)).map_err(|fault| Fault(fault.0.under(self.key)))
    }
}

struct Items<'a>(std::slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Fault;

    fn next_element_seed<S: de::DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.0
            .next()
            .map(Decoder::new)
            .map(|decoder| decoder.placed(seed.deserialize(decoder)))
            .transpose()
    }
}

impl<'de> IntoDeserializer<'de, Fault> for Decoder<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> de::Deserializer<'de> for Decoder<'_> {
    type Error = Fault;

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct map identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.node.value {
            Value::Text(text) => visitor.visit_str(text),
            Value::Integer(number) => visitor.visit_i64(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Flag(flag) => visitor.visit_bool(*flag),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Table(_) => self.visit_entries(|_| true, visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.node.value {
            Value::Integer(_) | Value::Float(_) => visitor.visit_string(self.node.spelled()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_seq(Items(self.node.items().iter()))
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.node.items().len() {
            found if found == length => self.deserialize_seq(visitor),
            found => Err(de::Error::invalid_length(found, &visitor)),
        }
    }

    /// The parts of a `shared_table!`, each of which takes its own keys from this one table.
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        parts: usize,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let own = RefCell::default();
        let last = Decoder { known: self.known.or(Some(&own)), ..self };
        let earlier = std::iter::repeat_n(Decoder { is_shared: true, ..last }, parts - 1);
        visitor.visit_seq(SeqDeserializer::new(earlier.chain([last])))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        if !matches!(self.node.value, Value::Table(_)) {
            return Err(Fault(
                Error::new(format!("`{}` does not fit here", self.node.spelled()))
                    .help(format!("write a table in {{ }}, which takes: {}", keys.join(", "))),
            ));
        }
        let own = RefCell::default();
        let known = self.known.unwrap_or(&own);
        known.borrow_mut().extend(keys);
        if let Some((key, node)) =
            self.node.entries().find(|(key, _)| !self.is_shared && !known.borrow().contains(key))
        {
            let error = Error::new(format!("there is no setting `{key}` here"))
                .help(did_you_mean(key, known.borrow().iter()));
            return Err(Fault(node.blame(error.under(key))));
        }
        self.visit_entries(|key| keys.contains(&key), visitor)
    }

    /// A word. An enum that is renamed to `tagged by KEY` is a table instead, in which that key
    /// says what the others mean.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let Some(tag) = name.strip_prefix("tagged by ") else {
            return visitor.visit_enum(self.node.spelled().into_deserializer());
        };
        let Some(choice) = self.node.get(tag) else {
            return Err(Fault(Error::new(format!("`{tag}` is missing")).help(format!(
                "write {{ {tag} = \"...\" }} with one of: {}",
                choices.join(", ")
            ))));
        };
        let chosen = String::deserialize(Decoder::new(choice))?;
        if !choices.contains(&chosen.as_str()) {
            return Err(Fault(
                choice.blame(
                    Error::new(format!("there is no {tag} `{chosen}`"))
                        .help(did_you_mean(&chosen, choices)),
                ),
            ));
        }
        let own = RefCell::default();
        let rest = Decoder { known: self.known.or(Some(&own)), ..self };
        rest.known.into_iter().for_each(|known| known.borrow_mut().push(tag));
        visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(
            [(chosen, rest)].into_iter(),
        )))
    }
}
