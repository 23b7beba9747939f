//! The bounds on a run, and the ways in which it ends early.

use super::agenda::{MAX_SEQUENCE, MAX_STORED};
use super::backend::Server;
use super::witness::Witness;
use super::world::World;
use super::{Observer, Policy};
use crate::model::{Error, thousands};
use crate::stats::Tally;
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
    Cramped,
    /// Its result is no longer wanted.
    Dropped,
}

/// Looks at a run now and then, and may end it.
pub type Watch<'a> = dyn Fn(&Tally) -> Result<(), Stop> + 'a;

pub struct Controls<'a> {
    pub keep_details: bool,
    /// How many runs take turns on this thread, and share its cache and `MAX_PENDING`.
    pub side_by_side: usize,
    pub watch: Box<Watch<'a>>,
    pub observer: Option<&'a mut Observer<'a>>,
}

pub(super) struct Setting<'a> {
    pub traffic: &'a Traffic,
    pub policy: &'a Policy,
    pub watch: Box<Watch<'a>>,
    pub room: usize,
    pub outgrows_cache: bool,
}

impl Setting<'_> {
    #[inline(never)]
    pub fn look_at(&self, world: &World, unsynced: usize) -> Result<(), Stop> {
        let fail = |what: &str, cure: &str| {
            Err(Stop::Failed(
                Error::new(format!("under `{}`, {what}", self.policy.name)).help(cure),
            ))
        };
        let held = world.server.as_ref().map_or(0, Server::held);
        if world.agenda.overcrowded
            || held > self.room * HELD_FOR_EACH_PENDING
            || unsynced.max(world.witness.as_ref().map_or(0, Witness::untold)) > self.room
        {
            if self.room < MAX_PENDING {
                return Err(Stop::Cramped);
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
        if world.agenda.past_horizon {
            return fail(
                "something would wait until after the year 2262",
                "set `retry.cap` or `retry.deadline`, or shorten the longest times",
            );
        }
        if world.agenda.scheduled() > MAX_SEQUENCE / 2 {
            return fail(
                "there are more than 270 billion events",
                "lower `duration` or `retry.attempts`",
            );
        }
        (self.watch)(&world.tally)
    }
}
