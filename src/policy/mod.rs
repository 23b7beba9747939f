//! The service's side: keys, stacked limits, bans, replicas and headers.

mod ban;
mod compiled_keys;
mod config;
mod gate;
mod headers;
mod key;
mod limit_state;
mod lookup;
mod replicas;
mod reply;
mod rules;

pub use compiled_keys::CompiledKeys;
pub use gate::{Gate, GateVisitor, Replies};
pub use headers::{HeaderStyle, wire_headers};
pub use key::Key;
pub use limit_state::{AnyStack, Stack};
pub use replicas::{ReplicaId, Replicas, Routing, Sharing};
pub use reply::Reply;
pub use rules::{Charge, Limit, LimitOptions, PolicyOptions, Route, Routes, Rules, Step};
