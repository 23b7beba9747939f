//! One request on its way through nginx.

use std::borrow::Cow;
use std::cell::RefCell;
use std::net::IpAddr;

use super::input::NginxInput;
use super::uri;
use crate::model::Field;

/// What a request learns from the server that takes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServerFacts {
    pub name: String,
    pub address: String,
    pub port: u16,
    pub is_secure: bool,
}

/// The fields of one request, as a formula is given them.
#[derive(Clone, Copy, Default)]
pub struct FieldValues<'a> {
    pub fields: &'a [Field],
    pub values: &'a [Option<&'a str>],
}

impl<'a> FieldValues<'a> {
    pub fn get(&self, field: &Field) -> Option<&'a str> {
        *self.values.get(self.fields.iter().position(|known| known == field)?)?
    }
}

/// A request, with the changes that rewrites and redirects have made to it so far.
pub struct NginxRequest<'a> {
    pub sent: FieldValues<'a>,
    pub facts: &'a ServerFacts,
    /// The `Host` header, or the host that is assumed in its place.
    pub host: &'a str,
    /// The client's address, once `set_real_ip_from` is applied.
    pub address: &'a str,
    /// Normalised.
    pub uri: Cow<'a, [u8]>,
    /// Set once the query is no longer the one that was sent.
    pub query: Option<String>,
    /// `error_page` turns the request into a GET.
    pub is_for_error_page: bool,
    /// What `set` has assigned, latest last.
    pub assigned: Vec<(&'a str, Vec<u8>)>,
    /// nginx works each `map` out once for a request, even if its source changes afterwards.
    pub mapped: RefCell<Vec<(usize, Vec<u8>)>>,
}

impl<'a> NginxRequest<'a> {
    /// A request of which only the server is known.
    pub fn to(facts: &'a ServerFacts) -> Self {
        Self::new(FieldValues::default(), facts)
    }

    pub fn new(sent: FieldValues<'a>, facts: &'a ServerFacts) -> Self {
        Self {
            sent,
            facts,
            host: sent.get(&Field::Host).unwrap_or_default(),
            address: sent.get(&Field::Ip).unwrap_or_default(),
            uri: Cow::default(),
            query: None,
            is_for_error_page: false,
            assigned: Vec::new(),
            mapped: RefCell::default(),
        }
    }

    /// Empty for a variable that is not assigned yet.
    pub fn input(&self, input: &NginxInput) -> Cow<'_, [u8]> {
        let sent = || input.field().and_then(|field| self.sent.get(field)).unwrap_or_default();
        let query = || self.query.as_deref().unwrap_or_else(|| uri::query(sent()));
        let either = |test: bool, yes, no| if test { yes } else { no };
        let text = match input {
            NginxInput::Uri => return Cow::Borrowed(&self.uri),
            NginxInput::AddressBytes => match self.address.parse() {
                Ok(IpAddr::V4(address)) => return address.octets().to_vec().into(),
                Ok(IpAddr::V6(address)) => return address.octets().to_vec().into(),
                Err(_) => self.address,
            },
            NginxInput::Address => self.address,
            NginxInput::Method if self.is_for_error_page && sent() != "HEAD" => "GET",
            NginxInput::Logged(_, Field::Host) => self.host,
            NginxInput::PeerAddress
            | NginxInput::Method
            | NginxInput::Logged(..)
            | NginxInput::LoggedStatus => sent(),
            NginxInput::RequestUri => return uri::origin_form(sent()).into_bytes().into(),
            NginxInput::Args => query(),
            NginxInput::IsArgs => either(query().is_empty(), "", "?"),
            NginxInput::Arg(name) => uri::value_of(name, query().split('&')),
            NginxInput::Cookie(name, _) => {
                uri::value_of(name, sent().split(';').map(str::trim_start))
            }
            NginxInput::Host if self.host.is_empty() => &self.facts.name,
            NginxInput::Host => return uri::host(self.host).into_bytes().into(),
            NginxInput::Assigned(name) => return self.assigned(name).unwrap_or_default().into(),
            NginxInput::ServerName => &self.facts.name,
            NginxInput::ServerAddress => &self.facts.address,
            NginxInput::ServerPort => return self.facts.port.to_string().into_bytes().into(),
            NginxInput::Scheme => either(self.facts.is_secure, "https", "http"),
            NginxInput::Https => either(self.facts.is_secure, "on", ""),
        };
        text.as_bytes().into()
    }

    pub fn assigned(&self, name: &str) -> Option<&[u8]> {
        self.assigned.iter().rfind(|(own, _)| *own == name).map(|(_, value)| &value[..])
    }
}
