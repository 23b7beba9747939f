use super::*;

#[test]
fn counted_rejections_take_no_more_memory_than_the_limit() {
    let (log, mut charges) =
        (SlidingLogCounter { count: 10, lifetime: Span::HOUR }, Charges::default());
    for nanos in 0..1_000 {
        log.refused(&mut charges, Instant::from_nanos(nanos), 1, true);
    }
    assert_eq!(charges.entries.len(), 11);
}

#[test]
fn charges_at_one_instant_share_an_entry() {
    let (log, mut charges) =
        (SlidingLogCounter { count: 100, lifetime: Span::HOUR }, Charges::default());
    for nanos in [5, 5, 9, 9, 5, 7, 7] {
        log.charge(&mut charges, Instant::from_nanos(nanos), 1);
    }
    assert_eq!((charges.entries.len(), charges.used(Instant::from_nanos(9))), (3, 7));
}
