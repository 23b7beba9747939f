//! Bars on standard error, when that is a terminal and the work takes a while.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use ratesim::{Loader, Progress, RunOptions};

const PATIENCE: Duration = Duration::from_millis(300);

struct Bar {
    bar: ProgressBar,
    /// Until it is shown.
    hidden_since: Mutex<Option<Instant>>,
}

impl Bar {
    fn new(template: &str) -> Option<Self> {
        let style = ProgressStyle::with_template(template)
            .expect("the template is valid")
            .progress_chars("=> ");
        let bar = ProgressBar::hidden().with_style(style).with_finish(ProgressFinish::AndClear);
        bar.set_length(0);
        std::io::stderr()
            .is_terminal()
            .then(|| Self { bar, hidden_since: Mutex::new(Some(Instant::now())) })
    }
}

impl Progress for Bar {
    fn expect(&self, more: u64) {
        self.bar.inc_length(more);
    }

    fn advance(&self, done: u64) {
        self.bar.inc(done);
        if self
            .hidden_since
            .try_lock()
            .is_ok_and(|mut since| since.take_if(|since| since.elapsed() > PATIENCE).is_some())
        {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}

pub fn reading<T>(work: impl FnOnce(Loader) -> T) -> T {
    let Some(bar) = Bar::new("reading [{wide_bar}] {bytes}") else {
        return work(Loader::default());
    };
    let on_log = |files: &[PathBuf]| {
        bar.expect(
            files.iter().filter_map(|file| file.metadata().ok()).map(|facts| facts.len()).sum(),
        )
    };
    work(Loader {
        on_log: Some(&on_log),
        on_read: Some(&|bytes| bar.advance(bytes)),
        ..Loader::default()
    })
}

pub fn simulating<T>(details: bool, work: impl FnOnce(&RunOptions) -> T) -> T {
    let bar = Bar::new("simulating [{wide_bar}] {percent}%");
    work(&RunOptions {
        details,
        progress: bar.as_ref().map(|bar| bar as _),
        ..RunOptions::default()
    })
}
