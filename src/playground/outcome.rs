//! Runs a scenario within the playground's bounds, and lays out the results for the page.

use std::sync::atomic::AtomicBool;

use serde_json::{Value, json};

use super::protocol::RunCall;
use super::story::story;
use super::{clients, lesson};
use crate::model::{Error, ErrorKind, Field};
use crate::report;
use crate::report::html::{Body, Part};
use crate::report::plot::{self, Plot};
use crate::scenario::Scenario;
use crate::study::{self, Results, RunOptions, Trace};

/// A second or two of work. It bounds the requests of all policies and runs together, and the
/// attempts of each one.
const MAX_ATTEMPTS: u64 = 50_000_000;
const MAX_CLIENTS: u64 = 20_000_000;
const KEYS: [Field; 5] =
    [Field::Ip, Field::Account, Field::Session, Field::ApiKey, Field::Endpoint];

/// The keys that a limit can count by. With a log, they are those that the log has.
pub fn keys(scenario: Option<&Scenario>) -> Vec<String> {
    let groups = || scenario.into_iter().flat_map(|scenario| &scenario.traffic.groups);
    let logs = || groups().filter_map(|group| group.log.as_deref());
    let is_in_logs = |field: &Field| logs().all(|log| log.summary.available.contains(field));
    let fields = KEYS.into_iter().filter(is_in_logs).chain([Field::Client, Field::Global]);
    fields.map(|field| field.to_string()).collect()
}

fn run(scenario: &Scenario, cancelled: &AtomicBool) -> Result<Results, Error> {
    let simulations = scenario.policies.len().max(1) as u64 * u64::from(scenario.runs);
    let made_up = scenario.traffic.groups.iter().filter(|group| group.log.is_none());
    let clients: u64 = made_up.map(|group| u64::from(group.client_slots()) + 1_000).sum();
    if clients.saturating_mul(simulations) > MAX_CLIENTS {
        let problem = "this has too many clients, policies and runs for the playground";
        return Err(
            Error::of(ErrorKind::TooLarge, problem).help("lower them, or use `ratesim run`")
        );
    }
    let options = RunOptions {
        details: true,
        cancelled: Some(cancelled),
        max_attempts: Some(MAX_ATTEMPTS),
        ..RunOptions::default()
    };
    let results = scenario.run_with(&options)?;
    options.check(0.0).map(|()| results)
}

fn html<'a>(finding: &'a str, parts: impl IntoIterator<Item = Part<'a>>) -> String {
    Body { finding, parts: parts.into_iter().collect() }.to_string()
}

fn marks(scenario: &Scenario, trace: &Trace, plot: &Plot) -> Value {
    let each = plot.marks.iter().map(|mark| {
        let record = &trace.lanes[mark.policy].records[mark.record];
        let story = story(scenario, &scenario.policies[mark.policy], record);
        json!({ "x": mark.at.0, "y": mark.at.1, "lane": mark.policy, "story": story })
    });
    each.collect()
}

/// What the page shows of a run.
pub fn of(scenario: &Scenario, call: &RunCall, cancelled: &AtomicBool) -> Result<Value, Error> {
    let results = run(scenario, cancelled)?;
    let client = clients::named(&scenario.traffic, &call.client);
    let trace = study::trace_of(scenario, &results, client)?;
    let width = call.width.map_or(plot::WIDE, |width| width.round().clamp(300.0, plot::WIDE));
    let (attempts, others): (Vec<_>, Vec<_>) =
        plot::of_run(scenario, &results, trace.as_ref(), width)
            .into_iter()
            // The table of rejected clients says all that their plot does.
            .filter(|plot| plot.name != "clients")
            .partition(|plot| plot.name == "attempts");
    let note = match &trace {
        _ if client.is_none() && !call.client.is_empty() => {
            format!("No client is called “{}”.", call.client)
        }
        None => "There are no attempts to plot.".to_owned(),
        Some(trace) if trace.lanes.len() < scenario.policies.len() => {
            format!("The plot has room for the first {} policies.", trace.lanes.len())
        }
        Some(_) => String::new(),
    };

    let warnings: Vec<_> =
        scenario.warnings.iter().map(|warning| format!("Warning: {warning}.")).collect();
    let alerts = (!warnings.is_empty()).then_some(Part::List("alerts", &warnings));
    let table = report::run::table(&results);
    let expectations = report::run::expectations(&results);
    let last = expectations.iter().map(Part::Block).chain([Part::List("sources", &scenario.notes)]);
    Ok(json!({
        "figures": lesson::figures(&results),
        "summary": html(&report::headline::headline(&results), alerts.into_iter().chain(table.iter().map(Part::Block))),
        "attempts": {
            "plot": html("", attempts.iter().map(Part::Plot)),
            "note": note,
            "marks": trace.as_ref().zip(attempts.first()).map_or(json!([]), |(trace, plot)| marks(scenario, trace, plot)),
            "clients": clients::suggestions(&scenario.traffic),
        },
        "rejected": clients::rejected(scenario, &results)?,
        "plots": html("", others.iter().map(Part::Plot).chain(last)),
    }))
}
