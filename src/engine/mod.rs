//! The discrete-event loop: clients, limits, backends and tiers around one queue of events.

mod admitting;
mod backend;
mod caller;
mod controls;
mod event_key;
mod event_queue;
mod fair_queue;
mod flight;
mod held;
mod outgoing;
mod policy;
mod recorder;
mod sending;
mod service;
mod serving;
mod simulation;
mod slab;
mod watchdog;
mod wheel;
mod worker_pool;
mod world;

pub use backend::{Backend, QueueOrder};
pub use controls::{RunControls, Stop};
pub use policy::{Policy, Tier};
pub use recorder::{Observer, Record};
pub use simulation::start;
pub use worker_pool::{Placement, WorkerPool};
