//! Real limiters that are known only by their decisions: testing one, and naming one.

mod identify;
mod infer;
mod keyed_policy;
mod limiter_test;

pub use identify::{Candidate, Conclusion, Identification, IdentifyOptions, identify};
pub use limiter_test::{
    LimiterTest, TestAnswer, TestDifference, TestOutcome, TestRequest, WrongAnswer,
};
