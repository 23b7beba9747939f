//! Results to bytes: tables, CSV, JSON, plots and HTML. Nothing here prints or opens a file.

pub mod check;
mod configs;
pub mod csv;
mod diff;
pub mod event;
pub mod events;
mod examples;
pub mod explain;
pub mod headline;
pub mod html;
mod identify;
pub mod json;
pub mod limiter_test;
mod markdown;
pub mod number;
mod output;
mod page;
mod paste;
pub mod plot;
pub mod profile;
mod prose;
mod review;
pub mod run;
pub mod search;
mod side_by_side;
pub mod terminal;
mod tuning;
pub mod verify;

pub use output::Report;
pub use prose::{Block, Table};
