//! Adds the columns of a CSV file to the records that match its first column.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::blocks::Blocks;
use super::cells::{present, usual_spelling};
use super::formats::table;
use super::redact;
use super::role::{Role, plain};
use crate::model::{Column, Dictionary, Error, ErrorKind, Field, FileSystem, Place};

const MAX_MEGABYTES: usize = 256;

/// A table of facts about accounts, addresses or any other field.
pub struct JoinTable {
    pub name: String,
    /// The field that the first column holds.
    pub key: Field,
    pub header: Place,
    pub columns: Vec<String>,
    /// Each row's key. Its id is the row's position.
    keys: Dictionary,
    /// The wanted fields that the other columns give, by row.
    fields: BTreeMap<Field, (Vec<u32>, Dictionary)>,
}

fn field_called(name: &str) -> Field {
    match Role::with_own_name(name) {
        Some(Role::Field(field)) => field,
        _ => Field::named(name),
    }
}

impl JoinTable {
    pub fn read(
        files: &dyn FileSystem,
        path: &Path,
        wanted: &BTreeSet<Field>,
    ) -> Result<Self, Error> {
        let name = path.display().to_string();
        let mut blocks = Blocks::open(files, path, &name, &|_| ())?;
        let text = blocks.peek((MAX_MEGABYTES << 20) + 1)?;
        if text.len() > MAX_MEGABYTES << 20 {
            let problem = format!("`{name}` is over the limit of {MAX_MEGABYTES} MB for a join");
            return Err(Error::of(ErrorKind::TooLarge, problem)
                .help("remove the columns that no policy reads"));
        }
        let mut rows = rows(text);
        let place = |line: u64, cells: &[String]| {
            Place::line(&name, line as usize, &redact::line(cells.join(",").as_bytes()))
        };
        let Some((line, columns)) =
            rows.find(|(_, cells)| cells.iter().filter(|it| !it.is_empty()).count() > 1)
        else {
            return Err(Error::new(format!("`{name}` has no header with two columns or more"))
                .help(
                    "start it with the field to match and the columns to add, as in account,tier",
                ));
        };
        let named = || columns.iter().filter(|column| !column.is_empty());
        if let Some(twice) =
            named().find(|column| named().filter(|other| other == column).count() > 1)
        {
            let error = Error::new(format!("there are two columns called `{twice}`"));
            return Err(error.at(place(line, &columns)).help("rename or remove one"));
        }
        let is_for = |field: &Field, column: &String| {
            field_called(column) == *field || plain(&field.to_string()) == plain(column)
        };
        // The account names the client, so it is taken even if no policy reads it.
        let mut fields: Vec<_> = (wanted.iter().chain([&Field::Account]))
            .filter_map(|field| {
                let position = 1 + columns[1..].iter().position(|column| is_for(field, column))?;
                Some((field.clone(), position, Vec::new(), Dictionary::default()))
            })
            .collect();
        let (key, mut keys) = (field_called(&columns[0]), Dictionary::default());
        let mut lines = Vec::new();
        for (line, cells) in rows.filter(|(_, cells)| !cells[0].is_empty() && *cells != columns) {
            let row = keys.intern(&usual_spelling(&cells[0]).unwrap_or_else(|| cells[0].clone()));
            let shown = if key.is_secret() { &["…".to_owned()][..] } else { &cells };
            if cells.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
                let problem = format!(
                    "this row has {} cells, and the header has {}",
                    cells.len(),
                    columns.len()
                );
                return Err(Error::new(problem)
                    .at(place(line, shown))
                    .help("put double quotes around a cell that holds the delimiter"));
            }
            if let Some(earlier) = lines.get(row as usize) {
                return Err(Error::new(format!(
                    "this `{}` is already on line {earlier}",
                    columns[0]
                ))
                .at(place(line, shown))
                .help("keep one row for each, since a request can match only one"));
            }
            lines.push(line);
            for (_, position, ids, texts) in &mut fields {
                let cell = cells.get(*position).filter(|cell| !cell.is_empty());
                ids.push(cell.map_or(Column::ABSENT, |cell| texts.intern(cell)));
            }
        }
        let fields =
            fields.into_iter().map(|(field, _, ids, texts)| (field, (ids, texts))).collect();
        Ok(Self { header: place(line, &columns), name: name.clone(), key, columns, keys, fields })
    }

    pub fn gives(&self, field: &Field) -> bool {
        self.fields.contains_key(field)
    }

    /// Adds the fields to a log's, and counts the records that matched. Where the table has no
    /// value, a record keeps its own.
    pub fn apply(&self, keys: &Column, columns: &mut BTreeMap<Field, Column>) -> u64 {
        let row_of: Vec<_> =
            (0..keys.dictionary.len()).map(|id| self.keys.find(keys.dictionary.text(id))).collect();
        let rows = || keys.ids.iter().map(|id| row_of.get(*id as usize).copied().flatten());
        for (field, (ids, texts)) in &self.fields {
            let ids = rows().map(|row| row.map_or(Column::ABSENT, |row| ids[row as usize]));
            let joined =
                Column { ids: Arc::new(ids.collect()), dictionary: Arc::new(texts.clone()) };
            let own = columns.remove(field);
            columns.insert(field.clone(), joined.or(&own.unwrap_or_default()));
        }
        rows().flatten().count() as u64
    }
}

/// Each row with its line, split by whichever delimiter the first lines have most of.
fn rows(text: &[u8]) -> impl Iterator<Item = (u64, Vec<String>)> {
    let start = &text[..text.len().min(4_096)];
    let uses = |delimiter: &u8| {
        start.split(|byte| *byte == b'\n').filter(|line| line.contains(delimiter)).count()
    };
    let delimiter = b",|\t;".iter().copied().max_by_key(uses).unwrap_or(b',');
    table::reader(text, delimiter).into_byte_records().map_while(Result::ok).map(|record| {
        let cell = |cell| String::from_utf8_lossy(present(table::unquoted(cell))).trim().to_owned();
        (record.position().map_or(1, csv::Position::line), record.iter().map(cell).collect())
    })
}
