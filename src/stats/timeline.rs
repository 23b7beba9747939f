//! Counts over time, in a bounded number of bins.

use super::Flow;
use crate::model::{Instant, Span};

/// Attempts that the backend is working on, and those waiting for a worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub busy: u64,
    pub queued: u64,
}

impl Load {
    #[inline]
    pub fn most(self, other: Self) -> Self {
        Self { busy: self.busy.max(other.busy), queued: self.queued.max(other.queued) }
    }
}

/// What happened in one bin of a timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bin {
    pub total: Flow,
    /// The most in any one `step`, so that a short spike shows in a wide bin.
    pub peak_attempts: u64,
    /// The highest at any time in the bin.
    pub load: Load,
}

impl Bin {
    fn merged(self, other: Self) -> Self {
        Self {
            total: self.total.plus(other.total),
            peak_attempts: self.peak_attempts.max(other.peak_attempts),
            load: self.load.most(other.load),
        }
    }
}

/// A run's counts in bins of equal width, which widen as the run grows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timeline {
    /// Where the first bin starts: time 0, rounded down to a step.
    pub start: Instant,
    /// A second, or less in a short run.
    pub step: Span,
    /// A whole number of steps.
    pub width: Span,
    pub bins: Vec<Bin>,
}

/// In milliseconds. Each divides the next, and beyond the last they double.
const WIDTHS: [u64; 17] = [
    10, 50, 100, 500, 1_000, 5_000, 10_000, 30_000, 60_000, 300_000, 600_000, 1_800_000, 3_600_000,
    10_800_000, 21_600_000, 43_200_000, 86_400_000,
];

impl Timeline {
    const MAX_BINS: u64 = 600;

    pub fn new(origin: Instant, expected: Span) -> Self {
        let millis = match expected.nanos() / Span::MILLISECOND.nanos() {
            0 => 100,
            1..=1_000 => 10,
            1_001..=10_000 => 100,
            _ => 1_000,
        };
        let step = Span::from_nanos(millis * Span::MILLISECOND.nanos());
        Self { start: origin.floor(step), step, width: step, bins: Vec::new() }
    }

    /// Adds one step. `before` is the load through any silence since the last.
    pub fn add(&mut self, at: Instant, flow: Flow, load: Load, before: Load) {
        let elapsed = (at - self.start).nanos();
        while elapsed / self.width.nanos() >= Self::MAX_BINS {
            self.widen();
        }
        let index = (elapsed / self.width.nanos()) as usize;
        if index >= self.bins.len() {
            self.bins.resize(index + 1, Bin { load: before, ..Bin::default() });
        }
        self.bins[index] =
            self.bins[index].merged(Bin { total: flow, peak_attempts: flow.attempts(), load });
    }

    /// Gives timelines of one traffic the same bins, so that they can share an axis.
    pub fn align<'a>(timelines: impl IntoIterator<Item = &'a mut Self>) {
        let mut timelines: Vec<_> = timelines.into_iter().collect();
        let width = timelines.iter().map(|timeline| timeline.width).max().unwrap_or_default();
        for timeline in &mut timelines {
            while timeline.width < width {
                timeline.widen();
            }
        }
        let bins = timelines.iter().map(|timeline| timeline.bins.len()).max().unwrap_or_default();
        timelines.iter_mut().for_each(|timeline| timeline.bins.resize(bins, Bin::default()));
    }

    /// The first `bins`, merged into at most `most_bins`.
    pub fn excerpt(&self, bins: usize, most_bins: usize) -> Self {
        let mut timeline = self.clone();
        timeline.bins.resize(bins, Bin::default());
        while timeline.bins.len() > most_bins {
            timeline.widen();
        }
        timeline
    }

    fn widen(&mut self) {
        let width = self.width.nanos();
        let mut listed = WIDTHS.iter().map(|millis| millis * Span::MILLISECOND.nanos());
        let wider = listed.find(|wider| *wider > width).unwrap_or(width * 2);
        let merge = |bins: &[Bin]| bins.iter().copied().fold(Bin::default(), Bin::merged);
        self.bins = self.bins.chunks((wider / width) as usize).map(merge).collect();
        self.width = Span::from_nanos(wider);
    }
}
