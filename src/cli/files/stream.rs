//! Destinations that are written to and never replaced: pipes, devices and open descriptors.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::staged::folder_of;

/// Opens the path if it is a stream, and gives `None` if it is an ordinary file or does not exist.
pub fn open(path: &Path) -> io::Result<Option<Box<dyn Write>>> {
    // Opening one of our own streams again would give it a second position in its file.
    if path == "-" || is_same_file(path, "/dev/stdout") {
        return Ok(Some(Box::new(io::stdout().lock())));
    }
    if is_same_file(path, "/dev/stderr") {
        return Ok(Some(Box::new(io::stderr())));
    }
    let is_descriptor = is_same_file(folder_of(path), "/dev/fd");
    // A folder is opened too, so that it gives its own error.
    if is_descriptor || path.metadata().is_ok_and(|facts| !facts.is_file()) {
        return Ok(Some(Box::new(File::options().append(true).open(path)?)));
    }
    Ok(None)
}

#[cfg(unix)]
fn is_same_file(path: &Path, other: &str) -> bool {
    use std::os::unix::fs::MetadataExt;

    let identity = |path: &Path| path.metadata().ok().map(|facts| (facts.dev(), facts.ino()));
    identity(path).is_some() && identity(path) == identity(other.as_ref())
}

#[cfg(not(unix))]
fn is_same_file(path: &Path, other: &str) -> bool {
    path == other
}
