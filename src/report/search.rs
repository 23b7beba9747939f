//! What is said about a sweep, and the table of settings that `tune` shows too.

use indexmap::IndexSet;
use ordered_float::OrderedFloat;

use super::side_by_side::{Alternative, has_feedback};
use super::{Block, Table, run};
use crate::model::{Metric, counted};
use crate::scenario::ALL_TRAFFIC;
use crate::study::{Axis, AxisValue, Point, Sweep};

/// A metric of one group, or of all traffic.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Measure {
    pub traffic: String,
    pub metric: Metric,
}

impl std::fmt::Display for Measure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { traffic, metric } = self;
        if traffic == ALL_TRAFFIC {
            write!(out, "{metric}")
        } else {
            write!(out, "{traffic}.{metric}")
        }
    }
}

/// Those that are expected of something, and then the usual ones that have anything to show.
pub fn measures(points: &[&Point]) -> Vec<Measure> {
    let alternatives: Vec<_> =
        points.iter().flat_map(|point| Alternative::each(&point.results)).collect();
    let any_above = |floor: f64, metric: &Metric| {
        alternatives.iter().any(|each| each.most(ALL_TRAFFIC, metric) > floor)
    };
    let usual = [
        (
            true,
            if has_feedback(&alternatives, ALL_TRAFFIC) {
                Metric::FailRate
            } else {
                Metric::RejectRate
            },
        ),
        (any_above(0.0, &Metric::NewlyFailed), Metric::NewlyFailed),
        (any_above(1.0, &Metric::Clients), Metric::ClientRejectRate),
        (any_above(0.0, &Metric::WaitMax), Metric::WaitMax),
        (any_above(1.0, &Metric::Amplification), Metric::Amplification),
        (any_above(0.0, &Metric::LatencyP99), Metric::LatencyP99),
        (true, Metric::PeakRps),
    ];
    let usual = usual
        .into_iter()
        .filter(|(tells, _)| *tells)
        .map(|(_, metric)| Measure { traffic: ALL_TRAFFIC.to_owned(), metric });
    let checks = points[0].results.checks.iter().map(|check| &check.expectation);
    let expected = checks.map(|expected| Measure {
        traffic: expected.traffic.clone(),
        metric: expected.metric.clone(),
    });
    expected.chain(usual).collect::<IndexSet<_>>().into_iter().collect()
}

/// Such as `rate=2/s burst=5`.
pub fn setting(axes: &[Axis], values: &[AxisValue]) -> String {
    let parts =
        axes.iter().zip(values).map(|(axis, value)| format!("{}={}", axis.path, value.text));
    parts.collect::<Vec<_>>().join(" ")
}

/// A policy's name, less the words that follow a setting.
pub fn steady_name(points: &[&Point], policy: usize) -> String {
    let name = |point: &Point| Alternative { results: &point.results, policy }.name().to_owned();
    let names: IndexSet<_> = points.iter().map(|point| name(point)).collect();
    let words = names[0]
        .split(' ')
        .filter(|word| names.iter().all(|name| name.split(' ').any(|other| other == *word)));
    Some(words.collect::<Vec<_>>().join(" "))
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| format!("policy {}", policy + 1))
}

/// A last column of the table of settings, with a cell for each point and policy.
pub struct ExtraColumn<'a> {
    pub name: &'a str,
    pub cell: &'a dyn Fn(&Point, usize) -> String,
}

/// A row for each point, under each policy.
pub fn by_setting(
    axes: &[Axis],
    points: &[&Point],
    measures: &[Measure],
    extra: Option<ExtraColumn>,
) -> Table {
    let (mut rows, policies) = (Vec::new(), points[0].results.totals().count());
    for policy in 0..policies {
        if policies > 1 {
            rows.push(vec![format!("{}:", steady_name(points, policy))]);
        }
        rows.extend(points.iter().map(|point| {
            let each = Alternative { results: &point.results, policy };
            let values = point.values.iter().map(|value| value.text.clone());
            let cells =
                measures.iter().map(|measure| each.shown(&measure.traffic, &measure.metric));
            values
                .chain(cells)
                .chain(extra.iter().map(|extra| (extra.cell)(point, policy)))
                .collect()
        }));
    }
    let header =
        axes.iter().map(|axis| axis.path.clone()).chain(measures.iter().map(Measure::to_string));
    Table::new(axes.len(), header.chain(extra.map(|extra| extra.name.to_owned())), rows)
}

/// Whether the expectations about one policy hold at a point. It is empty if there are none.
fn verdict(point: &Point, policy: usize) -> String {
    let name = Alternative { results: &point.results, policy }.name();
    let own = point.results.checks.iter().filter(|check| check.policy == name);
    let holds = own.map(|check| check.holds()).reduce(|all, next| all && next);
    holds.map_or("", |holds| if holds { "meets" } else { "fails" }).to_owned()
}

pub fn sweep(sweep: &Sweep) -> Vec<Block> {
    let points: Vec<_> = sweep.points.iter().collect();
    let has_expectations = !points[0].results.checks.is_empty();
    let verdicts = has_expectations.then_some(ExtraColumn { name: "expect", cell: &verdict });
    let mut blocks =
        vec![Block::Table(by_setting(&sweep.axes, &points, &measures(&points), verdicts))];
    blocks.extend(run::how_to_read(&points[0].results).into_iter().map(Block::Text));
    if has_expectations {
        let met = points.iter().filter(|point| point.results.meets_expectations()).count();
        blocks.push(Block::Text(format!(
            "The expectations hold at {met} of {}.",
            counted(points.len() as u64, "setting")
        )));
    }
    blocks
}

pub fn sweep_finding(sweep: &Sweep) -> String {
    let points: Vec<_> = sweep.points.iter().collect();
    let measure = &measures(&points)[0];
    let all = || {
        points
            .iter()
            .flat_map(|point| Alternative::each(&point.results).map(move |each| (*point, each)))
    };
    let size = |(_, each): &(&Point, Alternative)| {
        OrderedFloat(each.most(&measure.traffic, &measure.metric))
    };
    let ends = [all().min_by_key(size), all().max_by_key(size)].into_iter().flatten().map(
        |(point, each)| {
            let policy = if point.results.totals().count() > 1 {
                format!(" under “{}”", steady_name(&points, each.policy))
            } else {
                String::new()
            };
            format!(
                "{} at {}{policy}",
                each.shown(&measure.traffic, &measure.metric),
                setting(&sweep.axes, &point.values)
            )
        },
    );
    format!(
        "Over {}, {measure} ranges from {}.",
        counted(points.len() as u64, "setting"),
        ends.collect::<Vec<_>>().join(" to ")
    )
}
