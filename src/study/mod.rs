//! Many runs: replications, sweeps, searches, and questions put to one policy.

mod batch;
mod check;
mod estimate;
mod explain;
mod grid;
mod pressure;
mod results;
mod rival;
mod run;
mod trace;
mod tune;
mod verify;

pub use batch::{Effort, Progress};
pub use explain::{Explanation, explain};
pub use grid::{Grid, sweep};
pub use pressure::{Pressure, pressure};
pub use results::{
    Axis, AxisValue, Check, Estimate, LogTotals, Point, Results, Row, Sweep, Tuning,
};
pub use rival::{Call, Difference};
pub use run::{observe, run, seed_of};
pub use trace::{Lane, Trace, trace};
pub use tune::{Goal, tune};
pub use verify::{Decision, Mismatch, Verification, verify};
