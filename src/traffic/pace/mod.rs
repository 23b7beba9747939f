//! Pacing: token buckets on the client's side, which delay attempts until they fit.

mod adaptive;
mod pacers;
mod settings;

pub use pacers::Pacers;
pub use settings::Pace;
