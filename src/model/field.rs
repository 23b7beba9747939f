//! The facts about a request that keys and filters can read.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    /// The traffic group's name.
    Traffic,
    /// In a log: the account, else the address.
    Client,
    /// Without a port or brackets.
    Ip,
    Account,
    Session,
    ApiKey,
    /// The path as sent, without a query string.
    Endpoint,
    /// The path and query string as sent.
    Target,
    Method,
    UserAgent,
    Status,
    Host,
    /// Any other request header, in lower case with hyphens.
    Header(String),
}

impl Field {
    /// Whether a value may be a credential, and so is never written out whole.
    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Session | Self::ApiKey | Self::Header(_) | Self::Target)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Traffic => "traffic",
            Self::Client => "client",
            Self::Ip => "ip",
            Self::Account => "account",
            Self::Session => "session",
            Self::ApiKey => "api_key",
            Self::Endpoint | Self::Target => "endpoint",
            Self::Method => "method",
            Self::UserAgent => "user_agent",
            Self::Status => "status",
            Self::Host => "host",
            Self::Header(name) => name,
        })
    }
}

/// A pure function of a request's fields. It runs once for each distinct set of values, never
/// once an attempt, so it may allocate and match patterns freely.
pub trait Formula<T>: fmt::Debug + Send + Sync {
    fn fields(&self) -> &[Field];

    /// `values` follows `fields`, with `None` where the request has no such value.
    fn evaluate(&self, values: &[Option<&str>]) -> T;
}
