//! The clients' side of a service.

use super::held::HeldAttempts;
use crate::model::Obey;
use crate::traffic::{Clients, Workers};

/// Whoever sends attempts to a service: a traffic group's clients, or the tier above.
pub struct Caller<'a> {
    pub clients: Clients<'a>,
    pub held: HeldAttempts,
    /// Present for a closed loop.
    pub workers: Option<Workers>,
    pub shortcuts: Shortcuts,
}

/// Steps that would do nothing for a caller, and that the loop may therefore skip.
#[derive(Clone, Copy)]
pub struct Shortcuts {
    /// An attempt leaves at once, as it is.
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
    pub fn new(clients: Clients<'a>, workers: Option<Workers>, listeners: Listeners) -> Self {
        let behaviour = clients.behaviour;
        let nobody_listens = !listeners.is_recorded
            && workers.is_none()
            && !behaviour.obey.contains(&Obey::Remaining);
        let shortcuts = Shortcuts {
            is_prompt: clients.are_prompt(),
            success_is_instant: nobody_listens && !listeners.service_has_work,
            failure_is_instant: nobody_listens && clients.are_prompt() && behaviour.retry.is_none(),
            ignores_replies: !listeners.is_recorded && !behaviour.reads_replies(),
        };
        Self { clients, held: HeldAttempts::default(), workers, shortcuts }
    }
}
