//! What the owner of a run can ask of it, and the ways in which it ends early.

use super::recorder::Observer;
use crate::model::Error;
use crate::stats::RunStats;

/// Why a run ended early.
#[derive(Debug)]
pub enum Stop {
    Failed(Error),
    /// It outgrew its share of the memory that runs side by side have, and needs all of it.
    QueueFull,
    /// Its result is no longer wanted.
    Dropped,
}

/// A function that looks at a run now and then, and may end it.
pub type Watch<'a> = dyn Fn(&RunStats) -> Result<(), Stop> + 'a;

/// What one run keeps, and who watches it.
pub struct RunControls<'a> {
    pub keep_details: bool,
    /// How many runs take turns on this thread, and share its cache and its memory.
    pub side_by_side: usize,
    pub watch: Box<Watch<'a>>,
    pub observer: Option<&'a mut Observer<'a>>,
}
