//! Clients that send at random while on, and are silent while off.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use super::poisson::{anyone, gap};
use crate::model::{ClientId, Distribution, Error, Instant, Rate, Span, Stream};

/// Clients that send at random while they are on, and nothing while they are off.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnOff {
    /// While on.
    pub rate: Rate,
    on: Distribution<Span>,
    off: Distribution<Span>,
}

impl OnOff {
    pub fn check(&self) -> Result<(), Error> {
        if self.on.typical() < 1.0 {
            return Err(Error::new("`on` must be longer than zero"));
        }
        Ok(())
    }

    /// How often one client switches on or off.
    pub fn switches_per_second(&self) -> f64 {
        2e9 / (self.on.typical() + self.off.typical())
    }

    /// Arrivals and switches, for one client.
    pub fn steps_per_second(&self) -> f64 {
        let (on, off) = (self.on.typical(), self.off.typical());
        (self.rate.per_second() * on + 2e9) / (on + off)
    }

    pub fn process(
        &self,
        active: Range<Instant>,
        clients: u32,
        mut stream: Stream,
    ) -> impl Iterator<Item = (Instant, ClientId)> + use<> {
        let (Self { rate, on, off }, mut time) = (self.clone(), active.start);
        let each_per_second = rate.per_second();
        // The first `sending` of `order` are on, and `place` finds a client in it.
        let mut order: Vec<u32> = (0..clients).collect();
        let (mut place, mut sending) = (order.clone(), clients);
        let mut switches: BinaryHeap<_> =
            (0..clients).map(|client| Reverse((time + on.sample(&mut stream), client))).collect();
        std::iter::from_fn(move || {
            while time < active.end {
                let arrival = time + gap(&mut stream, 1e9 / (each_per_second * f64::from(sending)));
                let mut next = switches.peek_mut()?;
                let Reverse((switch, client)) = *next;
                if arrival < switch {
                    time = arrival;
                    return Some((time, ClientId(order[anyone(&mut stream, sending) as usize])));
                }
                // Poisson arrivals have no memory, so the gap is simply drawn again.
                time = switch;
                let from = place[client as usize];
                let (to, stay) = if from < sending { (sending - 1, off) } else { (sending, on) };
                sending = if from < sending { sending - 1 } else { sending + 1 };
                place.swap(client as usize, order[to as usize] as usize);
                order.swap(from as usize, to as usize);
                *next = Reverse((time + stay.sample(&mut stream), client));
            }
            None
        })
    }
}
