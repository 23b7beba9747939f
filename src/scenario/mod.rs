//! TOML, one-line policies, nginx.conf and `--set`, validated once into types that cannot be wrong.

mod expectation;

use std::path::PathBuf;
use std::sync::Arc;

pub use expectation::{Comparison, Expectation};

use crate::engine::Policy;
use crate::traffic::Traffic;

/// The name of the row that covers every group.
pub const ALL_TRAFFIC: &str = "all";

/// Traffic and the policies to try on it, checked and ready to run.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub(crate) description: Option<String>,
    pub(crate) seed: u64,
    pub(crate) runs: u32,
    pub(crate) traffic: Arc<Traffic>,
    pub(crate) policies: Vec<Policy>,
    pub(crate) expectations: Vec<Expectation>,
    /// What was read from logs and configs.
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// Every file that was read.
    pub(crate) inputs: Vec<PathBuf>,
}
