//! Every attempt as a mark, one lane a policy, over the limiter's own level.

use indexmap::IndexMap;

use super::canvas::{Symbol, Xy};
use super::figure::{Figure, LegendEntry, Mark, Plot};
use super::palette::{ACCEPTED, DELAYED, FAINT, GRID, INK, REJECTED, SOFT};
use super::panel::{Panel, PanelGrid};
use super::scale::Scale;
use super::text::Font;
use super::time_axis::time_axis;
use crate::engine::{Policy, Record};
use crate::model::{Cause, Instant, Span, Unit, Verdict};
use crate::report::{events, number};
use crate::scenario::Scenario;
use crate::study::{Lane, Trace};
use plotters::style::RGBColor;

const PANEL_HEIGHT: f64 = 126.0;
/// A level that crosses its whole range more often than this cannot be followed by eye.
const MAX_SWINGS: f64 = 40.0;
const MAX_EDGES: usize = 30;
const MAX_READINGS: usize = 4;

fn look(record: &Record) -> (Symbol, RGBColor, &'static str) {
    match record.verdict {
        Verdict::Accept { .. } if record.status() != Some(200) => {
            (Symbol::Ring, ACCEPTED, "accepted, but not served")
        }
        Verdict::Accept { delay: Span::ZERO } => (Symbol::Dot, ACCEPTED, "accepted"),
        Verdict::Accept { .. } => (Symbol::Triangle, DELAYED, "delayed"),
        Verdict::Reject { cause: Cause::Banned, .. } => (Symbol::Square, INK, "banned"),
        Verdict::Reject { .. } => (Symbol::Cross, REJECTED, "rejected"),
    }
}

/// Marks that would overlap pile up, and a pile that is too tall goes on beside itself.
fn piled(xs: &[f64], radius: f64, height: f64) -> (Vec<Xy>, bool) {
    let pitch = 2.0 * radius + 1.5;
    let rows = (height / pitch) as usize;
    let (mut start, mut count, mut taken_until, mut collides) =
        (f64::NEG_INFINITY, 0, f64::NEG_INFINITY, false);
    let places = xs.iter().map(|&x| {
        if x - start >= pitch {
            collides |= x < taken_until;
            (start, count) = (x, 0);
        }
        let (column, row) = (count / rows, count % rows);
        count += 1;
        taken_until = start + (column + 1) as f64 * pitch - 0.01;
        (x + column as f64 * pitch, (row as f64 + 0.6) * pitch)
    });
    (places.collect(), collides)
}

fn levels(panel: &Panel, lane: &Lane, seconds: impl Fn(Instant) -> f64) {
    let points: Vec<_> =
        lane.levels.iter().map(|(time, level)| (seconds(*time), level.reading)).collect();
    panel.area(&points, GRID);
    panel.line(&points, FAINT, 1.5);
    for edge in lane.window_edges.iter().filter(|_| lane.window_edges.len() <= MAX_EDGES) {
        panel.upright_dashes(seconds(*edge), SOFT);
    }
}

/// With only a few bursts, says what the limiter held as each of them came.
fn readings(panel: &Panel, lane: &Lane, seconds: impl Fn(Instant) -> f64) {
    let bursts: Vec<_> = lane
        .records
        .chunk_by(|a, b| a.time == b.time)
        .filter(|burst| burst.len() > 2)
        .map(|burst| burst[0].time)
        .collect();
    let mut free_from = panel.left;
    for time in bursts.iter().filter(|_| bursts.len() <= MAX_READINGS) {
        let Some((_, level)) = lane.levels.iter().find(|(at, _)| at == time) else { continue };
        let label =
            format!("{} {}", events::gauge_name(level.gauge), number::rounded(level.reading, 3));
        let (x, y) = panel.at((seconds(*time), level.reading));
        if x - 12.0 - Font::RIGHT.width(&label) > free_from {
            let y = if y - panel.top < 20.0 { y + 12.0 } else { y - 11.0 };
            panel.canvas.text(&label, (x - 12.0, y), Font { colour: INK, ..Font::RIGHT });
        }
        free_from = x + 24.0;
    }
}

fn remark(scenario: &Scenario, policy: &Policy, lane: &Lane, has_level: bool) -> String {
    let Some(((limit, attempt), (_, level))) = lane.followed.zip(lane.levels.first()) else {
        return String::new();
    };
    let limit = &policy.rules.limits[limit];
    let rate = limit.algorithm.rate().map(|rate| format!(" {rate}")).unwrap_or_default();
    let has_others = scenario.traffic.client_slots() > 1 && !limit.key.fields().is_empty();
    let key = if has_others {
        format!(" for {}", limit.key.shown(&attempt, &scenario.traffic.field_index))
    } else {
        String::new()
    };
    let gauge = events::gauge_name(level.gauge);
    let grey = if has_level { format!("; grey: {gauge}{key}") } else { String::new() };
    format!("{}{rate}{grey}", limit.algorithm.name())
}

fn is_legible(lane: &Lane) -> bool {
    let travel: f64 =
        lane.levels.windows(2).map(|pair| (pair[1].1.reading - pair[0].1.reading).abs()).sum();
    let highest = lane.levels.iter().map(|(_, level)| level.reading).fold(0.0, f64::max);
    !lane.levels.is_empty() && travel <= MAX_SWINGS * highest
}

