//! Writes a command's files all together or not at all, and never over a file of the user's.

mod ownership;
mod staged;
mod stream;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ratesim::{Draft, Error, ErrorKind, EventWriter, Scenario};

use super::console;
use ownership::{MANIFEST, Manifest};
use staged::{StagedFile, folder_of};

/// The files of one command, which stay hidden until all of them have been written.
#[must_use = "nothing is in place until `commit`"]
pub struct OutputFiles {
    /// Whether the user's own files may be replaced. An input never is.
    force: bool,
    /// Real paths that must not be written, each with the reason.
    taken: BTreeMap<PathBuf, &'static str>,
    /// The files that flags name one by one.
    single: Vec<StagedFile>,
    folders: Vec<(PathBuf, Vec<StagedFile>)>,
}

/// An `io::Error` may carry one of ours, such as that of a run which fails while its events are written.
fn cannot_write(path: &Path, cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| {
        Error::of(ErrorKind::Io, format!("cannot write `{}`: {cause}", path.display()))
            .help("choose another place, or use --no-files; earlier files are as they were")
    })
}

impl OutputFiles {
    pub fn new(inputs: &[PathBuf], force: bool) -> Self {
        let real = inputs.iter().filter_map(|input| {
            let path = if input == "-" { Path::new("/dev/stdin") } else { input };
            path.canonicalize().ok().filter(|real| real.is_file())
        });
        let taken = real.map(|path| (path, "is an input of this run")).collect();
        Self { force, taken, single: Vec::new(), folders: Vec::new() }
    }

    pub fn add_scenario(&mut self, path: &Path, draft: &Draft) -> Result<(), Error> {
        // The paths in a scenario are relative to its folder, which must exist to be resolved.
        fs::create_dir_all(folder_of(path)).map_err(|cause| cannot_write(path, cause))?;
        let toml = &draft.to_toml(folder_of(path));
        let is_ours = |path: &Path| ownership::is_unedited_scenario(path, toml);
        self.add(path, is_ours, |out| out.write_all(ownership::signed_scenario(toml).as_bytes()))
    }

    pub fn add_junit(&mut self, path: &Path, xml: &str) -> Result<(), Error> {
        self.add(path, ownership::is_junit, |out| out.write_all(xml.as_bytes()))
    }

    pub fn add_events(&mut self, path: Option<&Path>, scenario: &Scenario) -> Result<(), Error> {
        self.add_labelled_events(path, [Ok((String::new(), scenario.clone()))])
    }

    /// Each scenario comes with words to put after its policies' names.
    pub fn add_labelled_events(
        &mut self,
        path: Option<&Path>,
        scenarios: impl IntoIterator<Item = Result<(String, Scenario), Error>>,
    ) -> Result<(), Error> {
        let Some(path) = path else { return Ok(()) };
        self.add(path, ownership::is_events, |out| {
            let mut events = EventWriter::new(out)?;
            for labelled in scenarios {
                let (label, scenario) = labelled.map_err(io::Error::other)?;
                events.write(&scenario, &label)?;
            }
            events.finish()
        })
    }

    /// Makes these files the folder's results.
    pub fn add_folder(&mut self, folder: &Path, files: &[(String, Vec<u8>)]) -> Result<(), Error> {
        let _lock = staged::lock_folder(folder);
        let (earlier, manifest) = (Manifest::read(folder), Manifest::text_for(files));
        let files = files.iter().map(|(name, bytes)| (name.as_str(), &bytes[..]));
        let mut staged = Vec::new();
        for (name, bytes) in files.chain([(MANIFEST, manifest.as_bytes())]) {
            let is_ours = |path: &Path| {
                name == MANIFEST
                    || earlier.owns(name)
                    || fs::read(path).is_ok_and(|old| old == bytes)
            };
            staged.extend(self.stage(&folder.join(name), is_ours, |out| out.write_all(bytes))?);
        }
        self.folders.push((folder.to_owned(), staged));
        Ok(())
    }

    /// Moves every file into place, and removes those of the last run that this one did not replace.
    pub fn commit(self) -> Result<(), Error> {
        let _uninterrupted = staged::delay_interrupts();
        let move_all = |files: Vec<StagedFile>| {
            files.into_iter().try_for_each(|file| {
                let path = file.destination.clone();
                file.move_into_place().map_err(|cause| cannot_write(&path, cause))
            })
        };
        move_all(self.single)?;
        for (folder, files) in self.folders {
            // The manifest is read again, since another run may have finished in the meantime.
            let _lock = staged::lock_folder(&folder);
            for path in Manifest::read(&folder).unchanged() {
                if path.canonicalize().is_ok_and(|real| !self.taken.contains_key(&real)) {
                    fs::remove_file(&path).map_err(|cause| cannot_write(&path, cause))?;
                }
            }
            move_all(files)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        path: &Path,
        is_ours: impl FnOnce(&Path) -> bool,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let staged = self.stage(path, is_ours, write)?;
        self.single.extend(staged);
        Ok(())
    }

    /// Writes a hidden file beside the path. A stream is written to at once, and gives `None`.
    fn stage(
        &mut self,
        path: &Path,
        is_ours: impl FnOnce(&Path) -> bool,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Option<StagedFile>, Error> {
        let failed = |cause| cannot_write(path, cause);
        if let Some(mut stream) = stream::open(path).map_err(failed)? {
            let written = write(&mut stream).and_then(|()| stream.flush());
            return console::unless_closed(written).map(|()| None).map_err(failed);
        }
        let real = real_path(path).map_err(failed)?;
        if let Some(reason) = self.taken.insert(real.clone(), "is named for two outputs") {
            return Err(Error::new(format!("`{}` {reason}, so it is not written", path.display()))
                .help("choose another name or folder"));
        }
        if !self.force && real.metadata().is_ok_and(|facts| facts.len() > 0) && !is_ours(&real) {
            let error = Error::new(format!(
                "`{}` already exists, and ratesim did not write it or it has been edited since",
                path.display()
            ));
            return Err(error.help(
                "choose another name or folder, or add --force to replace it; no file was changed",
            ));
        }
        let (staged, mut file) = StagedFile::create(real).map_err(failed)?;
        write(&mut file).map_err(failed)?;
        Ok(Some(staged))
    }
}

/// The path with its links followed. Its folder is made if it does not exist.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder_of(path))?;
    path.canonicalize()
        .or_else(|_| Ok(folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default())))
}
