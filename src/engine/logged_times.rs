//! How long a request holds its concurrency slots when a log, and not a backend, says so.

use super::Policy;
use crate::model::{Instant, Request, Span};
use crate::traffic::Traffic;

/// The durations of logged requests, as one policy with no backend reads them.
#[derive(Clone, Copy)]
pub struct LoggedTimes<'a> {
    traffic: &'a Traffic,
    /// Whether the policy is a proxy's configuration, whose log counts a delay in the duration.
    may_include_delay: bool,
}

impl<'a> LoggedTimes<'a> {
    /// `None` if the policy has no use for them.
    pub fn new(traffic: &'a Traffic, policy: &Policy) -> Option<Self> {
        let may_include_delay = policy.rules.routes.is_some();
        policy.needs_logged_durations().then_some(Self { traffic, may_include_delay })
    }

    /// When an attempt ends that reached the limits at `arrived`.
    pub fn end(self, request: &Request, arrived: Instant, passed_on: Instant) -> Instant {
        let durations = &self.traffic.durations[request.group.index()];
        let duration = durations.as_ref().map_or(Span::ZERO, |all| all[request.row as usize]);
        // The log rounds to a millisecond.
        if self.may_include_delay && arrived + duration + Span::MILLISECOND >= passed_on {
            passed_on.max(arrived + duration)
        } else {
            passed_on + duration
        }
    }
}
