//! How hard each client pushes, before any limit is chosen.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::seed_of;
use crate::logs::LogSummary;
use crate::model::{ClientId, Field, GroupId, Request, Span};
use crate::scenario::Scenario;
use crate::traffic::{ArrivalBatches, TrafficSample};

/// How hard the clients of a scenario or log push, before any limit is chosen.
#[derive(Clone, Debug)]
pub struct TrafficProfile {
    /// False when the log names no clients: then all of it counts as one.
    pub has_clients: bool,
    has_accounts: bool,
    /// For each of `PERCENTILES`: over clients, of the most that each spent in a minute. Present if a log has costs.
    pub(crate) minute_costs: Option<[u64; 4]>,
    /// How many of the logs' records got a 429 from the real server, and how many records there are.
    pub(crate) logged_429s: (u64, u64),
    /// For each of `WINDOWS`, then each of `PERCENTILES`: over clients, of their busiest window.
    pub(crate) percentiles: [[u32; 4]; 3],
    /// By their busiest minute.
    pub(crate) busiest: Vec<BusiestClient>,
}

/// One of the clients that send most in a minute.
#[derive(Clone, Debug)]
pub struct BusiestClient {
    pub client: String,
    pub requests: u64,
    /// The most in any one of each of `WINDOWS`.
    pub peaks: [u32; 3],
    /// The most cost in any minute.
    pub minute_cost: u64,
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
        let counts = if self.minute_costs.is_some() { " counts=requests" } else { "" };
        format!("token-bucket {minute}/min burst={burst}{key}{counts}")
    }
}

/// One client's requests in all, in each window as it slides, and in each at its fullest.
#[derive(Clone, Copy, Default)]
struct ClientPeaks {
    requests: u64,
    in_window: [u32; 3],
    peaks: [u32; 3],
    cost_in_minute: u64,
    minute_cost: u64,
}

/// Measures how hard each client pushes, in the scenario's first run.
pub fn traffic_profile(scenario: &Scenario) -> TrafficProfile {
    let traffic = &*scenario.traffic;
    let groups = client_peaks(scenario);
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
        TrafficProfile::PERCENTILES.map(|percent| percentile(&peaks, percent))
    });
    let mut costs: Vec<_> = senders.iter().map(|(.., client)| client.minute_cost).collect();
    costs.sort_unstable();
    senders.sort_by_key(|(.., client)| Reverse((client.peaks[2], client.requests)));
    let busiest =
        senders.iter().take(TrafficProfile::LISTED).map(|(group, id, client)| BusiestClient {
            client: group.client_name(*id).into_owned(),
            requests: client.requests,
            peaks: client.peaks,
            minute_cost: client.minute_cost,
        });
    let logs = || traffic.logs().into_iter();
    let has_costs = logs().any(|log| log.costs.is_some());
    let total = |count: fn(&LogSummary) -> u64| logs().map(|log| count(&log.summary)).sum();
    TrafficProfile {
        has_clients,
        has_accounts: logs().any(|log| log.columns.contains_key(&Field::Account)),
        percentiles,
        busiest: busiest.collect(),
        minute_costs: has_costs
            .then(|| TrafficProfile::PERCENTILES.map(|it| percentile(&costs, it))),
        logged_429s: (total(|log| log.refused), total(|log| log.records)),
    }
}

/// By group and then by client. The clients of a closed loop have sent nothing.
fn client_peaks(scenario: &Scenario) -> Vec<Vec<ClientPeaks>> {
    let traffic = &*scenario.traffic;
    let mut groups: Vec<_> = traffic
        .groups
        .iter()
        .map(|group| vec![ClientPeaks::default(); group.client_slots() as usize])
        .collect();
    let mut windows: [VecDeque<Request>; 3] = Default::default();
    let mut feed =
        ArrivalBatches::new(traffic, TrafficSample { seed: seed_of(scenario, 0), spread: false });
    while let Some(batch) = feed.next_batch() {
        for (which, (recent, length)) in windows.iter_mut().zip(TrafficProfile::WINDOWS).enumerate()
        {
            let cost = |request: &Request| -> u64 {
                if length == Span::MINUTE { request.cost.into() } else { 0 }
            };
            for request in batch {
                while let Some(old) =
                    recent.pop_front_if(|old| old.wanted + length <= request.wanted)
                {
                    let client = &mut groups[old.group.index()][old.client.index()];
                    client.in_window[which] -= 1;
                    client.cost_in_minute -= cost(&old);
                }
                recent.push_back(*request);
                let client = &mut groups[request.group.index()][request.client.index()];
                client.cost_in_minute += cost(request);
                client.minute_cost = client.minute_cost.max(client.cost_in_minute);
                client.requests += u64::from(which == 0);
                client.in_window[which] += 1;
                client.peaks[which] = client.peaks[which].max(client.in_window[which]);
            }
        }
    }
    groups
}

/// The most requests that each client sends in any 60 seconds.
pub struct BusiestMinutes {
    by_group: Vec<Vec<ClientPeaks>>,
    /// Over the clients that sent anything; 0 if there are none.
    pub median: u32,
}

impl BusiestMinutes {
    pub fn of(scenario: &Scenario) -> Self {
        let by_group = client_peaks(scenario);
        let senders = by_group.iter().flatten().filter(|client| client.requests > 0);
        let mut peaks: Vec<_> = senders.map(|client| client.peaks[2]).collect();
        peaks.sort_unstable();
        Self { median: percentile(&peaks, 50), by_group }
    }

    pub fn of_client(&self, group: GroupId, client: ClientId) -> u32 {
        self.by_group[group.index()][client.index()].peaks[2]
    }
}

/// The nearest-rank percentile of sorted counts, or 0 of none.
fn percentile<T: Copy + Default>(sorted: &[T], percent: usize) -> T {
    (sorted.len() * percent).div_ceil(100).checked_sub(1).map_or(T::default(), |rank| sorted[rank])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_busiest_windows_slide_and_leave_out_their_end() {
        let scenario = Scenario::from_toml(
            "traffic.calm = { clients = 3, arrivals = { kind = 'script', at = ['0s', '60s'] } }
             traffic.busy.arrivals = { kind = 'script', at = ['30s', '59.5s', '60.4s', '69s'], count = 2 }",
        )
        .unwrap();
        let profile = traffic_profile(&scenario);
        assert_eq!((profile.busiest[0].requests, profile.busiest[0].peaks), (8, [4, 6, 8]));
        assert_eq!(profile.percentiles[2], [1, 8, 8, 8]);
        let minutes = BusiestMinutes::of(&scenario);
        assert_eq!((minutes.median, minutes.of_client(GroupId(1), ClientId(0))), (1, 8));
    }
}
