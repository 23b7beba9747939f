//! Many runs.

mod results;

pub use results::*;
