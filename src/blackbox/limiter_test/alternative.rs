//! Looks for another policy that does everything that a faulty limiter does.

use ordered_float::OrderedFloat;

use super::episode::EpisodeSettings;
use super::search;
use super::session::Session;
use crate::blackbox::infer::{self, Nanos, Observation, Series};
use crate::blackbox::keyed_policy::{KeyedPolicy, KeyedRequest, NANOS_PER_MS};
use crate::model::{Error, Stream};

/// Settings that are tried on the policy itself, before any other policy.
const SLIPS: [&str; 5] =
    ["count_rejected", "count_rejected=false", "key=global", "counts=requests", "charge=in-order"];
const SURVEYED: usize = 1_500;
const CONFIRMING_REQUESTS: u64 = 4_000;
const MOST_CONFIRMED: usize = 3;

/// A policy that explains the counterexample and a survey of the limiter, and that then passes a
/// search of its own.
pub fn alternative(
    session: &mut Session,
    settings: EpisodeSettings,
    random: &mut Stream,
    line: &str,
    counterexample: &[KeyedRequest],
) -> Result<Option<String>, Error> {
    session.stop();
    session.record(counterexample)?;
    let wanted = SURVEYED.max(4 * counterexample.len());
    let mut survey = session.history.clone();
    // A new start would begin another history, so the survey ends there.
    for moves in (2..6).cycle() {
        let starts = session.starts;
        session.record(&search::episode(settings, random, moves, wanted))?;
        if session.starts > starts {
            break;
        }
        survey.extend_from_slice(&session.history[survey.len()..]);
        if survey.len() >= wanted {
            break;
        }
    }
    let slips = SLIPS.iter().map(|slip| format!("{line} {slip}")).chain(["none".to_owned()]);
    let lines = slips.chain(std::iter::once_with(|| inferred(&survey)).flatten());
    let explains_survey = |(_, policy): &(String, KeyedPolicy)| {
        let mut run = policy.start();
        survey.iter().all(|(probe, accepted)| run.decide(*probe).accepted == *accepted)
    };
    let policies =
        lines.filter_map(|line| KeyedPolicy::new(&line).ok().map(|policy| (line, policy)));
    for (line, policy) in policies.filter(explains_survey).take(MOST_CONFIRMED) {
        let (settings, requests) = (
            EpisodeSettings { policy: &policy, ..settings },
            CONFIRMING_REQUESTS.max(wanted as u64),
        );
        if search::first_counterexample(
            &mut session.against(&policy, settings.tolerance_ms),
            settings,
            random,
            requests,
        )?
        .is_none()
        {
            return Ok(Some(line));
        }
    }
    Ok(None)
}

/// The policies that come closest to these decisions, the likeliest first.
fn inferred(survey: &[(KeyedRequest, bool)]) -> Vec<String> {
    let has_costs = survey.iter().any(|(probe, _)| probe.cost != 1);
    let readings = [(false, false), (true, false), (false, true)];
    let readings = &readings[..if has_costs { 3 } else { 2 }];
    let series = |&(is_global, ignores_costs): &(bool, bool)| {
        Series::new(survey.iter().map(|&(probe, accepted)| {
            let (time, cost) = (
                (probe.unix_ms * NANOS_PER_MS) as Nanos,
                if ignores_costs { 1 } else { probe.cost },
            );
            (
                if is_global { 0 } else { probe.key.into() },
                Observation { time, duration: 0, cost, accepted, delayed: false },
            )
        }))
    };
    let mut lines = Vec::new();
    for guess in infer::guesses(&readings.iter().map(series).collect::<Vec<_>>(), &[0]) {
        let (is_global, ignores_costs) = readings[guess.series];
        let key = if is_global { " key=global" } else { "" };
        if guess.errors[0] <= survey.len() / 10 {
            let spellings = infer::spellings(&guess, ignores_costs);
            lines.extend(
                spellings
                    .into_iter()
                    .map(|spelling| (guess.bits() + spelling.bits, spelling.line + key)),
            );
        }
    }
    lines.sort_by_key(|(bits, _)| OrderedFloat(*bits));
    lines.into_iter().map(|(_, line)| line).collect()
}
