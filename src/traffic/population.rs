//! All the groups of a scenario, with their clock and every value that they can send.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::group::Group;
use super::{Arrivals, GroupSpec, Spread};
use crate::logs::Log;
use crate::model::{
    Attempt, ClientId, Column, CostTable, Costs, Error, ErrorKind, Field, FieldIndex, Filter,
    GroupId, Instant, Request, RotationCounts, Seed, Selection, Source, Span, Values, copies,
    thousands,
};

/// One sample of the random traffic: everything that decides its random draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrafficSample {
    pub seed: Seed,
    /// Whether logs that are run both ways are spread within each second this time.
    pub spread: bool,
}

/// All the groups of a scenario, with the values of their requests' fields.
#[derive(Clone, Debug)]
pub struct Traffic {
    pub groups: Vec<Group>,
    pub field_index: FieldIndex,
    /// The named costs that anything reads.
    pub cost_table: CostTable,
    /// By group and row: how long a logged request runs, if a concurrency limit needs to know.
    pub durations: Vec<Option<Arc<Vec<Span>>>>,
    /// Time 0 in results.
    pub origin: Instant,
    pub duration: Option<Span>,
    /// Whether anything but its `think` may slow a closed loop, whose size is then unknown.
    loops_may_wait: bool,
}

impl Traffic {
    pub const MAX_GROUPS: usize = 10_000;
    const MAX_REQUESTS: f64 = 2e10;

    /// `fields` are those that the policies, pacers and log filters read. Each group must have passed `check`.
    pub fn new(
        groups: Vec<Group>,
        start: Instant,
        duration: Option<Span>,
        loops_may_wait: bool,
        fields: &BTreeSet<Field>,
    ) -> Result<Self, Error> {
        let first_record =
            groups.iter().filter_map(|group| Some(group.log.as_ref()?.summary.first)).min();
        let mut traffic = Self {
            cost_table: CostTable::new(),
            durations: vec![None; groups.len()],
            groups,
            field_index: FieldIndex::new(),
            origin: first_record.unwrap_or(start),
            duration,
            loops_may_wait,
        };
        traffic.check_size()?;
        for field in fields.iter().cloned() {
            let mut values = Values::default();
            values.sources = vec![Source::Absent; traffic.groups.len()];
            // Logs go first, so that the first of them keeps its ids and needs no copy.
            let (logged, made_up): (Vec<_>, Vec<_>) =
                traffic.each().partition(|(_, group)| group.log.is_some());
            for (id, group) in &logged {
                values.sources[id.index()] = group.register(&field, &mut values);
            }
            if copies::is_identity(&field) {
                let originals = values.count();
                for (id, group) in &logged {
                    group
                        .log
                        .iter()
                        .try_for_each(|log| group.growth().check_size(log, originals))?;
                    let source = &mut values.sources[id.index()];
                    *source = group.for_each_copy(source.clone(), originals);
                }
                values.add_copies(
                    logged.iter().map(|(_, group)| group.growth().copies()).max().unwrap_or(1),
                );
            }
            for (id, group) in made_up {
                values.sources[id.index()] = group.register(&field, &mut values);
            }
            traffic.field_index.insert(field, values);
        }
        Ok(traffic)
    }

    fn check_size(&self) -> Result<(), Error> {
        for (log, group) in
            self.groups.iter().filter_map(|group| Some((group.log.as_ref()?, group)))
        {
            group.growth().check_size(log, log.clients.dictionary.len())?;
        }
        if self.groups.len() > Self::MAX_GROUPS {
            return Err(Error::new("a scenario has at most 10,000 `traffic` groups"));
        }
        for field in [Field::Client, Field::Ip, Field::Account, Field::Session, Field::ApiKey] {
            let count = |group: &Group| {
                Some(u64::from(group.identity(&field)?.count(group.spec.clients())))
            };
            if self.groups.iter().filter_map(count).sum::<u64>()
                > u64::from(GroupSpec::MAX_CLIENTS) + Self::MAX_GROUPS as u64
            {
                return Err(Error::new(
                    "the groups together have more than 20,000,000 `clients`, or as many in each `pool`",
                ));
            }
        }
        if self.origin + self.expected_span() > Instant::HORIZON {
            return Err(Error::new("the run would end after the year 2262")
                .help("lower `start` or `duration`"));
        }
        for group in &self.groups {
            let Arrivals::OnOff(on_off) = &group.spec.arrivals else { continue };
            let active = self.active(group);
            let each = on_off.switches_per_second() * (active.end - active.start).seconds();
            let switches = each * f64::from(group.spec.clients());
            if switches > Self::MAX_REQUESTS / 2.0 {
                let message = format!(
                    "the clients of `traffic.{}` would switch between `on` and `off` about {} times, and the most is 10 billion",
                    group.name,
                    thousands(switches as u64)
                );
                return Err(Error::of(ErrorKind::TooLarge, message).help(
                    "lengthen `on` and `off`, or use `poisson` arrivals, which such short bursts amount to",
                ));
            }
        }
        let requests = self.expected_requests();
        if requests > Self::MAX_REQUESTS {
            let message = format!(
                "this is about {} requests, and a run has at most 20 billion",
                thousands(requests as u64)
            );
            return Err(Error::new(message).help(
                "lower `duration`, `clients` or the arrivals' `rate`, or raise their `think`",
            ));
        }
        Ok(())
    }

