//! The facts about a request that keys, filters and pacers can read.

use std::fmt;
use std::str::FromStr;

use super::{did_you_mean, spelled_as_text};

/// One fact about a request, such as its address, its path or a column of its log.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    /// The same for every request, so that a key of it counts everyone together.
    Global,
    /// The traffic group's name.
    Traffic,
    /// In a log, the account, or else the address.
    Client,
    /// The address, without a port or brackets.
    Ip,
    /// In a log, the account of a request that did not fail to log in.
    Account,
    /// The account that the request claimed, even if it failed to log in.
    RemoteUser,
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
    /// A column of a log or of a file joined to it, under its own name.
    Column(String),
}

/// The name of each field that users can type.
const BUILT_IN: [(&str, Field); 13] = [
    ("ip", Field::Ip),
    ("account", Field::Account),
    ("session", Field::Session),
    ("api_key", Field::ApiKey),
    ("endpoint", Field::Endpoint),
    ("client", Field::Client),
    ("global", Field::Global),
    ("method", Field::Method),
    ("host", Field::Host),
    ("user_agent", Field::UserAgent),
    ("status", Field::Status),
    ("traffic", Field::Traffic),
    ("remote_user", Field::RemoteUser),
];

impl Field {
    /// The fields that say who sent a request.
    pub const IDENTITIES: [Self; 6] =
        [Self::Client, Self::Ip, Self::Account, Self::RemoteUser, Self::Session, Self::ApiKey];

    /// The built-in field of this name, or else a log's column.
    pub fn named(name: &str) -> Self {
        let built_in = BUILT_IN.into_iter().find(|(own, _)| *own == name);
        built_in.map_or_else(|| Self::Column(name.to_owned()), |(_, field)| field)
    }

    /// `None` for `global`, which reads nothing from a request.
    pub fn unless_global(self) -> Option<Self> {
        (self != Self::Global).then_some(self)
    }

    /// The cure for a name that is neither a built-in field nor one of these columns.
    pub fn suggest_instead_of(name: &str, columns: &[String]) -> String {
        let built_in = BUILT_IN.map(|(name, _)| name);
        did_you_mean(name, built_in.into_iter().chain(columns.iter().map(String::as_str)))
    }

    /// Whether a value may be a credential, and so is never written out whole.
    pub fn is_secret(&self) -> bool {
        match self {
            Self::Column(name) => super::secret::is_secret_name(name),
            _ => matches!(self, Self::Session | Self::ApiKey | Self::Header(_) | Self::Target),
        }
    }
}

impl FromStr for Field {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name.trim().is_empty() {
            return Err("a field needs a name; write one like ip or account".to_owned());
        }
        Ok(Self::named(name.trim()))
    }
}

spelled_as_text!(
    Field,
    "ip, account, session, api_key, endpoint, client, method, host, user_agent, status, traffic, global, or a log's column"
);

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) | Self::Column(name) => out.write_str(name),
            Self::Target => Self::Endpoint.fmt(out),
            _ => out.write_str(BUILT_IN.iter().find(|known| known.1 == *self).ok_or(fmt::Error)?.0),
        }
    }
}

/// A pure function of a request's fields. It runs once for each distinct set of values, never
/// once an attempt, so it may allocate and match patterns freely.
pub trait Formula<T>: fmt::Debug + Send + Sync {
    fn fields(&self) -> &[Field];

    /// `values` follows `fields`, with `None` where the request has no such value.
    fn evaluate(&self, values: &[Option<&str>]) -> T;

    /// All that the result can depend on in one value of the field at `position`, such as which
    /// entry of a list it matches. Values with equal digests are evaluated only once between them.
    /// It is `None` for every value of a field whose whole text matters.
    fn digest(&self, _position: usize, _value: &str) -> Option<Vec<u8>> {
        None
    }
}
