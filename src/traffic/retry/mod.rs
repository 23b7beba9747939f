//! Whether and when a client tries again after a failure.

mod backoff;
mod budget;
mod layers;
mod preset;
mod retryable;
mod settings;

pub use layers::{FailedReply, NextTry, RetryLayers};
pub use retryable::Failure;
pub use settings::{Retry, RetryOptions};
