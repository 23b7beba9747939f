//! What the user adds to a configuration, where neither it nor the log can tell.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// The settings of a policy that say how to read its configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// Which part of the configuration the traffic goes to, such as one nginx server.
    pub server: Option<String>,
    /// Values for a template's placeholders, a script's variables, or headers that the log lacks.
    pub define: BTreeMap<String, String>,
    /// The paths that are files on disk, such as "*.css". The default is the usual static assets.
    pub static_files: Option<Vec<String>>,
    /// Lets `tune` and `check` go ahead when the simulated rejections are only a lower bound.
    pub allow_lower_bound: bool,
}

impl ReadOptions {
    pub const SETTINGS: [&str; 3] = ["server", "define", "static_files"];
}