    pub fn each(&self) -> impl Iterator<Item = (GroupId, &Group)> + Clone {
        (0..).map(GroupId).zip(&self.groups)
    }

    pub fn client_slots(&self) -> usize {
        self.groups.iter().map(|group| group.client_slots() as usize).sum()
    }

    /// When the group may send new requests.
    pub fn active(&self, group: &Group) -> Range<Instant> {
        let end = self.duration.into_iter().chain(group.spec.until).min();
        self.origin + group.spec.from..end.map_or(Instant::NEVER, |end| self.origin + end)
    }

    /// The named costs in the run that has these seeds.
    pub fn costs<'a>(&'a self, group_seeds: &'a [Seed]) -> Costs<'a> {
        Costs { table: &self.cost_table, group_seeds }
    }

    /// The records of the group's log that are replayed while it is active.
    pub fn active_rows(&self, group: &Group) -> Range<usize> {
        let Some(log) = &group.log else { return 0..0 };
        let (active, growth) = (self.active(group), group.growth());
        let row =
            |time| log.times.partition_point(|logged| growth.replayed_time(log, *logged) < time);
        row(active.start)..row(active.end.max(active.start))
    }

    /// Each log once, however many groups replay it.
    pub fn logs(&self) -> Vec<&Log> {
        let mut logs: Vec<&Log> = Vec::new();
        for log in self.groups.iter().filter_map(|group| group.log.as_deref()) {
            if !logs.iter().any(|known| std::ptr::eq(*known, log)) {
                logs.push(log);
            }
        }
        logs
    }

    pub fn group_seeds(&self, draw: TrafficSample) -> Vec<Seed> {
        self.groups.iter().map(|group| draw.seed.named(&group.name)).collect()
    }

    /// From time 0 to the end of new requests, as far as that is known before the run.
    pub fn expected_span(&self) -> Span {
        let end = |group: &Group| {
            let last = match (&group.log, &group.spec.arrivals) {
                (Some(log), _) => group.growth().last_time(log),
                (_, Arrivals::Script(script)) => {
                    self.origin + script.times().max().unwrap_or_default()
                }
                _ => Instant::NEVER,
            };
            Some(last.min(self.active(group).end)).filter(|end| *end != Instant::NEVER)
        };
        self.groups.iter().filter_map(end).max().map_or(Span::ZERO, |end| end - self.origin)
    }

    /// A rough upper estimate, for refusing and for showing progress.
    pub fn expected_requests(&self) -> f64 {
        let requests = |group: &Group| match &group.log {
            Some(log) => log.times.len() as f64 * group.growth().scale,
            None => {
                let (spec, active) = (&group.spec, self.active(group));
                let senders = f64::from(spec.clients()) * spec.typical_fan_out();
                spec.arrivals.expected(senders, active.end - active.start, self.loops_may_wait)
            }
        };
        self.groups.iter().map(requests).sum()
    }

    pub fn is_run_both_ways(&self) -> bool {
        self.groups.iter().any(|group| group.spread() == Some(Spread::Both))
    }

    pub fn is_random(&self) -> bool {
        self.groups
            .iter()
            .any(|group| group.spec.is_random() || group.spread() == Some(Spread::Random))
    }

    /// Whether the filter matches any request that could be sent, by one group or by any.
    pub fn can_match(&self, only: &Filter, within: Option<GroupId>) -> bool {
        let selection = Selection::new(Some(only), None, &self.field_index);
        let mut groups = self.each().filter(|(id, _)| within.is_none_or(|within| within == *id));
        groups.any(|(id, group)| {
            let attempt = |row, client, turn| Attempt {
                request: Request { group: id, row, client: ClientId(client), ..Request::default() },
                turns: RotationCounts { requests: turn, rejections: turn },
                ..Attempt::default()
            };
            if let Some(log) = &group.log {
                let logged = |row| Attempt::first(Self::logged_request(log, id, row), 0);
                return (0..log.times.len()).any(|row| selection.takes(&logged(row)));
            }
            let (spec, clients) = (&group.spec, group.spec.clients());
            let endpoints = spec.endpoint.as_ref().map_or(1, |endpoints| endpoints.0.len() as u32);
            let pools = spec.identities().map(|(_, identity)| {
                identity.as_ref().map_or(1, |identity| identity.count(clients))
            });
            let variety = pools.into_iter().fold(endpoints.max(clients), u32::max);
            selection
                .only_can_match(|| (0..variety).map(|n| attempt(n % endpoints, n % clients, n)))
        })
    }

    /// One record of a log group as a request, at its logged time.
    #[inline(always)]
    pub fn logged_request(log: &Log, group: GroupId, row: usize) -> Request {
        let client = log.clients.ids[row];
        Request {
            wanted: log.times[row],
            group,
            client: ClientId(if client == Column::ABSENT {
                log.clients.dictionary.len()
            } else {
                client
            }),
            cost: log.costs.as_ref().map_or(1, |costs| costs[row]),
            row: row as u32,
        }
    }
}
