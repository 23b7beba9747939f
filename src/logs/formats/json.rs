//! One JSON object a line, as nginx, Caddy, Traefik, Cloudflare, Envoy and Google Cloud write.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexSet;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Block, Line, LogSettings, Rows, Syntax, each_line};
use crate::logs::role::{Role, plain};
use crate::model::{Error, Field};

const MAX_COLUMNS: usize = 2_000;
const MESSAGES: [&str; 4] = ["msg", "message", "textPayload", "level"];
/// Looked for throughout, since the first lines may all be from requests that have none.
const OFTEN_ABSENT: [&str; 4] = ["account", "session", "api_key", "cost"];
const MAY_COME_LATE: [&str; 7] =
    ["ip", "account", "session", "api_key", "cost", "forwarded_for", "user_agent"];
struct Json {
    /// Each path, joined by dots.
    columns: Vec<String>,
    paths: Vec<Vec<String>>,
    /// A line with a message and no trace of a request is the server's own.
    messages: Vec<usize>,
    traces: Vec<usize>,
    logger: Option<usize>,
    has_addresses: bool,
}

fn add_paths(value: &Value, path: &mut Vec<String>, paths: &mut IndexSet<Vec<String>>) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                path.push(key.clone());
                add_paths(member, path, paths);
                path.pop();
            }
        }
        _ if paths.len() < MAX_COLUMNS && !paths.contains(path) => drop(paths.insert(path.clone())),
        _ => {}
    }
}

/// nginx writes `\x22` unless it is told `escape=json`.
fn mended(line: &str) -> String {
    line.split("\\\\").map(|part| part.replace("\\x", "\\u00")).collect::<Vec<_>>().join("\\\\")
}

fn paths_in<'a>(lines: impl Iterator<Item = &'a [u8]>) -> IndexSet<Vec<String>> {
    let mut paths = IndexSet::new();
    for line in lines.filter(|line| line.trim_ascii_start().starts_with(b"{")) {
        if let Ok(object) = serde_json::from_str(&mended(&String::from_utf8_lossy(line))) {
            add_paths(&object, &mut Vec::new(), &mut paths);
        }
    }
    paths
}

fn plain_names(paths: &IndexSet<Vec<String>>) -> Vec<String> {
    paths.iter().map(|path| plain(&path.concat())).collect()
}

pub fn open(sample: &[u8], settings: &LogSettings) -> Option<Box<dyn Syntax>> {
    let mut paths = paths_in(sample.split(|byte| *byte == b'\n'));
    paths.first()?;
    let seen = plain_names(&paths);
    let is_unseen = |role: &Role| role.find(&seen).is_none() && settings.column_for(role).is_none();
    let absent = OFTEN_ABSENT
        .into_iter()
        .filter(|name| Role::named(name, &[]).is_ok_and(|role| is_unseen(&role)));
    let given = settings
        .field
        .iter()
        .filter(|(role, _)| MAY_COME_LATE.contains(&role.as_str()))
        .flat_map(|(_, names)| names.split('+'));
    for name in absent.chain(given) {
        if !seen.contains(&plain(name)) {
            paths.insert(name.split('.').map(str::to_owned).collect());
        }
    }
    let names = plain_names(&paths);
    let columns: Vec<_> = paths.iter().map(|path| path.join(".")).collect();
    let messages: Vec<_> =
        (0..columns.len()).filter(|column| MESSAGES.contains(&columns[*column].as_str())).collect();
    let column = |role: Role| match settings.column_for(&role) {
        Some(name) => names.iter().position(|known| *known == plain(name)),
        None => role.find(&seen),
    };
    let columns_of = |fields: &[Field]| {
        fields.iter().cloned().map(Role::Field).filter_map(column).collect::<Vec<_>>()
    };
    let mut traces = columns_of(&[Field::Ip, Field::Endpoint, Field::Status]);
    traces.extend(column(Role::RequestLine));
    if traces.is_empty() {
        traces = columns_of(&[Field::Account, Field::ApiKey]);
    }
    Some(Box::new(Json {
        traces: if messages.is_empty() { Vec::new() } else { traces },
        logger: columns.iter().position(|column| column == "logger"),
        has_addresses: !is_unseen(&Role::Field(Field::Ip)),
        paths: paths.into_iter().collect(),
        columns,
        messages,
    }))
}

/// The members of an object that lead to a column in use.
#[derive(Default)]
struct Members<'a>(Vec<(&'a str, Option<usize>, Members<'a>)>);

