//! What a policy permits, in words and numbers.

use serde_json::{Value, json};

use super::number::{duration, rounded};
use super::{Block, Table, json};
use crate::model::{Span, counted, thousands};
use crate::policy::Sharing;
use crate::study::Explanation;

pub(super) fn pace(per_second: f64) -> String {
    match per_second {
        0.0 => "none".to_owned(),
        ..1.0 => format!("one every {} s", rounded(1.0 / per_second, 4)),
        _ => format!("{} a second", rounded(per_second, 4)),
    }
}

fn surprises(found: &Explanation) -> Vec<String> {
    let (mut said, limits) = (Vec::new(), &found.rules.limits);
    if found.replicas > 1 {
        said.push(format!(
            "Each of {} replicas counts on its own, and a client can reach them all.",
            found.replicas
        ));
    }
    let replicas = &found.rules.replicas;
    if replicas.open_at_one_instant() > replicas.open_to_one_client() {
        said.push(format!(
            "Replicas hear of each other {} late, and each passes a full burst until then. Over any longer time, more can pass than is shown; `run` measures it.",
            replicas.sync
        ));
    }
    if found.has_filters {
        said.push("These figures are for requests that every limit applies to; `only` and `except` spare others.".to_owned());
    }
    let copies = if replicas.counters == Sharing::Divided { 1 } else { found.replicas };
    if let (Some(rate), Some(at_once), Some(most)) =
        (found.nominal, found.at_once, found.most_in_window)
    {
        let (count, window) = (rate.count(), rate.window());
        if at_once < count {
            said.push(format!(
                "{rate} is not {} at once: of requests sent together, {} can pass.",
                thousands(count),
                thousands(at_once)
            ));
        }
        if most > count * copies && most > at_once {
            let why = match found.has_edges {
                true => {
                    "just before and after the edge between two windows, where the count is forgotten or only estimated"
                }
                false => "since a saved-up burst comes on top of the rate",
            };
            said.push(format!(
                "{} can pass in {window}, not {}, {why}.",
                thousands(most),
                thousands(count)
            ));
        }
        if let Some(real) = found
            .per_second
            .map(|real| real / copies as f64)
            .filter(|real| *real > 0.0 && (real / rate.per_second() - 1.0).abs() > 0.002)
        {
            said.push(format!("{rate} is really {}, not {}.", pace(real), pace(rate.per_second())));
        }
    }
    if let (Some(at_once), Some(undelayed)) = (found.at_once, found.undelayed)
        && undelayed < at_once
    {
        said.push(format!(
            "Only {} of those {} at once go straight through; the rest are held back.",
            thousands(undelayed),
            thousands(at_once)
        ));
    }
    if limits.iter().any(|limit| limit.count_rejected) {
        said.push("Rejected attempts count too, so a client that keeps sending too fast gets less than this, or nothing.".to_owned());
    }
    if limits.iter().any(|limit| limit.ban.is_some()) {
        said.push(
            "A client that is rejected often is banned; these figures are for one that never is."
                .to_owned(),
        );
    }
    said
}

pub fn blocks(found: &Explanation) -> Vec<Block> {
    let Some(at_once) = found.at_once else {
        return vec![Block::Text("This policy has no limits.".to_owned())];
    };
    let in_window = found
        .nominal
        .zip(found.most_in_window)
        .map(|(rate, most)| (format!("most in any {}", rate.window()), counted(most, "request")));
    let rows = [
        Some(("at once, from idle".to_owned(), counted(at_once, "request"))),
        Some((
            "in the long run".to_owned(),
            found.per_second.map_or("as fast as the backend answers".to_owned(), pace),
        )),
        in_window,
        Some((
            "longest delay".to_owned(),
            if found.longest_delay == Span::ZERO {
                "none".to_owned()
            } else {
                duration(found.longest_delay)
            },
        )),
        Some((
            "time to recover in full".to_owned(),
            found.recovery.map_or("never".to_owned(), duration),
        )),
    ];
    let rows = rows.into_iter().flatten().map(|(what, answer)| vec![what, answer]);
    let table = Table::new(2, ["one client gets", ""], rows).titled(&found.policy);
    [table].into_iter().chain(surprises(found).into_iter().map(Block::Text)).collect()
}

pub fn object(found: &Explanation) -> Value {
    let seconds = |span: Span| json::number(span.seconds());
    json!({
        "format": json::FORMAT, "policy": found.policy, "at_once": found.at_once, "without_delay": found.undelayed,
        "per_second": found.per_second.map(json::number), "window": found.nominal.map(|rate| seconds(rate.window())),
        "most_in_window": found.most_in_window, "longest_delay": seconds(found.longest_delay),
        "recovery": found.recovery.map(seconds), "surprises": surprises(found),
    })
}

super::json::serialize_with!(Explanation, object);

impl<'a> super::Report<'a> {
    /// The report of `explain`.
    pub fn explanation(found: &'a Explanation) -> Self {
        Self::new(move || blocks(found), move || object(found))
    }
}
