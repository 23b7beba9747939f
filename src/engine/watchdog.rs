//! Ends a run that would use up the memory, or that would never finish.

use super::Policy;
use super::controls::{Stop, Watch};
use super::event_key::Handle;
use super::forecast::why_endless;
use super::outgoing::ServiceId;
use super::recorder::Recorder;
use super::service::Service;
use super::world::World;
use crate::model::{Error, ErrorKind, thousands};
use crate::policy::Rules;
use crate::traffic::Traffic;

/// The most attempts that may wait at once under one policy.
const MAX_PENDING: usize = Handle::INDEXES;

/// Work that its client has given up on takes less room.
const WASTED_FOR_EACH_PENDING: usize = 4;

/// The most counters and log entries that a policy's limits may keep.
const MAX_COUNTERS: usize = 40_000_000;
/// Counting them may take a pass over every key, so it waits for at least this many attempts.
const ATTEMPTS_BETWEEN_COUNTS: usize = 1 << 18;

/// What a run is checked against every few thousand events.
pub struct Watchdog<'a> {
    pub traffic: &'a Traffic,
    pub policy: &'a Policy,
    watch: Box<Watch<'a>>,
    side_by_side: usize,
    /// After how many attempts the counters are next counted.
    next_count: u64,
}

impl<'a> Watchdog<'a> {
    pub fn new(
        traffic: &'a Traffic,
        policy: &'a Policy,
        watch: Box<Watch<'a>>,
        side_by_side: usize,
    ) -> Self {
        Self { traffic, policy, watch, side_by_side, next_count: ATTEMPTS_BETWEEN_COUNTS as u64 }
    }

    /// How many attempts may wait at once in this run.
    pub fn capacity(&self) -> usize {
        MAX_PENDING / self.side_by_side
    }

    #[inline(never)]
    pub fn check(&mut self, world: &mut World) -> Result<(), Stop> {
        if self.is_overfull(world) {
            let most = thousands(MAX_PENDING as u64);
            return Err(self.out_of_room(
                &format!("more than {most} attempts are waiting at once: work comes faster than it is done"),
                "bound `backend.queue`, a limit's `queue`, `retry.attempts` or `replicas.sync`; raise `pace` or `backend.workers`; or shorten `duration`",
            ));
        }
        if world.queue.is_past_horizon {
            return Err(self.refusal(
                "something would wait until after the year 2262",
                "set `retry.cap` or `retry.deadline`, or shorten the longest times",
            ));
        }
        if world.queue.scheduled() > Handle::SEQUENCES / 2 {
            return Err(self.refusal(
                "there are more than 130 billion events",
                "lower `duration` or `retry.attempts`",
            ));
        }
        let attempts = world.services().map(|service| service.stats.attempts()).sum();
        if let Some((what, cure)) = why_endless(world, self.traffic, self.policy, attempts) {
            return Err(self.refusal(&what, cure));
        }
        if attempts >= self.next_count {
            self.count_counters(world, attempts)?;
        }
        (self.watch)(&world.front.stats)
    }

    /// Sliding logs and keys of several fields grow with the run, so their size is not known before it.
    fn count_counters(&mut self, world: &mut World, attempts: u64) -> Result<(), Stop> {
        let services = (0..=world.depth as u8).map(ServiceId);
        let stored: usize = services.map(|id| world.service(id).enforcer.stored()).sum();
        let Some(room) = (MAX_COUNTERS / self.side_by_side).checked_sub(stored) else {
            return Err(self.out_of_room(
                "the limits keep more than 40 million counters: a sliding log keeps one for each charge in its window, and any limit one for each key",
                "shorten the window of the sliding log's `rate`, use a `sliding-window`, which keeps only two numbers for a key, or lower `duration` or `clients`",
            ));
        };
        let most_for_each = |rules: &Rules| rules.limits.len() * rules.replicas.views() as usize;
        let growth = self.policy.all_rules().map(most_for_each).fold(1, usize::max);
        self.next_count = attempts + (room / growth).max(ATTEMPTS_BETWEEN_COUNTS) as u64;
        Ok(())
    }

    fn is_overfull(&self, world: &World) -> bool {
        let total = |count: fn(&Service) -> usize| world.services().map(count).sum::<usize>();
        let held = total(|service| service.callers.iter().map(|caller| caller.waiting()).sum());
        let in_backends = total(|service| {
            let load = service.backend.as_ref().map(|backend| backend.load()).unwrap_or_default();
            (load.busy + load.queued) as usize
        });
        let most = [
            world.queue.waiting() + world.flights.len() + held,
            in_backends / WASTED_FOR_EACH_PENDING,
            total(|service| service.enforcer.unsynced()),
            world.recorder.as_ref().map_or(0, Recorder::unfinished),
        ];
        world.queue.is_overfull || most.iter().any(|count| *count > self.capacity())
    }

    /// A run that shares the memory is tried again alone before it is refused.
    fn out_of_room(&self, what: &str, cure: &str) -> Stop {
        if self.side_by_side > 1 { Stop::QueueFull } else { self.refusal(what, cure) }
    }

    fn refusal(&self, what: &str, cure: &str) -> Stop {
        let message = format!("under `{}`, {what}", self.policy.name);
        Stop::Failed(Error::of(ErrorKind::TooLarge, message).help(cure))
    }
}
