//! A limit that changes size, as a divided one does when replicas come and go.

use super::*;

/// How many requests pass together at this time.
fn passing(limiter: &mut impl KeyedLimiter, time: &str) -> usize {
    (0..100).take_while(|_| admits(attempt(limiter, hit(0, at(time), 1), false))).count()
}

#[test]
fn what_was_used_stays_used() {
    for template in [
        "fixed-window N/min",
        "sliding-window N/min",
        "sliding-log N/min",
        "token-bucket N/min",
        "governor N/min",
        "envoy N/min",
        "traefik N/min burst=N",
        "haproxy N/min",
        "quota total=N",
        "concurrency max=N",
    ] {
        let sized = |count: u64| algorithm(&template.replace('N', &count.to_string())).boxed();
        let mut limiter = sized(6);
        assert_eq!(passing(&mut limiter, "1h"), 6, "{template}");
        limiter.resize(&mut sized(3), at("1h"));
        assert_eq!(passing(&mut limiter, "1h"), 0, "{template}");
        limiter.resize(&mut sized(10), at("1h"));
        assert_eq!(passing(&mut limiter, "1h"), 4, "{template}");
    }
}

#[test]
fn a_bucket_refills_at_the_old_rate_until_the_change_and_at_the_new_one_after() {
    for (old, new) in [
        ("token-bucket 60/min burst=10", "token-bucket 30/min burst=10"),
        ("governor 60/min burst=10", "governor 30/min burst=10"),
        ("leaky-bucket 60/min queue=9", "leaky-bucket 30/min queue=9"),
        ("nginx 60/min burst=9", "nginx 30/min burst=9"),
    ] {
        let mut limiter = algorithm(old).boxed();
        assert_eq!(passing(&mut limiter, "1h"), 10, "{old}");
        limiter.resize(&mut algorithm(new).boxed(), at("1h2500ms"));
        assert_eq!(passing(&mut limiter, "1h5498ms"), 3, "{old}");
        assert_eq!(passing(&mut limiter, "1h5500ms"), 1, "{old}");
    }
}
