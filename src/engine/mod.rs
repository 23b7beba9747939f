//! The event queue, the loop and the backend.

mod agenda;
mod backend;
mod controls;
mod policy;
mod shelf;
mod simulation;
mod wheel;
mod witness;
mod world;

pub use backend::Backend;
pub use controls::{Controls, Stop};
pub use policy::Policy;
pub use simulation::start;
pub use witness::{Ending, Observer, Record};
