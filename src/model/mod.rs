//! The words that every other module shares.

mod attempt;
mod both;
mod dictionary;
mod distribution;
mod error;
mod field;
mod field_index;
mod filter;
mod headers;
mod metric;
mod modulus;
mod or_table;
mod random;
mod rate;
mod text;
mod time;

pub use attempt::{Attempt, Cause, ClientId, Counts, GroupId, Request, Turns, Verdict};
pub use both::Both;
pub use dictionary::{Dictionary, Texts};
pub use distribution::Distribution;
pub use error::{Error, Place};
pub use field::{Field, Formula};
pub use field_index::{Column, FieldIndex, Source, Values, numbered_name};
pub use filter::{Filter, Selection};
pub use headers::{HeaderTime, Obey, RateLimitHeaders};
pub use metric::{Metric, Unit};
pub use modulus::Modulus;
pub use or_table::OrTable;
pub use random::{Seed, Stream};
pub use rate::Rate;
pub(crate) use text::spelled_as_text;
pub use text::{counted, did_you_mean, printable, share, thousands};
pub use time::{Instant, Span};
