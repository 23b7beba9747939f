//! Counts, percentiles and timelines against direct calculation.

use super::clients::ClientCounts;
use super::{Flow, Load, Spans, Timeline};
use crate::model::{ClientId, Instant, Span};

#[test]
fn a_clients_counts_outgrow_their_byte_and_its_first_rejection_comes_once() {
    let mut counts = ClientCounts::new(3);
    let first_rejections = (0..1_000).filter(|_| {
        counts.attempted(ClientId(2));
        counts.rejected(ClientId(2))
    });
    assert_eq!(first_rejections.count(), 1);
    counts.attempted(ClientId(0));
    let senders: Vec<_> = counts.senders().collect();
    assert_eq!(senders, [(ClientId(0), 1, 0), (ClientId(2), 1_000, 1_000)]);
}

#[test]
fn percentiles_are_within_one_percent_and_count_unrecorded_zeros() {
    let mut spans = Spans::default();
    (1..=1_000).for_each(|second| spans.record(Span::from_secs(second)));
    let of_2000 = |percent| spans.percentile(percent, 2_000).unwrap().seconds();
    assert_eq!((of_2000(50), of_2000(100)), (0.0, 1_000.0));
    assert!((of_2000(75) / 500.0 - 1.0).abs() < 0.01, "{}", of_2000(75));
    assert_eq!(Spans::default().percentile(50, 0), None);
}

#[test]
fn a_timeline_that_widens_keeps_its_totals_and_its_peak() {
    let mut timeline = Timeline::new(Instant::EPOCH, Span::MINUTE);
    for second in 0..10_000 {
        let flow = Flow { accepted: if second == 77 { 500 } else { 1 }, ..Flow::default() };
        timeline.add(
            Instant::EPOCH + Span::from_secs(second),
            flow,
            Load::default(),
            Load::default(),
        );
    }
    assert_eq!((timeline.width, timeline.bins.len()), (Span::from_secs(30), 334));
    assert_eq!(timeline.bins.iter().map(|bin| bin.total.accepted).sum::<u64>(), 10_499);
    assert_eq!(timeline.bins[2].peak_attempts, 500);
}

#[test]
fn a_backends_load_lasts_through_a_silence() {
    let (mut timeline, busy) =
        (Timeline::new(Instant::EPOCH, Span::MINUTE), Load { busy: 2, queued: 5 });
    timeline.add(Instant::EPOCH, Flow::default(), busy, Load::default());
    timeline.add(Instant::EPOCH + Span::from_secs(3), Flow::default(), busy, busy);
    assert!(timeline.bins.iter().map(|bin| bin.load).eq([busy; 4]));
}
