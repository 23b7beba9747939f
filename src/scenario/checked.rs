//! A scenario that has been checked, and whose files have been read.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::expectation::Expectation;
use crate::engine::Policy;
use crate::import::ConfiguredPolicy;
use crate::model::Warning;
use crate::traffic::Traffic;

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
    pub(super) warning_messages: OnceLock<Vec<String>>,
    /// Every file that was read.
    pub(crate) inputs: Vec<PathBuf>,
}

impl Scenario {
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
