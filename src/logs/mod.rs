//! Bytes to compact request records, one format a file.

mod addresses;
mod blocks;
mod cells;
mod chunk;
mod clock;
mod column_facts;
mod connections;
mod dates;
mod document;
mod durations;
mod envelope;
mod file;
mod formats;
mod interner;
mod join;
mod layout;
mod lines;
mod log;
mod merge;
mod notices;
mod number;
mod plan;
mod proxy;
mod query;
mod recognise;
mod records;
mod redact;
mod reply;
mod role;
mod screen;
mod settings;
mod skips;
mod survey;
mod timing;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub use log::{Log, LogSummary};
pub use query::Wanted;
pub use reply::{Decisions, LoggedDecision, LoggedReply};
pub use settings::{Allowance, LogSettings};

use crate::model::{Error, FileSystem};
use join::JoinTable;
use query::Query;

/// Reads the files of a log. `on_read` is told how many more bytes of the files, as stored, have been read.
pub fn read(
    settings: &LogSettings,
    wanted: &Wanted,
    files: &dyn FileSystem,
    on_read: &(dyn Fn(u64) + Sync),
) -> Result<Log, Error> {
    let mut seen = BTreeSet::new();
    let real = |path: &PathBuf| files.real_path(path).unwrap_or_else(|_| path.clone());
    if let Some(twice) = settings.files.iter().find(|path| !seen.insert(real(path))) {
        let error = Error::new(format!("`{}` is given twice", twice.display()));
        return Err(error.help("name it once, or each of its requests would count twice"));
    }
    let join = settings.join.as_ref().map(|path| JoinTable::read(files, path, &wanted.fields));
    let join = join.transpose()?;
    let query = Query::new(settings, wanted, join.as_ref().map(|join| &join.key))?;
    let mut merged = merge::Merged::new(&query, join.as_ref());
    // Reading in the order of names settles ties between files, whatever order they were given in.
    for path in BTreeSet::from_iter(&settings.files) {
        file::read_into(&mut merged, files, path, on_read)?;
    }
    let mut log = merged.finish()?;
    connections::mark_new_connections(&mut log, wanted);
    Ok(log)
}
