//! The service's side: keys, stacked limits, bans, replicas and headers.

mod ban;
mod compiled_keys;
mod decision;
mod enforcer;
mod headers;
mod key;
mod lease;
mod limit;
mod limit_state;
mod lookup;
mod replica_count;
mod replicas;
mod reply;
mod route;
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
pub use limit::{Limit, LimitOptions};
pub use replicas::{ReplicaId, Replicas, Routing, Sharing};
pub use reply::Reply;
pub use route::{Route, Routes, Step};
pub use rules::{Charge, PolicyOptions, Rules};
pub use specialise::EnforcerVisitor;
pub use stack::{AnyStack, Stack};
pub use store::Store;
pub use wire::wire_headers;
