//! The files of a configuration that is one file or a folder of them, and their placeholders.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ConfigFile, Excerpt, ReadOptions, Remark};
use crate::model::{Error, ErrorKind, FileSystem, without_dots};

const MAX_FILES: usize = 1_000;
const MAX_FOLDER_DEPTH: usize = 8;

/// Reads files, and remembers which.
pub struct Sources<'a> {
    pub files: &'a dyn FileSystem,
    pub paths: Vec<PathBuf>,
}

impl<'a> Sources<'a> {
    pub fn new(files: &'a dyn FileSystem) -> Self {
        Self { files, paths: Vec::new() }
    }

    pub fn read(&mut self, path: &Path) -> Result<Arc<ConfigFile>, Error> {
        let text = self.files.read_text(path)?;
        self.paths.push(path.to_owned());
        Ok(Arc::new(ConfigFile { name: without_dots(path).display().to_string(), text }))
    }

    /// Reads a file, or the files with these extensions in and under a folder, in order of name.
    pub fn read_all(
        &mut self,
        path: &Path,
        extensions: &[&str],
    ) -> Result<Vec<Arc<ConfigFile>>, Error> {
        let mut found = Vec::new();
        if self.files.is_folder(path) {
            self.find(path, extensions, 0, &mut found)?;
        } else {
            found.push(path.to_owned());
        }
        if found.is_empty() {
            let problem = format!("`{}` has no .{} file", path.display(), extensions.join(" or ."));
            return Err(Error::new(problem).help("give the file itself"));
        }
        found.iter().map(|path| self.read(path)).collect()
    }

    fn find(
        &self,
        folder: &Path,
        extensions: &[&str],
        depth: usize,
        found: &mut Vec<PathBuf>,
    ) -> Result<(), Error> {
        for path in self.files.list(folder).unwrap_or_default() {
            if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
                continue;
            }
            if depth > MAX_FOLDER_DEPTH || found.len() > MAX_FILES {
                let problem = format!(
                    "the folder has more than {MAX_FILES} files to read, or more than {MAX_FOLDER_DEPTH} levels"
                );
                return Err(Error::of(ErrorKind::TooLarge, problem).help("give a smaller folder"));
            }
            if self.files.is_folder(&path) {
                self.find(&path, extensions, depth + 1, found)?;
            } else if path.extension().is_some_and(|own| extensions.iter().any(|end| own == *end)) {
                found.push(path);
            }
        }
        Ok(())
    }
}

/// Text in which placeholders have been filled. One that has no value stays as `${NAME}`.
#[derive(Clone, Debug)]
pub struct Filled {
    pub text: String,
    pub at: Excerpt,
    /// The names that have no value.
    pub missing: Vec<String>,
}

impl Filled {
    /// Fills `${NAME}`, `${NAME:-default}`, `{{ name }}` and `{{ env "NAME" }}`.
    pub fn new(written: &str, at: &Excerpt, options: &ReadOptions) -> Self {
        let mut filled = Self { text: String::new(), at: at.clone(), missing: Vec::new() };
        let mut rest = written;
        while let Some((before, name, default, after)) = next_placeholder(rest) {
            filled.text += before;
            match options.define.get(name).map(String::as_str).or(default) {
                Some(value) => filled.text += value,
                None => {
                    filled.text += &format!("${{{name}}}");
                    filled.missing.push(name.to_owned());
                }
            }
            rest = after;
        }
        filled.text += rest;
        filled
    }

    /// The text, if nothing is missing from it.
    pub fn known(&self) -> Result<&str, Remark> {
        let Some(name) = self.missing.first() else { return Ok(&self.text) };
        let cure = format!("give it with `define.{name} = \"VALUE\"`");
        Err(self.at.remark(format!("the placeholder `{name}` has no value"), cure))
    }

    /// Reads a value. `expected` says what it must be, for the error.
    pub fn parsed<T>(
        &self,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Remark> {
        let text = self.known()?;
        parse(text).ok_or_else(|| {
            self.at.remark(format!("`{text}` cannot be used here"), format!("write {expected}"))
        })
    }
}

/// The text before a placeholder, its name and default, and the text after it.
fn next_placeholder(text: &str) -> Option<(&str, &str, Option<&str>, &str)> {
    let starts = text.match_indices('{').map(|(brace, _)| brace);
    let brace =
        starts.into_iter().find(|&at| text[..at].ends_with('$') || text[at..].starts_with("{{"))?;
    if let Some(inner) = text[brace..].strip_prefix("{{") {
        let (inside, after) = inner.split_once("}}")?;
        let (value, filter) = inside.split_once('|').unwrap_or((inside, ""));
        let name = value.trim_matches(['-', ' ']).trim_start_matches("env ");
        let default = filter.trim().strip_prefix("default");
        let default = default.map(|value| value.trim_matches(['(', ')', ' ', '"', '\'']));
        return Some((&text[..brace], name.trim_matches([' ', '"', '`', '.']), default, after));
    }
    let (inside, after) = text[brace + 1..].split_once('}')?;
    let end = inside.find([':', '-', '?']).unwrap_or(inside.len());
    let default = inside[end..].trim_start_matches(':').strip_prefix('-');
    Some((&text[..brace - 1], &inside[..end], default, after))
}
