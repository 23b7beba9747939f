//! One JSON object a line, as nginx, Caddy, Traefik, Kong, Envoy and the cloud providers write.

mod members;
mod shape;
mod text;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::syntax::{Rows, Syntax, mismatch};
use crate::logs::lines::{BlockLines, Line};
use crate::logs::query::Query;
use members::{Members, NewColumn};
use shape::Shapes;
use text::mended;
pub use text::unescape;

const MAX_COLUMNS: usize = 2_000;

struct Json {
    /// Each member's path, joined by dots.
    columns: Vec<String>,
    useful_names: Arc<BTreeSet<String>>,
    used: Vec<usize>,
    members: Members,
    shapes: Shapes,
}

pub fn open(sample: BlockLines, query: &Query) -> Option<Box<dyn Syntax>> {
    let columns = column_names(sample);
    columns.first()?;
    Some(Json::boxed(columns, &[], &query.useful_names))
}

/// The paths of all the members in these lines.
pub fn column_names<'a>(lines: impl Iterator<Item = Line<'a>>) -> Vec<String> {
    let mut paths = IndexSet::new();
    for line in lines.filter(|line| line.text.starts_with(b"{")) {
        members::each_path(&mended(line.text), &mut |path| {
            if paths.len() < MAX_COLUMNS && !paths.contains(path) {
                paths.insert(path.to_owned());
            }
        });
    }
    paths.into_iter().collect()
}

impl Json {
    fn boxed(columns: Vec<String>, used: &[bool], useful: &Arc<BTreeSet<String>>) -> Box<Self> {
        Box::new(Self {
            members: Members::new(&columns, used, useful.clone()),
            used: (0..used.len()).filter(|column| used[*column]).collect(),
            useful_names: useful.clone(),
            shapes: Shapes::default(),
            columns,
        })
    }

    /// Fills `cells`, and says whether the line is an object.
    #[inline]
    fn read<'a>(&mut self, line: &'a [u8], cells: &mut [&'a [u8]]) -> Result<bool, NewColumn> {
        if self.shapes.read(line, cells, &self.used, &mut self.members) {
            return Ok(true);
        }
        self.used.iter().for_each(|column| cells[*column] = b"");
        let Some(values) = self.members.values_in(line)? else { return Ok(false) };
        for value in &values {
            self.members.fill(value.member, &line[value.range.clone()], cells)?;
        }
        self.shapes.learn(line, values);
        Ok(true)
    }
}

impl Syntax for Json {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn reading(&self, used: &[bool]) -> Box<dyn Syntax> {
        Self::boxed(self.columns.clone(), used, &self.useful_names)
    }

    fn parse(&mut self, lines: &mut BlockLines, rows: &mut dyn Rows) -> Option<Box<dyn Syntax>> {
        let mut cells = vec![&b""[..]; self.columns.len()];
        while let Some(line) = lines.next() {
            match self.read(line.text, &mut cells) {
                Ok(true) => rows.record(line, &cells),
                Ok(false) if line.text.starts_with(b"{") => {
                    rows.unreadable(line, "the JSON object is cut off or damaged");
                }
                Ok(false) => mismatch(lines, line, "there is no whole JSON object", rows),
                Err(NewColumn(name)) => {
                    lines.rewind();
                    let mut columns: IndexSet<_> = self.columns.iter().cloned().collect();
                    columns.insert(name);
                    columns.extend(column_names([line].into_iter()));
                    return Some(Self::boxed(Vec::from_iter(columns), &[], &self.useful_names));
                }
            }
        }
        None
    }

    fn mixes_in_messages(&self) -> bool {
        true
    }

    fn unescape<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        unescape(cell)
    }
}
