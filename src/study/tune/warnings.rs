//! Reasons to doubt what a search found.

use super::search::Frontier;
use super::tuning::Tuning;
use crate::model::{Metric, Warning, WarningKind, counted};
use crate::study::axis::AxisValue;
use crate::study::results::Results;

pub(super) fn about(tuning: &Tuning) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |kind, message: &str| warnings.push(Warning::new(kind, message));
    if tuning.recommendation.is_some() && !tuning.is_met() {
        warn(
            WarningKind::Headroom,
            "with its headroom the answer no longer meets the requirements: lower the headroom, or use `headroom = \"0\"`",
        );
    }
    if tuning.held_out.iter().any(|point| !point.results.meets_expectations()) {
        let answer = if tuning.held_out.len() == 1 { "the answer" } else { "an answer" };
        warn(
            WarningKind::Holdout,
            &format!("{answer} does not meet the requirements on the held-out part of the log"),
        );
    }
    // Limits start idle on each part, and a client may be over its limit only across the two.
    if tuning.held_out.iter().all(|point| point.results.meets_expectations())
        && tuning.is_met()
        && !tuning.results.meets_expectations()
    {
        warn(
            WarningKind::Holdout,
            "the answer meets the requirements on each part of the log, but not on the whole of it",
        );
    }
    if let Some(message) = too_few_clients(&tuning.lead().1.results) {
        warn(WarningKind::FewClients, &message);
    }
    if tuning.scenario.runs == 1 && tuning.scenario.is_random() {
        warn(
            WarningKind::SingleRun,
            "this is one run of random traffic, so the answer may be luck: add `runs = 10`",
        );
    }
    for frontier in &tuning.frontiers {
        range_ends(frontier, tuning).for_each(|message| warn(WarningKind::RangeEnd, &message));
    }
    warnings
}

/// Says how the limits stood that a failed search never came to.
pub(super) fn about_opened_limits(settings: &[String]) -> Option<Warning> {
    let message = format!(
        "the search stopped at the first limit that no setting could mend, and its figures are with the later limits wide open: {}",
        settings.join(" ")
    );
    (!settings.is_empty()).then(|| Warning::new(WarningKind::RangeEnd, message))
}

fn too_few_clients(results: &Results) -> Option<String> {
    let mut shares =
        results.checks.iter().filter(|check| check.expectation.metric == Metric::ClientRejectRate);
    shares.find_map(|check| {
        let required = &check.expectation;
        let clients = results.row(&check.policy, &required.traffic)?.value(&Metric::Clients)?;
        let allows_nobody = required.bound > 0.0 && required.admits(0.0) && !required.admits(1.0 / clients);
        (allows_nobody && results.log.is_some()).then(|| {
            format!(
                "the search saw only {}, so `{required}` lets no client be rejected, and the answer suits the busiest of them",
                counted(clients as u64, "client")
            )
        })
    })
}

fn range_ends<'a>(frontier: &'a Frontier, tuning: &'a Tuning) -> impl Iterator<Item = String> + 'a {
    let answers =
        frontier.chosen.map_or(&frontier.answers[..], |chosen| &frontier.answers[chosen..=chosen]);
    let axes = frontier.axes.iter().enumerate().filter(|(_, axis)| axis.values.len() > 1);
    axes.filter_map(move |(index, axis)| {
        let (path, lowest, highest) = (&axis.path, axis.values.first()?, axis.values.last()?);
        let is_answer = |value: &AxisValue| answers.iter().any(|answer| answer.values[index] == *value);
        let (best, worst, end, better) =
            if tuning.goal.maximize { (highest, lowest, "top", "larger") } else { (lowest, highest, "bottom", "smaller") };
        if is_answer(best) && tuning.goal.vary.is_empty() {
            (index == 0).then(|| {
                format!("even the lowest `{path}` qualifies, so the log may be too short to show the rate that clients need")
            })
        } else if is_answer(best) {
            Some(format!("an answer is at the {end} end of the range of `{path}`: a {better} value may qualify too"))
        } else if is_answer(worst) && tuning.goal.headroom.is_none() {
            Some(format!("an answer is at the far end of the range of `{path}`: nothing shows that it has any margin"))
        } else {
            None
        }
    })
}
