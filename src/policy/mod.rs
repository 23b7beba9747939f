//! The service's side: keys, stacked limits, bans, replicas and headers.

mod ban;
mod compiled_keys;
mod decision;
mod enforcer;
mod headers;
mod key;
mod lease;
mod limit_state;
mod lookup;
mod replica_count;
mod replicas;
mod reply;
mod rules;
mod scaling;
mod specialise;
mod stack;
mod stage;
mod store;
#[cfg(test)]
mod tests;
mod wire;

pub use compiled_keys::CompiledKeys;
pub use decision::{Committed, Decision};
pub use enforcer::Enforcer;
pub use headers::HeaderStyle;
pub use key::Key;
pub use lease::Lease;
pub use replicas::{ReplicaId, Replicas, Routing, Sharing};
pub use reply::Reply;
pub use rules::{Charge, Limit, LimitOptions, PolicyOptions, Route, Routes, Rules, Step};
pub use specialise::EnforcerVisitor;
pub use stack::{AnyStack, Stack};
pub use store::Store;
pub use wire::wire_headers;
