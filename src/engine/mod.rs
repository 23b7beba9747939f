//! The event queue, the loop and the backend.

mod backend;
mod controls;
mod event_queue;
mod policy;
mod recorder;
mod simulation;
mod slab;
mod wheel;
mod world;

pub use backend::Backend;
pub use controls::{RunControls, Stop};
pub use policy::Policy;
pub use recorder::{Ending, Observer, Record};
pub use simulation::start;
