//! Pictures of results. Each run draws those that suit it.

mod attempts;
mod backend;
mod bars;
mod canvas;
mod curves;
mod figure;
mod heat_map;
mod palette;
mod panel;
#[cfg(feature = "png")]
mod png;
mod refused;
mod scale;
mod scope;
mod setting_axis;
mod text;
mod tiers;
mod time_axis;
mod timeline;
mod timelines;
mod waits;

pub use figure::{NARROW, Plot, WIDE};

use crate::scenario::Scenario;
use crate::study::{Point, Results, Sweep, Trace};

/// `results` has details.
pub fn of_run(
    scenario: &Scenario,
    results: &Results,
    trace: Option<&Trace>,
    width: f64,
) -> Vec<Plot> {
    let (whole, excerpt) =
        match trace.map(|trace| (trace.client, attempts::draw(scenario, trace, width))) {
            Some((None, plot)) => (Some(plot), None),
            other => (None, other.map(|(_, plot)| plot)),
        };
    let plots = [
        whole,
        Some(timeline::draw(scenario, results, width)),
        tiers::draw(scenario, results, width),
        backend::draw(scenario, results, width),
        refused::by_group(results, width),
        refused::by_client(scenario, results, width),
        waits::draw(results, width),
        excerpt,
    ];
    plots.into_iter().flatten().collect()
}

pub fn of_sweep(sweep: &Sweep, answers: &[Point], width: f64) -> Vec<Plot> {
    vec![if sweep.axes.len() == 1 {
        curves::draw(sweep, answers.first(), width)
    } else {
        heat_map::draw(sweep, answers, width)
    }]
}

/// The plot as a PNG file, unless ratesim was built without the `png` feature.
pub fn png(_plot: &Plot) -> Option<Vec<u8>> {
    #[cfg(feature = "png")]
    return Some(png::png(_plot));
    #[cfg(not(feature = "png"))]
    None
}
