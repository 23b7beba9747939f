//! A deterministic simulator of rate limiters and of the clients that retry against them.

mod engine;
mod limiter;
mod logs;
mod model;
mod policy;
mod scenario;
mod stats;
mod study;
mod traffic;
