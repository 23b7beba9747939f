//! How hard each client pushes, before any limit is chosen.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::seed_of;
use crate::model::{ClientId, Field, Instant, Span};
use crate::scenario::Scenario;
use crate::traffic::{ArrivalBatches, TrafficSample};

/// How hard the clients of a scenario or log push, before any limit is chosen.
#[derive(Clone, Debug)]
pub struct TrafficProfile {
    /// False when the log names no clients: then all of it counts as one.
    pub has_clients: bool,
    has_accounts: bool,
    has_costs: bool,
    /// For each of `WINDOWS`, then each of `PERCENTILES`: over clients, of their busiest window.
    pub(crate) percentiles: [[u32; 4]; 3],
    /// By their busiest minute.
    pub(crate) busiest: Vec<Push>,
}

#[derive(Clone, Debug)]
pub struct Push {
    pub client: String,
    pub requests: u64,
    /// The most in any one of each of `WINDOWS`.
    pub peaks: [u32; 3],
}

impl TrafficProfile {
    pub(crate) const WINDOWS: [Span; 3] = [Span::SECOND, Span::from_secs(10), Span::MINUTE];
    pub(crate) const PERCENTILES: [usize; 4] = [50, 90, 99, 100];
    const LISTED: usize = 10;

    /// A limit to start from, which about one client in a hundred exceeds.
    pub fn first_policy(&self) -> String {
        let key = match (self.has_clients, self.has_accounts) {
            (false, _) => " key=global",
            (true, true) => " key=client",
            (true, false) => "",
        };
        let [_, burst, minute] = self.percentiles.map(|[_, _, p99, _]| p99.max(1));
        let counts = if self.has_costs { " counts=requests" } else { "" };
        format!("token-bucket {minute}/min burst={burst}{key}{counts}")
    }
}

#[derive(Clone, Copy, Default)]
struct Client {
    requests: u64,
    in_window: [u32; 3],
    peaks: [u32; 3],
}

/// Measures how hard each client pushes, in the scenario's first run.
pub fn traffic_profile(scenario: &Scenario) -> TrafficProfile {
    let traffic = &*scenario.traffic;
    let mut groups: Vec<_> = traffic
        .groups
        .iter()
        .map(|group| vec![Client::default(); group.client_slots() as usize])
        .collect();
    let mut windows: [VecDeque<(Instant, u32, ClientId)>; 3] = Default::default();
    let mut feed =
        ArrivalBatches::new(traffic, TrafficSample { seed: seed_of(scenario, 0), spread: false });
    while let Some(batch) = feed.next_batch() {
        for (which, (recent, length)) in windows.iter_mut().zip(TrafficProfile::WINDOWS).enumerate()
        {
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
        TrafficProfile::PERCENTILES.map(|percent| {
            (peaks.len() * percent).div_ceil(100).checked_sub(1).map_or(0, |rank| peaks[rank])
        })
    });
    senders.sort_by_key(|(.., client)| Reverse((client.peaks[2], client.requests)));
    let busiest = senders.iter().take(TrafficProfile::LISTED).map(|(group, id, client)| Push {
        client: group.client_name(*id).into_owned(),
        requests: client.requests,
        peaks: client.peaks,
    });
    let logs = || traffic.groups.iter().flat_map(|group| &group.log);
    TrafficProfile {
        has_clients,
        has_accounts: logs().any(|log| log.columns.contains_key(&Field::Account)),
        percentiles,
        busiest: busiest.collect(),
        has_costs: logs().any(|log| log.costs.is_some()),
    }
}
