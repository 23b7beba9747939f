//! When an attempt leaves its client: after any hold and its pacers, unless a breaker sheds it.

use super::caller::Caller;
use super::outgoing::{Outgoing, Wait};
use super::world::World;
use crate::model::Instant;
use crate::traffic::HoldKey;

/// What an attempt's pacers say to it.
enum Paced {
    Now,
    /// It has been scheduled, or stands in line.
    Later,
    PastDeadline,
}

impl World<'_> {
    /// Gives the attempt back if it reaches the limits now.
    pub fn try_send(&mut self, mut outgoing: Outgoing, now: Instant) -> Option<Outgoing> {
        let clients = &mut self.caller(&outgoing).clients;
        match outgoing.wait {
            Wait::Network | Wait::NetworkPastTimeout => return Some(outgoing),
            Wait::Backoff | Wait::Hold => clients.identify(&mut outgoing.attempt),
            Wait::BookedTime | Wait::FirstInLine => {}
        }
        let attempt = outgoing.attempt;
        let (held_until, deadline) =
            (clients.held_until(&attempt, now), clients.deadline(&attempt));
        let (key, is_late) = (clients.hold_key(&attempt), held_until.unwrap_or(now) > deadline);
        if held_until.is_some() || is_late {
            self.leave_line(&outgoing, now);
        }
        if let Some(until) = held_until
            && !is_late
        {
            self.hold(key, outgoing, until);
            return None;
        }
        if outgoing.wait == Wait::Hold
            && let Some((sequence, next)) = self.caller(&outgoing).held.advance(key)
        {
            self.queue.schedule_send_in_sequence(now, sequence, next);
        }
        match if is_late { Paced::PastDeadline } else { self.pace(&outgoing, deadline, now) } {
            Paced::Now => return self.leave(outgoing, now),
            Paced::Later => {}
            Paced::PastDeadline => self.miss_deadline(&outgoing, now),
        }
        None
    }

    fn hold(&mut self, key: HoldKey, outgoing: Outgoing, until: Instant) {
        let sequence = self.queue.next_sequence();
        let held = &mut self.caller(&outgoing).held;
        let first = if outgoing.wait == Wait::Hold {
            held.hold_again(key, sequence);
            Some(outgoing)
        } else {
            held.join(key, sequence, Outgoing { wait: Wait::Hold, ..outgoing })
        };
        if let Some(first) = first {
            self.queue.schedule_send_in_sequence(until, sequence, first);
        }
    }

    fn pace(&mut self, outgoing: &Outgoing, deadline: Instant, now: Instant) -> Paced {
        let (attempt, Caller { clients, lines, .. }) = (&outgoing.attempt, self.caller(outgoing));
        let Some(pacers) = &mut clients.pacers else { return Paced::Now };
        if outgoing.wait == Wait::BookedTime {
            return Paced::Now;
        }
        let ready = pacers.ready_at(attempt, now);
        if ready > deadline {
            self.leave_line(outgoing, now);
            return Paced::PastDeadline;
        }
        let wait = if lines.is_some() { Wait::FirstInLine } else { Wait::BookedTime };
        let waiting = Outgoing { wait, ..*outgoing };
        match lines {
            None => pacers.charge(attempt, ready),
            Some(_) if outgoing.wait == Wait::FirstInLine => {}
            Some(lines) => {
                let is_first = lines.are_empty(pacers.buckets_of(attempt));
                if !is_first || ready > now {
                    lines.join(pacers.buckets_of(attempt), waiting);
                }
                if !is_first {
                    return Paced::Later;
                }
            }
        }
        if ready > now {
            self.queue.schedule_send(ready, waiting);
            return Paced::Later;
        }
        self.leave_line(outgoing, now);
        Paced::Now
    }

    /// If the attempt is first in line for its pacers, gives the turn to those behind it.
    fn leave_line(&mut self, outgoing: &Outgoing, now: Instant) {
        if outgoing.wait != Wait::FirstInLine {
            return;
        }
        let (queue, Caller { clients, lines, .. }) = self.queue_and_caller(outgoing);
        if let (Some(pacers), Some(lines)) = (&clients.pacers, lines) {
            lines
                .leave(pacers.buckets_of(&outgoing.attempt), |next| queue.schedule_send(now, next));
        }
    }

    /// Nothing holds the attempt back any longer.
    fn leave(&mut self, mut outgoing: Outgoing, now: Instant) -> Option<Outgoing> {
        let (paced, Caller { clients, lines, .. }) = (outgoing.attempt, self.caller(&outgoing));
        clients.identify(&mut outgoing.attempt);
        if clients.sheds(&outgoing.attempt, now) {
            self.service(outgoing.to).stats.at(paced.request.group, now).shed();
            self.fail(&outgoing, now);
            return None;
        }
        if let (Some(pacers), Some(_)) = (&mut clients.pacers, lines) {
            pacers.charge(&paced, now);
        }
        let Some(network) = clients.network else { return Some(outgoing) };
        self.start_trip(outgoing, &network, now);
        None
    }

    /// The layer whose retry this is gives up, and any layer outside it may still retry.
    fn miss_deadline(&mut self, unsent: &Outgoing, now: Instant) {
        match self.caller(unsent).clients.wait_after_missed_deadline(&unsent.attempt, now) {
            Some(wait) => {
                self.queue.schedule_send(now + wait, Outgoing { wait: Wait::Backoff, ..*unsent })
            }
            None => self.fail(unsent, now),
        }
    }
}
