//! The event queue, the loop and the backend.

mod agenda;
mod backend;
mod policy;
mod shelf;
mod simulation;
mod wheel;
mod witness;
mod world;

pub use backend::Backend;
pub use policy::Policy;
pub use simulation::{Controls, MAX_PENDING, Stop, start};
pub use witness::{Ending, Observer, Record};
