//! One key's arithmetic, one algorithm a file.

mod algorithm;
mod any;
mod concurrency;
mod contract;
mod fixed_window;
mod grid;
mod keyed;
mod leaky_bucket;
mod pacer;
mod quota;
mod real;
mod settings;
mod sliding_log;
mod sliding_window;
mod slots;
#[cfg(test)]
mod tests;
mod token_bucket;

pub use algorithm::Algorithm;
pub use any::AnyLimiter;
pub use contract::{Answer, Claim, Gauge, KeyedLimiter, Level, Slot, Visitor};
pub use pacer::Pacer;
pub use real::envoy::Envoy;
pub use real::haproxy_table::{HaproxyTable, TableAction, TableRule, TableUse, Threshold};
pub use real::nginx::NginxUse;
pub use real::traefik::Traefik;
pub use settings::{DefaultHeaders, require_fixed_length};
pub use slots::Slots;
