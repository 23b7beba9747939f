//! How long requests that succeeded had to wait.

use super::canvas::Symbol;
use super::figure::{Figure, LegendEntry, Plot};
use super::palette::of_series;
use super::panel::PanelGrid;
use super::scale::Scale;
use super::scope::{MAX_POLICIES, scope_note};
use crate::model::Unit;
use crate::study::Results;

const SAMPLES: u32 = 240;

pub fn draw(results: &Results, width: f64) -> Option<Plot> {
    let each = results.details.iter().take(MAX_POLICIES).map(|details| {
        let succeeded =
            details.timeline.bins.iter().map(|bin| bin.total.succeeded).sum::<u64>() as f64;
        details
            .waits
            .above_zero()
            .map(|(wait, count)| (wait.seconds(), count as f64 / succeeded))
            .collect::<Vec<_>>()
    });
    let each: Vec<_> = each.collect();
    let longest = each.iter().flatten().map(|(wait, _)| *wait).reduce(f64::max)?;
    let shortest = each.iter().flatten().map(|(wait, _)| *wait).fold(longest, f64::min);
    let longer_than = |waits: &[(f64, f64)], least: f64| {
        waits.iter().filter(|(wait, _)| *wait > least).map(|(_, share)| share).sum::<f64>()
    };
    let x = Scale::logarithmic_time(shortest.max(longest / 1e3), longest);
    let y = Scale::up_to(
        each.iter().map(|waits| longer_than(waits, 0.0)).fold(0.0, f64::max).min(1.0),
        Unit::Share,
        6,
    );
    let legend = results.totals().zip(0..each.len()).map(|(row, index)| {
        LegendEntry::new(Symbol::of_series(index), of_series(index), &row.policy)
    });
    let subtitle = format!(
        "Of the requests that succeeded, the share that waited longer than this to be passed on.{}",
        scope_note(results)
    );
    let figure = Figure {
        name: "waits",
        width,
        title: "How long requests wait".to_owned(),
        subtitle,
        legend: legend.collect(),
    };
    let grid =
        PanelGrid::new(width, (1, 260.0), &[Default::default()], "wait (logarithmic)").beside(&y);
    Some(figure.draw(grid.total_height() - 20.0, |canvas, top| {
        let panel = grid.panel(canvas, top - 20.0, 0, [&x, &y]);
        panel.grid();
        panel.axes();
        for (index, waits) in each.iter().enumerate() {
            let along = (0..=SAMPLES).map(|sample| {
                x.low * (x.high / x.low).powf(f64::from(sample) / f64::from(SAMPLES))
            });
            let points: Vec<_> = along.map(|wait| (wait, longer_than(waits, wait))).collect();
            panel.line(&points, of_series(index), 2.0);
            for point in points.iter().skip(4 + 5 * index).step_by(60) {
                canvas.symbol(Symbol::of_series(index), panel.at(*point), 4.5, of_series(index));
            }
        }
    }))
}
