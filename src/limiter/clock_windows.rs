//! Windows that follow the clock.

use crate::model::{Instant, Span};

/// Windows of one length that are counted from the Unix epoch. It remembers the current one, so
/// that finding it takes only one division in each window.
#[derive(Clone, Copy, Debug)]
pub struct ClockWindows {
    window: Span,
    start: Instant,
}

impl ClockWindows {
    pub fn new(window: Span) -> Self {
        Self { window, start: Instant::EPOCH }
    }

    #[inline]
    pub fn window(&self) -> Span {
        self.window
    }

    #[inline]
    pub fn advance(&mut self, now: Instant) {
        self.start = self.start_of(now);
    }

    #[inline]
    pub fn start_of(&self, time: Instant) -> Instant {
        // An earlier time wraps round to a large offset.
        let offset = time.nanos().wrapping_sub(self.start.nanos());
        if offset < self.window.nanos() { self.start } else { time.floor(self.window) }
    }
}
