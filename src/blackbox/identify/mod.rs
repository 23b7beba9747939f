//! Names the limiter behind a log: `infer` proposes policies, and `verify` replays each.

mod conclusion;
mod keys;
mod pace;
mod ranking;

use std::time::Duration;

use ordered_float::OrderedFloat;
use rayon::prelude::*;

pub use conclusion::{Candidate, Conclusion, Identification};

use super::infer::{self, Guess, Series};
use crate::model::{Error, Field, WarningKind};
use crate::scenario::{Draft, Loader, Scenario, ScenarioBuilder};
use crate::study::verify;
use conclusion::VerifiedGuess;
use keys::{Counting, Observed};
use ranking::{Ranking, error_bits};

/// What [`identify`] is told about a log.
#[derive(Clone, Debug, Default)]
pub struct IdentifyOptions {
    /// The statuses that are rejections. By default they are 429s, or else 503s, or else 403s.
    pub reject_statuses: Vec<u16>,
    /// The fields or columns to try as the key, in place of the usual ones.
    pub keys: Vec<String>,
}

/// What any mismatch at all costs, in a limiter's own trace and in a server's or client's log.
const INEXACT_BITS: (f64, f64) = (6.0, 2.0);

/// Finds the one-line policies that explain the log of a draft that has no policy.
pub fn identify(
    draft: &Draft,
    loader: Loader,
    options: &IdentifyOptions,
) -> Result<Identification, Error> {
    let usage = || {
        Error::new("`identify` takes one log and no policy")
            .help("to check a policy against a log, use `ratesim verify`")
    };
    let mut draft = draft.clone();
    if draft.has_policies() || draft.set_for_logs(&["spread"], "none").is_err() {
        return Err(usage());
    }
    let named: Vec<_> =
        options.keys.iter().filter_map(|name| Field::named(name).unless_global()).collect();
    let fields = if options.keys.is_empty() { keys::usual_keys() } else { named.clone() };
    let mut builder = Loader { decisions: true, ..loader }.builder_with_fields(&draft, &fields)?;
    let mut scenario = builder.build(&draft, true)?;
    scenario.warnings.retain(|warning| warning.kind != WarningKind::AlreadyLimited);
    let traffic = scenario.traffic.clone();
    let [group] = &traffic.groups[..] else { return Err(usage()) };
    let logged = group.log.as_deref().and_then(|log| Some((log, log.decisions.as_ref()?)));
    let (log, decisions) =
        logged.ok_or_else(|| Error::new("`identify` needs a log with decisions or statuses"))?;
    if let Some(missing) =
        named.iter().find(|field| **field != Field::Client && !log.columns.contains_key(field))
    {
        let error = Error::new(format!("the log has no field called `{missing}`"));
        return Err(
            error.help("give the name of one of its columns, or of a field such as ip or account")
        );
    }
    let observed = Observed::new(log, decisions, &options.reject_statuses);
    let rejections = observed.rejections();
    let mut found = Identification {
        scenario,
        requests: log.times.len() as u64,
        rejections: rejections as u64,
        reject_statuses: observed.statuses.clone(),
        candidates: Vec::new(),
        conclusion: Conclusion::TooFewRejections,
        jitter: Duration::ZERO,
        unexplained: 0,
        safe_interval: None,
    };
    if rejections == 0 {
        return Ok(found);
    }
    let (countings, series) = observed.countings(log, &fields);
    let jitters = ranking::jitters(log.summary.resolution);
    let mut guesses = infer::guesses(&series, &jitters);
    if series.iter().any(Series::is_large) {
        let ranking = Ranking::new(&guesses, &jitters);
        guesses = infer::refit(&series, &ranking.contenders(&guesses), &jitters, ranking.jitter);
    }
    let ranking = Ranking::new(&guesses, &jitters);
    let mut replayed =
        replay(&ranking, &guesses, &countings, &observed.statuses, &draft, &mut builder);
    let inexact = if decisions.in_decision_order { INEXACT_BITS.0 } else { INEXACT_BITS.1 };
    replayed.sort_by_cached_key(|one| {
        OrderedFloat(
            one.bits + if one.candidate.mismatches == 0 { 0.0 } else { inexact + one.misfit },
        )
    });
    found.conclude(replayed, &jitters)?;
    Ok(found)
}

/// Spells the best guesses as policies, and verifies each. Some spellings have settings that their
/// algorithm does not take, and those are dropped.
fn replay<'a>(
    ranking: &Ranking,
    guesses: &'a [Guess],
    countings: &[Counting],
    statuses: &[u16],
    draft: &Draft,
    builder: &mut ScenarioBuilder,
) -> Vec<VerifiedGuess<'a>> {
    let mut built: Vec<(String, String, &Guess, f64, Scenario)> = Vec::new();
    for guess in ranking.shortlist(guesses) {
        let Counting { key, ignores_costs } = &countings[guess.series];
        for infer::Spelling { mut line, status, mut bits } in
            infer::spellings(guess, *ignores_costs)
        {
            let limit = line.clone();
            if key != "ip" {
                line += &format!(" key={key}");
            }
            if let Some(logged) = statuses.first().filter(|logged| **logged != status) {
                line += &format!(" status={logged}");
                bits += 2.5;
            }
            let mut draft = draft.clone();
            if let Ok(scenario) = draft.policy(&line).and_then(|draft| builder.build(draft, false))
                && built.iter().all(|(other, ..)| *other != line)
            {
                built.push((line, limit, guess, guess.bits() + bits, scenario));
            }
        }
    }
    let verified = built.into_par_iter().filter_map(|(policy, limit, guess, bits, scenario)| {
        let mismatches = verify(&scenario, statuses).ok()?.mismatches;
        let candidate = Candidate {
            policy,
            mismatches,
            per_second: guess.per_second(),
            at_once: guess.size.into(),
        };
        // Only the replay compares delays.
        let of_delays =
            if guess.has_delays() { 2.0 * error_bits(guess, mismatches as usize) } else { 0.0 };
        Some(VerifiedGuess {
            candidate,
            limit,
            guess,
            bits,
            misfit: ranking.misfit(guess) + of_delays,
        })
    });
    verified.collect()
}
