//! The service's side: keys, stacked limits, bans, replicas and headers.

mod ban;
mod config;
mod gate;
mod headers;
mod key;
mod lookup;
mod reading;
mod replicas;
mod reply;
mod rules;
mod station;

pub use gate::{Gate, GateVisitor, Replies};
pub use headers::{HeaderStyle, wire_headers};
pub use key::Key;
pub use reading::Reading;
pub use replicas::{ReplicaId, Replicas, Routing, Sharing};
pub use reply::Reply;
pub use rules::{Charge, Limit, LimitOptions, PolicyOptions, Route, Routes, Rules, Step};
pub use station::{AnyStack, Stack};
