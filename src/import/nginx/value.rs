//! Text with variables in it, and its value for one request.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::geo::Geo;
use super::names::Names;
use super::uri;
use crate::model::Field;

/// A variable that nginx itself sets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Address,
    User,
    Method,
    Uri,
    RequestUri,
    Args,
    IsArgs,
    Arg(String),
    Host,
    Header(String),
    Cookie(String),
    ServerName,
    ServerPort,
    Scheme,
    Https,
}

const SPELLINGS: [(&str, Input); 15] = [
    ("remote_addr", Input::Address),
    ("binary_remote_addr", Input::Address),
    ("remote_user", Input::User),
    ("request_method", Input::Method),
    ("uri", Input::Uri),
    ("document_uri", Input::Uri),
    ("request_uri", Input::RequestUri),
    ("args", Input::Args),
    ("query_string", Input::Args),
    ("is_args", Input::IsArgs),
    ("host", Input::Host),
    ("server_name", Input::ServerName),
    ("server_port", Input::ServerPort),
    ("scheme", Input::Scheme),
    ("https", Input::Https),
];

impl Input {
    pub fn spellings() -> impl Iterator<Item = &'static str> {
        SPELLINGS.into_iter().map(|(name, _)| name)
    }

    pub fn named(name: &str) -> Option<Self> {
        match name.split_once('_') {
            Some(("arg", name)) => Some(Self::Arg(name.to_owned())),
            Some(("http", name)) => Some(Self::Header(name.to_owned())),
            Some(("cookie", name)) => Some(Self::Cookie(name.to_owned())),
            _ => SPELLINGS.into_iter().find(|(known, _)| *known == name).map(|(_, input)| input),
        }
    }

    /// `None` for a fact about the server.
    pub fn field(&self) -> Option<Field> {
        Some(match self {
            Self::Address => Field::Ip,
            Self::User => Field::Account,
            Self::Method => Field::Method,
            Self::Uri => Field::Endpoint,
            Self::RequestUri | Self::Args | Self::IsArgs | Self::Arg(_) => Field::Target,
            Self::Host => Field::Host,
            Self::Header(name) if name == "host" => Field::Host,
            Self::Header(name) if name == "user_agent" => Field::UserAgent,
            Self::Header(name) => Field::Header(name.replace('_', "-")),
            Self::Cookie(_) => Field::Header("cookie".to_owned()),
            Self::ServerName | Self::ServerPort | Self::Scheme | Self::Https => return None,
        })
    }

    pub fn changes_for_error_page(&self) -> bool {
        matches!(self, Self::Uri | Self::Method) || self.is_from_query()
    }

    pub fn is_from_query(&self) -> bool {
        matches!(self, Self::Args | Self::IsArgs | Self::Arg(_))
    }
}

impl fmt::Display for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Arg(name) => write!(out, "$arg_{name}"),
            Self::Header(name) => write!(out, "$http_{name}"),
            Self::Cookie(name) => write!(out, "$cookie_{name}"),
            _ => {
                let spelling = SPELLINGS.into_iter().find(|(_, input)| input == self);
                write!(out, "${}", spelling.map_or("", |(name, _)| name))
            }
        }
    }
}

/// What a request learns from the server that takes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub name: String,
    pub port: u16,
    pub is_secure: bool,
}

pub struct Request<'a> {
    pub fields: &'a [Field],
    pub values: &'a [Option<&'a str>],
    pub assumed_host: Option<&'a str>,
    pub facts: &'a Facts,
    /// Normalised, and changed by rewrites.
    pub uri: Vec<u8>,
    /// `error_page` turns the request into a GET with no query.
    pub is_for_error_page: bool,
}

impl<'a> Request<'a> {
    /// A request of which only the server is known.
    pub fn to(facts: &'a Facts) -> Self {
        Self {
            fields: &[],
            values: &[],
            assumed_host: None,
            facts,
            uri: Vec::new(),
            is_for_error_page: false,
        }
    }

    pub fn get(&self, field: &Field) -> Option<&'a str> {
        let given = self.fields.iter().zip(self.values).find(|(known, _)| *known == field);
        given.and_then(|(_, value)| *value).or(self.assumed_host.filter(|_| *field == Field::Host))
    }

    fn input(&self, input: &Input) -> Vec<u8> {
        let text = input.field().and_then(|field| self.get(&field)).unwrap_or_default();
        let either = |test: bool, yes: &str, no: &str| Vec::from(if test { yes } else { no });
        match input {
            Input::Method if self.is_for_error_page && text != "HEAD" => "GET".into(),
            _ if self.is_for_error_page && input.is_from_query() => Vec::new(),
            Input::Address | Input::User | Input::Method | Input::Header(_) => text.into(),
            Input::Uri => self.uri.clone(),
            Input::RequestUri => uri::origin_form(text).into(),
            Input::Args => uri::query(text).into(),
            Input::IsArgs => either(uri::query(text).is_empty(), "", "?"),
            Input::Arg(name) => uri::value_of(name, uri::query(text).split('&')).into(),
            Input::Cookie(name) => uri::value_of(name, text.split(';').map(str::trim_start)).into(),
            Input::Host => either(text.is_empty(), &self.facts.name, &uri::host(text)),
            Input::ServerName => self.facts.name.clone().into(),
            Input::ServerPort => self.facts.port.to_string().into(),
            Input::Scheme => either(self.facts.is_secure, "https", "http"),
            Input::Https => either(self.facts.is_secure, "on", ""),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template {
    pub parts: Vec<Part>,
    /// All that the value depends on, through any maps.
    pub inputs: BTreeSet<Input>,
    /// The most parts that one value is built from, through any maps.
    pub weight: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Input(Input),
    Capture(usize),
    Geo(Arc<(Template, Geo)>),
    Map(Arc<Map>),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Map {
    pub source: Template,
    pub has_hostnames: bool,
    /// Positions in `values`.
    pub entries: Names<usize>,
    pub values: Vec<Template>,
    pub default: Template,
    pub is_never_empty: bool,
}

impl Template {
    pub fn value(&self, request: &Request, captures: &[Vec<u8>]) -> Vec<u8> {
        let of_part = |part: &Part| match part {
            Part::Text(text) => text.clone().into(),
            Part::Input(input) => request.input(input),
            Part::Capture(group) => captures.get(*group).cloned().unwrap_or_default(),
            Part::Geo(geo) => geo.1.find(&geo.0.value(request, &[])).into(),
            Part::Map(map) => map.value(request),
        };
        self.parts.iter().flat_map(of_part).collect()
    }

    pub fn is_never_empty(&self) -> bool {
        use Input::{Address, Host, Method, RequestUri, Scheme, ServerPort, Uri};
        self.parts.iter().any(|part| match part {
            Part::Text(text) => !text.is_empty(),
            Part::Input(input) => {
                matches!(input, Address | Host | Method | RequestUri | Scheme | ServerPort | Uri)
            }
            Part::Capture(_) => false,
            Part::Geo(geo) => geo.1.is_never_empty(),
            Part::Map(map) => map.is_never_empty,
        })
    }
}

impl Map {
    fn value(&self, request: &Request) -> Vec<u8> {
        let mut source = self.source.value(request, &[]);
        source.pop_if(|last| self.has_hostnames && *last == b'.');
        match self.entries.find(&source) {
            Some((&entry, captures)) => self.values[entry].value(request, &captures),
            None => self.default.value(request, &[]),
        }
    }
}
