//! The time axis of a run: time since its start, or a log's own clock.

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::scale::Scale;
use crate::model::Instant;
use crate::traffic::Traffic;

/// A log that starts before 1980 counts from its own start, and has no clock.
const EARLIEST_CLOCK: f64 = 315_532_800.0;

/// The axis from `low` to `high` seconds after time 0, with about one label for each 90 pixels of
/// `room`, and its name.
pub fn time_axis(traffic: &Traffic, low: f64, high: f64, room: f64) -> (Scale, String) {
    let ticks = (room / 90.0).max(4.0);
    let elapsed = || (Scale::time(low, high, ticks), "time".to_owned());
    let origin = (traffic.origin - Instant::EPOCH).seconds();
    let log = traffic.groups.iter().find_map(|group| group.log.as_deref());
    let Some(log) = log else { return elapsed() };
    if origin < EARLIEST_CLOCK || high - low < 3.0 {
        return elapsed();
    }
    let offset = Offset::from_seconds(log.summary.utc_offset).unwrap_or(Offset::UTC);
    let local = origin + f64::from(offset.seconds());
    let first_day = Timestamp::UNIX_EPOCH + SignedDuration::from_secs_f64(local + low.max(0.0));
    let zone = if offset == Offset::UTC { String::new() } else { offset.to_string() };
    let name = format!("the log's time (UTC{zone}), from {}", first_day.strftime("%Y-%m-%d"));
    (Scale::clock(local, low, high, ticks), name)
}
