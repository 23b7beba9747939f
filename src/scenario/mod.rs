//! TOML, one-line policies, configurations and `--set`, validated once into types that cannot be wrong.

mod adjustable;
mod baseline;
mod builder;
mod configs;
mod decode;
mod document;
mod draft;
mod examples;
mod expectation;
mod loader;
mod log_checks;
mod one_line;
mod path;
mod plan;
mod saving;
mod schema;
mod services;
mod tree;
mod warnings;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use builder::ScenarioBuilder;
pub use draft::{Draft, HIDDEN};
pub use examples::{EXAMPLES, Example};
pub use expectation::{Comparison, Expectation};
pub use loader::{Loader, LogCache};
pub use schema::schema;

use crate::engine::Policy;
use crate::import::ConfiguredPolicy;
use crate::model::{Error, Warning};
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
    /// By policy, for those that come from a proxy's configuration.
    pub(crate) configs: Vec<Option<ConfiguredPolicy>>,
    pub(crate) expectations: Vec<Expectation>,
    /// What was read from logs and configs.
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<Warning>,
    warning_messages: OnceLock<Vec<String>>,
    /// Every file that was read.
    pub(crate) inputs: Vec<PathBuf>,
}

impl Scenario {
    /// Reads and checks a scenario file, with the logs and configs that it names.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Draft::from_file(path)?.build()
    }

    /// Checks a scenario's text. Paths in it are relative to the current folder.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Draft::from_toml(text)?.build()
    }

    /// Settings that are allowed, but that have no effect or may mislead.
    pub fn warnings(&self) -> &[String] {
        self.warning_messages.get_or_init(|| self.warnings.iter().map(Warning::to_string).collect())
    }

    /// The same warnings, each with its kind.
    pub fn typed_warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// A few lines that say what was read from logs and configurations, and how it was understood.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Every file that was read.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// Whether another seed could give other results.
    pub(crate) fn is_random(&self) -> bool {
        self.traffic.is_random() || self.policies.iter().any(Policy::is_random)
    }
}
