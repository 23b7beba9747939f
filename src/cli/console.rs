//! Data to standard output; notes to standard error.

use std::io::{self, ErrorKind, Write};

use ratesim::text::printable;
use ratesim::{Error, Warning};

use super::flags;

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

pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(&flags::respell(text)));
}

pub fn warn(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
}

pub fn error(error: &Error) {
    let _ = writeln!(io::stderr(), "{}", error.clone().respelled(flags::respell, flags::flag_for));
}
