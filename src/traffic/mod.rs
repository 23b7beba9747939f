//! The clients' side: when requests arrive, who sends them, and how they retry and pace.

mod arrivals;
mod batches;
mod behaviour;
mod breaker;
mod clients;
mod closed_loop;
mod costs;
mod durations;
mod group;
mod growth;
mod identity;
mod merger;
mod network;
mod pace;
mod population;
mod request_builder;
mod retry;
mod sharing;
mod sources;
mod spec;

pub use arrivals::{Arrivals, Spread};
pub use batches::ArrivalBatches;
pub use behaviour::{BehaviourOptions, ClientBehaviour};
pub use clients::{Clients, HoldKey};
pub use closed_loop::Workers;
pub use costs::cost_table;
pub use durations::served_durations;
pub use group::Group;
pub use growth::Growth;
pub use network::Network;
pub use pace::Pace;
pub use population::{Traffic, TrafficSample};
pub use retry::{FailedReply, Failure};
pub use spec::GroupSpec;
