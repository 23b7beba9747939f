//! A policy in the terms that all proxies share, or the reason why no proxy can follow it.

use crate::limiter::Algorithm;
use crate::model::{Field, Span, Values};
use crate::policy::{Charge, Key, Limit, PolicyOptions, Rules, Sharing};
use crate::traffic::{Arrivals, Group, Traffic};

/// A policy whose limits all use one program's algorithm in that program's own way.
pub struct ExportedPolicy<'a> {
    pub limits: Vec<ExportedLimit<'a>>,
    /// `None` is the program's own.
    pub status: Option<u16>,
}

/// One limit, as one replica runs it.
pub struct ExportedLimit<'a> {
    pub algorithm: Algorithm,
    /// Empty for one count over everyone.
    pub key: Vec<KeyPart>,
    /// A plain word for naming its zone or table, unique in the policy.
    pub name: String,
    fields: &'a [Field],
    traffic: &'a Traffic,
}

/// Something that a proxy can read from a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyPart {
    /// The address of the connection.
    Address,
    /// The address this many places from the right in X-Forwarded-For, counted from 1.
    ForwardedFor(usize),
    /// The user name of HTTP Basic authentication.
    BasicUser,
    /// The path as sent, without the query.
    Path,
    Method,
    /// A request header, in lower case, with only letters, digits and hyphens.
    Header(String),
}

impl<'a> ExportedPolicy<'a> {
    pub fn new(rules: &'a Rules, traffic: &'a Traffic, algorithm: &str) -> Result<Self, String> {
        if rules.routes.is_some() || rules.limits.is_empty() {
            return Err("the policy is not a list of limits".to_owned());
        }
        if let Some(other) = rules.limits.iter().find(|limit| limit.algorithm.name() != algorithm) {
            let other = other.algorithm.name();
            return Err(format!(
                "it decides as the algorithm `{algorithm}` does, and not as `{other}`"
            ));
        }
        let usual = Rules::new(rules.limits.clone(), None, PolicyOptions::default())
            .map_err(|(_, error)| error.message().to_owned())?;
        if rules.has_schedule() {
            return Err(
                "its lines cannot say when replicas come and go, or what a failing `store` does"
                    .to_owned(),
            );
        }
        if rules.replicas.count.most() > 1 && rules.replicas.counters == Sharing::Shared {
            return Err(
                "each replica of it counts alone, and the policy shares its counters".to_owned()
            );
        }
        if rules.limits.len() > 1 && rules.charge != usual.charge {
            let how = if usual.charge == Charge::InOrder { "in order" } else { "all or none" };
            return Err(format!("it charges stacked limits {how}, and the policy does not"));
        }
        if rules.headers != usual.headers {
            return Err("it does not send the policy's `headers`".to_owned());
        }
        let limit = |(position, limit): (usize, &'a Limit)| {
            let fields = plain_key(limit)?;
            let key = fields.iter().map(|field| key_part(field, traffic));
            let label =
                limit.key.label().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            let number =
                if rules.limits.len() > 1 { format!("_{position}") } else { String::new() };
            Ok(ExportedLimit {
                algorithm: rules.enforced(limit).expect("the rules were checked"),
                key: key.collect::<Result<_, _>>()?,
                name: format!("per_{label}{number}"),
                fields,
                traffic,
            })
        };
        let limits = rules.limits.iter().enumerate().map(limit).collect::<Result<_, String>>()?;
        Ok(Self { limits, status: rules.status })
    }
}

/// The fields of the limit's key, if it has no setting that the lines would leave out.
fn plain_key(limit: &Limit) -> Result<&[Field], String> {
    let setting = match &limit.key {
        _ if limit.only.is_some() => "only",
        _ if limit.except.is_some() => "except",
        _ if limit.ban.is_some() => "ban",
        _ if limit.count_rejected != limit.algorithm.defaults().counts_rejected => "count_rejected",
        Key::Fields { fields, ipv6_prefix: None } => return Ok(fields),
        _ => "ipv6_prefix",
    };
    Err(format!("they cannot express the policy's `{setting}`"))
}

fn key_part(field: &Field, traffic: &Traffic) -> Result<KeyPart, String> {
    let mut parts = traffic.groups.iter().map(|group| key_part_in(field, group));
    let first = parts.next().flatten();
    first.filter(|first| parts.all(|part| part.as_ref() == Some(first))).ok_or_else(|| {
        format!("the traffic does not say where a proxy would find `{field}` in a request")
    })
}

fn key_part_in(field: &Field, group: &Group) -> Option<KeyPart> {
    let header = |name: &str| {
        let name = name.to_ascii_lowercase().replace('_', "-");
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        is_plain.then_some(KeyPart::Header(name))
    };
    match (field, &group.spec.arrivals, group.log.as_deref()) {
        (Field::Ip, Arrivals::Log(log), _) => Some(
            log.settings.forwarded_for.map_or(KeyPart::Address, |n| KeyPart::ForwardedFor(n.get())),
        ),
        (Field::Ip, ..) => Some(KeyPart::Address),
        (Field::Endpoint, ..) => Some(KeyPart::Path),
        (Field::Method, ..) => Some(KeyPart::Method),
        (Field::Host | Field::UserAgent | Field::Header(_), ..) => header(&field.to_string()),
        (Field::Account | Field::RemoteUser, _, None) => Some(KeyPart::BasicUser),
        (Field::ApiKey, _, None) => header("x-api-key"),
        (_, _, Some(log)) => match log.column_name(field)?.to_ascii_lowercase().as_str() {
            "remote_user" | "cs-username" | "clientusername" => Some(KeyPart::BasicUser),
            name if name.starts_with("x-") || name.starts_with("x_") => header(name),
            name => {
                let prefixes = ["http_", "request.headers.", "request_x"];
                let prefix = prefixes.into_iter().find(|prefix| name.starts_with(prefix))?;
                header(&name[prefix.trim_end_matches('x').len()..])
            }
        },
        _ => None,
    }
}

impl ExportedLimit<'_> {
    /// At most this many keys send a request within any one stretch of this length.
    pub fn most_keys_within(&self, span: Span) -> u64 {
        let distinct = self.values().map(|values| u64::from(values.count()));
        let distinct = distinct.fold(1, u64::saturating_mul);
        let busiest = |group: &Group| {
            let times = &group.log.as_ref()?.times;
            let mut first = 0;
            let counts = times.iter().enumerate().map(|(last, &time)| {
                first += times[first..].iter().take_while(|&&start| time - start > span).count();
                (last + 1 - first) as u64
            });
            counts.max()
        };
        let requests: Option<u64> = self.traffic.groups.iter().map(busiest).sum();
        requests.map_or(distinct, |requests| requests.min(distinct))
    }

    /// The length of the longest key, with each address as its 16 bytes.
    pub fn longest_key(&self) -> usize {
        let longest = |(part, values): (&KeyPart, &Values)| match part {
            KeyPart::Address => 16,
            _ => (0..values.count()).map(|id| values.text(id).len()).max().unwrap_or(0),
        };
        self.key.iter().zip(self.values()).map(longest).sum()
    }

    /// Whether any value of this part of the key passes the test.
    pub fn any_value(&self, part: usize, test: impl Fn(&str) -> bool) -> bool {
        self.traffic.field_index[&self.fields[part]].any_given(test)
    }

    fn values(&self) -> impl Iterator<Item = &Values> {
        self.fields.iter().map(|field| &self.traffic.field_index[field])
    }
}