/// Gives each request a row, joins its attempts, and says where each mark goes and how large it is.
fn in_rows(panel: &Panel, lane: &Lane, xs: &[f64]) -> (Vec<Xy>, f64) {
    let request = |record: &Record| (record.attempt.request.group, record.attempt.serial);
    let mut rows = IndexMap::new();
    for (record, &x) in lane.records.iter().zip(xs) {
        rows.entry(request(record)).or_insert((x, x)).1 = x;
    }
    let pitch = (PANEL_HEIGHT / rows.len().max(1) as f64).min(16.0);
    let up = |row: usize| (row as f64 + 0.6) * pitch;
    for (row, (first, last)) in rows.values().enumerate() {
        panel.canvas.line([*first, *last].map(|x| (x, panel.bottom - up(row))), FAINT, 1.0);
    }
    let row_of = |record| rows.get_index_of(&request(record)).unwrap_or_default();
    let places = lane.records.iter().zip(xs).map(|(record, &x)| (x, up(row_of(record))));
    (places.collect(), (pitch / 2.0 - 1.0).clamp(2.5, 4.0))
}

fn in_piles(xs: &[f64]) -> (Vec<Xy>, f64) {
    let fits = |radius: &f64| !piled(xs, *radius, PANEL_HEIGHT).1;
    let radius = [5.0, 4.0, 3.0].into_iter().find(fits).unwrap_or(2.5);
    (piled(xs, radius, PANEL_HEIGHT).0, radius)
}

fn level_scale(lane: &Lane) -> Scale {
    let capacity = lane.levels.first().map_or(0.0, |(_, level)| level.capacity as f64);
    let most = lane.levels.iter().map(|(_, level)| level.reading).fold(capacity * 1.1, f64::max);
    let ticks = [0.0, capacity].map(|tick| (tick, number::show(tick, Unit::Count)));
    Scale::linear(0.0, most, ticks.into())
}

fn legend(trace: &Trace, has_level: impl Fn(&Lane) -> bool) -> Vec<LegendEntry> {
    let mut legend: Vec<LegendEntry> = Vec::new();
    for (symbol, colour, label) in trace.lanes.iter().flat_map(|lane| &lane.records).map(look) {
        if legend.iter().all(|entry| entry.0 != symbol) {
            legend.push(LegendEntry::new(symbol, colour, label));
        }
    }
    let mut with_level = trace.lanes.iter().filter(|lane| has_level(lane)).peekable();
    if with_level.peek().is_some() {
        legend.push(LegendEntry::new(Symbol::Area, GRID, "the limiter's level (left axis)"));
    }
    if with_level.any(|lane| (1..=MAX_EDGES).contains(&lane.window_edges.len())) {
        legend.push(LegendEntry::new(Symbol::Dashes, SOFT, "a new window"));
    }
    legend
}

pub fn draw(scenario: &Scenario, trace: &Trace, width: f64) -> Plot {
    let seconds = |time: Instant| (time - scenario.traffic.origin).seconds();
    let (start, end) = (seconds(*trace.span.start()), seconds(*trace.span.end()));
    // A mark at time 0 needs room to its left.
    let low = if start == 0.0 { -end / 50.0 } else { start };
    let (x, x_name) = time_axis(&scenario.traffic, low, end, width);
    let mut records = trace.lanes.iter().flat_map(|lane| &lane.records);
    let has_rows = trace.client.is_some() && records.any(|record| record.attempt.number > 1);
    let has_level = |lane: &Lane| !has_rows && is_legible(lane);
    let layout = if has_rows {
        "Each row is one request, and each mark is one attempt at it."
    } else {
        "Each mark is one attempt. Those that come together are piled up."
    };
    let (title, subtitle) = match trace.client {
        Some((group, client)) => (
            format!(
                "An excerpt: attempts by {}",
                scenario.traffic.groups[group.index()].client_name(client)
            ),
            format!("{layout} The counts cover only this client, during this part of the run."),
        ),
        None => {
            ("Every attempt, and what the limiter held at the time".to_owned(), layout.to_owned())
        }
    };
    let lanes = || trace.lanes.iter().zip(&scenario.policies);
    let headings = lanes().map(|(lane, policy)| {
        let accepted = lane.records.iter().filter(|record| record.reply.status.is_none()).count();
        let name = format!("{}: {accepted} of {} accepted", policy.name, lane.records.len());
        (name, remark(scenario, policy, lane, has_level(lane)))
    });
    let scale = |lane| {
        if has_level(lane) { level_scale(lane) } else { Scale::linear(0.0, 1.0, Vec::new()) }
    };
    let scales: Vec<_> = trace.lanes.iter().map(scale).collect();
    let grid = PanelGrid::new(width, (1, PANEL_HEIGHT), &headings.collect::<Vec<_>>(), &x_name);
    let grid = scales.iter().fold(grid, PanelGrid::beside);
    let mut marks = Vec::new();
    let figure =
        Figure { name: "attempts", width, title, subtitle, legend: legend(trace, has_level) };
    let plot = figure.draw(grid.total_height(), |canvas, top| {
        for (index, (lane, y)) in trace.lanes.iter().zip(&scales).enumerate() {
            let panel = grid.panel(canvas, top, index, [&x, y]);
            panel.grid();
            if has_level(lane) {
                levels(&panel, lane, seconds);
                readings(&panel, lane, seconds);
            }
            panel.axes();
            let place = |record: &Record| panel.at((seconds(record.time), 0.0)).0;
            let xs: Vec<_> = lane.records.iter().map(place).collect();
            let (places, radius) =
                if has_rows { in_rows(&panel, lane, &xs) } else { in_piles(&xs) };
            for (position, (record, (x, up))) in lane.records.iter().zip(places).enumerate() {
                let ((symbol, colour, _), at) =
                    (look(record), (x.min(width - 6.0), panel.bottom - up));
                canvas.symbol(symbol, at, radius, colour);
                let at = (at.0 / width, at.1 / canvas.height);
                marks.push(Mark { at, policy: index, record: position });
            }
        }
    });
    Plot { marks, ..plot }
}
