//! Tells a student what happened to one attempt, and why.

use super::protocol::Story;
use crate::engine::{Policy, Record};
use crate::limiter::{Gauge, Level};
use crate::model::{Cause, Span, Verdict, thousands};
use crate::policy::{Limit, wire_headers};
use crate::report::number;
use crate::scenario::Scenario;

/// Rounds down, so that 0.999 tokens do not look like enough.
fn amount(reading: f64) -> String {
    number::rounded((reading.max(0.0) * 100.0 + 1e-6).floor() / 100.0, 12)
}

/// A limit's level in a few words, such as "2.5 of 10 tokens left".
pub fn level_in_words(level: Level) -> String {
    let (reading, capacity) = (amount(level.reading), thousands(level.capacity));
    match level.gauge {
        Gauge::Tokens => format!("{reading} of {capacity} tokens left"),
        Gauge::Count => format!("{reading} of {capacity} counted in the window"),
        Gauge::Estimate => format!("an estimate of {reading} out of {capacity}"),
        Gauge::Queue => format!("a backlog of {reading}, which may reach {capacity}"),
        Gauge::InFlight => format!("{reading} of {capacity} slots in use"),
        Gauge::Balance => format!("{reading} of {capacity} left to spend"),
    }
}

/// A limit as a person would name it, such as `token-bucket 10/min`.
pub fn limit_in_words(limit: &Limit) -> String {
    let rate = limit.algorithm.rate().map(|rate| format!(" {rate}")).unwrap_or_default();
    let settings = format!("{}{rate}", limit.algorithm.name());
    // A limit with no name of its own is named by its position.
    match limit.name.parse::<usize>() {
        Ok(_) => settings,
        Err(_) => format!("“{}” ({settings})", limit.name),
    }
}

/// Why an attempt of this cost does not fit. `level` is the limit's level after the rejection.
fn shortfall(limit: &Limit, level: Level, cause: Cause, cost: u64) -> String {
    let (reading, capacity) = (amount(level.reading), thousands(level.capacity));
    let needed = thousands(cost);
    match (cause, level.gauge) {
        (Cause::Banned, _) => "The key is banned, because it was rejected too often.".to_owned(),
        (Cause::NeverFits, _) => {
            format!("The attempt costs {needed}, and no more than {capacity} ever passes at once.")
        }
        (_, Gauge::InFlight) => format!("The attempt needs 1 slot, and all {capacity} are in use."),
        (_, Gauge::Balance) => {
            format!(
                "The attempt costs {needed}, and the quota has {reading} left. It does not refill."
            )
        }
        _ if limit.count_rejected => format!(
            "The attempt costs {needed}, and does not fit. This limit counts rejected attempts too, so it now has {}.",
            level_in_words(level)
        ),
        (_, Gauge::Tokens) => {
            format!("The attempt costs {needed}, and the bucket holds only {reading}.")
        }
        (_, Gauge::Queue) => format!(
            "Earlier attempts are still draining. This one costs {needed}, which would take the backlog to {}, above the {capacity} allowed.",
            number::rounded(((level.reading + cost as f64) * 100.0).ceil() / 100.0, 12)
        ),
        (_, Gauge::Count) => {
            format!(
                "The attempt costs {needed}, and the window has already counted {reading} of the {capacity} allowed."
            )
        }
        (_, Gauge::Estimate) => format!(
            "The attempt costs {needed}, and the window's estimate is already {reading}, with {capacity} allowed."
        ),
    }
}

/// The one wait that matters: the header's if the client is told one, and else the true one.
fn wait_in_words(wait: Span, headers: &[(&str, String)]) -> String {
    match headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("retry-after")) {
        Some((_, value)) if value.parse::<u64>().is_ok() => {
            format!("The client is told to wait {value} s.")
        }
        Some(_) => "The client is told when to come back.".to_owned(),
        None => format!("It would pass {} later.", number::duration(wait.ceil(Span::MILLISECOND))),
    }
}

fn status_line(status: Option<u16>) -> String {
    match status {
        None => "No reply: the client gave up waiting".to_owned(),
        Some(200) => "200 OK".to_owned(),
        Some(403) => "403 Forbidden".to_owned(),
        Some(429) => "429 Too Many Requests".to_owned(),
        Some(503) => "503 Service Unavailable".to_owned(),
        Some(other) => format!("Status {other}"),
    }
}

pub fn story(scenario: &Scenario, policy: &Policy, record: &Record) -> Story {
    let (traffic, seeds) = (&scenario.traffic, scenario.first_run_seeds());
    let Record { attempt, reply, .. } = record;
    let headers = wire_headers(&policy.rules, reply, record.replied);
    let mut why = Vec::new();
    if let Verdict::Reject { cause: Cause::StoreDown, .. } = record.verdict {
        why.push(
            "The store that holds the counters is down, and this policy fails closed.".to_owned(),
        );
    } else if let Some((limit, level)) = reply.described {
        let limit = &policy.rules.limits[limit];
        let key = match limit.key.fields() {
            [] => "everyone together".to_owned(),
            _ => limit.key.shown(attempt, &traffic.field_index),
        };
        let (name, cost) =
            (limit_in_words(limit), limit.arrival_meter(traffic.costs(&seeds)).of(attempt));
        why.push(match record.verdict {
            Verdict::Reject { cause, .. } => {
                format!(
                    "The limit {name} rejects it for {key}. {}",
                    shortfall(limit, level, cause, cost)
                )
            }
            Verdict::Accept { .. } => format!(
                "It costs {}. The limit {name} then has {} for {key}.",
                thousands(cost),
                level_in_words(level)
            ),
        });
    }
    match record.verdict {
        Verdict::Accept { delay } => {
            if why.is_empty() {
                why.push("No limit counts it.".to_owned());
            }
            if delay > Span::ZERO {
                let delay = number::duration(delay.ceil(Span::MILLISECOND));
                why.push(format!("It is held for {delay} before it goes on."));
            }
            if record.status() != Some(200) {
                why.push(
                    "The limits accept it, but the backend fails or answers too late.".to_owned(),
                );
            }
        }
        Verdict::Reject { .. } => {
            why.extend(reply.ready_at.map(|ready| wait_in_words(ready - record.replied, &headers)));
        }
    }
    let what = format!(
        "Under {}, at {} s, {} makes attempt {} of request {}.",
        policy.name,
        number::rounded((record.time - traffic.origin).seconds(), 5),
        traffic.groups[attempt.request.group.index()].client_name(attempt.request.client),
        attempt.number,
        thousands(attempt.serial + 1)
    );
    Story {
        status: status_line(record.status()),
        is_rejected: matches!(record.verdict, Verdict::Reject { .. }),
        what,
        why: why.join(" "),
        headers: headers.iter().map(|(name, value)| format!("{name}: {value}")).collect(),
    }
}
