//! Files that are written under a hidden name and then moved into place.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

/// Every hidden file that has been made, so that Ctrl-C can remove them.
static HIDDEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// A hidden file beside its destination. It is removed if it is dropped.
pub struct StagedFile {
    hidden: TempPath,
    pub destination: PathBuf,
}

impl StagedFile {
    /// Makes an empty file, with the permissions of the one that it will replace.
    pub fn create(destination: PathBuf) -> io::Result<(Self, File)> {
        #[cfg(unix)]
        clean_up_on_signal();
        let mut all_hidden = delay_interrupts();
        let (file, hidden) = tempfile::Builder::new()
            .prefix(".ratesim-")
            .make_in(folder_of(&destination), |path| File::create_new(path))?
            .into_parts();
        all_hidden.insert(hidden.to_path_buf());
        if let Ok(earlier) = fs::metadata(&destination) {
            file.set_permissions(earlier.permissions())?;
        }
        Ok((Self { hidden, destination }, file))
    }

    pub fn move_into_place(self) -> io::Result<()> {
        self.hidden.persist(&self.destination).map_err(|fault| fault.error)
    }
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Ctrl-C takes effect only once the guard is dropped.
pub fn delay_interrupts() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    HIDDEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits until no other run is changing the folder, and keeps them out until the file is dropped.
/// It gives `None` on a system that cannot lock a folder.
pub fn lock_folder(folder: &Path) -> Option<File> {
    let handle = File::open(folder).ok()?;
    handle.lock().ok()?;
    Some(handle)
}

#[cfg(unix)]
fn clean_up_on_signal() {
    use signal_hook::consts::{SIGINT, SIGTERM};

    static STARTED: std::sync::Once = std::sync::Once::new();
    STARTED.call_once(|| {
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else {
            return;
        };
        std::thread::spawn(move || {
            for signal in signals.forever() {
                let all_hidden = delay_interrupts();
                all_hidden.iter().for_each(|path| drop(fs::remove_file(path)));
                drop(signal_hook::low_level::emulate_default_handler(signal));
            }
        });
    });
}
