//! Bytes to compact request records, one format a file.

mod addresses;
mod blocks;
mod cells;
mod chunk;
mod clock;
mod dates;
mod file;
mod formats;
mod interner;
mod layout;
mod merge;
mod number;
mod order;
mod proxy;
mod reply;
mod role;
mod settings;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub use reply::{Decisions, LoggedDecision, LoggedReply};
pub use settings::{Allowance, LogSettings};

use crate::model::{Column, Error, Field, Instant, Span};

/// What to keep of each record, beside its time, client and cost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    pub fields: BTreeSet<Field>,
    /// Those of `fields` that the log may lack.
    pub optional: BTreeSet<Field>,
    pub decisions: bool,
    /// Whether to keep how long each request took.
    pub durations: bool,
    /// Whether to keep each record's file and line.
    pub lines: bool,
    pub hints: FormatHints,
}

/// What a server's configuration says about how it writes its log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FormatHints {
    /// Format strings of nginx, Apache or Envoy, which are tried before the known formats.
    pub formats: Vec<String>,
    /// The request headers that each HAProxy frontend captures, in order.
    pub captured_headers: BTreeMap<String, Vec<String>>,
}

/// At least one record, in order of arrival and then of lines.
#[derive(Debug)]
pub struct Log {
    pub times: Vec<Instant>,
    /// The account, else the address.
    pub clients: Column,
    /// Whether any record names no client.
    pub has_nameless: bool,
    /// Those of the wanted fields that the log has.
    pub columns: BTreeMap<Field, Column>,
    pub costs: Option<Vec<u32>>,
    /// How long each request took, if that was wanted and the log says it in a known unit.
    pub durations: Option<Vec<Span>>,
    pub decisions: Option<Decisions>,
    pub summary: LogSummary,
}

impl Log {
    /// The file and line of a record, if those were kept.
    pub fn line(&self, row: usize) -> Option<(&std::path::Path, u64)> {
        Some(self.decisions.as_ref()?.line(row))
    }

    /// Each record's number in the wanted column of this name, with 0 where it has none.
    pub fn named_cost(&self, name: &str) -> Result<Option<Vec<u32>>, Error> {
        let Some(Column { ids, dictionary }) = self.columns.get(&Field::named(name)) else {
            return Ok(None);
        };
        let amount = |id| match dictionary.text(id).as_bytes() {
            b"-1" => Ok(0),
            cell => number::whole(cell).ok_or_else(|| {
                Error::new(format!("in the column `{name}`, {}", cells::complaint("a cost", cell)))
                    .help("a cost is a whole number up to 4 billion")
            }),
        };
        let amounts = (0..dictionary.len()).map(amount).collect::<Result<Vec<_>, _>>()?;
        Ok(Some(ids.iter().map(|id| amounts.get(*id as usize).copied().unwrap_or(0)).collect()))
    }
}

#[derive(Clone, Debug)]
pub struct LogSummary {
    pub format: String,
    pub records: u64,
    pub skipped: u64,
    pub first: Instant,
    pub last: Instant,
    /// The last digit of the time stamps.
    pub resolution: Span,
    /// The first few unreadable lines, and what was assumed.
    pub notes: Vec<String>,
}

/// `on_read` is told how many more bytes of the files, as stored, have been read.
pub fn read(
    settings: &LogSettings,
    wanted: &Wanted,
    files: &dyn crate::model::FileSystem,
    on_read: &(dyn Fn(u64) + Sync),
) -> Result<Log, Error> {
    let mut seen = BTreeSet::new();
    let real = |path: &PathBuf| files.real_path(path).unwrap_or_else(|_| path.clone());
    if let Some(twice) = settings.files.iter().find(|path| !seen.insert(real(path))) {
        let error = Error::new(format!("`{}` is given twice", twice.display()));
        return Err(error.help("name it once, or each of its requests would count twice"));
    }
    let mut merged = merge::Merged::new(settings, wanted);
    for path in &settings.files {
        file::read_into(&mut merged, files, path, on_read)?;
    }
    merged.finish()
}
