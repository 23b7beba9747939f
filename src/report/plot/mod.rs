//! Pictures of results. Each run draws those that suit it.

mod attempts;
mod backend;
mod canvas;
mod curves;
mod heat_map;
mod palette;
mod panel;
#[cfg(feature = "png")]
mod png;
mod refused;
mod scale;
mod timeline;
mod waits;

use crate::scenario::Scenario;
use crate::study::{Point, Results, Sweep, Trace};

/// More would be too small to read.
const MOST_POLICIES: usize = 12;

#[derive(Clone, Debug)]
pub struct Plot {
    /// The stem of its files.
    pub name: &'static str,
    pub title: String,
    pub svg: String,
    /// Where each attempt is drawn, in the plot that has them.
    pub marks: Vec<Mark>,
}

#[derive(Clone, Copy, Debug)]
pub struct Mark {
    /// As shares of the width and the height.
    pub at: (f64, f64),
    pub policy: usize,
    /// A position in the trace's lane.
    pub record: usize,
}

/// `results` has details.
pub fn of_run(scenario: &Scenario, results: &Results, trace: Option<&Trace>) -> Vec<Plot> {
    let (whole, excerpt) = match trace.map(|trace| (trace.client, attempts::draw(scenario, trace)))
    {
        Some((None, plot)) => (Some(plot), None),
        other => (None, other.map(|(_, plot)| plot)),
    };
    let plots = [
        whole,
        Some(timeline::draw(scenario, results)),
        backend::draw(scenario, results),
        refused::by_group(results),
        refused::by_client(scenario, results),
        waits::draw(results),
        excerpt,
    ];
    plots.into_iter().flatten().collect()
}

pub fn of_sweep(sweep: &Sweep, answers: &[Point]) -> Vec<Plot> {
    vec![if sweep.axes.len() == 1 {
        curves::draw(sweep, answers.first())
    } else {
        heat_map::draw(sweep, answers)
    }]
}

/// The plot as a PNG file, unless ratesim was built without the `png` feature.
pub fn png(_plot: &Plot) -> Option<Vec<u8>> {
    #[cfg(feature = "png")]
    return Some(png::png(_plot));
    #[cfg(not(feature = "png"))]
    None
}

/// Says which part of the results a plot of details shows.
fn caveat(results: &Results) -> String {
    let parts = [
        (results.spread_rows.is_some(), " As logged."),
        (results.runs > 1, " The first run."),
        (results.details.len() > MOST_POLICIES, " The first 12 policies."),
    ];
    parts.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text).collect()
}
