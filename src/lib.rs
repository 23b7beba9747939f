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
//! To test a limiter of your own against one of these, see [`LimiterTest`].

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod blackbox;
mod engine;
mod export;
mod import;
mod limiter;
mod logs;
mod model;
pub mod playground;
mod policy;
mod report;
mod scenario;
mod stats;
mod study;
mod traffic;

pub use blackbox::{Candidate, Conclusion, Identification, IdentifyOptions, identify};
pub use blackbox::{
    LimiterTest, TestAnswer, TestDifference, TestOutcome, TestRequest, WrongAnswer,
};
pub use export::{EXPORTERS, Exporter};
pub use import::{CONFIG_FORMATS, ConfigFormat};
pub use logs::Allowance;
pub use model::{AllowedFiles, Disk, FileSystem, MemoryFiles};
pub use model::{Error, ErrorKind, Metric, Unit, Warning, WarningKind};
pub use report::Report;
pub use report::check::CheckedFile;
#[cfg(feature = "junit")]
pub use report::check::junit;
pub use report::event::Event;
pub use report::events::EventWriter;
#[cfg(feature = "junit")]
pub use report::limiter_test::test_junit;
pub use scenario::{Draft, EXAMPLES, Example, Loader, LogCache, Scenario, schema};
pub use study::{Axis, AxisValue, Grid, Point, Sweep};
pub use study::{Call, Difference};
pub use study::{ChangeCounts, ChangedRequests};
pub use study::{Check, Estimate, Progress, Results, Row, RunOptions};
pub use study::{Explanation, Review, RouteReview, explain, review};
pub use study::{Frontier, Goal, Recommendation, Tuner, Tuning};
pub use study::{TrafficProfile, traffic_profile};
pub use study::{Verification, verify};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryManual;

/// Text as people type and read it.
pub mod text {
    pub use crate::model::{did_you_mean, printable, share};
}
