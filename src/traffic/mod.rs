//! The clients' side: when requests arrive, who sends them, and how they retry and pace.

mod arrivals;
mod behaviour;
mod clients;
mod closed;
mod feed;
mod identity;
mod merger;
mod population;
mod retry;
mod retryable;
mod shape;
mod spec;

pub use arrivals::{Arrivals, Spread};
pub use behaviour::{BehaviourOptions, ClientBehaviour};
pub use clients::{Clients, HoldKey};
pub use closed::Workers;
pub use feed::ArrivalBatches;
pub use population::{Group, Traffic, TrafficSample};
pub use retryable::Failure;
pub use spec::GroupSpec;
