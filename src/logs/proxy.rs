//! Signs that a log has a load balancer's address in place of its clients'.

use std::net::IpAddr;

use super::Log;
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

impl Log {
    pub fn proxy_warning(&self) -> Option<String> {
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
            "nearly all requests come from {source}, as they do behind a load balancer; if so, name the real client with --forwarded-for 1 or --field ip=NAME"
        ))
    }
}
