//! Every attempt as a mark, one lane a policy, over the limiter's own level.

use super::canvas::{Key, Page, Pen, Symbol, Xy};
use super::palette::{ACCEPTED, DELAYED, FAINT, GRID, INK, REJECTED, SOFT};
use super::panel::{Cells, Panel};
use super::scale::Scale;
use super::{Mark, Plot};
use crate::engine::{Policy, Record};
use crate::model::{Cause, Instant, Span, Unit, Verdict};
use crate::report::{events, number};
use crate::scenario::Scenario;
use crate::study::{Lane, Trace};
use plotters::style::RGBColor;

const CELLS: Cells = Cells { columns: 1, height: 126.0 };
const MOST_EDGES: usize = 30;
const MOST_READINGS: usize = 4;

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
    for edge in lane.window_edges.iter().filter(|_| lane.window_edges.len() <= MOST_EDGES) {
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
    for time in bursts.iter().filter(|_| bursts.len() <= MOST_READINGS) {
        let Some((_, level)) = lane.levels.iter().find(|(at, _)| at == time) else { continue };
        let label =
            format!("{} {}", events::gauge_name(level.gauge), number::rounded(level.reading, 3));
        let (x, y) = panel.at((seconds(*time), level.reading));
        if x - 12.0 - Pen::RIGHT.width(&label) > free_from {
            let y = if y - panel.top < 20.0 { y + 12.0 } else { y - 11.0 };
            panel.canvas.text(&label, (x - 12.0, y), Pen { colour: INK, ..Pen::RIGHT });
        }
        free_from = x + 24.0;
    }
}

fn remark(scenario: &Scenario, policy: &Policy, lane: &Lane) -> String {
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
    format!("{}{rate}; grey: {}{key}", limit.algorithm.name(), events::gauge_name(level.gauge))
}

pub fn draw(scenario: &Scenario, trace: &Trace) -> Plot {
    let seconds = |time: Instant| (time - scenario.traffic.origin).seconds();
    let (start, end) = (seconds(*trace.span.start()), seconds(*trace.span.end()));
    // A mark at time 0 needs room to its left.
    let x = Scale::time(if start == 0.0 { -end / 50.0 } else { start }, end, 10.0);
    let mut legend: Vec<Key> = Vec::new();
    for (symbol, colour, label) in trace.lanes.iter().flat_map(|lane| &lane.records).map(look) {
        legend.extend(
            legend.iter().all(|key| key.0 != symbol).then(|| Key::new(symbol, colour, label)),
        );
    }
    legend.extend(
        trace
            .lanes
            .iter()
            .any(|lane| !lane.levels.is_empty())
            .then(|| Key::new(Symbol::Area, GRID, "the limiter's level (left axis)")),
    );
    let has_edges =
        trace.lanes.iter().any(|lane| (1..=MOST_EDGES).contains(&lane.window_edges.len()));
    legend.extend(has_edges.then(|| Key::new(Symbol::Dashes, SOFT, "a new window")));
    let title = match trace.client {
        Some((group, client)) => format!(
            "Close up: attempts by {}",
            scenario.traffic.groups[group.index()].client_name(client)
        ),
        None => "Every attempt, and what the limiter held at the time".to_owned(),
    };
    let subtitle = "One mark for each attempt. Those that come together are piled up.".to_owned();
    let mut marks = Vec::new();
    let plot = Page { name: "attempts", title, subtitle, legend }.draw(
        CELLS.height_for(trace.lanes.len()),
        |canvas, top| {
            for (index, (lane, policy)) in trace.lanes.iter().zip(&scenario.policies).enumerate() {
                let most = lane
                    .levels
                    .iter()
                    .map(|(_, level)| level.reading.max(level.capacity as f64))
                    .fold(0.0, f64::max);
                let capacity = lane.levels.first().map(|(_, level)| level.capacity as f64);
                let ticks = capacity
                    .into_iter()
                    .flat_map(|capacity| [0.0, capacity])
                    .map(|tick| (tick, number::show(tick, Unit::Count)));
                let y =
                    Scale::linear(0.0, most.max(capacity.unwrap_or(0.0) * 1.1), ticks.collect());
                let panel = CELLS.panel(canvas, top, index, [&x, &y]);
                let accepted =
                    lane.records.iter().filter(|record| record.reply.status.is_none()).count();
                panel.heading(
                    &format!("{}: {accepted} of {} accepted", policy.name, lane.records.len()),
                    &remark(scenario, policy, lane),
                );
                panel.grid();
                levels(&panel, lane, seconds);
                panel.axes();
                readings(&panel, lane, seconds);
                let xs: Vec<_> = lane
                    .records
                    .iter()
                    .map(|record| panel.at((seconds(record.time), 0.0)).0)
                    .collect();
                let fits = |radius: &f64| !piled(&xs, *radius, CELLS.height).1;
                let radius = [5.0, 4.0, 3.0].into_iter().find(fits).unwrap_or(2.5);
                for (position, (record, (x, up))) in
                    lane.records.iter().zip(piled(&xs, radius, CELLS.height).0).enumerate()
                {
                    let ((symbol, colour, _), at) =
                        (look(record), (x.min(panel.right + 24.0), panel.bottom - up));
                    canvas.symbol(symbol, at, radius, colour);
                    marks.push(Mark {
                        at: (at.0 / super::canvas::WIDTH, at.1 / canvas.height),
                        policy: index,
                        record: position,
                    });
                }
                if index == 0 {
                    panel.name_x("time");
                }
            }
        },
    );
    Plot { marks, ..plot }
}
