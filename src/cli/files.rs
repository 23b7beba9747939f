//! Writes a command's files all together or not at all, and never over what it read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::console;
use super::input::folder_of;
use ratesim::{Error, EventWriter, Scenario};

/// Lists the size and name of each file that the last run wrote in a folder.
const MANIFEST: &str = ".ratesim-files";

pub enum Fault {
    Writing(io::Error),
    Running(Error),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        cause.downcast().map_or_else(Self::Writing, Self::Running)
    }
}

#[must_use = "nothing is in place until `commit`"]
pub struct Files {
    /// Real paths that must not be written, each with the reason.
    taken: Vec<(PathBuf, &'static str)>,
    staged: Vec<(TempPath, PathBuf)>,
    stale: Vec<PathBuf>,
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    let error = Error::new(format!("cannot write `{}`: {cause}", path.display()));
    error.help("choose another place, or use --no-files; earlier files are as they were")
}

impl Files {
    pub fn sparing(inputs: &[PathBuf]) -> Self {
        let real = inputs.iter().filter_map(|input| {
            Path::new(if input == "-" { "/dev/stdin".as_ref() } else { input.as_os_str() })
                .canonicalize()
                .ok()
        });
        Self {
            taken: real
                .filter(|path| path.is_file())
                .map(|path| (path, "is an input of this run"))
                .collect(),
            staged: Vec::new(),
            stale: Vec::new(),
        }
    }

    pub fn add_with(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<(), Fault>,
    ) -> Result<(), Error> {
        self.stage(path, write).or_else(|fault| match fault {
            Fault::Writing(cause) => {
                console::unless_closed(Err(cause)).map_err(|cause| cannot_write(path, &cause))
            }
            Fault::Running(error) => Err(error),
        })
    }

    fn stage(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if path == "-" || path == "/dev/stdout" {
            return write(&mut io::stdout().lock());
        }
        // A pipe or a device cannot be replaced, and a folder gives its own error.
        if path.metadata().is_ok_and(|facts| !facts.is_file()) {
            return write(&mut File::create(path)?);
        }
        fs::create_dir_all(folder_of(path))?;
        let real = path.canonicalize().or_else(|_| {
            Ok::<_, io::Error>(
                folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default()),
            )
        })?;
        if let Some((_, reason)) = self.taken.iter().find(|(taken, _)| *taken == real) {
            return Err(Fault::Running(
                Error::new(format!("`{}` {reason}, so it is not written", path.display()))
                    .help("choose another name or folder"),
            ));
        }
        let mut file = tempfile::Builder::new()
            .prefix(".ratesim-")
            .make_in(folder_of(&real), |path| File::create_new(path))?;
        if let Ok(earlier) = real.metadata() {
            file.as_file().set_permissions(earlier.permissions())?;
        }
        write(file.as_file_mut())?;
        self.taken.push((real.clone(), "is named for two outputs"));
        self.staged.push((file.into_temp_path(), real));
        Ok(())
    }

    /// Each scenario comes with words to put after its policies' names.
    pub fn add_events<'a>(
        &mut self,
        path: Option<&Path>,
        scenarios: impl IntoIterator<Item = (String, &'a Scenario)>,
    ) -> Result<(), Error> {
        let Some(path) = path else { return Ok(()) };
        self.add_with(path, |out| {
            let mut events = EventWriter::new(out)?;
            for (label, scenario) in scenarios {
                events.write(scenario, &label)?;
            }
            Ok(events.finish()?)
        })
    }

    /// Makes these the folder's results. What an earlier run wrote there, and nobody has changed, goes.
    pub fn add_folder(&mut self, folder: &Path, files: &[(String, Vec<u8>)]) -> Result<(), Error> {
        let earlier = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
        for (size, name) in earlier.lines().filter_map(|line| line.split_once(' ')) {
            let path = folder.join(name);
            let is_as_written = path
                .symlink_metadata()
                .is_ok_and(|facts| facts.is_file() && facts.len().to_string() == size);
            if is_as_written
                && Path::new(name).file_name() == Some(name.as_ref())
                && files.iter().all(|(new, _)| new != name)
            {
                self.stale.push(path);
            }
        }
        let manifest: String =
            files.iter().map(|(name, bytes)| format!("{} {name}\n", bytes.len())).collect();
        let all = [(MANIFEST, manifest.as_bytes())]
            .into_iter()
            .chain(files.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])));
        all.into_iter().try_for_each(|(name, bytes)| {
            self.add_with(&folder.join(name), |out| Ok(out.write_all(bytes)?))
        })
    }

    pub fn commit(self) -> Result<(), Error> {
        let is_taken = |path: &Path| {
            path.canonicalize().is_ok_and(|real| self.taken.iter().any(|(taken, _)| *taken == real))
        };
        for path in self.stale.iter().filter(|path| !is_taken(path)) {
            fs::remove_file(path).map_err(|cause| cannot_write(path, &cause))?;
        }
        self.staged.into_iter().try_for_each(|(file, path)| {
            file.persist(&path).map_err(|fault| cannot_write(&path, &fault.error))
        })
    }
}
