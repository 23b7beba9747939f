//! Offered, accepted, rejected and retried requests over time.

use super::canvas::{Key, Page, Symbol, Xy};
use super::palette::{ACCEPTED, GRID, INK, REJECTED, RETRIED, tint};
use super::panel::Cells;
use super::scale::Scale;
use super::{MOST_POLICIES, Plot, caveat};
use crate::model::{Span, Unit, thousands};
use crate::scenario::Scenario;
use crate::stats::{Bin, Flow, Timeline};
use crate::study::Results;

const CELLS: Cells = Cells { columns: 1, height: 120.0 };
const MOST_BINS: usize = 200;

/// Each policy's timeline in few enough bins to draw.
pub struct Timelines {
    pub each: Vec<Timeline>,
    /// Of the first bin, in seconds from time 0.
    start: f64,
}

impl Timelines {
    /// Ends with the last bin that `matters` under any policy.
    pub fn new(scenario: &Scenario, results: &Results, matters: fn(&Bin) -> bool) -> Self {
        let timelines =
            || results.details.iter().take(MOST_POLICIES).map(|details| &details.timeline);
        let bins = timelines()
            .filter_map(|timeline| timeline.bins.iter().rposition(matters))
            .max()
            .map_or(1, |last| last + 1);
        let each: Vec<_> = timelines().map(|timeline| timeline.excerpt(bins, MOST_BINS)).collect();
        Self { start: -(scenario.traffic.origin - each[0].start).seconds(), each }
    }

    pub fn width(&self) -> Span {
        self.each[0].width
    }

    pub fn scale(&self, ticks: f64) -> Scale {
        let end = self.start + self.width().seconds() * self.each[0].bins.len() as f64;
        Scale::time(0.0, end * 1.01, ticks)
    }

    pub fn rate(&self, count: u64) -> f64 {
        count as f64 / self.width().seconds()
    }

    pub fn most(&self, value: impl Fn(&Bin) -> f64) -> f64 {
        self.each.iter().flat_map(|timeline| &timeline.bins).map(value).fold(0.0, f64::max)
    }

    /// Level across each bin.
    pub fn steps(&self, policy: usize, value: impl Fn(&Bin) -> f64) -> Vec<Xy> {
        let edge = |index: usize| self.start + self.width().seconds() * index as f64;
        self.each[policy]
            .bins
            .iter()
            .enumerate()
            .flat_map(|(index, bin)| [(edge(index), value(bin)), (edge(index + 1), value(bin))])
            .collect()
    }
}

pub fn draw(scenario: &Scenario, results: &Results) -> Plot {
    let timelines =
        Timelines::new(scenario, results, |bin| bin.total.attempts() + bin.total.requests > 0);
    let (step, width) = (timelines.each[0].step, timelines.width());
    // Where a bin is short, or a peak is a handful of attempts, it would only flatten the rest.
    let has_peaks = width > Span::SECOND && timelines.most(|bin| bin.peak_attempts as f64) >= 5.0;
    let peak = |bin: &Bin| match has_peaks {
        true => bin.peak_attempts as f64 / step.seconds(),
        false => timelines.rate(bin.total.attempts()),
    };
    let has_retries = timelines.most(|bin| bin.total.retried as f64) > 0.0;
    let is_offered_apart =
        timelines.most(|bin| bin.total.requests.abs_diff(bin.total.attempts()) as f64) > 0.0;
    let x = timelines.scale(10.0);
    let y = Scale::up_to(
        timelines.most(|bin| peak(bin).max(timelines.rate(bin.total.requests))),
        Unit::Count,
        4,
    );
    let (accepted, rejected) = (tint(ACCEPTED, 0.5), tint(REJECTED, 0.6));
    let legend = [
        Some(Key::new(Symbol::Area, accepted, "accepted")),
        Some(Key::new(Symbol::Area, rejected, "rejected, on top")),
        is_offered_apart.then(|| Key::new(Symbol::Line, INK, "new requests offered")),
        has_retries.then(|| Key::new(Symbol::Line, RETRIED, "retries")),
        has_peaks.then(|| Key::new(Symbol::Area, GRID, &format!("busiest {step} of each {width}"))),
    ];
    let subtitle = format!("Attempts a second, averaged over each {width}.{}", caveat(results));
    let page = Page {
        name: "timeline",
        title: "Accepted and rejected, over time".to_owned(),
        subtitle,
        legend: legend.into_iter().flatten().collect(),
    };
    page.draw(CELLS.height_for(timelines.each.len()), |canvas, top| {
        for (index, (timeline, policy)) in timelines.each.iter().zip(&scenario.policies).enumerate()
        {
            let panel = CELLS.panel(canvas, top, index, [&x, &y]);
            let rate = |count: fn(&Flow) -> u64| {
                timelines.steps(index, |bin| timelines.rate(count(&bin.total)))
            };
            let total =
                timeline.bins.iter().fold(Flow::default(), |total, bin| total.plus(bin.total));
            panel.heading(
                &policy.name,
                &format!(
                    "{} accepted, {} rejected",
                    thousands(total.accepted),
                    thousands(total.rejected)
                ),
            );
            panel.grid();
            if has_peaks {
                panel.area(&timelines.steps(index, peak), GRID);
            }
            panel.area(&rate(Flow::attempts), rejected);
            panel.area(&rate(|flow| flow.accepted), accepted);
            if has_retries {
                panel.line(&rate(|flow| flow.retried), RETRIED, 1.5);
            }
            if is_offered_apart {
                panel.line(&rate(|flow| flow.requests), INK, 1.0);
            }
            panel.axes();
            if index == 0 {
                panel.name_x("time");
            }
        }
    })
}
