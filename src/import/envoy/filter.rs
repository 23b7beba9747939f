//! One configuration of the local rate limit, at the filter, a virtual host or a route.

use std::sync::Arc;

use indexmap::IndexSet;

use super::bucket::TokenBucketSettings;
use super::descriptor::Entries;
use super::typed::{filled, is_off, is_on, items, not_modelled, number, text};
use crate::import::routing::{DeclaredLimit, zone_name};
use crate::import::yaml::YamlNode;
use crate::import::{ReadOptions, Remark};
use crate::model::Rate;

const USUAL_DYNAMIC_BUCKETS: u64 = 20;
const STATUS_NAMES: &str = "BadRequest Unauthorized PaymentRequired Forbidden NotFound \
    MethodNotAllowed NotAcceptable ProxyAuthenticationRequired RequestTimeout Conflict Gone \
    LengthRequired PreconditionFailed PayloadTooLarge URITooLong UnsupportedMediaType \
    RangeNotSatisfiable ExpectationFailed - - - MisdirectedRequest UnprocessableEntity Locked \
    FailedDependency - UpgradeRequired - PreconditionRequired TooManyRequests - \
    RequestHeaderFieldsTooLarge";
const SERVER_STATUS_NAMES: &str = "InternalServerError NotImplemented BadGateway \
    ServiceUnavailable GatewayTimeout HTTPVersionNotSupported VariantAlsoNegotiates \
    InsufficientStorage LoopDetected - NotExtended NetworkAuthenticationRequired";

/// A configuration that is enabled, with its buckets as positions among the declared limits.
pub struct FilterConfig<'a> {
    pub body: &'a YamlNode,
    pub is_enforced: bool,
    pub status: u16,
    pub default_bucket: Option<usize>,
    pub descriptors: Arc<[Entries]>,
    /// For each descriptor.
    pub buckets: Vec<(usize, Rate)>,
    pub always_takes_default: bool,
    pub is_per_connection: bool,
}

/// Declares the buckets of configurations, and notes their traps.
pub struct Declarations<'a> {
    pub options: &'a ReadOptions,
    /// The static layers of Envoy's runtime.
    pub runtime: Vec<&'a YamlNode>,
    pub limits: Vec<DeclaredLimit>,
    pub traps: IndexSet<Remark>,
}

