//! The clients' side: when requests arrive, who sends them, and how they retry and pace.

mod arrivals;
mod batches;
mod behaviour;
mod clients;
mod closed_loop;
mod identity;
mod merger;
mod population;
mod request_builder;
mod retry;
mod retryable;
mod senders;
mod spec;

pub use arrivals::{Arrivals, Spread};
pub use batches::ArrivalBatches;
pub use behaviour::{BehaviourOptions, ClientBehaviour};
pub use clients::{Clients, HoldKey};
pub use closed_loop::Workers;
pub use population::{Group, Traffic, TrafficSample};
pub use retryable::Failure;
pub use spec::GroupSpec;
