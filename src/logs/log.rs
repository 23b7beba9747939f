//! A log that has been read.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::reply::{Decisions, RecordLines};
use super::{number, redact};
use crate::model::{Column, Error, Field, Instant, Span, Warning, WarningKind, counted, thousands};

/// A log's requests as columns. There is at least one, and they are in order of arrival and then of lines.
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
    /// In a log where only some timestamps are whole seconds, which records have finer ones.
    pub is_exact: Option<Vec<bool>>,
    /// The error to give if a limit counts costs, when too many of them are blank.
    pub blank_costs: Option<Error>,
    pub decisions: Option<Decisions>,
    pub(super) lines: Arc<RecordLines>,
    pub(super) column_names: BTreeMap<Field, String>,
    pub summary: LogSummary,
}

impl Log {
    /// Says what the log's own 429s do to the results, if it has enough of them to matter.
    pub fn already_limited_warning(&self, group: &str) -> Option<Warning> {
        const SHARE_THAT_MATTERS: f64 = 0.001;
        let LogSummary { refused, records, .. } = self.summary;
        let share = refused as f64 / records as f64;
        (share >= SHARE_THAT_MATTERS).then(|| {
            let message = format!(
                "{:.1}% of the log ({} of {}) got a 429, so a limiter was already in front; clients' retries of those look like new requests, which overstates the demand and the limit that it needs; `set = \"traffic.{group}.arrivals.except.status=429\"` replays only what was let in",
                share * 100.0,
                thousands(refused),
                counted(records, "request")
            );
            Warning::new(WarningKind::AlreadyLimited, message)
        })
    }

    /// What was read, for people: one line for the whole, and then the notes.
    pub fn description(&self) -> Vec<String> {
        let summary = &self.summary;
        let mut read = format!(
            "read {} ({}) over {} from {:.0}; {} skipped",
            counted(summary.records, "record"),
            summary.format,
            (summary.last - summary.first).ceil(Span::SECOND),
            summary.first.timestamp(),
            counted(summary.skipped, "line"),
        );
        if summary.ignored > 0 {
            read += &format!("; {} with no request ignored", counted(summary.ignored, "line"));
        }
        [read].into_iter().chain(summary.notes.iter().cloned()).collect()
    }

    /// The file and line of a record, if those were kept.
    pub fn line(&self, row: usize) -> Option<(&Path, u64)> {
        self.lines.get(row)
    }

    /// The name of the column from which a wanted field was read.
    pub fn column_name(&self, field: &Field) -> Option<&str> {
        self.column_names.get(field).map(String::as_str)
    }

    /// Each record's number in the wanted column of this name, with 0 where it has none.
    pub fn named_cost(&self, name: &str) -> Result<Option<Vec<u32>>, Error> {
        let Some(Column { ids, dictionary }) = self.columns.get(&Field::named(name)) else {
            return Ok(None);
        };
        let amount = |id| match dictionary.text(id).as_bytes() {
            b"-1" => Ok(0),
            cell => number::whole(cell).ok_or_else(|| {
                Error::new(format!("in the column `{name}`, {}", redact::complaint("a cost", cell)))
                    .help("a cost is a whole number up to 4 billion")
            }),
        };
        let amounts = (0..dictionary.len()).map(amount).collect::<Result<Vec<_>, _>>()?;
        Ok(Some(ids.iter().map(|id| amounts.get(*id as usize).copied().unwrap_or(0)).collect()))
    }
}

/// What was read from the files of a log.
#[derive(Clone, Debug)]
pub struct LogSummary {
    pub format: String,
    pub records: u64,
    /// Lines that were unreadable, or had a stray date.
    pub skipped: u64,
    /// Lines that are not a client's request.
    pub ignored: u64,
    /// Records whose status is 429.
    pub refused: u64,
    pub first: Instant,
    pub last: Instant,
    /// The last digit of the time stamps.
    pub resolution: Span,
    /// The zone of the first timestamp, in seconds east of UTC.
    pub utc_offset: i32,
    /// The built-in fields that the log has columns for, wanted or not.
    pub available: Vec<Field>,
    /// Whether a few addresses forward requests for many.
    pub is_behind_proxy: bool,
    /// Which columns were used, and the first few unreadable lines.
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
}
