//! The clients' side of a service.

use super::held::HeldAttempts;
use super::pace_lines::PaceLines;
use crate::traffic::{Clients, Workers};

/// Whoever sends attempts to a service: a traffic group's clients, or the tier above.
pub struct Caller<'a> {
    pub clients: Clients<'a>,
    pub held: HeldAttempts,
    /// Present if attempts wait in line for their pacers.
    pub lines: Option<Box<PaceLines>>,
    /// Present for a closed loop.
    pub workers: Option<Workers>,
    pub shortcuts: Shortcuts,
}

/// Steps that would do nothing for a caller, and that the loop may therefore skip.
#[derive(Clone, Copy)]
pub struct Shortcuts {
    /// An attempt reaches the limits at once, as it is.
    pub is_prompt: bool,
    /// An attempt that is accepted without delay needs only to be counted.
    pub success_is_instant: bool,
    /// A rejected attempt needs only to be counted.
    pub failure_is_instant: bool,
    /// Nothing reads the status or the headers of a rejection.
    pub ignores_replies: bool,
}

/// What the rest of the run needs to hear of a caller's attempts.
#[derive(Clone, Copy)]
pub struct Listeners {
    pub is_recorded: bool,
    /// Whether an accepted attempt goes on to a backend, or holds a lease.
    pub service_has_work: bool,
}

impl<'a> Caller<'a> {
    /// How many attempts it keeps back outside the event queue.
    pub fn waiting(&self) -> usize {
        self.held.len() + self.lines.as_ref().map_or(0, |lines| lines.len())
    }
    pub fn new(clients: Clients<'a>, workers: Option<Workers>, listeners: Listeners) -> Self {
        let behaviour = clients.behaviour;
        let nobody_listens =
            !listeners.is_recorded && workers.is_none() && !clients.hear_successes();
        let shortcuts = Shortcuts {
            is_prompt: clients.are_prompt(),
            success_is_instant: nobody_listens && !listeners.service_has_work,
            failure_is_instant: nobody_listens
                && clients.are_prompt()
                && behaviour.retry.is_empty(),
            ignores_replies: !listeners.is_recorded && !behaviour.reads_replies(),
        };
        let lines = behaviour.paces_in_line().then(Box::default);
        Self { clients, held: HeldAttempts::default(), lines, workers, shortcuts }
    }
}
