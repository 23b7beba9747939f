//! Envoy's matchers of paths, headers and query parameters.

use super::typed::{filled, is_off, is_on, items, not_modelled, text};
use crate::import::http_text::{normalised, query_values, regex};
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::yaml::{YamlNode, is_same_name};
use crate::import::{Excerpt, ReadOptions, Remark};
use crate::model::Field;

/// How requests are read on one listener.
#[derive(Clone, Copy)]
pub struct Matchers<'a> {
    pub options: &'a ReadOptions,
    pub normalises_path: bool,
}

impl Matchers<'_> {
    pub fn header(&self, name: &str, at: &Excerpt) -> TextProbe {
        match name.to_lowercase().as_str() {
            ":method" => TextProbe::field(Field::Method, at),
            ":path" => TextProbe::field(Field::Target, at),
            ":authority" => TextProbe::header("host", at, self.options),
            name => TextProbe::header(name, at, self.options),
        }
    }

    pub fn query(&self, name: &str, at: &Excerpt) -> TextProbe {
        let name = name.to_owned();
        let target = TextProbe::field(Field::Target, at);
        target.map(move |target| query_values(&target?, &name).next().map(str::to_owned))
    }

    pub fn path(&self, at: &Excerpt) -> TextProbe {
        let sent = TextProbe::field(Field::Endpoint, at);
        if self.normalises_path { sent.map(|path| normalised(&path?)) } else { sent }
    }

    /// A route's `match`.
    pub fn route(&self, matcher: &YamlNode) -> Condition {
        let ignores_case = is_off(matcher, "case_sensitive");
        let test = |(name, value): &(YamlNode, YamlNode)| {
            let path = || self.path(&value.at);
            let is = |wanted: &str| is_same_name(name.name(), wanted);
            Ok(match name.name() {
                "prefix" if ["", "/"].contains(&value.name()) => RequestProbe::constant(true),
                "prefix" if value.name().contains('?') => {
                    self.compare(self.header(":path", &value.at), "prefix", value, ignores_case)?
                }
                "prefix" => self.compare(path(), "prefix", value, ignores_case)?,
                "path" => self.compare(path(), "exact", value, ignores_case)?,
                "headers" => self.headers(value.items()),
                _ if is("safe_regex") || is("regex") => {
                    self.compare(path(), "regex", value, false)?
                }
                _ if is("path_separated_prefix") => {
                    self.compare(path(), "folder", value, ignores_case)?
                }
                _ if is("query_parameters") => self.queries(value.items()),
                _ if is("case_sensitive") => RequestProbe::constant(true),
                "grpc" => self
                    .header("content-type", &name.at)
                    .is(|it| it.starts_with("application/grpc")),
                other => return Err(not_modelled(name, other)),
            })
        };
        Condition::all(
            matcher
                .entries()
                .iter()
                .map(|it| test(it).unwrap_or_else(RequestProbe::unknown))
                .collect(),
        )
    }

    pub fn headers(&self, matchers: &[YamlNode]) -> Condition {
        let one = |matcher: &YamlNode| {
            let mut value = self.header(text(matcher, "name"), &matcher.at);
            if is_on(matcher, "treat_missing_header_as_empty") {
                value = value.map(|value| Some(value.unwrap_or_default()));
            }
            let is_inverted = is_on(matcher, "invert_match");
            let Some(holds) = self.named_value(value.clone(), matcher)? else {
                let is_wanted = is_off(matcher, "present_match") == is_inverted;
                return Ok(value.map(move |value| value.is_some() == is_wanted));
            };
            // Inverted or not, a test of a header's value fails where there is no header.
            Ok(holds.zip(value).map(move |(holds, value)| value.is_some() && holds != is_inverted))
        };
        Condition::all(
            matchers.iter().map(|it| one(it).unwrap_or_else(RequestProbe::unknown)).collect(),
        )
    }

    pub fn queries(&self, matchers: &[YamlNode]) -> Condition {
        let one = |matcher: &YamlNode| {
            let value = self.query(text(matcher, "name"), &matcher.at);
            let is_wanted = !is_off(matcher, "present_match");
            let test = self.named_value(value.clone(), matcher)?;
            Ok(test.unwrap_or_else(|| value.map(move |value| value.is_some() == is_wanted)))
        };
        Condition::all(
            matchers.iter().map(|it| one(it).unwrap_or_else(RequestProbe::unknown)).collect(),
        )
    }

    /// The test that a header's or a parameter's matcher makes of the value, if it makes one.
    fn named_value(
        &self,
        value: TextProbe,
        matcher: &YamlNode,
    ) -> Result<Option<Condition>, Remark> {
        if let Some(inner) = matcher.field("string_match") {
            return self.string(value, inner).map(Some);
        }
        if let Some(range) = matcher.field("range_match") {
            let [start, end] =
                ["start", "end"].map(|name| text(range, name).parse::<i64>().unwrap_or(0));
            return Ok(Some(
                value.is(move |text| text.parse().is_ok_and(|it| (start..end).contains(&it))),
            ));
        }
        let old_forms = ["exact", "prefix", "suffix", "contains", "safe_regex"];
        let found =
            old_forms.iter().find_map(|way| Some((way, matcher.field(&format!("{way}_match"))?)));
        found.map(|(way, wanted)| self.compare(value, way, wanted, false)).transpose()
    }

    /// A `StringMatcher`, of Envoy or of Istio.
    pub fn string(&self, value: TextProbe, matcher: &YamlNode) -> Result<Condition, Remark> {
        let ways = ["exact", "prefix", "suffix", "contains", "safe_regex", "regex"];
        let found = ways.iter().find_map(|way| Some((way, matcher.field(way)?)));
        let (way, wanted) = found.ok_or_else(|| not_modelled(matcher, "string_match"))?;
        self.compare(value, way, wanted, is_on(matcher, "ignore_case"))
    }

    fn compare(
        &self,
        value: TextProbe,
        way: &str,
        wanted: &YamlNode,
        ignores_case: bool,
    ) -> Result<Condition, Remark> {
        let written = filled(wanted.get("regex").unwrap_or(wanted), self.options);
        let fold =
            move |text: &str| if ignores_case { text.to_lowercase() } else { text.to_owned() };
        let test: fn(&str, &str) -> bool = match way {
            "exact" => |text, wanted| text == wanted,
            "prefix" => |text, wanted| text.starts_with(wanted),
            "suffix" => |text, wanted| text.ends_with(wanted),
            "contains" => |text, wanted| text.contains(wanted),
            "folder" => |text, wanted| {
                text.strip_prefix(wanted)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            },
            _ => {
                let pattern = regex(&format!("^(?:{})$", written.known()?), false, &written.at)?;
                return Ok(value.is(move |text| pattern.matches(text.as_bytes())));
            }
        };
        let wanted = fold(written.known()?);
        Ok(value.is(move |text| test(&fold(text), &wanted)))
    }

    /// The `match` list of a route in an Istio `VirtualService`.
    pub fn istio_route(&self, route: &YamlNode) -> Condition {
        let test = |(name, value): &(YamlNode, YamlNode)| {
            let each = |read: &dyn Fn(&YamlNode) -> TextProbe| {
                let tests =
                    value.entries().iter().map(|(key, wanted)| self.string(read(key), wanted));
                tests.collect::<Result<_, _>>().map(Condition::all)
            };
            match name.name() {
                "uri" => self.string(self.path(&value.at), value),
                "method" | "authority" => {
                    self.string(self.header(&format!(":{}", name.name()), &value.at), value)
                }
                "headers" => each(&|key| self.header(key.name(), &key.at)),
                "queryParams" => each(&|key| self.query(key.name(), &key.at)),
                "name" | "port" | "gateways" => Ok(RequestProbe::constant(true)),
                other => Err(not_modelled(name, other)),
            }
        };
        let all = |item: &YamlNode| {
            Condition::all(
                item.entries()
                    .iter()
                    .map(|it| test(it).unwrap_or_else(RequestProbe::unknown))
                    .collect(),
            )
        };
        match items(route, "match") {
            [] => RequestProbe::constant(true),
            items => Condition::any(items.iter().map(all).collect()),
        }
    }
}
