//! The clients' side: when requests arrive, who sends them, and how they retry and pace.

mod arrivals;
mod clients;
mod closed;
mod conduct;
mod demand;
mod feed;
mod identity;
mod merger;
mod population;
mod retry;
mod shape;

pub use arrivals::{Arrivals, Spread};
pub use clients::{Clients, Lane, Setback};
pub use closed::Workers;
pub use conduct::{Conduct, ConductOptions};
pub use demand::Demand;
pub use feed::Feed;
pub use population::{Draw, Group, Traffic};
