//! The routes by which a proxy's configuration sends each request past its own limits.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::model::Formula;

/// Sends each request past its own list of limits, as nginx's locations do.
#[derive(Clone, Debug)]
pub struct Routes {
    /// Gives an index into `routes`.
    pub router: Arc<dyn Formula<usize>>,
    pub routes: Vec<Route>,
}

/// The limits that one kind of request meets, in order.
#[derive(Clone, Debug, Default)]
pub struct Route {
    pub steps: Vec<Step>,
    /// Statuses that the proxy may give after these steps by a rule with no counter. In a log,
    /// such a status is not taken for a rejection.
    pub answers: Option<RangeInclusive<u16>>,
}

/// One use of a limit on a route. A route may use a limit more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub limit: usize,
    /// Which of the limit's uses this is, such as one `limit_req` line of a shared zone.
    pub usage: usize,
    /// Overrides the limit's own status.
    pub status: Option<u16>,
    /// The limit is charged, and nothing is refused or delayed.
    pub dry_run: bool,
    /// Neighbouring steps with one number are asked together. An attempt meets the next stage when
    /// this one's delay has ended, and a refusal there leaves this one charged.
    pub stage: u8,
}

impl Step {
    /// The plain use of the limit at this position.
    pub const fn to(limit: usize) -> Self {
        Self { limit, usage: 0, status: None, dry_run: false, stage: 0 }
    }
}
