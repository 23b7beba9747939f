//! The files that the playground may read.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::model::{AllowedFiles, FileSystem, MemoryFiles};

/// The files that were dropped on the page, and behind them those that `serve` was started with.
#[derive(Clone, Debug, Default)]
pub struct PlaygroundFiles {
    pub dropped: MemoryFiles,
    pub given: AllowedFiles,
}

impl PlaygroundFiles {
    fn first<'a, T>(&'a self, ask: impl Fn(&'a dyn FileSystem) -> io::Result<T>) -> io::Result<T> {
        ask(&self.dropped).or_else(|_| ask(&self.given)).map_err(|cause| match cause.kind() {
            io::ErrorKind::PermissionDenied => {
                io::Error::other("the playground does not have it, so drop it on the page")
            }
            _ => cause,
        })
    }
}

impl FileSystem for PlaygroundFiles {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send + '_>> {
        self.first(|files| files.open(path))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        self.first(|files| files.list(folder))
    }

    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.first(|files| files.real_path(path))
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        self.given.link_target(path)
    }
}
