//! A deterministic simulator of rate limiters and of the clients that retry against them.

mod limiter;
mod model;
mod scenario;
