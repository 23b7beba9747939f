//! Reads a small text file from the disk.

use std::path::Path;

use crate::model::{Disk, Error, FileSystem};

pub fn read_text(path: &Path) -> Result<String, Error> {
    Disk.read_text(path)
}
