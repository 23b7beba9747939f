//! The bounds on a run, and the ways in which it ends early.

use super::backend::Server;
use super::event_queue::{MAX_SEQUENCE, MAX_STORED};
use super::recorder::Recorder;
use super::world::World;
use super::{Observer, Policy};
use crate::model::{Error, thousands};
use crate::stats::RunStats;
use crate::traffic::Traffic;

/// The most attempts that may wait at once under one policy.
pub(super) const MAX_PENDING: usize = MAX_STORED;

/// Work that its client gave up on takes less room.
const HELD_FOR_EACH_PENDING: usize = 4;

/// Why a run ended early.
#[derive(Debug)]
pub enum Stop {
    Failed(Error),
    /// It outgrew a share of `MAX_PENDING`, and needs all of it.
    QueueFull,
    /// Its result is no longer wanted.
    Dropped,
}

/// Looks at a run now and then, and may end it.
pub type Watch<'a> = dyn Fn(&RunStats) -> Result<(), Stop> + 'a;

pub struct RunControls<'a> {
    pub keep_details: bool,
    /// How many runs take turns on this thread, and share its cache and `MAX_PENDING`.
    pub side_by_side: usize,
    pub watch: Box<Watch<'a>>,
    pub observer: Option<&'a mut Observer<'a>>,
}

pub(super) struct RunContext<'a> {
    pub traffic: &'a Traffic,
    pub policy: &'a Policy,
    pub watch: Box<Watch<'a>>,
    pub room: usize,
    pub outgrows_cache: bool,
}

impl RunContext<'_> {
    #[inline(never)]
    pub fn look_at(&self, world: &World, unsynced: usize) -> Result<(), Stop> {
        let fail = |what: &str, cure: &str| {
            Err(Stop::Failed(
                Error::new(format!("under `{}`, {what}", self.policy.name)).help(cure),
            ))
        };
        let held = world.server.as_ref().map_or(0, Server::held);
        if world.event_queue.overcrowded
            || held > self.room * HELD_FOR_EACH_PENDING
            || unsynced.max(world.recorder.as_ref().map_or(0, Recorder::untold)) > self.room
        {
            if self.room < MAX_PENDING {
                return Err(Stop::QueueFull);
            }
            let what = format!(
                "more than {} attempts are waiting at once: work comes faster than it is done",
                thousands(MAX_PENDING as u64)
            );
            return fail(
                &what,
                "bound `backend.queue`, a limit's `queue`, `retry.attempts` or `replicas.sync`; raise `pace` or `backend.workers`; or shorten `duration`",
            );
        }
        if world.event_queue.past_horizon {
            return fail(
                "something would wait until after the year 2262",
                "set `retry.cap` or `retry.deadline`, or shorten the longest times",
            );
        }
        if world.event_queue.scheduled() > MAX_SEQUENCE / 2 {
            return fail(
                "there are more than 270 billion events",
                "lower `duration` or `retry.attempts`",
            );
        }
        (self.watch)(&world.run_stats)
    }
}
