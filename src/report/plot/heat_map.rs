//! One result against two settings.

use super::Plot;
use super::canvas::{Key, Page, Pen, Symbol};
use super::palette::{ACCEPTED, INK, PAPER, REJECTED, tint};
use super::panel::Cells;
use super::scale::Scale;
use crate::report::number;
use crate::report::search::{measures, steady_name};
use crate::report::side_by_side::Alternative;
use crate::study::{Axis, Point, Sweep};

const MOST_CELLS: usize = 48;
const MOST_MAPS: usize = 4;

/// The positions that are drawn, and a scale with one unit for each.
fn sampled(axis: &Axis) -> (Vec<usize>, Scale) {
    let kept: Vec<_> =
        (0..axis.values.len()).step_by(axis.values.len().div_ceil(MOST_CELLS)).collect();
    let ticks = kept
        .iter()
        .enumerate()
        .map(|(place, index)| (place as f64 + 0.5, axis.values[*index].text.clone()))
        .collect();
    let scale = Scale::linear(0.0, kept.len() as f64, ticks);
    (kept, scale)
}

/// With more than two settings, shows the last two at the first value of the others.
pub fn draw(sweep: &Sweep, answers: &[Point]) -> Plot {
    let (others, [up, across]) = sweep.axes.split_last_chunk().expect("there are two axes or more");
    let points: Vec<_> = sweep.points.iter().take(up.values.len() * across.values.len()).collect();
    let (measure, first) = (&measures(&points)[0], &points[0].results);
    let ((rows, y), (columns, x)) = (sampled(up), sampled(across));
    let policies = first.totals().count().min(MOST_MAPS);
    let value = |point: &Point, policy: usize| {
        Alternative { results: &point.results, policy }.most(&measure.traffic, &measure.metric)
    };
    let most = points
        .iter()
        .flat_map(|point| (0..policies).map(|policy| value(point, policy)))
        .fold(0.0, f64::max);
    // The square root spends more of the colours on small values, where requirements lie.
    let strength = |value: f64| if most > 0.0 { 0.04 + 0.8 * (value / most).sqrt() } else { 0.04 };
    let shades = [0.0, 0.05, 0.25, 1.0]
        .into_iter()
        .take(if most > 0.0 { 4 } else { 1 })
        .map(|share| share * most);
    let mut legend: Vec<_> = shades
        .map(|value| {
            Key::new(
                Symbol::Area,
                tint(REJECTED, strength(value)),
                &number::show(value, measure.metric.unit()),
            )
        })
        .collect();
    legend.extend(
        (!first.checks.is_empty())
            .then(|| Key::new(Symbol::Line, ACCEPTED, "edge of what meets the requirements")),
    );
    legend.extend((!answers.is_empty()).then(|| Key::new(Symbol::Diamond, ACCEPTED, "an answer")));
    let fixed: String =
        others.iter().map(|axis| format!(" At {}={}.", axis.path, axis.values[0].text)).collect();
    let reading =
        if first.spread_rows.is_some() { " The worse of as logged and spread." } else { "" };
    let subtitle =
        format!("Upwards: {}. Each cell is one setting that was run.{fixed}{reading}", up.path);
    let cells = Cells { columns: 1, height: (rows.len() as f64 * 28.0).clamp(100.0, 480.0) };
    let page = Page {
        name: "heat-map",
        title: format!("{measure} by {} and {}", up.path, across.path),
        subtitle,
        legend,
    };
    page.draw(cells.height_for(policies), |canvas, top| {
        let point = |row: usize, column: usize| {
            Some(points[rows.get(row)? * across.values.len() + columns.get(column)?])
        };
        for policy in 0..policies {
            let panel = cells.panel(canvas, top, policy, [&x, &y]);
            let corner = |row: usize, column: usize| panel.at((column as f64, row as f64));
            let places = || {
                (0..rows.len()).flat_map(|row| {
                    (0..columns.len())
                        .filter_map(move |column| Some((row, column, point(row, column)?)))
                })
            };
            for (row, column, here) in places() {
                let (value, (left, top), (right, bottom)) =
                    (value(here, policy), corner(row + 1, column), corner(row, column + 1));
                canvas.rectangle((left, top), (right, bottom), tint(REJECTED, strength(value)));
                let (label, pen) = (
                    number::show(value, measure.metric.unit()),
                    Pen { size: 11.0, colour: INK, ..Pen::MIDDLE },
                );
                let middle = ((left + right) / 2.0, (top + bottom) / 2.0);
                if answers.iter().any(|answer| answer.values == here.values) {
                    canvas.symbol(Symbol::Diamond, middle, 7.0, PAPER);
                    canvas.symbol(Symbol::Diamond, middle, 5.5, ACCEPTED);
                } else if right - left >= 44.0
                    && bottom - top >= 16.0
                    && pen.width(&label) < right - left
                {
                    canvas.text(&label, middle, pen);
                }
            }
            for (row, column, here) in places() {
                let differs = |other: Option<&Point>| {
                    other.is_some_and(|other| {
                        other.results.meets_expectations() != here.results.meets_expectations()
                    })
                };
                let sides = [
                    (point(row + 1, column), corner(row + 1, column)),
                    (point(row, column + 1), corner(row, column + 1)),
                ];
                sides.into_iter().filter(|(other, _)| differs(*other)).for_each(|(_, from)| {
                    canvas.line([from, corner(row + 1, column + 1)], ACCEPTED, 2.5)
                });
            }
            panel.heading(&steady_name(&points, policy), "");
            panel.axes();
            if policy == 0 {
                panel.name_x(&across.path);
            }
        }
    })
}
