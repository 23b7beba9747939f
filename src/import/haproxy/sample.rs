//! What a sample expression gives: a value from the request, or a counter from a table.

use std::collections::BTreeMap;

use crate::import::Remark;
use crate::import::probe::{RequestProbe, TextProbe};

/// Every value that a fetch finds, such as each part of a header. A key is the last of them.
pub type SampleValues = RequestProbe<Vec<String>>;

/// What an expression gives.
#[derive(Clone, Debug)]
pub enum SampleResult {
    Request(RequestSample),
    Counter(CounterRead),
}

/// A value that depends only on the request.
#[derive(Clone, Debug)]
pub struct RequestSample {
    pub values: SampleValues,
    pub kind: SampleKind,
    /// As written, with the aliases of a header spelled alike.
    pub name: String,
}

/// A sample's type, which says how it is matched and how it is kept as a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SampleKind {
    Text,
    Address,
    Integer,
    Boolean,
    /// The text stands for its hash, which keeps different texts apart.
    Hash,
}

/// A fetch that reads a stick table.
#[derive(Clone, Debug)]
pub struct CounterRead {
    /// As the fetch names it, such as `http_req_rate`, `get_gpc0` or `inc_gpc0`.
    pub name: String,
    pub key: CounterKey,
    /// Without one, the table that the key is tracked in, or else the section's own.
    pub table: Option<String>,
}

/// Whose entry a fetch reads.
#[derive(Clone, Debug)]
pub enum CounterKey {
    Tracked(usize),
    Given(RequestSample),
    /// The test may read a counter in a way that is not modelled.
    Unreadable(Remark),
}

/// What rules have set, by `var(NAME)`, `hdr(NAME)` or `path`.
pub type Assigned = BTreeMap<String, SampleResult>;

impl RequestSample {
    pub fn new(name: &str, kind: SampleKind, text: TextProbe) -> Self {
        Self { values: text.map(Vec::from_iter), kind, name: name.to_owned() }
    }

    pub fn last(&self) -> TextProbe {
        self.values.clone().map(|mut values| values.pop())
    }

    pub fn each(self, change: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        let values = self.values.map(move |all| all.iter().filter_map(|it| change(it)).collect());
        Self { values, ..self }
    }
}

pub fn split_outside_brackets(text: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_separator = |letter| {
        match letter {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        letter == ',' && depth == 0
    };
    text.split(is_separator).collect()
}

/// `name(a,b)` as its name and its arguments.
pub fn call(text: &str) -> (&str, Vec<&str>) {
    let (name, arguments) = text.split_once('(').unwrap_or((text, ""));
    let arguments = arguments.strip_suffix(')').unwrap_or(arguments).split(',');
    (name, arguments.map(|argument| argument.trim_matches(['"', '\''])).collect())
}

pub const NOT_MODELLED: &str = "a decision depends on this, and it is not modelled";
pub const REMOVE: &str = "take it out of a copy of the configuration";
