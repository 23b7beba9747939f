//! Random arrivals at a rate that moves linearly between points.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Exp1;
use schemars::JsonSchema;
use serde::Deserialize;

use super::poisson::anyone;
use crate::model::{ClientId, Error, Instant, Rate, Span, Stream};

/// Random arrivals at a rate that moves linearly between points in time.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// Pairs of a time and the rate at that time.
    pub points: Vec<(Span, Rate)>,
    /// Whether to start over at the last point.
    #[serde(default)]
    repeat: bool,
}

struct Ramp {
    during: Range<Instant>,
    per_second: (f64, f64),
}

impl Profile {
    fn period(&self) -> Span {
        self.points.last().map_or(Span::ZERO, |(time, _)| *time)
    }

    pub fn check(&self) -> Result<(), Error> {
        if self.points.is_empty() || !self.points.is_sorted_by_key(|(time, _)| time) {
            let error =
                Error::new("`points` must list at least one time and rate, in order of time");
            return Err(error.help("for example points = [[\"0s\", \"1/s\"], [\"5m\", \"20/s\"]]"));
        }
        if self.repeat && self.period() == Span::ZERO {
            return Err(Error::new("`repeat` needs a last point later than 0s"));
        }
        Ok(())
    }

    /// Arrivals and ramps in this time, at most.
    pub fn steps(&self, senders: f64, active: Span) -> f64 {
        let once = self.ramps(Instant::EPOCH, 1.0).take(self.points.len());
        let draws: f64 = once
            .map(|ramp| ramp.peak() * (ramp.during.end - ramp.during.start).min(active).seconds())
            .sum();
        if self.repeat {
            return (senders * draws + self.points.len() as f64)
                * (active.seconds() / self.period().seconds()).ceil();
        }
        let held = self.points.last().map_or(0.0, |(_, rate)| rate.per_second());
        senders * (draws + held * (active.seconds() - self.period().seconds()).max(0.0))
    }

    fn ramps(&self, origin: Instant, clients: f64) -> impl Iterator<Item = Ramp> {
        let (count, period) = (self.points.len(), self.period());
        let point =
            move |index: usize| (self.points[index].0, self.points[index].1.per_second() * clients);
        let lap = move |start: Instant| {
            (0..count).map(move |index| {
                let (from, to) =
                    (index.checked_sub(1).map_or((Span::ZERO, point(0).1), point), point(index));
                Ramp { during: start + from.0..start + to.0, per_second: (from.1, to.1) }
            })
        };
        let starts =
            std::iter::successors(Some(origin), move |&start| self.repeat.then(|| start + period));
        let held = point(count - 1).1;
        starts
            .flat_map(lap)
            .chain([Ramp { during: origin + period..Instant::NEVER, per_second: (held, held) }])
    }

    pub fn process(
        &self,
        origin: Instant,
        active: Range<Instant>,
        clients: u32,
        mut stream: Stream,
    ) -> impl Iterator<Item = (Instant, ClientId)> {
        let first_lap = if self.repeat {
            origin
                + ((Instant::EPOCH + (active.start - origin)).floor(self.period()) - Instant::EPOCH)
        } else {
            origin
        };
        let mut ramps = self
            .ramps(first_lap, clients.into())
            .take_while(move |ramp| ramp.during.start < active.end);
        let (mut ramp, mut time) = (ramps.next(), active.start);
        std::iter::from_fn(move || {
            loop {
                let current = ramp.as_ref()?;
                if let Some(arrival) = current.arrival_after(time, stream.sample(Exp1)) {
                    time = arrival;
                    return Some((time, ClientId(anyone(&mut stream, clients))));
                }
                time = time.max(current.during.end);
                ramp = ramps.next();
            }
        })
    }
}

impl Ramp {
    fn peak(&self) -> f64 {
        self.per_second.0.max(self.per_second.1)
    }

    /// When the area under the rate reaches `area`, if that is within the ramp.
    // Inlined for the `ramp` benchmark.
    #[inline(always)]
    fn arrival_after(&self, time: Instant, area: f64) -> Option<Instant> {
        let (from, to) = self.per_second;
        let slope = (to - from) / (self.during.end - self.during.start).seconds();
        let rate = from + slope * (time - self.during.start).seconds();
        let seconds = 2.0 * area / (rate + (rate * rate + 2.0 * slope * area).sqrt());
        // A falling rate may never cover the area, and the root is then not a number.
        (seconds >= 0.0)
            .then(|| time + Span::nearest(seconds * 1e9))
            .filter(|arrival| *arrival < self.during.end)
    }
}
