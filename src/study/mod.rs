//! Many runs: replications, sweeps, searches, and questions put to one policy.

mod axis;
mod batch;
mod check;
mod compare;
mod estimate;
mod explain;
mod grid;
mod levels;
mod profile;
mod replayer;
mod results;
mod row;
mod run;
mod trace;
mod tune;
mod verify;

pub use axis::{Axis, AxisValue};
pub use batch::{Progress, RunOptions};
pub use check::Check;
pub use compare::{Call, Difference};
pub use estimate::Estimate;
pub use explain::{Explanation, explain};
pub use grid::{Grid, Point, Sweep};
pub use levels::{LevelProbe, level_curve};
pub use profile::{BusiestClient, BusiestMinutes, TrafficProfile, traffic_profile};
pub use results::Results;
pub use row::Row;
pub use run::{observe, observe_with_tiers, run, seed_of};
pub use trace::{Lane, Trace, trace, trace_of};
pub(crate) use tune::per_minute;
pub use tune::{Frontier, Goal, Recommendation, Tuner, Tuning};
pub use verify::{ComparedDecision, Mismatch, Verification, verify};
