//! Whose requests a limit counts together.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::Ipv6Net;

use super::lookup::Lookup;
use crate::model::{Attempt, Error, Field, FieldIndex, Formula, Seed, copies, secret};

/// What a limit counts by: some fields together, or a formula of them.
#[derive(Clone, Debug)]
pub enum Key {
    /// No fields at all is the global key.
    Fields {
        fields: Vec<Field>,
        ipv6_prefix: Option<u8>,
    },
    Formula(Arc<dyn Formula<Option<String>>>),
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Formula(ours), Self::Formula(theirs)) => Arc::ptr_eq(ours, theirs),
            (
                Self::Fields { fields, ipv6_prefix },
                Self::Fields { fields: theirs, ipv6_prefix: their_prefix },
            ) => fields == theirs && ipv6_prefix == their_prefix,
            _ => false,
        }
    }
}

impl Key {
    pub(super) fn new(
        parts: Option<Vec<Field>>,
        ipv6_prefix: Option<u8>,
        default_prefix: Option<u8>,
    ) -> Result<Self, (&'static str, Error)> {
        let parts = parts.unwrap_or(vec![Field::Ip]);
        if parts.is_empty() {
            return Err((
                "key",
                Error::new("`key` is empty").help("for one count over everyone, write `global`"),
            ));
        }
        if ipv6_prefix.is_some_and(|bits| bits > 128 || !parts.contains(&Field::Ip)) {
            let error = Error::new("`ipv6_prefix` needs `ip` in the key, and 0 to 128 bits");
            return Err(("ipv6_prefix", error));
        }
        Ok(Self::Fields {
            fields: parts.into_iter().filter_map(Field::unless_global).collect(),
            ipv6_prefix: ipv6_prefix.or(default_prefix),
        })
    }

    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Fields { fields, .. } => fields,
            Self::Formula(formula) => formula.fields(),
        }
    }

    /// As a limit's `key` would be typed.
    pub fn label(&self) -> String {
        match self.fields() {
            [] => "global".to_owned(),
            fields => fields.iter().map(Field::to_string).collect::<Vec<_>>().join(","),
        }
    }

    /// This attempt's key for people to read, with credentials cut short and numbered.
    pub fn shown(&self, attempt: &Attempt, field_index: &FieldIndex) -> String {
        if let Self::Formula(formula) = self {
            return shown_result(&*copies::key(formula.clone(), field_index), attempt, field_index);
        }
        let part = |field: &Field| {
            let values = &field_index[field];
            let Some(id) = values.id(attempt) else { return "-".to_owned() };
            match self {
                Self::Fields { ipv6_prefix: Some(bits), .. } if *field == Field::Ip => {
                    network(&values.text(id), *bits)
                }
                _ => values.shown(field, id).into_owned(),
            }
        };
        match self.fields() {
            [] => "global".to_owned(),
            [field] => part(field),
            fields => fields.iter().map(part).collect::<Vec<_>>().join(" "),
        }
    }

    /// With `counts_keyless`, the absence of a field is one more value of it.
    pub(super) fn lookup(&self, field_index: &FieldIndex, counts_keyless: bool) -> Lookup {
        match self {
            Self::Formula(formula) => Lookup::remembered(formula, field_index, || {
                Lookup::of_text(copies::key(formula.clone(), field_index), field_index)
            }),
            Self::Fields { fields, ipv6_prefix } => {
                let part = |field: &Field| match ipv6_prefix {
                    Some(bits)
                        if *field == Field::Ip
                            && field_index[field].any_given(|text| text.contains(':')) =>
                    {
                        Lookup::of_text(
                            copies::key(Arc::new(Ipv6Prefix(*bits)), field_index),
                            field_index,
                        )
                    }
                    _ => Lookup::Direct(field_index[field].sources.clone()),
                };
                let complete = |field| {
                    if counts_keyless {
                        part(field).with_absent_as(field_index[field].count())
                    } else {
                        part(field)
                    }
                };
                Lookup::joined(fields.iter().map(complete).collect())
            }
        }
    }
}

/// A formula's result, which is masked if it may hold any part of a credential.
fn shown_result(
    formula: &dyn Formula<Option<String>>,
    attempt: &Attempt,
    field_index: &FieldIndex,
) -> String {
    let read = |field| {
        let values = &field_index[field];
        values.id(attempt).map(|id| (values.text(id), values.shown(field, id)))
    };
    let inputs: Vec<_> = formula.fields().iter().map(read).collect();
    let texts: Vec<_> =
        inputs.iter().map(|input| input.as_ref().map(|(text, _)| &**text)).collect();
    let Some(key) = formula.evaluate(&texts) else { return "-".to_owned() };
    let reads_secret = inputs.iter().flatten().any(|(text, shown)| text != shown);
    match inputs.iter().flatten().find(|(text, _)| *text == key) {
        _ if !reads_secret || key.parse::<IpAddr>().is_ok() => key,
        Some((_, shown)) => shown.to_string(),
        None => secret::masked(&key, u32::from(Seed(0).named(&key).0 as u16)),
    }
}

fn network(address: &str, bits: u8) -> String {
    match address.parse().map(|ip: IpAddr| ip.to_canonical()) {
        Ok(IpAddr::V6(ip)) => Ipv6Net::new_assert(ip, bits).trunc().to_string(),
        _ => address.to_owned(),
    }
}

#[derive(Debug)]
struct Ipv6Prefix(u8);

impl Formula<Option<String>> for Ipv6Prefix {
    fn fields(&self) -> &[Field] {
        &[Field::Ip]
    }

    fn evaluate(&self, values: &[Option<&str>]) -> Option<String> {
        values[0].map(|address| network(address, self.0))
    }
}
