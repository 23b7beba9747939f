//! What became of the attempts, over time.

use super::canvas::Symbol;
use super::figure::{Figure, LegendEntry, Plot};
use super::palette::{ACCEPTED, DELAYED, GRID, INK, REJECTED, RETRIED, tint};
use super::panel::{Panel, PanelGrid};
use super::scale::Scale;
use super::scope::scope_note;
use super::timelines::{Timelines, outages, shade_outages};

use crate::model::{Unit, thousands};
use crate::report::number;
use crate::scenario::Scenario;
use crate::stats::{Bin, Flow, Timeline};
use crate::study::Results;

const PANEL_HEIGHT: f64 = 120.0;
/// A band of rejections that is thinner than this many pixels also gets a mark.
const THINNEST_BAND: f64 = 3.0;

fn remark(timeline: &Timeline) -> String {
    let total = timeline.bins.iter().fold(Flow::default(), |total, bin| total.plus(bin.total));
    let [accepted, rejected, succeeded, failed] =
        [total.accepted, total.rejected, total.succeeded, total.failed].map(thousands);
    if total.failed == total.rejected && total.retried == 0 {
        return format!("{accepted} accepted, {rejected} rejected");
    }
    let share = number::show(total.failed as f64 / total.requests.max(1) as f64, Unit::Share);
    format!("{succeeded} requests succeeded, {failed} failed ({share}); {rejected} rejections")
}

pub fn draw(scenario: &Scenario, results: &Results, width: f64) -> Plot {
    let timelines = Timelines::new(scenario, results, width, |bin| {
        bin.total.attempts() + bin.total.requests + bin.total.succeeded + bin.total.failed > 0
    });
    let any = |count: fn(&Flow) -> u64| timelines.most(|bin| count(&bin.total) as f64) > 0.0;
    let has_retries = any(|flow| flow.retried);
    let has_lost = any(|flow| flow.timed_out + flow.unavailable);
    let is_offered_apart = any(|flow| flow.requests.abs_diff(flow.attempts()));
    let (x, x_name) = timelines.axis(scenario, width);
    let highest = |bin: &Bin| bin.total.attempts().max(bin.total.requests);
    let y = Scale::up_to(timelines.most(|bin| timelines.rate(highest(bin))), Unit::Count, 4);
    let is_thin = |bin: &Bin| {
        bin.total.rejected > 0
            && y.share(timelines.rate(bin.total.rejected)) * PANEL_HEIGHT < THINNEST_BAND
    };
    let (served, lost, rejected) = (tint(ACCEPTED, 0.5), tint(DELAYED, 0.55), tint(REJECTED, 0.75));
    let has_outages = scenario.policies.iter().any(|policy| !outages(policy).is_empty());
    let has_marks = timelines.each.iter().flat_map(|timeline| &timeline.bins).any(is_thin);
    let legend = [
        (true, Symbol::Area, served, if has_lost { "succeeded" } else { "accepted" }),
        (has_lost, Symbol::Area, lost, "accepted, but timed out or got a 503"),
        (true, Symbol::Area, rejected, "rejected"),
        (has_marks, Symbol::Cross, REJECTED, "a few rejected"),
        (is_offered_apart, Symbol::Line, INK, "new requests"),
        (has_retries, Symbol::Line, RETRIED, "retries"),
        (has_outages, Symbol::Area, GRID, "outage"),
    ];
    let (step, bin_width) = (timelines.each[0].step, timelines.bin_width());
    let mut subtitle = format!("Attempts a second, averaged over each {bin_width}, and stacked.");
    if bin_width > step {
        let peak = thousands(timelines.most(|bin| bin.peak_attempts as f64) as u64);
        subtitle += &format!(" The busiest {step} has {peak}.");
    }
    let figure = Figure {
        name: "timeline",
        width,
        title: "What happens to the attempts, over time".to_owned(),
        subtitle: subtitle + &scope_note(results),
        legend: (legend.into_iter().filter(|(is_shown, ..)| *is_shown))
            .map(|(_, symbol, colour, label)| LegendEntry::new(symbol, colour, label))
            .collect(),
    };
    let headings: Vec<_> = (scenario.policies.iter().zip(&results.details).zip(&timelines.each))
        .map(|((policy, details), _)| (policy.name.clone(), remark(&details.timeline)))
        .collect();
    let grid = PanelGrid::new(width, (1, PANEL_HEIGHT), &headings, &x_name).beside(&y);
    figure.draw(grid.total_height(), |canvas, top| {
        for (index, (timeline, policy)) in timelines.each.iter().zip(&scenario.policies).enumerate()
        {
            let panel = grid.panel(canvas, top, index, [&x, &y]);
            let rate = |count: fn(&Flow) -> u64| {
                timelines.steps(index, |bin| timelines.rate(count(&bin.total)))
            };
            shade_outages(&panel, &outages(policy));
            panel.area(&rate(Flow::attempts), rejected);
            if has_lost {
                panel.area(&rate(|flow| flow.accepted), lost);
                panel.area(&rate(|flow| flow.succeeded), served);
            } else {
                panel.area(&rate(|flow| flow.accepted), served);
            }
            if has_retries {
                panel.line(&rate(|flow| flow.retried), RETRIED, 1.5);
            }
            if is_offered_apart {
                panel.line(&rate(|flow| flow.requests), INK, 1.0);
            }
            for (position, bin) in timeline.bins.iter().enumerate().filter(|(_, bin)| is_thin(bin))
            {
                let middle = timelines.edge(position) + bin_width.seconds() / 2.0;
                mark_above(&panel, middle, timelines.rate(bin.total.attempts()));
            }
            panel.axes();
        }
    })
}

fn mark_above(panel: &Panel, x: f64, y: f64) {
    let (x, y) = panel.at((x, y));
    panel.canvas.symbol(Symbol::Cross, (x, y - 6.0), 3.5, REJECTED);
}
