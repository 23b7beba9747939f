//! A log's decisions, under each key by which its limiter may count.

use rustc_hash::FxHashMap;

use crate::blackbox::infer::{Nanos, Observation, Series};
use crate::logs::{Decisions, Log, LoggedDecision};
use crate::model::{Column, Field, Span};

/// The fields that are tried as keys, the likeliest first.
pub fn usual_keys() -> Vec<Field> {
    ["ip", "account", "api_key", "session", "key", "client", "endpoint"].map(Field::named).to_vec()
}

/// The statuses with which limiters refuse, the likeliest first.
const REJECT_STATUSES: [u16; 3] = [429, 503, 403];

/// One way in which a limiter may count a log's requests.
pub struct Counting {
    /// As a limit's `key` is written.
    pub key: String,
    /// Whether the log has costs, and each request counts as 1 all the same.
    pub ignores_costs: bool,
}

/// Each record that reached the limiter, by its row in the log.
pub struct Observed {
    pub rows: Vec<(usize, Observation)>,
    /// The statuses that are rejections; empty if every record has a decision.
    pub statuses: Vec<u16>,
}

impl Observed {
    /// With no `statuses`, it takes the first of the usual ones that the log has.
    pub fn new(log: &Log, decisions: &Decisions, statuses: &[u16]) -> Self {
        let undecided = || decisions.replies.iter().filter(|reply| reply.said.is_none());
        let is_logged = |status: &u16| undecided().any(|reply| reply.status == Some(*status));
        let statuses = match statuses {
            _ if undecided().next().is_none() => Vec::new(),
            [] => vec![REJECT_STATUSES.into_iter().find(is_logged).unwrap_or(REJECT_STATUSES[0])],
            given => given.to_vec(),
        };
        let observe = |(row, reply): (usize, &crate::logs::LoggedReply)| {
            let accepted = match reply.said {
                Some(LoggedDecision::NoLimitMet) => return None,
                Some(said) => {
                    !matches!(said, LoggedDecision::Rejected | LoggedDecision::LimitRejected)
                }
                None => !reply.status.is_some_and(|status| statuses.contains(&status)),
            };
            let delayed =
                reply.said == Some(LoggedDecision::LimitDelayed) || reply.delay > Some(Span::ZERO);
            let (time, cost) =
                (log.times[row].nanos() as Nanos, log.costs.as_ref().map_or(1, |costs| costs[row]));
            let duration =
                log.durations.as_ref().map_or(0, |durations| durations[row].nanos() as Nanos);
            Some((
                row,
                Observation { time, duration, cost, accepted, delayed: accepted && delayed },
            ))
        };
        let mut rows: Vec<_> = decisions.replies.iter().enumerate().filter_map(observe).collect();
        if !decisions.in_decision_order {
            // Of requests with one timestamp, the accepted ones came first.
            rows.sort_by_key(|(_, row)| (row.time, !row.accepted));
        }
        Self { rows, statuses }
    }

    pub fn rejections(&self) -> usize {
        self.rows.iter().filter(|(_, row)| !row.accepted).count()
    }

    /// Keys that divide the requests alike are tried once, under the first of their names.
    pub fn countings(&self, log: &Log, fields: &[Field]) -> (Vec<Counting>, Vec<Series>) {
        let column = |field: &Field| {
            if *field == Field::Client { Some(&log.clients) } else { log.columns.get(field) }
        };
        let single: Vec<_> =
            fields.iter().filter_map(|field| Some(vec![(field, column(field)?)])).collect();
        let endpoint = single.iter().find(|key| *key[0].0 == Field::Endpoint);
        let pairs = single.iter().filter_map(|key| Some([&key[..], endpoint?].concat()));
        let keys = single.iter().cloned().chain([Vec::new()]).chain(pairs);
        let has_costs = self.rows.iter().any(|(_, row)| row.cost != 1);
        let (mut countings, mut all, mut seen) = (Vec::new(), Vec::new(), Vec::new());
        for key in keys {
            let numbers =
                self.key_numbers(&key.iter().map(|(_, column)| *column).collect::<Vec<_>>());
            // A limit does not apply to a request that lacks its key.
            let keyless = self
                .rows
                .iter()
                .zip(&numbers)
                .filter(|((_, row), number)| number.is_none() && !row.accepted);
            if seen.contains(&numbers) || keyless.count() > self.rejections() / 100 {
                continue;
            }
            let names: Vec<_> = key.iter().map(|(field, _)| field.to_string()).collect();
            for ignores_costs in [false, true].into_iter().take(1 + usize::from(has_costs)) {
                let keyed = self.rows.iter().zip(&numbers).filter_map(|((_, row), number)| {
                    Some((
                        u64::from((*number)?),
                        Observation { cost: if ignores_costs { 1 } else { row.cost }, ..*row },
                    ))
                });
                all.push(Series::new(keyed));
                countings.push(Counting {
                    key: if names.is_empty() { "global".to_owned() } else { names.join(",") },
                    ignores_costs,
                });
            }
            seen.push(numbers);
        }
        (countings, all)
    }

    /// Numbers the keys in order of first sight.
    fn key_numbers(&self, columns: &[&Column]) -> Vec<Option<u32>> {
        let mut numbers = FxHashMap::default();
        let number = |(row, _): &(usize, Observation)| {
            let mut ids = columns.iter().map(|column| column.ids[*row]);
            let key = ids.try_fold(0, |key: u64, id| {
                (id != Column::ABSENT).then_some(key << 32 | u64::from(id))
            })?;
            let next = numbers.len() as u32;
            Some(*numbers.entry(key).or_insert(next))
        };
        self.rows.iter().map(number).collect()
    }
}
