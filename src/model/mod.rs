//! The words that every other module shares.

mod attempt;
mod dictionary;
mod distribution;
mod error;
mod field;
mod field_index;
mod files;
mod filter;
mod headers;
mod metric;
mod modulus;
mod or_table;
mod outages;
mod patterns;
mod random;
mod rate;
pub mod secret;
mod shared_table;
mod text;
mod time;
mod warning;

pub use attempt::{
    Attempt, Cause, ClientId, Counts, GroupId, Request, RequestId, RotationCounts, Verdict,
};
pub use dictionary::{Dictionary, Texts};
pub use distribution::Distribution;
pub use error::{Error, ErrorKind, Place};
pub use field::{Field, Formula};
pub use field_index::{Column, FieldIndex, Source, Values, numbered_name};
pub use files::{AllowedFiles, Disk, FileSystem, MemoryFiles};
pub use filter::{Filter, Selection};
pub use headers::{HeaderTime, Obey, RateLimitHeaders};
pub use metric::{Metric, Unit};
pub use modulus::Modulus;
pub use or_table::OrTable;
pub use outages::Outages;
pub use random::{Seed, Stream};
pub use rate::Rate;
pub(crate) use shared_table::shared_table;
pub(crate) use text::spelled_as_text;
pub use text::{counted, did_you_mean, left_to_right, printable, share, thousands};
pub use time::{Instant, Span};
pub use warning::{Warning, WarningKind};
