//! The policies that explain a log, what is still unknown, and the pace that is safe.

use std::time::Duration;

use serde_json::{Value, json};

use super::number::rounded;
use super::{Block, Report, Table, json};
use crate::blackbox::{Candidate, Conclusion, Identification};
use crate::model::{Span, counted, thousands};

const MORE_TRAFFIC: &str = "To learn more, let one client rest, send a burst until it is rejected, and then keep sending a few times faster than it is accepted for several minutes.";

fn span(duration: Duration) -> Span {
    Span::from_nanos(duration.as_nanos() as u64)
}

fn rate(per_second: f64) -> String {
    let units = [(1.0, "s"), (60.0, "min"), (3_600.0, "h")];
    let (seconds, unit) = units
        .into_iter()
        .find(|(seconds, _)| per_second * seconds >= 3.0)
        .unwrap_or((86_400.0, "d"));
    match per_second {
        0.0 => "0".to_owned(),
        f64::INFINITY => "any".to_owned(),
        _ => format!("{}/{unit}", rounded(per_second * seconds, 3)),
    }
}

fn opening(found: &Identification) -> String {
    let statuses: Vec<_> = found.reject_statuses.iter().map(u16::to_string).collect();
    let status = if statuses.is_empty() {
        String::new()
    } else {
        format!(" with status {}", statuses.join(" or "))
    };
    let best = found.candidates.first().map_or("", |best| &best.policy);
    let conclusion = match found.conclusion {
        Conclusion::Conclusive => format!("The limiter behaves as `{best}`."),
        Conclusion::SeveralFit => "Several different policies explain the log, and it cannot tell them apart.".to_owned(),
        Conclusion::TooFewRejections => "That is too few rejections to name the limiter.".to_owned(),
        Conclusion::NoneFits if found.candidates.is_empty() => "No single limit explains the log.".to_owned(),
        Conclusion::NoneFits => "No single limit explains the log. These come closest:".to_owned(),
        Conclusion::RandomRefusals => "No rate limit explains the log. The rejections look random, since they do not depend on how fast a client was sending.".to_owned(),
    };
    format!(
        "The log has {}, with {} rejected{status}.\n{conclusion}",
        counted(found.requests, "request"),
        thousands(found.rejections)
    )
}

/// What remains in doubt, and the traffic that would settle it.
fn doubts(found: &Identification) -> Vec<String> {
    let mut lines = Vec::new();
    if found.jitter > Duration::ZERO {
        lines.push(format!("The first policy fits if the timestamps are off by up to {}, which explains its mismatches.", span(found.jitter)));
    }
    if found.unexplained > 0 {
        lines.push(format!("It leaves {} unexplained.", counted(found.unexplained, "decision")));
    }
    match found.conclusion {
        Conclusion::Conclusive => {}
        Conclusion::SeveralFit => {
            if let Some((low, high)) = found.spread_of(|one| one.at_once as f64) {
                let [low, high, more] = [low, high, high + 1.0].map(|count| thousands(count as u64));
                lines.push(format!("They pass from {low} to {high} at once. To tell them apart, let one client rest, send at least {more} requests at once, and count those that pass."));
            }
            if let Some((_, f64::INFINITY)) = found.spread_of(|one| one.per_second) {
                lines.push("To tell a concurrency limit from a rate limit, have one client send each request as soon as the last is answered. A concurrency limit rejects none of those.".to_owned());
            } else if let Some((low, high)) = found.spread_of(|one| one.per_second) {
                let [low, high, double] = [low, high, 2.0 * high].map(rate);
                lines.push(format!("Their long-run rates are from {low} to {high}. To tell them apart, have one client send at {double} until it has been rejected and let back in several times."));
            }
        }
        Conclusion::TooFewRejections if found.rejections == 0 && !found.reject_statuses.is_empty() => {
            lines.push(format!("If the limiter rejects with another status, give it with `reject_status = STATUS`. {MORE_TRAFFIC}"));
        }
        Conclusion::TooFewRejections => lines.push(MORE_TRAFFIC.to_owned()),
        Conclusion::NoneFits => lines.push(format!(
            "There may be several limits at once, replicas that count on their own, or traffic under the same key that this log lacks. {MORE_TRAFFIC}"
        )),
        Conclusion::RandomRefusals => lines.push(
            "The server may be shedding load, or its limit may be shared with traffic that this log lacks. To check, send at a tenth of the pace, and see whether the same share is rejected.".to_owned(),
        ),
    }
    lines
}

fn safe_pace(found: &Identification) -> Option<String> {
    if !found.conclusion.is_explained() {
        return None;
    }
    let in_flight = found
        .candidates
        .iter()
        .filter(|one| one.per_second.is_infinite())
        .map(|one| one.at_once)
        .min();
    let in_flight = in_flight
        .map(|most| format!("Keep at most {} in flight for each key.", counted(most, "request")));
    let Some(interval) = found.safe_interval else { return in_flight };
    let at_once = found.candidates.iter().map(|one| one.at_once).min()?;
    let under = if found.conclusion == Conclusion::Conclusive {
        "A safe pace"
    } else {
        "Under all of these, a safe pace"
    };
    Some(format!(
        "{under} for each key is one request of cost 1 every {}, which is {}. After a rest, {} can go at once. {}",
        span(interval),
        rate(1.0 / interval.as_secs_f64()),
        thousands(at_once),
        in_flight.unwrap_or_default()
    ))
}

fn blocks(found: &Identification) -> Vec<Block> {
    let row = |one: &Candidate| {
        vec![
            one.policy.clone(),
            thousands(one.mismatches),
            rate(one.per_second),
            thousands(one.at_once),
        ]
    };
    let mut blocks = vec![Block::Text(opening(found))];
    if !found.candidates.is_empty() {
        blocks.push(Block::Table(Table::new(
            1,
            ["policy", "mismatches", "long run", "at once"],
            found.candidates.iter().map(row),
        )));
    }
    blocks.extend(doubts(found).into_iter().chain(safe_pace(found)).map(Block::Text));
    blocks
}

fn candidates(found: &Identification) -> Vec<Value> {
    let object = |one: &Candidate| json!({ "policy": one.policy, "mismatches": one.mismatches, "per_second": one.per_second.is_finite().then(|| json::number(one.per_second)), "at_once": one.at_once });
    found.candidates.iter().map(object).collect()
}

fn object(found: &Identification) -> Value {
    let conclusion = match found.conclusion {
        Conclusion::Conclusive => "conclusive",
        Conclusion::SeveralFit => "several-fit",
        Conclusion::TooFewRejections => "too-few-rejections",
        Conclusion::NoneFits => "none-fits",
        Conclusion::RandomRefusals => "random-refusals",
    };
    let seconds = |duration: Duration| json::number(duration.as_secs_f64());
    json!({
        "format": json::FORMAT, "requests": found.requests, "rejections": found.rejections,
        "conclusive": found.conclusion == Conclusion::Conclusive, "conclusion": conclusion, "candidates": candidates(found),
        "jitter": seconds(found.jitter), "unexplained": found.unexplained, "safe_interval": found.safe_interval.map(seconds),
    })
}

json::serialize_with!(Identification, object);

impl<'a> Report<'a> {
    /// The report of `identify`. Its CSV has a row for each candidate.
    pub fn identification(found: &'a Identification) -> Self {
        let csv = move || {
            super::csv::records(
                &candidates(found).iter().map(super::csv::flattened).collect::<Vec<_>>(),
            )
        };
        let mut report = Self::new(move || blocks(found), move || object(found));
        report.csv = Some(Box::new(csv));
        report
    }
}
