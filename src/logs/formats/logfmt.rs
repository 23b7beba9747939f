//! Lines of `name=value` words, as Heroku's router and many Go programs write.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::syntax::{Rows, Syntax, mismatch};
use super::words::{WordColumns, Words};
use crate::logs::lines::BlockLines;
use crate::logs::query::Query;
use crate::logs::role::plain;

const MAX_UNUSED_NAMES: usize = 10_000;

#[derive(Clone)]
struct Logfmt {
    columns: Vec<String>,
    words: WordColumns,
    useful_names: Arc<BTreeSet<String>>,
    /// Names that have no column, and need none.
    unused_names: FxHashSet<Vec<u8>>,
}

fn is_logfmt(line: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        !name.is_empty() && name.iter().all(|b| b.is_ascii_alphanumeric() || b"_-.@#".contains(b))
    };
    Words(line).take(2).filter(|word| is_name(word.name)).count() == 2
}

pub fn open(sample: BlockLines, query: &Query) -> Option<Box<dyn Syntax>> {
    let (mut columns, mut words) = (Vec::new(), WordColumns::default());
    let records = sample.filter(|line| is_logfmt(line.text));
    words.learn_names(records.flat_map(|line| Words(line.text)), &mut columns);
    columns.first()?;
    let useful_names = query.useful_names.clone();
    Some(Box::new(Logfmt { columns, words, useful_names, unused_names: Default::default() }))
}

impl Logfmt {
    fn needs_column(&mut self, name: &[u8]) -> bool {
        if self.unused_names.contains(name) {
            return false;
        }
        let is_useful = self.useful_names.contains(&plain(&String::from_utf8_lossy(name)));
        if !is_useful && self.unused_names.len() < MAX_UNUSED_NAMES {
            self.unused_names.insert(name.to_vec());
        }
        is_useful
    }
}

impl Syntax for Logfmt {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn reading(&self, _: &[bool]) -> Box<dyn Syntax> {
        Box::new(self.clone())
    }

    fn parse(&mut self, lines: &mut BlockLines, rows: &mut dyn Rows) -> Option<Box<dyn Syntax>> {
        let mut cells = vec![&b""[..]; self.columns.len()];
        while let Some(line) = lines.next() {
            if !is_logfmt(line.text) {
                mismatch(lines, line, "there are no `name=value` words", rows);
                continue;
            }
            cells.fill(b"");
            for word in Words(line.text) {
                if let Some(column) = self.words.column_of(word.name) {
                    cells[column] = word.value;
                } else if self.needs_column(word.name) {
                    let mut wider = self.clone();
                    wider.words.add_name(word.name, &mut wider.columns);
                    lines.rewind();
                    return Some(Box::new(wider));
                }
            }
            rows.record(line, &cells);
        }
        None
    }

    fn mixes_in_messages(&self) -> bool {
        true
    }
}
