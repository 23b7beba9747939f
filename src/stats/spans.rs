//! The distribution of many waits, to within 1%.

use hdrhistogram::Histogram;

use crate::model::Span;

/// A histogram of lengths of time. It leaves zeros to the caller to count, so that a run without
/// waits does no work here.
#[derive(Clone, Debug, Default)]
pub struct Spans {
    above_zero: Option<Histogram<u64>>,
    longest: Span,
}

impl Spans {
    #[inline(always)]
    pub fn record(&mut self, span: Span) {
        if span > Span::ZERO {
            self.record_many(span, 1);
        }
    }

    fn record_many(&mut self, span: Span, count: u64) {
        let histogram = self
            .above_zero
            .get_or_insert_with(|| Histogram::new(2).expect("two digits are allowed"));
        histogram.record_n(span.nanos(), count).expect("the histogram grows to fit");
        self.longest = self.longest.max(span);
    }

    pub fn longest(&self) -> Span {
        self.longest
    }

    pub fn absorb(&mut self, other: &Self) {
        for (span, count) in other.above_zero() {
            self.record_many(span, count);
        }
    }

    /// Lengths in rising order, each with how often it occurred.
    pub fn above_zero(&self) -> impl Iterator<Item = (Span, u64)> {
        let recorded = self.above_zero.iter().flat_map(Histogram::iter_recorded);
        recorded.map(|step| {
            (Span::from_nanos(step.value_iterated_to()).min(self.longest), step.count_at_value())
        })
    }

    /// The nearest-rank percentile of `total` spans, of which those not recorded were zero.
    pub fn percentile(&self, percent: u64, total: u64) -> Option<Span> {
        if total == 0 {
            return None;
        }
        let mut seen = total - self.above_zero.as_ref().map_or(0, Histogram::len);
        let rank = (total * percent).div_ceil(100);
        if seen >= rank {
            return Some(Span::ZERO);
        }
        self.above_zero().find_map(|(span, count)| {
            seen += count;
            (seen >= rank).then_some(span)
        })
    }
}
