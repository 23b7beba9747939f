//! The load at each tier of a chain of services, over time.

use super::canvas::Symbol;
use super::figure::{Figure, LegendEntry, Plot};
use super::palette::{ACCEPTED, DELAYED, GRID, INK, REJECTED, tint};
use super::panel::PanelGrid;
use super::scale::Scale;
use super::scope::scope_note;
use super::timelines::{Timelines, shade_outages};
use crate::engine::{Backend, Policy};
use crate::model::{Unit, counted, thousands};
use crate::scenario::Scenario;
use crate::stats::{Bin, Details, Flow, Timeline};
use crate::study::Results;

const MAX_POLICIES: usize = 6;
const MAX_TIERS: usize = 7;

/// One service under one policy.
struct Hop<'a> {
    heading: String,
    backend: Option<&'a Backend>,
    timeline: &'a Timeline,
}

/// The backend if there is no `tier`, and else the tier with that row.
fn hop<'a>(policy: &'a Policy, details: &'a Details, tier: Option<usize>) -> Hop<'a> {
    let (name, backend, timeline) = match policy.tiers.iter().find(|own| Some(own.row) == tier) {
        Some(tier) => (tier.name.as_str(), Some(&tier.backend), &details.tiers[tier.row]),
        None => ("backend", policy.backend.as_ref(), &details.timeline),
    };
    Hop { heading: format!("{name}, under {}", policy.name), backend, timeline }
}

fn remark(timeline: &Timeline) -> String {
    let attempts = timeline.bins.iter().map(|bin| bin.total.attempts()).sum();
    match timeline.bins.iter().map(|bin| bin.load.queued).max().unwrap_or(0) {
        0 => counted(attempts, "attempt"),
        queued => format!("{}; up to {} queued", counted(attempts, "attempt"), thousands(queued)),
    }
}

pub fn draw(scenario: &Scenario, results: &Results, width: f64) -> Option<Plot> {
    let tiers = &scenario.policies.first()?.tiers;
    tiers.first()?;
    let policies = || scenario.policies.iter().zip(&results.details).take(MAX_POLICIES);
    let rows = [None].into_iter().chain(tiers.iter().take(MAX_TIERS).map(|tier| Some(tier.row)));
    let hops =
        rows.flat_map(|row| policies().map(move |(policy, details)| hop(policy, details, row)));
    let hops: Vec<_> = hops.collect();
    let whole: Vec<_> = hops.iter().map(|hop| hop.timeline).collect();
    let timelines = Timelines::of(scenario, &whole, width, |bin| bin.total != Flow::default());
    let columns = match policies().count() {
        4 => 2,
        count => count.min(3),
    };
    let (x, x_name) = timelines.axis(scenario, width / columns as f64);
    let highest = |bin: &Bin| bin.total.attempts().max(bin.total.requests);
    let y = Scale::up_to(timelines.most(|bin| timelines.rate(highest(bin))), Unit::Count, 3);
    let (served, lost, rejected) = (tint(ACCEPTED, 0.5), tint(DELAYED, 0.55), tint(REJECTED, 0.75));
    let any = |count: fn(&Flow) -> u64| timelines.most(|bin| count(&bin.total) as f64) > 0.0;
    let has_outages = hops.iter().filter_map(|hop| hop.backend).any(|own| !own.outages.is_empty());
    let legend = [
        (any(|flow| flow.succeeded), Symbol::Area, served, "succeeded"),
        (
            any(|flow| flow.timed_out + flow.unavailable),
            Symbol::Area,
            lost,
            "timed out or got a 503",
        ),
        (any(|flow| flow.rejected), Symbol::Area, rejected, "rejected"),
        (true, Symbol::Line, INK, "without this hop's retries"),
        (has_outages, Symbol::Area, GRID, "outage"),
    ];
    let is_cut = tiers.len() > MAX_TIERS || scenario.policies.len() > MAX_POLICIES;
    let figure = Figure {
        name: "tiers",
        width,
        title: "The load at each tier".to_owned(),
        subtitle: format!(
            "Attempts a second, averaged over each {}, on one scale. Each service calls the one below it.{}{}",
            timelines.bin_width(),
            if is_cut { " Later tiers and policies are left out." } else { "" },
            scope_note(results)
        ),
        legend: (legend.into_iter().filter(|(is_shown, ..)| *is_shown))
            .map(|(_, symbol, colour, label)| LegendEntry::new(symbol, colour, label))
            .collect(),
    };
    let headings: Vec<_> =
        hops.iter().map(|hop| (hop.heading.clone(), remark(hop.timeline))).collect();
    let grid = PanelGrid::new(width, (columns, 90.0), &headings, &x_name).beside(&y);
    Some(figure.draw(grid.total_height(), |canvas, top| {
        for (index, hop) in hops.iter().enumerate() {
            let panel = grid.panel(canvas, top, index, [&x, &y]);
            shade_outages(&panel, hop.backend.map_or(&[], |backend| &backend.outages));
            let rate = |count: fn(&Flow) -> u64| {
                timelines.steps(index, |bin| timelines.rate(count(&bin.total)))
            };
            panel.area(&rate(Flow::attempts), rejected);
            panel.area(&rate(|flow| flow.accepted), lost);
            // An attempt may end in a later bin than it began, so its outcome is only estimated.
            let in_time = |flow: &Flow| match flow.timed_out + flow.unavailable {
                0 if flow.succeeded > 0 => flow.accepted,
                _ => flow.succeeded.min(flow.accepted),
            };
            panel.area(&rate(in_time), served);
            panel.line(&rate(|flow| flow.requests), INK, 1.0);
            panel.axes();
        }
    }))
}
