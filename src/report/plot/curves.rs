//! Results against one setting.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::style::Color;

use super::canvas::{Key, Page, Symbol};
use super::palette::{INK, REJECTED, of_series};
use super::panel::Cells;
use super::scale::Scale;
use super::{MOST_POLICIES, Plot};
use crate::model::Unit;
use crate::report::number;
use crate::report::search::{measures, setting, steady_name};
use crate::report::side_by_side::Alternative;
use crate::study::{Axis, AxisValue, Point, Sweep};

const MOST_PANELS: usize = 4;
const MOST_POINTS: usize = 500;
const MOST_SYMBOLS: usize = 24;

/// Where each value goes: by its size, or evenly for words and for sizes that are far apart.
fn places(axis: &Axis) -> Vec<f64> {
    let sizes: Option<Vec<f64>> = axis.values.iter().map(|value| value.size).collect();
    let is_even = |sizes: &Vec<f64>| {
        let gaps = || sizes.windows(2).map(|pair| pair[1] - pair[0]);
        gaps().all(|gap| gap > 0.0)
            && (sizes.len() > 12
                || gaps().fold(0.0, f64::max) < 8.0 * gaps().fold(f64::INFINITY, f64::min))
    };
    sizes
        .filter(is_even)
        .unwrap_or_else(|| (0..axis.values.len()).map(|place| place as f64).collect())
}

/// Round numbers where the values are plain numbers, and else some of the values.
fn ticks(axis: &Axis, places: &[f64], most: usize) -> Vec<(f64, String)> {
    let labelled =
        places.iter().zip(&axis.values).map(|(place, value)| (*place, value.text.clone()));
    if places.len() > most && labelled.clone().all(|(place, text)| text.parse() == Ok(place)) {
        let round = RangedCoordf64::from(places[0]..places[places.len() - 1]).key_points(most);
        return round.into_iter().map(|tick| (tick, number::rounded(tick, 9))).collect();
    }
    labelled.step_by(places.len().div_ceil(most)).collect()
}

pub fn draw(sweep: &Sweep, answer: Option<&Point>) -> Plot {
    let (axis, points) = (&sweep.axes[0], sweep.points.iter().collect::<Vec<_>>());
    let (places, measures) = (places(axis), measures(&points));
    let measures = &measures[..measures.len().min(MOST_PANELS)];
    let cells = Cells {
        columns: if measures.len() == MOST_PANELS { 2 } else { measures.len() },
        height: 200.0,
    };
    let ticks = ticks(axis, &places, 18 / (cells.columns + 1));
    let pad = (places[places.len() - 1] - places[0]).max(f64::MIN_POSITIVE) / 30.0;
    let x = Scale::linear(places[0] - pad, places[places.len() - 1] + pad, ticks);
    let place_of = |value: &AxisValue| {
        axis.values.iter().position(|known| known == value).map(|index| places[index])
    };
    let (first, policies) =
        (&points[0].results, points[0].results.totals().count().min(MOST_POLICIES));
    let mut legend: Vec<_> = (0..policies)
        .map(|policy| {
            Key::new(Symbol::of_series(policy), of_series(policy), &steady_name(&points, policy))
        })
        .collect();
    legend
        .extend((!first.checks.is_empty()).then(|| Key::new(Symbol::Dashes, REJECTED, "required")));
    legend.extend(answer.map(|answer| {
        Key::new(Symbol::Line, INK, &format!("the answer: {}", setting(&sweep.axes, answer)))
    }));
    let subtitle = match (first.runs > 1, first.spread_rows.is_some()) {
        (_, true) => "Lines show the worse reading of the log. Bands reach from as logged to spread within each second.".to_owned(),
        (true, _) => format!("Means of {} runs. Bands are 95% intervals.", first.runs),
        _ => "One run at each setting.".to_owned(),
    };
    let page = Page {
        name: "curves",
        title: format!("How the results change with {}", axis.path),
        subtitle,
        legend,
    };
    page.draw(cells.height_for(measures.len()), |canvas, top| {
        for (index, measure) in measures.iter().enumerate() {
            let series = |policy: usize| -> Vec<_> {
                let sample = |(point, place): (&&Point, &f64)| {
                    let each = Alternative { results: &point.results, policy };
                    let bounds = each
                        .estimates(&measure.traffic, &measure.metric)
                        .into_iter()
                        .flatten()
                        .map(|estimate| estimate.bounds());
                    Some((
                        *place,
                        each.most(&measure.traffic, &measure.metric),
                        bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?,
                    ))
                };
                points
                    .iter()
                    .zip(&places)
                    .step_by(points.len().div_ceil(MOST_POINTS))
                    .filter_map(sample)
                    .collect()
            };
            let series: Vec<_> = (0..policies).map(series).collect();
            let required = first.checks.iter().map(|check| &check.expectation).filter(|expected| {
                expected.metric == measure.metric && expected.traffic == measure.traffic
            });
            let bounds: Vec<_> = required.map(|expected| expected.bound).collect();
            let most = series
                .iter()
                .flatten()
                .map(|(.., ends)| ends.1)
                .chain(bounds.iter().copied())
                .fold(0.0, f64::max);
            let unit = measure.metric.unit();
            let y = Scale::up_to(if unit == Unit::Share { most.min(1.0) } else { most }, unit, 6);
            let panel = cells.panel(canvas, top, index, [&x, &y]);
            panel.heading(&measure.to_string(), "");
            panel.grid();
            panel.axes();
            if index < cells.columns {
                panel.name_x(&axis.path);
            }
            bounds.iter().for_each(|bound| {
                canvas.dashes(panel.at((x.low, *bound)), panel.at((x.high, *bound)), REJECTED)
            });
            if let Some(place) = answer.and_then(|answer| place_of(&answer.values[0])) {
                panel.line(&[(place, y.low), (place, y.high)], INK, 1.0);
            }
            for (policy, samples) in series.iter().enumerate() {
                let outline = samples
                    .iter()
                    .map(|(x, _, ends)| (*x, ends.1))
                    .chain(samples.iter().rev().map(|(x, _, ends)| (*x, ends.0)));
                canvas.polygon(outline.map(|point| panel.at(point)), of_series(policy).mix(0.2));
                let line: Vec<_> = samples.iter().map(|(x, value, _)| (*x, *value)).collect();
                panel.line(&line, of_series(policy), 2.0);
                for point in line.iter().step_by(line.len().div_ceil(MOST_SYMBOLS).max(1)) {
                    canvas.symbol(
                        Symbol::of_series(policy),
                        panel.at(*point),
                        3.5,
                        of_series(policy),
                    );
                }
            }
        }
    })
}
