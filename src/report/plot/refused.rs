//! Who was refused: by group, and by client.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::canvas::{Key, MARGIN, Page, Pen, Symbol, WIDTH};
use super::palette::{ACCEPTED, INK, REJECTED, tint};
use super::{MOST_POLICIES, Plot, caveat};
use crate::model::{Metric, thousands};
use crate::report::side_by_side::Alternative;
use crate::scenario::{ALL_TRAFFIC, Scenario};
use crate::study::Results;

const MOST_BARS: usize = 8;
const ROW: f64 = 22.0;
const HEADING: f64 = 34.0;

struct Bar {
    name: String,
    /// As shares of the full length.
    bad: f64,
    all: f64,
    remark: String,
}

fn bars(mut page: Page, [bad, good]: [&str; 2], policies: &[(&str, Vec<Bar>)]) -> Plot {
    let (bad_colour, good_colour) = (REJECTED, tint(ACCEPTED, 0.3));
    page.legend =
        vec![Key::new(Symbol::Area, bad_colour, bad), Key::new(Symbol::Area, good_colour, good)];
    let widest = |text: fn(&Bar) -> &str| {
        policies
            .iter()
            .flat_map(|(_, bars)| bars)
            .map(|bar| Pen::LEFT.width(text(bar)))
            .fold(0.0, f64::max)
    };
    let names = widest(|bar| &bar.name).min(300.0);
    let (left, right) = (MARGIN + names + 12.0, WIDTH - MARGIN - widest(|bar| &bar.remark) - 10.0);
    let height: f64 =
        policies.iter().map(|(_, bars)| HEADING + ROW * bars.len().max(1) as f64).sum();
    page.draw(height + 16.0, |canvas, mut y| {
        for (policy, bars) in policies {
            canvas.text(
                &Pen::HEADING.fitted(policy, WIDTH - 2.0 * MARGIN),
                (MARGIN, y + 18.0),
                Pen::HEADING,
            );
            y += HEADING;
            if bars.is_empty() {
                canvas.text("nobody is rejected", (left, y + ROW / 2.0), Pen::LEFT);
                y += ROW;
            }
            for bar in bars {
                let end = |share: f64| left + (share * (right - left)).max(1.0);
                canvas.text(
                    &Pen::RIGHT.fitted(&bar.name, names),
                    (left - 10.0, y + ROW / 2.0),
                    Pen { colour: INK, ..Pen::RIGHT },
                );
                canvas.rectangle((left, y + 3.0), (end(bar.all), y + ROW - 3.0), good_colour);
                if bar.bad > 0.0 {
                    canvas.rectangle((left, y + 3.0), (end(bar.bad), y + ROW - 3.0), bad_colour);
                }
                canvas.text(&bar.remark, (end(bar.all) + 8.0, y + ROW / 2.0), Pen::LEFT);
                y += ROW;
            }
        }
    })
}

pub fn by_group(results: &Results) -> Option<Plot> {
    let policies: Vec<_> = Alternative::each(results).take(MOST_POLICIES).collect();
    let mut groups: Vec<_> = policies[0].groups().collect();
    if groups.len() < 2
        || policies.iter().all(|each| each.most(ALL_TRAFFIC, &Metric::Failed) == 0.0)
    {
        return None;
    }
    let mut subtitle = "Each bar is all of one group's requests.".to_owned();
    if groups.len() > MOST_BARS {
        groups.sort_by_cached_key(|group| {
            Reverse(
                policies.iter().map(|each| OrderedFloat(each.most(group, &Metric::Failed))).max(),
            )
        });
        subtitle += &format!(" The {MOST_BARS} groups with the most failures.");
    }
    let bars_of = |each: &Alternative| {
        let remark = |group| {
            format!(
                "{} of {} fail",
                each.shown(group, &Metric::FailRate),
                each.shown(group, &Metric::Requests)
            )
        };
        groups
            .iter()
            .take(MOST_BARS)
            .map(|group| Bar {
                name: (*group).to_owned(),
                bad: each.most(group, &Metric::FailRate),
                all: 1.0,
                remark: remark(group),
            })
            .collect()
    };
    let page =
        Page { name: "groups", title: "Whose requests fail".to_owned(), subtitle, legend: vec![] };
    Some(bars(
        page,
        ["failed", "succeeded"],
        &policies.iter().map(|each| (each.name(), bars_of(each))).collect::<Vec<_>>(),
    ))
}

pub fn by_client(scenario: &Scenario, results: &Results) -> Option<Plot> {
    let shown = || {
        results
            .details
            .iter()
            .take(MOST_POLICIES)
            .map(|details| details.clients.iter().take(MOST_BARS))
    };
    let longest = shown().flatten().map(|client| client.attempts).max()? as f64;
    if results.rows[0].value(&Metric::Clients) <= Some(results.scopes.len() as f64 - 1.0) {
        return None;
    }
    let policies = scenario.policies.iter().zip(shown()).map(|(policy, clients)| {
        let bars = clients.map(|client| Bar {
            name: scenario.traffic.groups[client.group.index()]
                .client_name(client.client)
                .into_owned(),
            bad: client.rejected as f64 / longest,
            all: client.attempts as f64 / longest,
            remark: format!(
                "{} of {} rejected",
                thousands(client.rejected),
                thousands(client.attempts)
            ),
        });
        (policy.name.as_str(), bars.collect())
    });
    let subtitle = format!("Each bar is all of one client's attempts.{}", caveat(results));
    let page = Page {
        name: "clients",
        title: "The most rejected clients".to_owned(),
        subtitle,
        legend: vec![],
    };
    Some(bars(page, ["rejected", "accepted"], &policies.collect::<Vec<_>>()))
}
