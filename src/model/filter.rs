//! `only` and `except`: which requests a limit or a log group takes.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatchPattern;

use super::{Attempt, Field, FieldIndex, Source, spelled_as_text};

/// Matches a request when every field given matches, by any of its items. `*` is a wildcard.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// Names of traffic groups.
    pub traffic: Option<Vec<String>>,
    /// Paths without a query string, such as "/api/*".
    endpoint: Option<Vec<String>>,
    method: Option<Vec<String>>,
    /// Addresses, networks such as "10.0.0.0/8", or names.
    ip: Option<Vec<Address>>,
    account: Option<Vec<String>>,
    api_key: Option<Vec<String>>,
    /// Logged statuses, such as "404" or "5*".
    status: Option<Vec<String>>,
    /// In any letter case, such as "*bot*".
    user_agent: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Address {
    Network(IpNet),
    Name(String),
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            Ok(network) => Ok(Self::Network(network)),
            Err(_) if text.contains('/') => {
                Err(format!("`{text}` is not a network; write one like 10.0.0.0/8"))
            }
            Err(_) => Ok(Self::Name(text.to_owned())),
        }
    }
}

spelled_as_text!(Address, "an address, a network such as \"10.0.0.0/8\", or a name");

enum Pattern {
    Network(IpNet),
    Wildcard(WildMatchPattern<'*', '\0'>),
}

impl Pattern {
    fn wildcard(field: &Field, text: &str) -> Self {
        Self::Wildcard(match field {
            Field::Method | Field::UserAgent => WildMatchPattern::new_case_insensitive(text),
            _ => WildMatchPattern::new(text),
        })
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Network(network) => {
                text.parse().is_ok_and(|ip: IpAddr| network.contains(&ip.to_canonical()))
            }
            Self::Wildcard(pattern) => pattern.matches(text),
        }
    }
}

impl Filter {
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.patterns().into_iter().map(|(field, _)| field)
    }

    /// False if the names of groups alone rule out every request of this one.
    pub fn may_take_group(only: Option<&Self>, except: Option<&Self>, group: &str) -> bool {
        let names_it = |filter: &Self| {
            let names = filter.traffic.as_ref()?;
            Some(names.iter().any(|name| Pattern::wildcard(&Field::Traffic, name).matches(group)))
        };
        let except = except.filter(|except| except.fields().count() == 1);
        only.and_then(names_it) != Some(false) && except.and_then(names_it) != Some(true)
    }

    fn patterns(&self) -> Vec<(Field, Vec<Pattern>)> {
        let texts = [
            (Field::Traffic, &self.traffic),
            (Field::Endpoint, &self.endpoint),
            (Field::Method, &self.method),
            (Field::Account, &self.account),
            (Field::ApiKey, &self.api_key),
            (Field::Status, &self.status),
            (Field::UserAgent, &self.user_agent),
        ];
        let texts = texts.into_iter().filter_map(|(field, items)| {
            let patterns =
                items.as_ref()?.iter().map(|text| Pattern::wildcard(&field, text)).collect();
            Some((field, patterns))
        });
        let address = |address: &Address| match address {
            Address::Network(network) => Pattern::Network(*network),
            Address::Name(name) => Pattern::wildcard(&Field::Ip, name),
        };
        texts
            .chain(self.ip.iter().map(|items| (Field::Ip, items.iter().map(address).collect())))
            .collect()
    }

    fn tests(&self, field_index: &FieldIndex) -> Vec<FieldTest> {
        let test = |(field, patterns): (Field, Vec<Pattern>)| {
            let values = &field_index[&field];
            let matches = |text: &str| patterns.iter().any(|pattern| pattern.matches(text));
            let passes = (0..values.count()).map(|id| matches(&values.text(id))).collect();
            FieldTest { sources: values.sources.clone(), passes }
        };
        self.patterns().into_iter().map(test).collect()
    }
}

#[derive(Debug)]
struct FieldTest {
    sources: Vec<Source>,
    /// By value id.
    passes: Vec<bool>,
}

impl FieldTest {
    #[inline]
    fn passes(&self, attempt: &Attempt) -> bool {
        self.sources[attempt.request.group.index()]
            .id(attempt)
            .is_some_and(|id| self.passes[id as usize])
    }
}

/// `only` and `except`, matched in advance against every value that the traffic has.
#[derive(Debug)]
pub struct Selection {
    only: Vec<FieldTest>,
    except: Vec<FieldTest>,
}

impl Selection {
    pub fn new(only: Option<&Filter>, except: Option<&Filter>, field_index: &FieldIndex) -> Self {
        let tests = |filter: Option<&Filter>| {
            filter.map(|filter| filter.tests(field_index)).unwrap_or_default()
        };
        Self { only: tests(only), except: tests(except) }
    }

    pub fn takes_all(&self) -> bool {
        self.only.is_empty() && self.except.is_empty()
    }

    #[inline]
    pub fn takes(&self, attempt: &Attempt) -> bool {
        let matches = |tests: &[FieldTest]| tests.iter().all(|test| test.passes(attempt));
        matches(&self.only) && (self.except.is_empty() || !matches(&self.except))
    }

    /// Whether each field of `only` matches in some attempt: for fields that vary independently.
    pub fn only_can_match<I: Iterator<Item = Attempt>>(&self, attempts: impl Fn() -> I) -> bool {
        self.only.iter().all(|test| attempts().any(|attempt| test.passes(&attempt)))
    }
}
