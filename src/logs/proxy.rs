//! Signs that a log has a load balancer's address in place of its clients'.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::Log;
use super::cells::{address, first_present, has_address};
use super::formats::{self, Syntax};
use super::layout::ColumnNames;
use super::query::Query;
use super::role::Role;
use super::survey::Sample;
use crate::model::{Column, Field};

const SAMPLED: usize = 2_000;
const NEARLY_ALL: f64 = 0.9;

fn is_private(address: &str) -> bool {
    match address.parse().map(|ip: IpAddr| ip.to_canonical()) {
        Ok(IpAddr::V4(ip)) => ip.is_private() || ip.is_loopback() || ip.is_link_local(),
        Ok(IpAddr::V6(ip)) => {
            ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local()
        }
        Err(_) => address.starts_with("unix:"),
    }
}

/// Whether most requests have X-Forwarded-For, and it has at least twice as many addresses as the
/// column that is taken for the client.
pub fn few_forward_for_many(syntax: &dyn Syntax, sample: &Sample, query: &Query) -> bool {
    let names = ColumnNames::new(syntax, syntax.own_columns(), query);
    let [own, forwarded] =
        [Role::Field(Field::Ip), Role::ForwardedFor].map(|role| names.choice(&role));
    if query.settings.forwarded_for.is_some() || own.is_empty() || forwarded.is_empty() {
        return false;
    }
    let (mut peers, mut clients) = (BTreeSet::new(), BTreeSet::new());
    let (mut records, mut forwarded_records) = (0, 0);
    formats::each_record(
        syntax,
        &[&own[..], &forwarded].concat(),
        sample.lines.clone(),
        |_, cells| {
            records += 1;
            let list = first_present(cells, &forwarded);
            if has_address(list) {
                forwarded_records += 1;
                peers.insert(address(first_present(cells, &own), None).to_vec());
                clients.insert(list.to_vec());
            }
        },
    );
    forwarded_records * 2 > records && clients.len() >= (peers.len() * 2).max(3)
}

impl Log {
    /// Advice for a log whose addresses seem not to be its clients'.
    pub fn proxy_warning(&self) -> Option<String> {
        if self.summary.is_behind_proxy {
            return Some("a few addresses forward requests for many others, as a load balancer or a CDN does; take the client from X-Forwarded-For with `forwarded_for = 1`".to_owned());
        }
        let Column { ids, dictionary } = self.columns.get(&Field::Ip)?;
        // An odd step does not keep to one of two clients that take turns.
        let mut sample: Vec<_> = ids.iter().copied().step_by((ids.len() / SAMPLED) | 1).collect();
        let nearly_all = sample.len() as f64 * NEARLY_ALL;
        sample.retain(|id| *id != Column::ABSENT);
        sample.sort_unstable();
        let busiest = sample.chunk_by(u32::eq).map(<[u32]>::len).max()?;
        let private = sample.iter().filter(|id| is_private(dictionary.text(**id))).count();
        let sources = [(busiest, "one address"), (private, "private addresses")];
        let (_, source) =
            sources.into_iter().find(|(requests, _)| *requests as f64 >= nearly_all)?;
        Some(format!(
            "nearly all requests come from {source}, as they do behind a load balancer; if so, name the real client with `forwarded_for = 1` or `field.ip = \"NAME\"`"
        ))
    }
}
