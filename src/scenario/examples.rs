//! The scenarios that ship inside the binary.

/// A lesson: a scenario that ships with ratesim.
pub struct Example {
    /// The stem of its file.
    pub name: &'static str,
    /// The scenario, as TOML.
    pub text: &'static str,
}

impl Example {
    /// The question that it answers.
    pub fn question(&self) -> String {
        let table: toml::Table = self.text.parse().expect("examples are TOML");
        table["description"].as_str().expect("examples have a description").to_owned()
    }
}

macro_rules! examples {
    ($($name:literal,)*) => {
        /// In the order of the course.
        pub const EXAMPLES: &[Example] =
            &[$(Example { name: $name, text: include_str!(concat!("../../scenarios/", $name, ".toml")) },)*];
    };
}

examples! {
    "edge-burst",
    "steady-rate",
    "weighted-estimate",
    "page-load",
    "shared-address",
    "two-tiers",
    "login-limit",
    "ip-rotation",
    "retry-storm",
    "session-reset",
    "refresh-trap",
    "quota-or-rate",
    "shared-key",
    "replicas",
    "outage-recovery",
    "nested-retries",
    "retry-budget",
    "noisy-neighbour",
    "store-outage",
    "token-reservation",
}
