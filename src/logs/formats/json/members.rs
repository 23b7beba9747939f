//! Parses JSON objects with serde, and remembers which member goes to which column.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::text::{cell, mended, range_in};
use crate::logs::role::{leads_to_wrapper, plain};

const MAX_DEPTH: usize = 8;
/// A log may use ever new keys, so only this many are remembered for one object.
const MAX_REMEMBERED: usize = 10_000;

/// The path of a member that would be used, but that has no column yet.
pub struct NewColumn(pub String);

/// What to do with the value of one key.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Member {
    pub column: Option<usize>,
    /// If the value may have useful members of its own, its position in `Members::objects`.
    pub object: Option<usize>,
    /// Whether a plain value here would need a new column.
    pub is_new: bool,
}

/// One value of a line.
pub struct MemberValue {
    pub range: Range<usize>,
    pub member: Member,
}

#[derive(Default)]
struct Object {
    path: String,
    depth: usize,
    members: FxHashMap<Box<str>, Member>,
}

/// The keys that have been met so far, as a tree whose root is the first object.
pub struct Members {
    objects: Vec<Object>,
    /// Each column's position, if it is used.
    columns: FxHashMap<String, Option<usize>>,
    useful_names: Arc<BTreeSet<String>>,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// A header, as HAR and AWS WAF list them.
#[derive(Deserialize)]
struct Pair<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    value: &'a RawValue,
}

struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(Cow<'de, str>, &'de str)>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::with_capacity(16);
        while let Some((Key(key), value)) = object.next_entry::<_, &RawValue>()? {
            entries.push((key, value.get()));
        }
        Ok(entries)
    }
}

/// The keys and values of an object, or of a list of `name` and `value` pairs.
fn entries(text: &str) -> Option<Vec<(Cow<'_, str>, &str)>> {
    if text.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('{')) {
        let pairs: Vec<Pair> = serde_json::from_str(text).ok()?;
        return Some(pairs.into_iter().map(|pair| (pair.name, pair.value.get())).collect());
    }
    let mut parser = serde_json::Deserializer::from_str(text.starts_with('{').then_some(text)?);
    let entries = parser.deserialize_map(Entries).ok()?;
    parser.end().ok().map(|()| entries)
}

fn holds_headers(path: &str) -> bool {
    path.ends_with("eaders")
}

/// Headers' names come in any letter case.
fn push_key(path: &mut String, key: &str) {
    let key = if holds_headers(path) { key.to_lowercase().into() } else { Cow::from(key) };
    path.extend([if path.is_empty() { "" } else { "." }, &key]);
}

/// Visits the path of every plain value in an object.
pub fn each_path(object: &str, visit: &mut dyn FnMut(&str)) {
    fn descend(text: &str, path: &mut String, depth: usize, visit: &mut dyn FnMut(&str)) {
        let Some(entries) = entries(text) else {
            return if depth > 0 {
                visit(path)
            };
        };
        for (key, value) in entries.into_iter().take_while(|_| depth < MAX_DEPTH) {
            let length = path.len();
            push_key(path, &key);
            descend(value, path, depth + 1, visit);
            path.truncate(length);
        }
    }
    descend(object, &mut String::new(), 0, visit);
}

impl Members {
    pub fn new(columns: &[String], used: &[bool], useful_names: Arc<BTreeSet<String>>) -> Self {
        let position = |column: usize| (used.get(column) == Some(&true)).then_some(column);
        let columns = columns.iter().cloned().zip((0..).map(position)).collect();
        Self { objects: vec![Object::default()], columns, useful_names }
    }

    /// Where each value of a line is. `None` if the line is not an object.
    pub fn values_in(&mut self, line: &[u8]) -> Result<Option<Vec<MemberValue>>, NewColumn> {
        let (text, mut values) = (mended(line), Vec::new());
        let Some(entries) = entries(&text).filter(|_| text.starts_with('{')) else {
            return Ok(None);
        };
        self.collect(0, entries, &text, &mut values)?;
        Ok(Some(values))
    }

    /// Stores a value in its column, or its members in theirs.
    #[inline]
    pub fn fill<'a>(
        &mut self,
        member: Member,
        value: &'a [u8],
        cells: &mut [&'a [u8]],
    ) -> Result<(), NewColumn> {
        if let Some(column) = member.column {
            cells[column] = cell(value);
        }
        match (member.object, value) {
            (Some(object), [b'{' | b'[', ..]) => self.fill_members(object, value, cells),
            _ => Ok(()),
        }
    }

    fn fill_members<'a>(
        &mut self,
        object: usize,
        value: &'a [u8],
        cells: &mut [&'a [u8]],
    ) -> Result<(), NewColumn> {
        let (text, mut values) = (mended(value), Vec::new());
        self.collect(object, entries(&text).unwrap_or_default(), &text, &mut values)?;
        values.into_iter().try_for_each(|inner| self.fill(inner.member, &value[inner.range], cells))
    }

    /// Opens nested objects too, apart from headers, whose order and number vary from line to line.
    fn collect(
        &mut self,
        object: usize,
        members: Vec<(Cow<str>, &str)>,
        whole: &str,
        values: &mut Vec<MemberValue>,
    ) -> Result<(), NewColumn> {
        for (key, value) in members {
            let member = self.member(object, &key);
            match (member.object, value.starts_with('{')) {
                (Some(inner), true) if !holds_headers(&self.objects[inner].path) => {
                    self.collect(inner, entries(value).unwrap_or_default(), whole, values)?;
                }
                (_, false) if member.is_new => return Err(NewColumn(self.path_of(object, &key))),
                _ => values.push(MemberValue { range: range_in(whole, value), member }),
            }
        }
        Ok(())
    }

    fn path_of(&self, object: usize, key: &str) -> String {
        let mut path = self.objects[object].path.clone();
        push_key(&mut path, key);
        path
    }

    fn member(&mut self, object: usize, key: &str) -> Member {
        if let Some(member) = self.objects[object].members.get(key) {
            return *member;
        }
        let (path, depth) = (self.path_of(object, key), self.objects[object].depth + 1);
        let (name, inside) = (plain(&path), format!("{path}."));
        let mut names_from_here = self.useful_names.range(name.clone()..).take(2);
        let leads_on = leads_to_wrapper(&path)
            || names_from_here.any(|useful| *useful != name && useful.starts_with(&name))
            || self.columns.iter().any(|(path, used)| used.is_some() && path.starts_with(&inside));
        let member = Member {
            column: self.columns.get(&path).copied().flatten(),
            object: (leads_on && depth < MAX_DEPTH).then_some(self.objects.len()),
            is_new: self.useful_names.contains(&name) && !self.columns.contains_key(&path),
        };
        if member.object.is_some() {
            self.objects.push(Object { path, depth, ..Object::default() });
        }
        if member != Member::default() || self.objects[object].members.len() < MAX_REMEMBERED {
            self.objects[object].members.insert(key.into(), member);
        }
        member
    }
}
