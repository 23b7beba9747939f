//! Sends episodes until one gets a wrong answer, and then finds a short trace that repeats it.

use super::episode::{Episode, EpisodeSettings};
use super::session::{Counterexample, Session};
use super::shrink::Shrinker;
use crate::blackbox::keyed_policy::KeyedRequest;
use crate::model::{Error, Stream};

/// The nth episode. The early ones are short, since a short counterexample is worth most.
pub fn episode(
    settings: EpisodeSettings,
    random: &mut Stream,
    number: usize,
    most: usize,
) -> Vec<KeyedRequest> {
    match number {
        60 => Episode::new(settings, random, most).crowd(300, false),
        100 => Episode::new(settings, random, most.min(2_500)).crowd(150, true),
        140 => Episode::new(settings, random, most).crowd(1_100, false),
        _ if number > 40 && number.is_multiple_of(12) => {
            Episode::new(settings, random, most).moves(24)
        }
        _ => Episode::new(settings, random, most).moves(2 + number % 4),
    }
}

/// The first wrong answer in this many requests.
pub fn first_counterexample(
    session: &mut Session,
    settings: EpisodeSettings,
    random: &mut Stream,
    requests: u64,
) -> Result<Option<Counterexample>, Error> {
    let end = session.sent + requests;
    for number in 0.. {
        let Some(left @ 1..) = end.checked_sub(session.sent) else { break };
        if let Some(found) = session.check(&episode(settings, random, number, left as usize))? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// A short form of the wrong answer that the session has just had, and whether a new limiter gives
/// it too.
pub fn shortest(
    session: &mut Session,
    settings: EpisodeSettings,
    random: &mut Stream,
    found: Counterexample,
) -> Result<(Counterexample, bool), Error> {
    let history: Vec<_> = session.history.iter().map(|(probe, _)| *probe).collect();
    let as_sent = history[history.len() - found.trace.len()..].to_vec();
    let mut shrinker = Shrinker::new(session, found.clone(), settings.max_cost, false);
    shrinker.shrink()?;
    shrinker.search_again(settings, random)?;
    let shrunk = shrinker.best.trace;
    let tidied = session.tidied(&shrunk);
    if let Some(repeated) = session.check_afresh(&tidied)? {
        return Ok((repeated, true));
    }
    // The fault depends on the keys' names, on the date or on what came before.
    for trace in [&as_sent, &history] {
        if let Some(repeated) = session.check_afresh(trace)? {
            let mut shrinker = Shrinker::new(session, repeated, settings.max_cost, true);
            shrinker.shrink()?;
            let shrunk = shrinker.best;
            let is_repeatable = session.check_afresh(&shrunk.trace)?.is_some();
            return Ok((shrunk, is_repeatable));
        }
    }
    Ok((Counterexample { trace: history, ..found }, false))
}
