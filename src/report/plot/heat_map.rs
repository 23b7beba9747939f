//! One result against two settings.

use plotters::style::RGBColor;

use super::canvas::Symbol;
use super::figure::{Figure, LegendEntry, Plot, is_narrow};
use super::palette::{ACCEPTED, INK, PAPER, REJECTED, tint};
use super::panel::{Panel, PanelGrid};
use super::setting_axis::SettingAxis;
use super::text::Font;
use crate::report::number;
use crate::report::search::{measures, steady_name};
use crate::report::side_by_side::Alternative;
use crate::study::{Axis, Point, Sweep};

const MAX_CELLS: usize = 48;
const MAX_MAPS: usize = 4;

/// The positions of the values that are drawn, in the order in which they lie, and their axis.
fn sampled(axis: &Axis, most_ticks: usize) -> (Vec<usize>, SettingAxis) {
    let mut kept: Vec<_> = (0..axis.values.len()).collect();
    if axis.values.iter().all(|value| value.size.is_some()) {
        kept.sort_by_key(|&index| axis.values[index].size.map(ordered_float::OrderedFloat));
    }
    let kept: Vec<_> = kept.into_iter().step_by(axis.values.len().div_ceil(MAX_CELLS)).collect();
    let values = kept.iter().map(|&index| axis.values[index].clone()).collect();
    (kept, SettingAxis::new(&Axis { path: axis.path.clone(), values }, most_ticks))
}

/// Turns values into colours.
enum Shading {
    /// Blue below the required value and orange above, changing fastest close to it.
    Around(f64),
    /// Orange, from zero up to this value.
    UpTo(f64),
}

impl Shading {
    fn colour(&self, value: f64) -> RGBColor {
        match *self {
            Self::Around(bound) => {
                let distance = ((value / bound).ln().abs() / 10_f64.ln()).min(1.0).sqrt();
                if value > bound {
                    tint(REJECTED, 0.15 + 0.65 * distance)
                } else {
                    tint(ACCEPTED, 0.08 + 0.4 * distance)
                }
            }
            // The square root spends more of the colours on small values.
            Self::UpTo(most) if value > 0.0 => tint(REJECTED, 0.15 + 0.65 * (value / most).sqrt()),
            Self::UpTo(_) => tint(ACCEPTED, 0.08),
        }
    }

    fn samples(&self, most: f64) -> Vec<f64> {
        let all = match *self {
            Self::Around(bound) => {
                [0.1, 0.5, 1.0, 1.2, 2.0, 10.0].map(|times| times * bound).into()
            }
            Self::UpTo(0.0) => vec![0.0],
            Self::UpTo(most) => [0.0, 0.05, 0.25, 1.0].map(|share| share * most).into(),
        };
        let shown =
            all.iter().position(|sample| *sample >= most).map_or(all.len(), |last| last + 1);
        all[..shown].to_vec()
    }
}

/// Whether the point meets what is required of this policy.
fn meets(point: &Point, policy: usize) -> bool {
    let name = Alternative { results: &point.results, policy }.name();
    point.results.checks.iter().all(|check| check.policy != name || check.holds())
}

