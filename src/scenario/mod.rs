//! TOML, one-line policies, configurations and changes to settings, checked once into a [`Scenario`].

mod adjustable;
mod baseline;
mod builder;
mod checked;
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
mod secrets;
mod services;
mod tree;
mod warnings;

pub(crate) use builder::ScenarioBuilder;
pub use checked::Scenario;
pub use draft::Draft;
pub use examples::{EXAMPLES, Example};
pub use expectation::{ALL_TRAFFIC, Comparison, Expectation};
pub use loader::{Loader, LogCache};
pub use schema::schema;
pub use secrets::HIDDEN;
