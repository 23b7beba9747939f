//! A deterministic simulator of rate limiters, and of the clients that retry against them.
//!
//! Load a [`Scenario`], or build one from a [`Draft`], and run it:
//!
//! ```
//! use ratesim::{Metric, Scenario};
//!
//! let scenario = Scenario::from_toml(
//!     r#"
//!     expect = ["fixed.accepted == 20"]
//!     traffic.app.arrivals = { kind = "script", at = ["59s", "61s"], count = 10 }
//!     policy.fixed.limits = [{ algorithm = "fixed-window", rate = "10/min" }]
//!     policy.bucket.limits = [{ algorithm = "token-bucket", rate = "10/min" }]
//!     "#,
//! )?;
//! let results = scenario.run()?;
//! assert!(results.meets_expectations());
//! assert_eq!(results.row("bucket", "all").and_then(|row| row.value(&Metric::Accepted)), Some(10.0));
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! To test a limiter of your own against one of these, see [`Scenario::first_difference`].

#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[doc(hidden)]
pub mod cli;
mod engine;
mod limiter;
mod logs;
mod model;
mod policy;
mod report;
mod scenario;
mod stats;
mod study;
mod traffic;

pub use model::{Error, Metric, Unit};
pub use scenario::{Draft, Scenario};
pub use study::{Call, Check, Difference, Estimate, Results, Row};
