//! Splits a log into the part that is tuned on and the part that is held out.

use crate::model::{Error, Span};
use crate::traffic::Traffic;

/// Which of a log's records a run replays. The number is the share that is held out, at its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LogPart {
    Whole,
    Tuned(f64),
    HeldOut(f64),
}

impl LogPart {
    /// This part of the traffic, or `None` for all of it. Made-up groups are cut at the same time.
    pub fn of(self, traffic: &Traffic) -> Result<Option<Traffic>, Error> {
        let (Self::Tuned(share) | Self::HeldOut(share)) = self else { return Ok(None) };
        let cut = cut(traffic, share)?;
        let mut part = traffic.clone();
        if self == Self::Tuned(share) {
            part.duration = Some(part.duration.map_or(cut, |duration| duration.min(cut)));
        } else {
            part.groups.iter_mut().for_each(|group| group.spec.from = group.spec.from.max(cut));
        }
        Ok(Some(part))
    }
}

/// The time of the first record that is held out.
pub(super) fn cut(traffic: &Traffic, share: f64) -> Result<Span, Error> {
    let logged = traffic.groups.iter().find_map(|group| Some((group.log.as_ref()?, group)));
    let (log, group) = logged.ok_or_else(|| {
        Error::new("a holdout splits a log, and this scenario has none")
            .help("for synthetic traffic, use `runs = 10`")
    })?;
    let times = &log.times[traffic.active_rows(group)];
    let index = ((times.len() as f64 * (1.0 - share)) as usize).min(times.len().saturating_sub(1));
    match times.get(index) {
        Some(&time) if time > times[0] => {
            Ok(group.growth().replayed_time(log, time) - traffic.origin)
        }
        _ => {
            Err(Error::new("this holdout leaves nothing to tune on")
                .help("hold out a smaller share"))
        }
    }
}
