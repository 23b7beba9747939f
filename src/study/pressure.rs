//! How hard each client pushes, before any limit is chosen.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::net::IpAddr;

use super::seed_of;
use crate::model::{ClientId, Column, Field, Instant, Span};
use crate::scenario::Scenario;
use crate::traffic::{Draw, Feed, Traffic};

#[derive(Clone, Debug)]
pub struct Pressure {
    /// False when the log names no clients: then all of it counts as one.
    pub has_clients: bool,
    has_accounts: bool,
    /// For each of `WINDOWS`, then each of `PERCENTILES`: over clients, of their busiest window.
    pub percentiles: [[u32; 4]; 3],
    /// By their busiest minute.
    pub busiest: Vec<Push>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Push {
    pub client: String,
    pub requests: u64,
    /// The most in any one of each of `WINDOWS`.
    pub peaks: [u32; 3],
}

impl Pressure {
    pub const WINDOWS: [Span; 3] = [Span::SECOND, Span::from_secs(10), Span::MINUTE];
    pub const PERCENTILES: [usize; 4] = [50, 90, 99, 100];
    const LISTED: usize = 10;
    const NEARLY_ALL: f64 = 0.9;

    /// A limit to start from, which about one client in a hundred exceeds.
    pub fn first_policy(&self) -> String {
        let key = match (self.has_clients, self.has_accounts) {
            (false, _) => " key=global",
            (true, true) => " key=client",
            (true, false) => "",
        };
        let [_, burst, minute] = self.percentiles.map(|[_, _, p99, _]| p99.max(1));
        format!("token-bucket {minute}/min burst={burst}{key}")
    }
}

#[derive(Clone, Copy, Default)]
struct Client {
    requests: u64,
    in_window: [u32; 3],
    peaks: [u32; 3],
}

pub fn pressure(scenario: &Scenario) -> Pressure {
    let traffic = &*scenario.traffic;
    let mut groups: Vec<_> = traffic
        .groups
        .iter()
        .map(|group| vec![Client::default(); group.client_slots() as usize])
        .collect();
    let mut windows: [VecDeque<(Instant, u32, ClientId)>; 3] = Default::default();
    let mut feed = Feed::new(traffic, Draw { seed: seed_of(scenario, 0), spread: false });
    while let Some(batch) = feed.next_batch() {
        for (which, (recent, length)) in windows.iter_mut().zip(Pressure::WINDOWS).enumerate() {
            for request in batch {
                while let Some((_, group, client)) =
                    recent.pop_front_if(|(expires, ..)| *expires <= request.wanted)
                {
                    groups[group as usize][client.index()].in_window[which] -= 1;
                }
                recent.push_back((request.wanted + length, request.group.0, request.client));
                let client = &mut groups[request.group.index()][request.client.index()];
                client.requests += u64::from(which == 0);
                client.in_window[which] += 1;
                client.peaks[which] = client.peaks[which].max(client.in_window[which]);
            }
        }
    }
    let senders = traffic.groups.iter().zip(&groups).flat_map(|(group, clients)| {
        (0..).map(ClientId).zip(clients).map(move |(id, client)| (group, id, client))
    });
    let (named, nameless): (Vec<_>, Vec<_>) = senders
        .filter(|(.., client)| client.requests > 0)
        .partition(|(group, id, _)| group.is_named(*id));
    let has_clients = !named.is_empty();
    let mut senders = if has_clients { named } else { nameless };
    let percentiles = std::array::from_fn(|which| {
        let mut peaks: Vec<u32> = senders.iter().map(|(.., client)| client.peaks[which]).collect();
        peaks.sort_unstable();
        Pressure::PERCENTILES.map(|percent| {
            (peaks.len() * percent).div_ceil(100).checked_sub(1).map_or(0, |rank| peaks[rank])
        })
    });
    senders.sort_by_key(|(.., client)| Reverse((client.peaks[2], client.requests)));
    let busiest = senders.iter().take(Pressure::LISTED).map(|(group, id, client)| Push {
        client: group.client_name(*id).into_owned(),
        requests: client.requests,
        peaks: client.peaks,
    });
    let has_accounts = traffic
        .groups
        .iter()
        .flat_map(|group| &group.log)
        .any(|log| log.columns.contains_key(&Field::Account));
    Pressure {
        has_clients,
        has_accounts,
        percentiles,
        busiest: busiest.collect(),
        warnings: proxy_warning(traffic).into_iter().collect(),
    }
}

fn proxy_warning(traffic: &Traffic) -> Option<String> {
    let addresses: &Column =
        traffic.groups.iter().find_map(|group| group.log.as_ref()?.columns.get(&Field::Ip))?;
    let mut requests = vec![0_u64; addresses.dictionary.len() as usize];
    addresses
        .ids
        .iter()
        .filter(|id| **id != Column::ABSENT)
        .for_each(|id| requests[*id as usize] += 1);
    let share = |requests: u64| {
        Some(requests as f64 / addresses.ids.len() as f64)
            .filter(|share| *share >= Pressure::NEARLY_ALL)
    };
    let is_private = |address: &str| match address.parse().map(|ip: IpAddr| ip.to_canonical()) {
        Ok(IpAddr::V4(ip)) => ip.is_private() || ip.is_loopback() || ip.is_link_local(),
        Ok(IpAddr::V6(ip)) => {
            ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local()
        }
        Err(_) => address.starts_with("unix:"),
    };
    let private = (0..)
        .zip(&requests)
        .filter(|(id, _)| is_private(addresses.dictionary.text(*id)))
        .map(|(_, requests)| requests)
        .sum();
    let of_one = share(*requests.iter().max()?).map(|share| (share, "one address"));
    let (share, source) = of_one.or_else(|| Some((share(private)?, "private addresses")))?;
    Some(format!(
        "{:.0}% of requests come from {source}, as they do behind a load balancer; if so, name the real client with --forwarded-for 1 or --field ip=NAME",
        share * 100.0
    ))
}
