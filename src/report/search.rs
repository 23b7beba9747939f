//! What is said about a sweep, and about what `tune` found.

use indexmap::IndexSet;
use ordered_float::OrderedFloat;

use super::prose::listed;
use super::side_by_side::{self, Alternative, has_feedback};
use super::{Block, Table, run};
use crate::model::{Metric, counted};
use crate::scenario::{ALL_TRAFFIC, Draft, HIDDEN, Scenario};
use crate::study::{Axis, Point, Sweep, Tuning};

const ALWAYS_SHOWN: [Metric; 2] = [Metric::ClientsRejected, Metric::WaitMax];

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

pub fn setting(axes: &[Axis], point: &Point) -> String {
    let parts =
        axes.iter().zip(&point.values).map(|(axis, value)| format!("{}={}", axis.path, value.text));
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

fn by_setting(axes: &[Axis], points: &[&Point], measures: &[Measure]) -> Table {
    let (mut rows, policies) = (Vec::new(), points[0].results.totals().count());
    for policy in 0..policies {
        rows.extend((policies > 1).then(|| vec![format!("{}:", steady_name(points, policy))]));
        rows.extend(points.iter().map(|point| {
            let each = Alternative { results: &point.results, policy };
            let cells =
                measures.iter().map(|measure| each.shown(&measure.traffic, &measure.metric));
            point.values.iter().map(|value| value.text.clone()).chain(cells).collect()
        }));
    }
    Table::new(
        axes.len(),
        axes.iter().map(|axis| axis.path.clone()).chain(measures.iter().map(Measure::to_string)),
        rows,
    )
}

pub fn sweep(sweep: &Sweep) -> Vec<Block> {
    let points: Vec<_> = sweep.points.iter().collect();
    let mut blocks = vec![Block::Table(by_setting(&sweep.axes, &points, &measures(&points)))];
    blocks.extend(run::how_to_read(&points[0].results).into_iter().map(Block::Text));
    if !points[0].results.checks.is_empty() {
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
                setting(&sweep.axes, point)
            )
        },
    );
    format!(
        "Over {}, {measure} ranges from {}.",
        counted(points.len() as u64, "setting"),
        ends.collect::<Vec<_>>().join(" to ")
    )
}

pub fn tuning_finding(tuning: &Tuning) -> String {
    let lead = tuning.lead();
    let required: IndexSet<_> =
        lead.results.checks.iter().map(|check| check.expectation.to_string()).collect();
    let (required, best) = (listed(required), if tuning.maximize { "largest" } else { "smallest" });
    let lead = setting(&tuning.axes, lead);
    match tuning.answers.len() {
        0 => format!("No setting meets {required}. The nearest is {lead}."),
        1 => format!("The {best} setting that meets {required} is {lead}."),
        count => format!(
            "{count} pairs meet {required} with no other pair better on both settings. The first is {lead}."
        ),
    }
}

/// `draft` and `scenario` are at the leading setting.
pub fn tuning(tuning: &Tuning, draft: &Draft, scenario: &Scenario) -> Vec<Block> {
    let (mut blocks, lead) = (Vec::new(), tuning.lead());
    if tuning.answers.len() > 1 {
        let answers: Vec<_> = tuning.answers.iter().collect();
        let mut measures: IndexSet<_> =
            measures(&answers).into_iter().take(1.max(lead.results.checks.len())).collect();
        measures
            .extend(ALWAYS_SHOWN.map(|metric| Measure { traffic: ALL_TRAFFIC.to_owned(), metric }));
        blocks.push(
            by_setting(&tuning.axes, &answers, &Vec::from_iter(measures)).titled("The frontier:"),
        );
    }
    let held_out = tuning.held_out.first().map(|point| (point, " held out"));
    let compared = tuning
        .answers
        .first()
        .into_iter()
        .chain(&tuning.runner_up)
        .map(|point| (point, ""))
        .chain(held_out);
    let columns = compared.flat_map(|(point, part)| {
        let verdict = if point.results.meets_expectations() { "meets" } else { "fails" };
        Alternative::each(&point.results).filter(is_judged).map(move |each| {
            let policy = if scenario.policies.len() > 1 {
                format!("{} ", steady_name(&tuning.points(), each.policy))
            } else {
                String::new()
            };
            (format!("{policy}{}{part} ({verdict})", setting(&tuning.axes, point)), each)
        })
    });
    blocks.push(Block::Table(side_by_side::table(&columns.collect::<Vec<_>>(), &ALWAYS_SHOWN)));
    blocks.extend(run::how_to_read(&lead.results).into_iter().map(Block::Text));
    blocks.extend(run::clients(
        scenario,
        &lead.results,
        &format!("Still rejected at {}", setting(&tuning.axes, lead)),
        5,
    ));
    if tuning.answers.is_empty() {
        blocks.push(Block::Table(run::checks(&lead.results.checks)));
    } else {
        blocks.extend(to_paste(tuning, draft, scenario));
    }
    blocks
}

fn is_judged(each: &Alternative) -> bool {
    each.results.checks.iter().any(|check| check.policy == each.name())
}

fn to_paste(tuning: &Tuning, draft: &Draft, scenario: &Scenario) -> Vec<Block> {
    let mut blocks = Vec::new();
    for position in
        Alternative::each(&tuning.lead().results).filter(is_judged).map(|each| each.policy)
    {
        let policy = &scenario.policies[position];
        let Some(line) = draft.policy_line(position) else {
            let changes = tuning
                .axes
                .iter()
                .zip(&tuning.lead().values)
                .map(|(axis, value)| format!("--set {}={}", axis.path, value.text));
            blocks.extend([
                Block::Text(format!("The change to `{}`:", policy.name)),
                Block::Code(changes.collect::<Vec<_>>().join(" ")),
            ]);
            blocks.extend(super::paste::lines(scenario, position, None));
            continue;
        };
        let has_secrets = line.contains(HIDDEN);
        blocks.extend([
            Block::Text(if scenario.policies.len() > 1 {
                format!("The policy `{}`:", policy.name)
            } else {
                "The policy:".to_owned()
            }),
            Block::Code(line),
        ]);
        blocks.extend(
            has_secrets.then(|| Block::Text(format!("Put your keys back in place of {HIDDEN}…"))),
        );
        blocks.extend(super::paste::lines(scenario, position, None));
    }
    blocks
}
