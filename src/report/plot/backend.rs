//! What reaches the backend, what it gets done, and its queue.

use super::canvas::Symbol;
use super::figure::{Figure, LegendEntry, Plot};
use super::palette::{ACCEPTED, DELAYED, GRID, INK, REJECTED, SERVED, tint};
use super::panel::PanelGrid;
use super::scale::Scale;
use super::scope::scope_note;
use super::timelines::{Timelines, outages, shade_outages};
use crate::model::{Unit, thousands};
use crate::scenario::Scenario;
use crate::stats::{Bin, Flow};
use crate::study::Results;

pub fn draw(scenario: &Scenario, results: &Results, width: f64) -> Option<Plot> {
    let backends = || scenario.policies.iter().filter_map(|policy| policy.backend.as_ref());
    backends().next()?;
    let timelines = Timelines::new(scenario, results, width, |bin| *bin != Bin::default());
    let lost = |flow: &Flow| flow.timed_out + flow.unavailable;
    let held = |bin: &Bin| (bin.load.busy + bin.load.queued) as f64;
    let (x, x_name) = timelines.axis(scenario, width / 2.0);
    let highest = |flow: &Flow| flow.passed_on.max(flow.succeeded).max(lost(flow));
    let flow =
        Scale::up_to(timelines.most(|bin| timelines.rate(highest(&bin.total))), Unit::Count, 4);
    let load = Scale::up_to(timelines.most(held), Unit::Count, 4);
    let (served, busy, queued) = (tint(SERVED, 0.6), tint(ACCEPTED, 0.75), tint(DELAYED, 0.7));
    let mut legend = vec![
        LegendEntry::new(Symbol::Line, INK, "passed on"),
        LegendEntry::new(Symbol::Area, served, "answered in time"),
        LegendEntry::new(Symbol::Line, REJECTED, "timed out or 503"),
        LegendEntry::new(Symbol::Area, busy, "in service"),
        LegendEntry::new(Symbol::Area, queued, "queued"),
    ];
    if scenario.policies.iter().any(|policy| !outages(policy).is_empty()) {
        legend.push(LegendEntry::new(Symbol::Area, GRID, "outage"));
    }
    let subtitle = format!(
        "Attempts a second, and the most attempts that it held at once in each {}.{}{}",
        timelines.bin_width(),
        timelines.cut_note(),
        scope_note(results)
    );
    let policies = || scenario.policies.iter().zip(&results.details).take(timelines.each.len());
    let headings = policies().flat_map(|(policy, details)| {
        let longest = details.timeline.bins.iter().map(|bin| bin.load.queued).max().unwrap_or(0);
        let queue = format!("held at once; the longest queue is {}", thousands(longest));
        [(policy.name.clone(), "attempts a second".to_owned()), (String::new(), queue)]
    });
    let grid = PanelGrid::new(width, (2, 120.0), &headings.collect::<Vec<_>>(), &x_name);
    let grid = grid.beside(&flow).beside(&load);
    let figure =
        Figure { name: "backend", width, title: "The backend's load".to_owned(), subtitle, legend };
    Some(figure.draw(grid.total_height(), |canvas, top| {
        for (index, (policy, _)) in policies().enumerate() {
            let panels = [(0, &flow), (1, &load)]
                .map(|(side, y)| grid.panel(canvas, top, 2 * index + side, [&x, y]));

            panels.iter().for_each(|panel| shade_outages(panel, &outages(policy)));
            let [left, right] = &panels;
            let rate = |count: fn(&Flow) -> u64| {
                timelines.steps(index, |bin| timelines.rate(count(&bin.total)))
            };
            left.area(&rate(|flow| flow.succeeded), served);
            left.line(&rate(lost), REJECTED, 1.5);
            left.line(&rate(|flow| flow.passed_on), INK, 1.0);
            right.area(&timelines.steps(index, held), queued);
            right.area(&timelines.steps(index, |bin| bin.load.busy as f64), busy);
            panels.iter().for_each(|panel| panel.axes());
        }
    }))
}
