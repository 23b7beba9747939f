//! Accepted attempts that have yet to be answered.

use std::ops::{Index, IndexMut};

use super::event_key::Handle;
use super::outgoing::Outgoing;
use super::recorder::RecordId;
use super::slab::Slab;
use crate::model::{Instant, RateLimitHeaders};
use crate::policy::Lease;

/// An attempt that a limit delays, or that a backend has.
pub struct Flight {
    pub outgoing: Outgoing,
    pub headers: RateLimitHeaders,
    pub lease: Lease,
    pub record: RecordId,
    /// Whether it has skipped a limit so far because it lacks the key.
    pub is_keyless: bool,
    /// When it reached the limits.
    pub arrived: Instant,
    /// When its delay ends.
    pub passed_on: Instant,
    pub gives_up: Instant,
    /// False once the client has timed out.
    pub is_awaited: bool,
    /// Whether the backend has it, and nothing but the client needs to hear how it ends.
    pub is_forgettable: bool,
}

/// The flights of a run. Events name one by a `Handle`, which goes stale when it ends.
#[derive(Default)]
pub struct Flights(Slab<(Option<Handle>, Flight)>);

impl Flights {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Inlined so that a flight is built in place (`backend` benchmark).
    #[inline(always)]
    pub fn insert(&mut self, flight: Flight) -> usize {
        self.0.insert((None, flight))
    }

    /// Gives a flight a new place in the order of ties, which makes its earlier handle stale.
    #[inline]
    pub fn new_handle(&mut self, index: usize, sequence: u64) -> Handle {
        *self.0[index].0.insert(Handle::new(sequence, index))
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&Flight> {
        let (current, flight) = &self.0[handle.index()];
        (*current == Some(handle)).then_some(flight)
    }

    /// Ends a flight, which can be read until the next `insert`.
    #[inline]
    pub fn remove(&mut self, index: usize) -> &mut Flight {
        let (handle, flight) = self.0.remove(index);
        *handle = None;
        flight
    }
}

impl Index<usize> for Flights {
    type Output = Flight;

    #[inline]
    fn index(&self, index: usize) -> &Flight {
        &self.0[index].1
    }
}

impl IndexMut<usize> for Flights {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Flight {
        &mut self.0[index].1
    }
}
