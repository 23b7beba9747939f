//! Many runs: replications, sweeps, searches, and questions put to one policy.

mod batch;
mod check;
mod compare;
mod estimate;
mod explain;
mod grid;
mod profile;
mod replayer;
mod results;
mod run;
mod trace;
mod tune;
mod verify;

pub use batch::{Progress, RunOptions};
pub use compare::{Call, Difference};
pub use explain::{Explanation, explain};
pub use grid::{Grid, sweep};
pub use profile::{TrafficProfile, traffic_profile};
pub use results::{
    Axis, AxisValue, Check, Estimate, LogTotals, Point, Results, Row, Sweep, Tuning,
};
pub use run::{observe, observe_with_tiers, run, seed_of};
pub use trace::{Lane, Trace, trace};
pub use tune::{Goal, tune};
pub use verify::{ComparedDecision, Mismatch, Verification, verify};
