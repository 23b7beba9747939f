//! What a proxy's configuration permits, route by route, and its traps.

use serde_json::{Value, json};

use super::explain::pace;
use super::number::duration;
use super::{Block, Table, json};
use crate::import::Remark;
use crate::model::{Span, counted, printable, thousands};
use crate::study::{Review, RouteReview};

const PLACES_SHOWN: usize = 6;

/// The route's first row, and then one for each further place.
fn rows(RouteReview { places, limits, permits }: &RouteReview) -> Vec<Vec<String>> {
    let figures = match permits.at_once {
        None => ["none", "all", "all", "none"].map(str::to_owned),
        Some(at_once) => [
            printable(&limits.join(", ")).into_owned(),
            thousands(at_once),
            permits.per_second.map_or("all".to_owned(), pace),
            match permits.longest_delay {
                Span::ZERO => "none".to_owned(),
                delay => duration(delay),
            },
        ],
    };
    let more =
        places.len().checked_sub(PLACES_SHOWN + 1).map(|more| format!("and {} more", more + 1));
    let names = places.iter().take(PLACES_SHOWN).map(|it| printable(it).into_owned()).chain(more);
    let cells = std::iter::once(figures).chain(std::iter::repeat(Default::default()));
    names.zip(cells).map(|(name, cells)| [name].into_iter().chain(cells).collect()).collect()
}

fn blocks(review: &Review) -> Vec<Block> {
    let header = ["route", "limits", "at once", "in the long run", "longest delay"];
    let title = format!("What one client gets from {}", printable(&review.name));
    let table = Table::new(2, header, review.routes.iter().flat_map(rows)).titled(&title);
    let mut blocks = vec![Block::Code(review.config.summary.join("\n"))];
    match review.config.limits.len() {
        0 => {
            blocks = vec![Block::Text("No request meets a limit that can be simulated.".to_owned())]
        }
        _ => blocks.push(table),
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
