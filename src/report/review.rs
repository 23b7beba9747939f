//! What a proxy's configuration permits, route by route, and its traps.

use serde_json::{Value, json};

use super::explain::pace;
use super::number::duration;
use super::{Block, json};
use crate::import::Remark;
use crate::model::{Span, counted, printable};
use crate::study::{Review, RouteReview};

const PLACES_SHOWN: usize = 6;

fn sentence(RouteReview { places, limits, permits }: &RouteReview) -> String {
    let more = places.len().saturating_sub(PLACES_SHOWN);
    let more = (more > 0).then(|| format!("and {more} more"));
    let places: Vec<_> = places.iter().take(PLACES_SHOWN).cloned().chain(more).collect();
    let gets = match (permits.at_once, permits.per_second) {
        (None, _) => "no limit".to_owned(),
        (Some(0), _) => "nothing".to_owned(),
        (Some(at_once), None) => format!("{} in flight", counted(at_once, "request")),
        (Some(at_once), Some(rate)) => {
            format!("{} at once, and {} in the long run", counted(at_once, "request"), pace(rate))
        }
    };
    let wait = match permits.longest_delay {
        Span::ZERO => String::new(),
        delay => format!(", with waits of up to {}", duration(delay)),
    };
    let limits =
        if limits.is_empty() { String::new() } else { format!(" ({})", limits.join(", ")) };
    printable(&format!("{}: {gets}{wait}{limits}.", places.join("; "))).into_owned()
}

fn blocks(review: &Review) -> Vec<Block> {
    let mut blocks = Vec::new();
    if review.config.limits.is_empty() {
        blocks.push(Block::Text("No request meets a limit that can be simulated.".to_owned()));
    } else {
        blocks.push(Block::Code(review.config.summary.join("\n")));
        blocks.push(Block::Text("This is what one client gets on each route:".to_owned()));
        blocks.extend(review.routes.iter().map(sentence).map(Block::Text));
    }
    let left_out: Vec<_> = review.left_out().map(Remark::to_string).collect();
    if !left_out.is_empty() {
        blocks.push(Block::Text(
            "The figures leave out these rules, which may refuse more:".to_owned(),
        ));
        blocks.extend(left_out.into_iter().map(Block::Text));
    }
    let traps = review.traps();
    blocks.push(Block::Text(match traps.len() {
        0 => "None of the known traps is in this configuration.".to_owned(),
        count => format!(
            "There {} {} to check:",
            if count == 1 { "is" } else { "are" },
            counted(count as u64, "thing")
        ),
    }));
    blocks.into_iter().chain(traps.into_iter().map(Block::Text)).collect()
}

fn object(review: &Review) -> Value {
    let route = |RouteReview { places, limits, permits }: &RouteReview| {
        json!({
            "places": places, "limits": limits, "at_once": permits.at_once,
            "without_delay": permits.undelayed, "per_second": permits.per_second.map(json::number),
            "longest_delay": json::number(permits.longest_delay.seconds()),
        })
    };
    let remark = |Remark { at, problem, cure }: &Remark| json!({ "file": at.file.name, "line": at.line(), "problem": problem, "cure": cure });
    json!({
        "format": json::FORMAT, "policy": review.name, "summary": review.config.summary,
        "routes": review.routes.iter().map(route).collect::<Vec<_>>(),
        "traps": review.config.traps.iter().map(remark).collect::<Vec<_>>(),
        "left_out": review.left_out().map(remark).collect::<Vec<_>>(),
    })
}

super::json::serialize_with!(Review, object);

impl<'a> super::Report<'a> {
    /// The report of `explain` on a configuration.
    pub fn review(review: &'a Review) -> Self {
        Self::new(move || blocks(review), move || object(review))
    }
}
