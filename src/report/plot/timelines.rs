//! Each policy's counts over time, in few enough bins to draw.

use super::canvas::Xy;
use super::palette::GRID;
use super::panel::Panel;
use super::scale::Scale;
use super::scope::MAX_POLICIES;
use super::time_axis::time_axis;
use crate::engine::Policy;
use crate::model::Span;
use crate::report::number;
use crate::scenario::Scenario;
use crate::stats::{Bin, Timeline};
use crate::study::Results;

/// The timelines of one run, cut to one length and one bin width.
pub struct Timelines {
    pub each: Vec<Timeline>,
    /// Of the first bin, in seconds from time 0.
    start: f64,
    /// When the last thing happens, if that is after the last bin.
    cut_before: Option<Span>,
}

impl Timelines {
    /// Ends with the last bin that `matters` under any policy. A backend that works through its
    /// queue long after the last attempt is followed only a little further.
    pub fn new(
        scenario: &Scenario,
        results: &Results,
        width: f64,
        matters: fn(&Bin) -> bool,
    ) -> Self {
        let details = results.details.iter().take(MAX_POLICIES);
        let whole: Vec<_> = details.map(|details| &details.timeline).collect();
        Self::of(scenario, &whole, width, matters)
    }

    /// The same for any timelines of one run.
    pub fn of(
        scenario: &Scenario,
        whole: &[&Timeline],
        width: f64,
        matters: fn(&Bin) -> bool,
    ) -> Self {
        let timelines = || whole.iter();
        let bins_until = |last: &dyn Fn(&Bin) -> bool| {
            let ends = timelines().filter_map(|timeline| timeline.bins.iter().rposition(last));
            ends.max().map_or(1, |last| last + 1)
        };
        let all = bins_until(&matters);
        let active = bins_until(&|bin| bin.total.attempts() + bin.total.succeeded > 0);
        let bins = if all > active * 3 / 2 { (active * 5).div_ceil(4) } else { all };
        let end = Span::from_nanos(whole[0].width.nanos() * all as u64);
        let most_bins = (width / 4.5) as usize;
        let each: Vec<_> = timelines().map(|timeline| timeline.excerpt(bins, most_bins)).collect();
        Self {
            start: -(scenario.traffic.origin - each[0].start).seconds(),
            each,
            cut_before: (bins < all).then_some(end),
        }
    }

    pub fn bin_width(&self) -> Span {
        self.each[0].width
    }

    /// A sentence for the subtitle, if the end of the run is not drawn.
    pub fn cut_note(&self) -> String {
        let note =
            |end| format!(" The queue drains until {}, off the plot.", number::duration(end));
        self.cut_before.map(note).unwrap_or_default()
    }

    pub fn axis(&self, scenario: &Scenario, room: f64) -> (Scale, String) {
        time_axis(&scenario.traffic, 0.0, self.edge(self.each[0].bins.len()) * 1.01, room)
    }

    /// When a bin starts.
    pub fn edge(&self, bin: usize) -> f64 {
        self.start + self.bin_width().seconds() * bin as f64
    }

    pub fn rate(&self, count: u64) -> f64 {
        count as f64 / self.bin_width().seconds()
    }

    pub fn most(&self, value: impl Fn(&Bin) -> f64) -> f64 {
        self.each.iter().flat_map(|timeline| &timeline.bins).map(value).fold(0.0, f64::max)
    }

    /// A line that is level across each bin.
    pub fn steps(&self, policy: usize, value: impl Fn(&Bin) -> f64) -> Vec<Xy> {
        let bins = self.each[policy].bins.iter().enumerate();
        bins.flat_map(|(index, bin)| [index, index + 1].map(|edge| (self.edge(edge), value(bin))))
            .collect()
    }
}

/// Shades the times at which a backend is down, and draws the grid over them.
pub fn shade_outages(panel: &Panel, outages: &[(Span, Span)]) {
    outages.iter().for_each(|(from, to)| panel.band(from.seconds(), to.seconds(), GRID));
    panel.grid();
}

/// When a policy's backend or the store of its counters is down.
pub fn outages(policy: &Policy) -> Vec<(Span, Span)> {
    let of_backend = policy.backend.iter().flat_map(|backend| &backend.outages);
    of_backend.chain(&policy.rules.store.outages).copied().collect()
}