impl<'a> Members<'a> {
    fn add(&mut self, path: &'a [String], column: usize) {
        let [key, deeper @ ..] = path else { return };
        let position = self.0.iter().position(|(known, ..)| known == key).unwrap_or_else(|| {
            self.0.push((key, None, Self::default()));
            self.0.len() - 1
        });
        match deeper {
            [] => self.0[position].1 = Some(column),
            _ => self.0[position].2.add(deeper, column),
        }
    }

    /// Fills `cells` by column.
    fn read<'de>(&self, text: &'de str, cells: &mut [&'de [u8]]) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.deserialize_map(Picker { members: self, cells })?;
        parser.end()
    }
}

struct Picker<'a, 'de> {
    members: &'a Members<'a>,
    cells: &'a mut [&'de [u8]],
}

/// Finds a key among the members, without copying it.
struct Key<'a>(&'a Members<'a>);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_bytes(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Option<usize>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a key")
    }

    fn visit_bytes<E>(self, key: &[u8]) -> Result<Self::Value, E> {
        Ok(self.0.0.iter().position(|(known, ..)| known.as_bytes() == key))
    }
}

impl<'de> DeserializeSeed<'de> for Picker<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Picker<'_, 'de> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(found) = object.next_key_seed(Key(self.members))? {
            match found.map(|position| &self.members.0[position]) {
                Some((_, _, members)) if !members.0.is_empty() => {
                    object.next_value_seed(Picker { members, cells: self.cells })?
                }
                Some((_, Some(column), _)) => {
                    self.cells[*column] = cell(object.next_value::<&RawValue>()?.get())
                }
                _ => drop(object.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// Caddy gives each header as a list.
fn cell(raw: &str) -> &[u8] {
    match raw.as_bytes() {
        b"null" | b"[]" => b"",
        [b'"', inside @ .., b'"'] | [b'[', b'"', inside @ .., b'"', b']'] => inside,
        [b'[', .., b']'] => cell(raw[1..raw.len() - 1].trim_matches(['[', ']', ' '])),
        other => other,
    }
}

impl Json {
    fn pass_on(&self, line: Line, cells: &[&[u8]], rows: &mut dyn Rows) {
        let has_any = |columns: &[usize]| columns.iter().any(|column| !cells[*column].is_empty());
        // Caddy's handlers log a request that fails a second time.
        let logger = self.logger.map_or(&b""[..], |column| cells[column]);
        let is_repeat =
            logger.starts_with(b"http.log.error") || logger.starts_with(b"http.handlers.");
        if !is_repeat
            && (self.traces.is_empty() || has_any(&self.traces) || !has_any(&self.messages))
        {
            rows.request(line, &|column| cells[column]);
        } else {
            rows.message(line, &|column| cells[column]);
        }
    }
}

impl Syntax for Json {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn parse(&self, block: &Block, used: &[bool], rows: &mut dyn Rows) -> u64 {
        let is_read = |column: &usize| {
            used[*column]
                || self.logger == Some(*column)
                || self.messages.contains(column)
                || self.traces.contains(column)
        };
        let read: Vec<_> = (0..self.columns.len()).filter(is_read).collect();
        let mut members = Members::default();
        read.iter().for_each(|&column| members.add(&self.paths[column], column));
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(block.text());
        let mut cells = vec![&b""[..]; self.columns.len()];
        each_line(text.as_bytes(), |line| {
            let start = line.text.as_ptr().addr() - text.as_ptr().addr();
            let object = &text[start..start + line.text.len()];
            read.iter().for_each(|&column| cells[column] = b"");
            if members.read(object, &mut cells).is_ok() {
                return self.pass_on(line, &cells, rows);
            }
            let (object, mut cells) = (mended(object), vec![&b""[..]; self.columns.len()]);
            match members.read(&object, &mut cells) {
                Ok(()) => self.pass_on(line, &cells, rows),
                Err(_) if line.text.starts_with(b"#") => {}
                Err(_) => rows.unreadable(line, "there is no whole JSON object"),
            }
        })
    }

    /// A log may open with nothing but its server's messages.
    fn check(&self, block: &Block) -> Result<(), Error> {
        if self.has_addresses || self.messages.is_empty() {
            return Ok(());
        }
        let paths = paths_in(block.text().rsplit(|byte| *byte == b'\n').take(20));
        let Some(late) = Role::Field(Field::Ip).find(&plain_names(&paths)) else { return Ok(()) };
        let column = paths[late].join(".");
        Err(Error::new(format!("later records have `{column}`, which the first ones lack"))
            .help(format!("add --field ip={column}")))
    }

    fn unescape<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        let decoded = || serde_json::from_slice::<String>(&[b"\"", cell, b"\""].concat()).ok();
        cell.contains(&b'\\')
            .then(decoded)
            .flatten()
            .map_or(cell.into(), |text| text.into_bytes().into())
    }
}
