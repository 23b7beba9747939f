//! Results against one setting.

use plotters::style::Color;

use super::canvas::Symbol;
use super::figure::{Figure, LegendEntry, Plot, is_narrow};
use super::palette::{INK, REJECTED, of_series};
use super::panel::PanelGrid;
use super::scale::Scale;
use super::scope::MAX_POLICIES;
use super::setting_axis::SettingAxis;
use crate::model::Unit;
use crate::report::search::{Measure, measures, setting, steady_name};
use crate::report::side_by_side::Alternative;
use crate::study::{AxisValue, Point, Sweep};

const MAX_PANELS: usize = 4;
const MAX_POINTS: usize = 500;
const MAX_SYMBOLS: usize = 24;

/// The largest value in any panel, whose label the left margin must hold.
fn highest(points: &[&Point], measures: &[Measure]) -> f64 {
    let alternatives = points.iter().flat_map(|point| Alternative::each(&point.results));
    let values = alternatives.flat_map(|each| {
        measures.iter().map(move |measure| each.most(&measure.traffic, &measure.metric))
    });
    values.fold(0.0, f64::max)
}

pub fn draw(sweep: &Sweep, answer: Option<&Point>, width: f64) -> Plot {
    let (axis, points) = (&sweep.axes[0], sweep.points.iter().collect::<Vec<_>>());
    let measures = measures(&points);
    let measures = &measures[..measures.len().min(MAX_PANELS)];
    let columns = if measures.len() == MAX_PANELS { 2 } else { measures.len() };
    let headings: Vec<_> = measures
        .iter()
        .map(|measure| (measure.to_string(), measure.metric.meaning().to_owned()))
        .collect();
    let SettingAxis { places, scale: x, name, .. } =
        SettingAxis::new(axis, if is_narrow(width) { 6 } else { 18 / (columns + 1) });
    let grid = PanelGrid::new(width, (columns, 200.0), &headings, &name).beside(&Scale::up_to(
        highest(&points, measures),
        Unit::Count,
        6,
    ));
    let place_of = |value: &AxisValue| {
        axis.values.iter().position(|known| known == value).map(|index| places[index])
    };
    let (first, policies) =
        (&points[0].results, points[0].results.totals().count().min(MAX_POLICIES));
    let mut legend: Vec<_> = (0..policies)
        .map(|policy| {
            LegendEntry::new(
                Symbol::of_series(policy),
                of_series(policy),
                &steady_name(&points, policy),
            )
        })
        .collect();
    legend.extend(
        (!first.checks.is_empty()).then(|| LegendEntry::new(Symbol::Dashes, REJECTED, "required")),
    );
    legend.extend(answer.map(|answer| {
        LegendEntry::new(
            Symbol::Line,
            INK,
            &format!("the answer: {}", setting(&sweep.axes, &answer.values)),
        )
    }));
    let subtitle = match (first.runs > 1, first.spread_rows.is_some()) {
        (_, true) => "Lines show the worse reading of the log. Bands reach from as logged to spread within each second.".to_owned(),
        (true, _) => format!("Means of {} runs. Bands are 95% intervals.", first.runs),
        _ => "One run at each setting.".to_owned(),
    };
    let figure = Figure {
        name: "curves",
        width,
        title: format!("How the results change with {}", axis.path),
        subtitle,
        legend,
    };
    figure.draw(grid.total_height(), |canvas, top| {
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
                    .step_by(points.len().div_ceil(MAX_POINTS))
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
            let panel = grid.panel(canvas, top, index, [&x, &y]);
            panel.grid();
            panel.axes();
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
                for point in line.iter().step_by(line.len().div_ceil(MAX_SYMBOLS).max(1)) {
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
