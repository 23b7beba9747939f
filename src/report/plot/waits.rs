//! How long requests that succeeded had to wait.

use super::canvas::{Key, Page, Symbol};
use super::palette::of_series;
use super::panel::Cells;
use super::scale::Scale;
use super::{MOST_POLICIES, Plot, caveat};
use crate::model::Unit;
use crate::study::Results;

const CELLS: Cells = Cells { columns: 1, height: 260.0 };
const SAMPLES: u32 = 240;

pub fn draw(results: &Results) -> Option<Plot> {
    let each = results.details.iter().take(MOST_POLICIES).map(|details| {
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
    let legend = results
        .totals()
        .zip(0..each.len())
        .map(|(row, index)| Key::new(Symbol::of_series(index), of_series(index), &row.policy));
    let subtitle = format!(
        "Of the requests that succeeded, the share that waited longer than this to be passed on.{}",
        caveat(results)
    );
    let page = Page {
        name: "waits",
        title: "How long requests wait".to_owned(),
        subtitle,
        legend: legend.collect(),
    };
    Some(page.draw(CELLS.height_for(1) - 16.0, |canvas, top| {
        let panel = CELLS.panel(canvas, top - 16.0, 0, [&x, &y]);
        panel.grid();
        panel.axes();
        panel.name_x("wait (logarithmic)");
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
