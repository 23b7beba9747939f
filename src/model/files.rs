//! The one way in which scenarios, configurations and logs are read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Error, ErrorKind};

const MAX_TEXT_MEGABYTES: usize = 16;

/// A place that files are read from, such as the [`Disk`] or [`MemoryFiles`].
pub trait FileSystem: Debug + Send + Sync {
    /// Opens a file to read its bytes.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send + '_>>;

    /// The paths of what a folder holds, sorted. It is an error if `folder` is not a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>>;

    /// The one name of an existing file or folder, with links followed.
    fn real_path(&self, path: &Path) -> io::Result<PathBuf>;

    /// What a symbolic link points to, even if that does not exist.
    fn link_target(&self, _path: &Path) -> Option<PathBuf> {
        None
    }

    /// Whether the path names a folder.
    fn is_folder(&self, path: &Path) -> bool {
        self.list(path).is_ok()
    }

    /// Reads a file of at most 16 MB that is UTF-8, or UTF-16 with a byte-order mark.
    fn read_text(&self, path: &Path) -> Result<String, Error> {
        let (name, most) = (path.display(), MAX_TEXT_MEGABYTES << 20);
        let mut bytes = Vec::new();
        self.open(path)
            .and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| {
                Error::of(ErrorKind::Io, format!("cannot read `{name}`: {cause}"))
                    .help("check the path")
            })?;
        if bytes.len() > most {
            let problem = format!("`{name}` is over the limit of {MAX_TEXT_MEGABYTES} MB");
            return Err(Error::of(ErrorKind::TooLarge, problem)
                .help("check that it is a scenario or a configuration, and not a log"));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            return Err(Error::new(format!("`{name}` is not text"))
                .help("save it as UTF-8, or as UTF-16 with a byte-order mark"));
        }
        Ok(text.into_owned())
    }
}

/// The machine's own files. The path `-` is standard input.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

/// An empty path is the current folder, as `Path::parent` gives it.
fn or_current(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

impl FileSystem for Disk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let entries = fs::read_dir(or_current(folder))?;
        let paths = entries.map(|entry| Ok(folder.join(entry?.file_name())));
        Ok(paths.collect::<io::Result<BTreeSet<_>>>()?.into_iter().collect())
    }

    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        or_current(path).canonicalize()
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        path.read_link().ok()
    }

    fn is_folder(&self, path: &Path) -> bool {
        or_current(path).is_dir()
    }
}

/// Files that are held in memory, so that a scenario runs without a disk.
///
/// ```
/// use std::sync::Arc;
/// use ratesim::{Draft, MemoryFiles, Metric};
///
/// let mut files = MemoryFiles::default();
/// files.insert("a.csv", "time,ip\n1790000000.1,10.0.0.1\n1790000000.2,10.0.0.1\n");
/// let mut draft = Draft::from_logs(["a.csv"]).with_files(Arc::new(files));
/// let results = draft.policy("token-bucket 1/s")?.build()?.run()?;
/// assert_eq!(results.rows()[0].value(&Metric::Rejected), Some(1.0));
/// # Ok::<(), ratesim::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MemoryFiles(BTreeMap<PathBuf, Arc<Vec<u8>>>);

impl MemoryFiles {
    /// Adds a file, or replaces the one at that path.
    pub fn insert(&mut self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) {
        self.0.insert(without_dots(path.as_ref()), Arc::new(bytes.into()));
    }
}

/// The path with `.` and `name/..` taken out, without asking any disk.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    plain
}

fn not_found() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "there is no such file here")
}

impl FileSystem for MemoryFiles {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(self.0.get(&without_dots(path)).ok_or_else(not_found)?.as_slice()))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let plain = without_dots(folder);
        let names = self.0.keys().filter_map(|file| file.strip_prefix(&plain).ok()?.iter().next());
        let mut paths: Vec<_> = names.map(|name| folder.join(name)).collect();
        paths.dedup();
        if paths.is_empty() { Err(not_found()) } else { Ok(paths) }
    }

    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        let plain = without_dots(path);
        self.0.keys().any(|file| file.starts_with(&plain)).then_some(plain).ok_or_else(not_found)
    }
}

/// The disk, with every file but the listed ones out of reach.
#[derive(Clone, Debug, Default)]
pub struct AllowedFiles(BTreeSet<PathBuf>);

impl AllowedFiles {
    /// Allows these files, such as the [`inputs`](crate::Scenario::inputs) of a scenario.
    pub fn new(files: &[PathBuf]) -> Self {
        let names = |file: &PathBuf| {
            // A link's own name stays listed in its folder, beside the file that it points to.
            let beside = || Some(Disk.real_path(file.parent()?).ok()?.join(file.file_name()?));
            [Disk.real_path(file).ok(), beside()]
        };
        Self(files.iter().flat_map(names).flatten().collect())
    }

    /// Says the same of a file that is missing and of one that is not allowed.
    fn reach(&self, path: &Path) -> io::Result<PathBuf> {
        let is_allowed = |real: &PathBuf| self.0.iter().any(|file| file.starts_with(real));
        Disk.real_path(path).ok().filter(|real| path != "-" && is_allowed(real)).ok_or_else(|| {
            let problem = "only the files that were given at the start can be read here";
            io::Error::new(io::ErrorKind::PermissionDenied, problem)
        })
    }
}

impl FileSystem for AllowedFiles {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send + '_>> {
        Disk.open(&self.reach(path)?)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        self.reach(folder)?;
        let is_allowed = |path: &PathBuf| self.reach(path).is_ok();
        Ok(Disk.list(folder)?.into_iter().filter(is_allowed).collect())
    }

    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.reach(path)
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        self.reach(path.parent()?).ok().and_then(|_| Disk.link_target(path))
    }
}
