//! Builds the page's scenarios from the files that the playground may read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::files::PlaygroundFiles;
use crate::model::{AllowedFiles, Error, ErrorKind};
use crate::scenario::{Draft, Loader, LogCache, Scenario};

/// The files that one page's scenarios can name, and the logs already read from them.
#[derive(Clone)]
pub struct Workspace {
    /// The scenario's file: what its paths are relative to, and what errors call it.
    path: PathBuf,
    pub files: Arc<PlaygroundFiles>,
    dropped_sizes: BTreeMap<String, usize>,
    logs: Arc<LogCache>,
}

impl Default for Workspace {
    fn default() -> Self {
        Self {
            path: "scenario.toml".into(),
            files: Arc::default(),
            dropped_sizes: BTreeMap::new(),
            logs: Arc::default(),
        }
    }
}

impl Workspace {
    /// Builds a scenario from the disk, and allows the files that it read.
    pub fn around(path: &Path, text: &str, loader: Loader) -> Result<(Self, Scenario), Error> {
        let empty = Self::default();
        let scenario = Loader { on_log: loader.on_log, on_read: loader.on_read, ..empty.loader() }
            .one(&Draft::from_text_of(path, text)?)?;
        let given = AllowedFiles::new(scenario.inputs());
        let files = Arc::new(PlaygroundFiles { given, ..PlaygroundFiles::default() });
        Ok((Self { path: path.to_owned(), files, ..empty }, scenario))
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn add_file(
        &mut self,
        name: &str,
        bytes: Vec<u8>,
        most_files: usize,
        most_bytes: usize,
    ) -> Result<(), Error> {
        let mut sizes = self.dropped_sizes.clone();
        sizes.insert(name.to_owned(), bytes.len());
        if sizes.len() > most_files || sizes.values().sum::<usize>() > most_bytes {
            let limit = format!("{most_files} files, of {} MB in all", most_bytes >> 20);
            return Err(Error::of(ErrorKind::TooLarge, format!("the page takes up to {limit}")));
        }
        let path = self.folder().join(name);
        Arc::make_mut(&mut self.files).dropped.insert(path, bytes);
        // The file may replace a log that was read before.
        (self.dropped_sizes, self.logs) = (sizes, Arc::default());
        Ok(())
    }

    pub fn draft(&self, text: &str) -> Result<Draft, Error> {
        Ok(Draft::from_text_of(&self.path, text)?.with_files(self.files.clone()))
    }

    pub fn loader(&self) -> Loader<'_> {
        Loader { cache: Some(&self.logs), ..Loader::default() }
    }

    pub fn build(&self, text: &str) -> Result<Scenario, Error> {
        self.loader().one(&self.draft(text)?)
    }

    /// An error as the page shows it. It has a line only if that line is in the scenario's text.
    pub fn failure(&self, error: &Error) -> Value {
        let is_in_text = error.source_name().is_some_and(|name| Path::new(name) == self.path);
        json!({ "message": error.to_string(), "line": error.line().filter(|_| is_in_text) })
    }
}
