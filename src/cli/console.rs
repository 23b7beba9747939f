//! Data to standard output; notes to standard error.

use std::io::{self, ErrorKind, Write};

use serde_json::Value;

use super::arguments::Format;
use crate::model::{Error, printable};
use crate::report::{Block, csv, json, terminal};

/// A reader that has gone, as `head` does, is no fault.
pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|cause| if cause.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) })
}

pub fn print(text: &str) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    let written = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    unless_closed(written)
        .map_err(|cause| Error::new(format!("cannot write to standard output: {cause}")))
}

/// For an answer that is one record.
pub fn answer(format: Format, blocks: &[Block], object: &Value) -> Result<(), Error> {
    print(&match format {
        Format::Table => terminal::render(blocks),
        Format::Json => json::text(object),
        Format::Csv => csv::records(&[csv::flattened(object)]),
    })
}

pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
}

pub fn error(error: &Error) {
    let _ = writeln!(io::stderr(), "{error}");
}
