//! Settings as they were written, each remembering where.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::model::{Error, Place};

/// A file's text, or a flag's.
#[derive(Debug)]
struct Source {
    name: String,
    text: String,
    /// What paths written in it are relative to.
    folder: PathBuf,
    is_argument: bool,
}

/// The bytes of a file or an argument in which a setting is written.
#[derive(Clone, Debug)]
pub struct Origin {
    source: Arc<Source>,
    bytes: Range<usize>,
}

/// A setting's value, and where it is written.
#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    /// From its key, if it has one.
    pub origin: Origin,
}

/// A TOML value whose parts remember where they are written.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    Integer(i64),
    Float(f64),
    Flag(bool),
    List(Vec<Node>),
    Table(IndexMap<String, Node>),
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Origin {
    pub fn file(path: &Path, text: &str) -> Self {
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Self {
            source: Arc::new(Source {
                name: path.display().to_string(),
                text: text.to_owned(),
                folder,
                is_argument: false,
            }),
            bytes: 0..0,
        }
    }

    pub fn argument(name: &str, text: &str) -> Self {
        let source = Source {
            name: name.to_owned(),
            text: text.to_owned(),
            folder: PathBuf::new(),
            is_argument: true,
        };
        Self { source: Arc::new(source), bytes: 0..text.len() }
    }

    pub fn narrowed(&self, bytes: Range<usize>) -> Self {
        Self { source: self.source.clone(), bytes }
    }

    pub fn place(&self) -> Place {
        let place = Place::within(&self.source.name, &self.source.text, self.bytes.clone());
        if self.source.is_argument { place.in_argument() } else { place }
    }

    pub fn node(&self, value: Value) -> Node {
        Node { value, origin: self.clone() }
    }

    pub fn text(&self, text: impl Into<String>) -> Node {
        self.node(Value::Text(text.into()))
    }

    pub fn table<'a>(&self, entries: impl IntoIterator<Item = (&'a str, Node)>) -> Node {
        self.node(Value::Table(
            entries.into_iter().map(|(key, node)| (key.to_owned(), node)).collect(),
        ))
    }

    /// The whole source as a TOML document.
    pub fn parse_toml(&self) -> Result<Node, Error> {
        let document = DeTable::parse(&self.source.text).map_err(|error| {
            let fault = Error::new(format!("this is not valid TOML: {}", error.message()));
            fault
                .at(self.narrowed(error.span().unwrap_or(0..0)).place())
                .help("durations, rates and names go in quotes, as in rate = \"10/min\"")
        })?;
        self.convert(DeValue::Table(document.into_inner()), true)
    }

    /// A value as typed on a command line: TOML, or else a list with commas, or else text.
    pub fn typed(&self, text: &str) -> Result<Node, Error> {
        let is_quoted_or_nested = text.starts_with(['"', '\'', '{', '[']);
        match DeValue::parse(text).map(Spanned::into_inner) {
            Ok(value)
                if is_quoted_or_nested
                    || value.is_integer()
                    || value.is_float()
                    || value.is_bool() =>
            {
                self.convert(value, false)
            }
            Err(error) if is_quoted_or_nested => {
                Err(Error::new(format!("`{text}` is not valid TOML: {}", error.message()))
                    .at(self.place()))
            }
            _ if text.contains(',') => {
                let items = text.split(',').map(|item| self.typed(item.trim()));
                Ok(self.node(Value::List(items.collect::<Result<_, _>>()?)))
            }
            _ => Ok(self.text(text)),
        }
    }

    /// The same, except that a setting that `is_text` keeps its commas and brackets.
    pub fn typed_unless_text(&self, text: &str, is_text: impl Fn() -> bool) -> Result<Node, Error> {
        match self.typed(text) {
            Ok(Node { value: Value::List(_), .. }) | Err(_)
                if !text.starts_with('{') && is_text() =>
            {
                Ok(self.text(text))
            }
            typed => typed,
        }
    }

    fn convert(&self, value: DeValue, has_spans: bool) -> Result<Node, Error> {
        let inner = |start: usize, value: Spanned<DeValue>| {
            let origin = if has_spans {
                self.narrowed(start.min(value.span().start)..value.span().end)
            } else {
                self.clone()
            };
            origin.convert(value.into_inner(), has_spans)
        };
        let too_large = || Error::new("this number is too large").at(self.place());
        Ok(self.node(match value {
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Boolean(flag) => Value::Flag(flag),
            DeValue::Integer(number) => Value::Integer(
                i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| too_large())?,
            ),
            DeValue::Float(number) => {
                Value::Float(number.as_str().parse().map_err(|_| too_large())?)
            }
            DeValue::Array(items) => Value::List(
                items.into_iter().map(|item| inner(usize::MAX, item)).collect::<Result<_, _>>()?,
            ),
            DeValue::Table(entries) => {
                let entry = |(key, value): (Spanned<std::borrow::Cow<str>>, _)| {
                    Ok((key.get_ref().to_string(), inner(key.span().start, value)?))
                };
                Value::Table(entries.into_iter().map(entry).collect::<Result<_, Error>>()?)
            }
        }))
    }
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Table(entries) => entries.get(key),
            _ => None,
        }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        match &mut self.value {
            Value::Table(entries) => entries.get_mut(key),
            _ => None,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = if let Value::Table(entries) = &self.value { Some(entries) } else { None };
        entries.into_iter().flatten().map(|(key, node)| (key.as_str(), node))
    }

    /// Its entries, after turning it into an empty table if it is anything else.
    pub fn entries_mut(&mut self) -> &mut IndexMap<String, Self> {
        match self.value {
            Value::Table(ref mut entries) => entries,
            _ => {
                self.value = Value::Table(IndexMap::new());
                self.entries_mut()
            }
        }
    }

    /// A lone value stands for a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn items_mut(&mut self) -> &mut [Self] {
        match self.value {
            Value::List(ref mut items) => items,
            _ => std::slice::from_mut(self),
        }
    }

    /// The entry, or else this table: the nearest thing to point at.
    pub fn or_self(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(self)
    }

    pub fn blame(&self, error: Error) -> Error {
        error.at(self.origin.place())
    }

    pub fn blame_setting(&self, (setting, error): (&str, Error)) -> Error {
        self.or_self(setting).blame(error.under(setting))
    }

    /// As a path from the current folder.
    pub fn file(&self) -> PathBuf {
        match self.spelled() {
            stdin if stdin == "-" => stdin.into(),
            path => self.origin.source.folder.join(path),
        }
    }

    /// As it would be typed on a command line.
    pub fn spelled(&self) -> String {
        match &self.value {
            Value::Text(text) => text.clone(),
            Value::List(items) if !items.is_empty() => {
                items.iter().map(Self::spelled).collect::<Vec<_>>().join(",")
            }
            _ => self.to_toml().to_string(),
        }
    }

    pub fn to_toml(&self) -> toml::Value {
        match &self.value {
            Value::Text(text) => text.as_str().into(),
            Value::Integer(number) => (*number).into(),
            Value::Float(number) => (*number).into(),
            Value::Flag(flag) => (*flag).into(),
            Value::List(items) => toml::Value::Array(items.iter().map(Self::to_toml).collect()),
            Value::Table(_) => toml::Value::Table(
                self.entries().map(|(key, node)| (key.to_owned(), node.to_toml())).collect(),
            ),
        }
    }
}
