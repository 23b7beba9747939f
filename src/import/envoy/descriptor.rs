//! The descriptors that `rate_limits` make of a request, and the buckets that they pick.

use std::sync::Arc;

use ipnet::IpNet;

use super::matcher::Matchers;
use super::typed::{filled, is_off, is_on, items, not_modelled, number, text};
use crate::import::http_text::address;
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::yaml::{YamlNode, is_same_name};
use crate::import::{Excerpt, Remark};
use crate::model::Field;

/// The entries of one item of `descriptors`. An empty value stands for any.
pub type Entries = Vec<(String, String)>;

/// One item of `rate_limits`, which makes a list of entries from a request.
pub struct RateLimitActions(Vec<EntrySource>);

/// One action.
struct EntrySource {
    key: String,
    value: TextProbe,
    /// The only value that it ever has.
    fixed: Option<String>,
    /// Whether the other entries stand where this one has no value.
    is_optional: bool,
}

/// What actions may read besides the request.
#[derive(Clone, Copy)]
pub struct ActionContext<'a> {
    pub matchers: Matchers<'a>,
    /// `xff_num_trusted_hops`.
    pub trusted_hops: usize,
    pub cluster: Option<&'a YamlNode>,
}

impl ActionContext<'_> {
    /// Envoy adds the peer to X-Forwarded-For, or finds it there, so the log's address is the last.
    fn remote_address(&self, at: &Excerpt) -> TextProbe {
        let (logged, hops) = (TextProbe::field(Field::Ip, at), self.trusted_hops);
        if hops == 0 {
            return logged;
        }
        let list = self.matchers.header("x-forwarded-for", at);
        list.map(move |list| Some(list?.rsplit(',').nth(hops)?.trim().to_owned())).or(logged)
    }

    fn action(&self, (kind, body): &(YamlNode, YamlNode)) -> Result<EntrySource, Remark> {
        let (options, at) = (self.matchers.options, &kind.at);
        let known = |node: Option<&YamlNode>| {
            node.map(|it| filled(it, options).known().map(str::to_owned)).transpose()
        };
        let fixed = known(body.field("descriptor_value"))?;
        if fixed.as_ref().is_some_and(|value| value.starts_with('%')) {
            return Err(not_modelled(body, "descriptor_value with a command"));
        }
        let fixed_where = |holds: Condition| {
            let (value, is_expected) = (fixed.clone(), !is_off(body, "expect_match"));
            holds.map(move |holds| value.clone().filter(|_| holds == is_expected))
        };
        let is = |name: &str| is_same_name(kind.name(), name);
        let (usual_key, value) = if is("remote_address") {
            ("remote_address", self.remote_address(at))
        } else if is("masked_remote_address") {
            let [v4, v6] = ["v4_prefix_mask_len", "v6_prefix_mask_len"]
                .map(|name| number(body, name, options));
            let (v4, v6) = (v4?.unwrap_or(32), v6?.unwrap_or(128));
            let masked = self.remote_address(at).map(move |text| {
                let ip = address(&text?)?;
                let bits = if ip.is_ipv4() { v4 } else { v6 };
                Some(IpNet::new(ip, bits.try_into().ok()?).ok()?.trunc().to_string())
            });
            ("masked_remote_address", masked)
        } else if is("request_headers") {
            ("", self.matchers.header(text(body, "header_name"), at))
        } else if is("query_parameters") {
            ("query_param", self.matchers.query(text(body, "query_parameter_name"), at))
        } else if is("generic_key") {
            ("generic_key", RequestProbe::constant(fixed.clone()))
        } else if is("header_value_match") {
            ("header_match", fixed_where(self.matchers.headers(items(body, "headers"))))
        } else if is("query_parameter_value_match") {
            ("query_match", fixed_where(self.matchers.queries(items(body, "query_parameters"))))
        } else if is("destination_cluster") && self.cluster.is_some() {
            ("destination_cluster", RequestProbe::constant(known(self.cluster)?))
        } else {
            let key = known(body.field("descriptor_key"))?.unwrap_or(kind.name().to_owned());
            let value = match options.define.get(&key) {
                Some(value) => TextProbe::defined(value, at),
                None => {
                    let cure = format!(
                        "give its value with `define.{key} = \"VALUE\"`, which may be $remote_addr"
                    );
                    RequestProbe::unknown(Remark { cure, ..not_modelled(kind, kind.name()) })
                }
            };
            return Ok(EntrySource { key, value, fixed: None, is_optional: false });
        };
        let key = known(body.field("descriptor_key"))?.unwrap_or(usual_key.to_owned());
        Ok(EntrySource { key, value, fixed, is_optional: is_on(body, "skip_if_absent") })
    }

    pub fn actions(&self, item: &YamlNode) -> Result<RateLimitActions, Remark> {
        if let Some(addend) = item.field("hits_addend") {
            return Err(not_modelled(addend, "hits_addend"));
        }
        let actions = items(item, "actions").iter().filter_map(|action| action.entries().first());
        actions.map(|action| self.action(action)).collect::<Result<_, _>>().map(RateLimitActions)
    }
}

impl RateLimitActions {
    /// Whether any request could pick this descriptor.
    pub fn may_pick(&self, descriptor: &Entries) -> bool {
        let mut wanted = descriptor.iter().peekable();
        let fits = |source: &EntrySource, (key, value): &(String, String)| {
            source.key == *key
                && source.fixed.as_ref().is_none_or(|own| value.is_empty() || own == value)
        };
        self.0.iter().all(|source| {
            wanted.next_if(|entry| fits(source, entry)).is_some() || source.is_optional
        }) && wanted.next().is_none()
    }

    fn entries(&self) -> RequestProbe<Option<Entries>> {
        let names: Vec<_> = self.0.iter().map(|it| (it.key.clone(), it.is_optional)).collect();
        RequestProbe::list(self.0.iter().map(|source| source.value.clone()).collect()).map(
            move |values| {
                let pairs = names
                    .iter()
                    .zip(values)
                    .filter(|((_, is_optional), value)| value.is_some() || !is_optional);
                pairs.map(|((key, _), value)| Some((key.clone(), value?))).collect()
            },
        )
    }

    /// The position of the descriptor that a request picks: an equal one, else the first that fits.
    pub fn pick(&self, descriptors: Arc<[Entries]>) -> RequestProbe<Option<usize>> {
        self.entries().map(move |own| {
            let own = own?;
            let fits = |entries: &Entries| {
                let same =
                    |((key, value), (own_key, own)): (&(String, String), &(String, String))| {
                        key == own_key && (value.is_empty() || value == own)
                    };
                entries.len() == own.len() && entries.iter().zip(&own).all(same)
            };
            descriptors
                .iter()
                .position(|it| *it == own)
                .or_else(|| descriptors.iter().position(fits))
        })
    }

    /// What tells apart the buckets of a descriptor that has no value.
    pub fn key(&self) -> TextProbe {
        let varying = self.0.iter().map(|source| match &source.fixed {
            Some(value) => RequestProbe::constant(Some(value.clone())),
            None => source.value.clone(),
        });
        RequestProbe::list(varying.collect())
            .map(|values| Some(values.into_iter().flatten().collect::<Vec<_>>().join("\n")))
    }
}
