//! The discrete-event loop: clients, limits, backends and tiers around one queue of events.

mod admitting;
mod backend;
mod caller;
mod controls;
mod event_key;
mod event_queue;
mod fair_queue;
mod flight;
mod forecast;
mod hearing;
mod held;
mod leaving;
mod logged_times;
mod outgoing;
mod pace_lines;
mod policy;
mod recorder;
mod service;
mod serving;
mod simulation;
mod slab;
mod travelling;
mod watchdog;
mod wheel;
mod worker_pool;
mod world;

pub use backend::{Backend, QueueOrder};
pub use controls::{RunControls, Stop};
pub use logged_times::LoggedTimes;
pub use policy::{BaselineRole, Policy, Tier};
pub use recorder::{Observer, Record};
pub use simulation::start;
pub use worker_pool::{Placement, WorkerPool};
