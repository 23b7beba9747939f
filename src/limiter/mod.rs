//! One key's arithmetic, one algorithm a file.

mod algorithm;
mod any;
mod clock_windows;
mod concurrency;
mod fixed_window;
mod interface;
mod keyed;
mod leaky_bucket;
mod pacer;
mod per_key;
mod quota;
mod real;
mod settings;
mod sliding_log;
mod sliding_window;
#[cfg(test)]
mod tests;
mod token_bucket;

pub use algorithm::Algorithm;
pub use any::AnyLimiter;
pub use interface::{Admission, Gauge, Hit, KeyIndex, KeyedLimiter, Level, LimiterVisitor};
pub use pacer::Pacer;
pub use per_key::PerKey;
pub use real::envoy::Envoy;
pub use real::haproxy::Haproxy;
pub use real::haproxy_table::{HaproxyTable, TableAction, TableRule, TableUse, Threshold};
pub use real::nginx::{Nginx, NginxUse};
pub use real::traefik::Traefik;
pub use settings::{DefaultHeaders, require_fixed_length};
