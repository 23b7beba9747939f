//! The variables that nginx itself sets, and the field of a request that each comes from.

use std::fmt;

use crate::model::Field;

/// Something that a value can depend on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NginxInput {
    Address,
    /// The four or sixteen bytes of the address, as a `map` or a condition sees them.
    AddressBytes,
    /// The address as logged, before `set_real_ip_from` is applied to it.
    PeerAddress,
    Method,
    Uri,
    RequestUri,
    Args,
    IsArgs,
    Arg(String),
    Host,
    /// A variable, by its name, whose value is a field's text as it stands.
    Logged(String, Field),
    /// The status in the log, which shows whether an `error_page` was used.
    LoggedStatus,
    /// A cookie's name, and the header that holds it.
    Cookie(String, Field),
    /// A variable that `set` assigns on the way to a location.
    Assigned(String),
    ServerName,
    ServerAddress,
    ServerPort,
    Scheme,
    Https,
}

const SPELLINGS: [(&str, NginxInput); 19] = [
    ("remote_addr", NginxInput::Address),
    ("binary_remote_addr", NginxInput::Address),
    ("binary_remote_addr", NginxInput::AddressBytes),
    ("realip_remote_addr", NginxInput::PeerAddress),
    ("request_method", NginxInput::Method),
    ("uri", NginxInput::Uri),
    ("document_uri", NginxInput::Uri),
    // With the root left out, as `$document_root` is.
    ("request_filename", NginxInput::Uri),
    ("fastcgi_script_name", NginxInput::Uri),
    ("request_uri", NginxInput::RequestUri),
    ("args", NginxInput::Args),
    ("query_string", NginxInput::Args),
    ("is_args", NginxInput::IsArgs),
    ("host", NginxInput::Host),
    ("server_name", NginxInput::ServerName),
    ("server_addr", NginxInput::ServerAddress),
    ("server_port", NginxInput::ServerPort),
    ("scheme", NginxInput::Scheme),
    ("https", NginxInput::Https),
];

impl NginxInput {
    pub fn spellings() -> impl Iterator<Item = &'static str> {
        SPELLINGS.into_iter().map(|(name, _)| name).chain(["remote_user"])
    }

    pub fn named(name: &str) -> Option<Self> {
        let logged = |field| Some(Self::Logged(name.to_owned(), field));
        match name.split_once('_') {
            Some(("arg", name)) => Some(Self::Arg(name.to_owned())),
            Some(("remote", "user")) => logged(Field::RemoteUser),
            Some(("http", name)) => logged(header(name)),
            Some(("cookie", name)) => Some(Self::Cookie(name.to_owned(), header("cookie"))),
            _ => SPELLINGS.into_iter().find(|(known, _)| *known == name).map(|(_, input)| input),
        }
    }

    /// `None` for a fact about the server, and for an assigned variable.
    pub fn field(&self) -> Option<&Field> {
        Some(match self {
            Self::Address | Self::AddressBytes | Self::PeerAddress => &Field::Ip,
            Self::Method => &Field::Method,
            Self::Uri => &Field::Endpoint,
            Self::RequestUri | Self::Args | Self::IsArgs | Self::Arg(_) => &Field::Target,
            Self::Host => &Field::Host,
            Self::LoggedStatus => &Field::Status,
            Self::Logged(_, field) | Self::Cookie(_, field) => field,
            _ => return None,
        })
    }

    pub fn is_about_the_server(&self) -> bool {
        self.field().is_none() && !matches!(self, Self::Assigned(_))
    }

    /// Whether a rewrite, a `set` or an internal redirect can change it.
    pub fn can_change(&self) -> bool {
        matches!(self, Self::Uri | Self::Method | Self::Assigned(_)) || self.is_from_query()
    }

    pub fn is_from_query(&self) -> bool {
        matches!(self, Self::Args | Self::IsArgs | Self::Arg(_))
    }

    pub fn is_client_address(&self) -> bool {
        matches!(self, Self::Address | Self::AddressBytes)
    }

    /// Its name, without the `$`.
    pub fn name(&self) -> String {
        match self {
            Self::Arg(name) => format!("arg_{name}"),
            Self::Cookie(name, _) => format!("cookie_{name}"),
            Self::Logged(name, _) | Self::Assigned(name) => name.clone(),
            _ => {
                let spelling = SPELLINGS.into_iter().find(|(_, input)| input == self);
                spelling.map_or("", |(name, _)| name).to_owned()
            }
        }
    }
}

impl fmt::Display for NginxInput {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "${}", self.name())
    }
}

/// The field that holds a request header.
pub fn header(name: &str) -> Field {
    match name.to_ascii_lowercase().replace('_', "-").as_str() {
        "host" => Field::Host,
        "user-agent" => Field::UserAgent,
        other => Field::Header(other.to_owned()),
    }
}
