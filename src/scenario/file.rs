//! Reads a small text file, however its editor saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::model::Error;

const MAX_MEGABYTES: usize = 16;
const MAX_BYTES: usize = MAX_MEGABYTES << 20;

/// UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| {
            Error::new(format!("cannot read `{name}`: {cause}")).help("check the path")
        })?;
    if bytes.len() > MAX_BYTES {
        return Err(Error::new(format!("`{name}` is over the limit of {MAX_MEGABYTES} MB"))
            .help("check that it is a scenario or a configuration, and not a log"));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(Error::new(format!("`{name}` is not text"))
            .help("save it as UTF-8, or as UTF-16 with a byte-order mark"));
    }
    Ok(text.into_owned())
}