/// With more than two settings, shows the last two at the first value of the others.
pub fn draw(sweep: &Sweep, answers: &[Point], width: f64) -> Plot {
    let (others, [up, across]) = sweep.axes.split_last_chunk().expect("there are two axes or more");
    let points: Vec<_> = sweep.points.iter().take(up.values.len() * across.values.len()).collect();
    let (measure, first) = (&measures(&points)[0], &points[0].results);
    let ((rows, y), (columns, x)) =
        (sampled(up, 12), sampled(across, if is_narrow(width) { 6 } else { 14 }));
    let policies = first.totals().count().min(MAX_MAPS);
    let value = |point: &Point, policy: usize| {
        Alternative { results: &point.results, policy }.most(&measure.traffic, &measure.metric)
    };
    let values = |policy: usize| points.iter().map(move |point| value(point, policy));
    let most = (0..policies).flat_map(values).fold(0.0, f64::max);
    let mut required = first.checks.iter().map(|check| &check.expectation);
    let shading = required
        .find(|expected| {
            expected.metric == measure.metric
                && expected.traffic == measure.traffic
                && expected.bound > 0.0
        })
        .map_or(Shading::UpTo(most), |expected| Shading::Around(expected.bound));
    let shown = |value: f64| number::show(value, measure.metric.unit());
    let mut legend: Vec<_> = (shading.samples(most).into_iter())
        .map(|value| LegendEntry::new(Symbol::Area, shading.colour(value), &shown(value)))
        .collect();
    if !first.checks.is_empty() {
        legend.push(LegendEntry::new(Symbol::Line, INK, "edge of what meets the requirements"));
    }
    if !answers.is_empty() {
        legend.push(LegendEntry::new(Symbol::Diamond, INK, "an answer"));
    }
    let fixed: String =
        others.iter().map(|axis| format!(" At {}={}.", axis.path, axis.values[0].text)).collect();
    let reading =
        if first.spread_rows.is_some() { " It is the worse of as logged and spread." } else { "" };
    let figure = Figure {
        name: "heat-map",
        width,
        title: format!("{measure} by {} and {}", up.path, across.path),
        subtitle: format!(
            "{} Each cell is one setting that was run.{fixed}{reading}",
            measure.metric.meaning()
        ),
        legend,
    };
    let headings: Vec<_> = (0..policies)
        .map(|policy| (steady_name(&points, policy), format!("upwards: {}", y.name)))
        .collect();
    let height =
        (rows.len() as f64 * 28.0).clamp(100.0, if is_narrow(width) { 300.0 } else { 480.0 });
    let grid = PanelGrid::new(width, (1, height), &headings, &x.name).beside(&y.scale);
    let point = |row: usize, column: usize| {
        Some(points[rows.get(row)? * across.values.len() + columns.get(column)?])
    };
    let cells = || {
        (0..rows.len()).flat_map(|row| {
            (0..columns.len()).filter_map(move |column| Some((row, column, point(row, column)?)))
        })
    };
    figure.draw(grid.total_height(), |canvas, top| {
        for policy in 0..policies {
            let panel = grid.panel(canvas, top, policy, [&x.scale, &y.scale]);
            // A policy that the settings do not change was not the one that was tuned.
            let is_tuned =
                policies == 1 || values(policy).any(|other| other != value(points[0], policy));
            for (row, column, here) in cells() {
                let value = value(here, policy);
                let is_marked =
                    is_tuned && answers.iter().any(|answer| answer.values == here.values);
                let label = if is_marked { String::new() } else { shown(value) };
                fill(&panel, [x.cells[column], y.cells[row]], shading.colour(value), &label);
            }
            for (row, column, here) in cells() {
                let ((left, right), (low, high)) = (x.cells[column], y.cells[row]);
                for (neighbour, from) in
                    [(point(row + 1, column), (left, high)), (point(row, column + 1), (right, low))]
                {
                    if neighbour
                        .is_some_and(|neighbour| meets(neighbour, policy) != meets(here, policy))
                    {
                        panel.line(&[from, (right, high)], INK, 2.0);
                    }
                }
            }
            if is_tuned {
                for answer in answers {
                    let place = |axis: &Axis, kept: &[usize], along: &SettingAxis, value| {
                        Some(
                            along.places
                                [kept.iter().position(|&index| axis.values[index] == value)?],
                        )
                    };
                    let [.., upwards, sideways] = &answer.values[..] else { continue };
                    if let Some(at) = place(across, &columns, &x, sideways.clone()).zip(place(
                        up,
                        &rows,
                        &y,
                        upwards.clone(),
                    )) {
                        canvas.symbol(Symbol::Diamond, panel.at(at), 7.0, PAPER);
                        canvas.symbol(Symbol::Diamond, panel.at(at), 5.0, INK);
                    }
                }
            }
            panel.axes();
        }
    })
}

/// Colours one cell, and writes its value in it if that fits.
fn fill(panel: &Panel, [across, up]: [(f64, f64); 2], colour: RGBColor, label: &str) {
    let ((left, top), (right, bottom)) = (panel.at((across.0, up.1)), panel.at((across.1, up.0)));
    panel.canvas.rectangle((left, top), (right, bottom), colour);
    let font = Font { size: 11.0, colour: INK, ..Font::MIDDLE };
    if right - left >= font.width(label).max(40.0) + 4.0 && bottom - top >= 16.0 {
        panel.canvas.text(label, ((left + right) / 2.0, (top + bottom) / 2.0), font);
    }
}