impl<'a> Declarations<'a> {
    /// `None` if the configuration limits nothing.
    pub fn config(&mut self, body: &'a YamlNode) -> Result<Option<FilterConfig<'a>>, Remark> {
        let bucket = body.field("token_bucket");
        if bucket.is_none() && items(body, "descriptors").is_empty() {
            return Ok(None);
        }
        let [is_enabled, is_enforced] =
            ["filter_enabled", "filter_enforced"].map(|name| self.is_whole(body, name));
        let (is_enabled, is_enforced) = (is_enabled?, is_enforced?);
        let off =
            [("filter_enabled", is_enabled, "limits"), ("filter_enforced", is_enforced, "refuses")];
        if let Some((name, _, verb)) = off.iter().find(|(_, is_on, _)| !is_on) {
            let problem = format!("`{name}` is 0%, as it is by default, so this {verb} nothing");
            let cure = format!("add `{name}: {{ default_value: {{ numerator: 100 }} }}`");
            self.traps.insert(bucket.unwrap_or(body).at.remark(problem, cure));
        }
        if !is_enabled {
            return Ok(None);
        }
        if let Some(shared) = body.field("local_cluster_rate_limit") {
            return Err(not_modelled(shared, "local_cluster_rate_limit"));
        }
        let prefix =
            Some(text(body, "stat_prefix")).filter(|it| !it.is_empty()).unwrap_or("bucket");
        let is_per_connection = is_on(body, "local_rate_limit_per_downstream_connection");
        let everyone = if is_per_connection { "connection" } else { "" };
        let default_bucket =
            bucket.map(|it| self.declare(prefix, it, everyone, None)).transpose()?;
        let kept = number(body, "max_dynamic_descriptors", self.options)?;
        let (mut descriptors, mut buckets) = (Vec::new(), Vec::new());
        for descriptor in items(body, "descriptors") {
            let entry = |entry: &YamlNode| {
                let value = entry
                    .get("value")
                    .map(|it| filled(it, self.options).known().map(str::to_owned));
                Ok((text(entry, "key").to_owned(), value.transpose()?.unwrap_or_default()))
            };
            let entries: Entries =
                items(descriptor, "entries").iter().map(entry).collect::<Result<_, _>>()?;
            let open: Vec<_> =
                entries.iter().filter(|it| it.1.is_empty()).map(|it| it.0.as_str()).collect();
            // A header's value may be a credential, so only the route's own values are in the name.
            let parts = entries.iter().map(|(key, value)| match key.as_str() {
                "generic_key" | "header_match" | "query_match" if !value.is_empty() => {
                    value.as_str()
                }
                key => key,
            });
            let name = [prefix].into_iter().chain(parts).collect::<Vec<_>>().join("-");
            let max_keys = (!open.is_empty() && !is_per_connection)
                .then(|| kept.unwrap_or(USUAL_DYNAMIC_BUCKETS).max(1));
            let missing =
                || descriptor.at.remark("this descriptor has no `token_bucket`", "add one");
            let bucket = descriptor.field("token_bucket").ok_or_else(missing)?;
            let key = if open.is_empty() {
                format!("one value of {}", entries.last().map_or("", |it| &it.0))
            } else {
                open.join(" and ")
            };
            buckets.push(self.declare(&name, bucket, &key, max_keys)?);
            if max_keys.is_some() && kept.is_none() {
                let problem = format!(
                    "Envoy keeps only {USUAL_DYNAMIC_BUCKETS} buckets for this descriptor, so when more clients than that take turns, none is ever refused"
                );
                self.traps.insert(descriptor.at.remark(problem, "raise `max_dynamic_descriptors`"));
            }
            descriptors.push(entries);
        }
        let always_takes_default = !is_off(body, "always_consume_default_token_bucket");
        if let (Some(bucket), true) = (bucket, is_enforced && !is_per_connection) {
            let problem = match descriptors.is_empty() {
                true => Some("all clients share this one bucket, so one of them can use it up for the rest"),
                false => always_takes_default.then_some("every request also draws on this one bucket, which all clients share, whatever descriptor it has"),
            };
            let cure = "to limit each client alone, use a descriptor with no value, and `always_consume_default_token_bucket: false`";
            self.traps.extend(problem.map(|problem| bucket.at.remark(problem, cure)));
        }
        Ok(Some(FilterConfig {
            body,
            is_enforced,
            status: status(body)?,
            default_bucket: default_bucket.map(|(limit, _)| limit),
            descriptors: descriptors.into(),
            buckets,
            always_takes_default,
            is_per_connection,
        }))
    }

    fn declare(
        &mut self,
        name: &str,
        bucket: &YamlNode,
        key: &str,
        max_keys: Option<u64>,
    ) -> Result<(usize, Rate), Remark> {
        let settings = TokenBucketSettings::read(bucket, max_keys, self.options)?;
        let rate = settings.limiter.rate;
        self.traps.extend(settings.traps());
        self.limits.push(DeclaredLimit {
            name: zone_name(name, self.limits.iter().map(|limit| &limit.name)),
            at: bucket.at.clone(),
            written_key: key.to_owned(),
            description: settings.description(),
            settings: Arc::new(settings),
        });
        Ok((self.limits.len() - 1, rate))
    }

    /// Whether a share of requests is all of them, and not none.
    fn is_whole(&self, body: &YamlNode, name: &str) -> Result<bool, Remark> {
        let Some(share) = body.field(name) else { return Ok(false) };
        let key = Some(text(share, "runtime_key")).filter(|key| !key.is_empty()).unwrap_or(name);
        let in_layer = |layer: &&'a YamlNode| {
            layer.get(key).or_else(|| layer.path(&key.split('.').collect::<Vec<_>>()))
        };
        let Some(value) =
            self.runtime.iter().rev().find_map(in_layer).or(share.field("default_value"))
        else {
            return Ok(false);
        };
        let percent = self.options.define.get(key).map(String::as_str).or(value.text());
        let (part, whole) =
            match (percent.and_then(|it| it.parse().ok()), text(value, "denominator")) {
                (Some(percent), _) => (percent, 100),
                (None, denominator) => {
                    let whole = match denominator {
                        "TEN_THOUSAND" | "1" => 10_000,
                        "MILLION" | "2" => 1_000_000,
                        _ => 100,
                    };
                    (number(value, "numerator", self.options)?.unwrap_or(0), whole)
                }
            };
        if (1..whole).contains(&part) {
            let problem = format!(
                "`{name}` picks {part} in {whole} requests at random, which a replay cannot repeat"
            );
            return Err(value.at.remark(
                problem,
                format!("try it for all requests with `define.{key} = \"100\"`"),
            ));
        }
        Ok(part > 0)
    }
}

fn status(body: &YamlNode) -> Result<u16, Remark> {
    let Some(code) = body.path(&["status", "code"]) else { return Ok(429) };
    let among = |names: &'static str, first: u16| {
        (first..).zip(names.split_whitespace()).find(|it| it.1 == code.name())
    };
    let named =
        among(STATUS_NAMES, 400).or(among(SERVER_STATUS_NAMES, 500)).map(|(status, _)| status);
    match named.or(code.name().parse().ok()) {
        Some(600..) => {
            Err(code.at.remark("this is not a status", "write one like TooManyRequests"))
        }
        Some(status @ 400..) => Ok(status),
        // Envoy refuses with 429 in place of any status under 400.
        _ => Ok(429),
    }
}

/// The name that Envoy's configuration gives to a status.
pub fn status_name(status: u16) -> Option<&'static str> {
    let names = if status < 500 { STATUS_NAMES } else { SERVER_STATUS_NAMES };
    names.split_whitespace().nth(usize::from(status % 100)).filter(|&name| name != "-")
}
