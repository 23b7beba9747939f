use super::*;
use crate::limiter::LimiterVisitor;

#[test]
fn a_check_names_the_setting_and_the_cure() {
    for (text, setting, words) in [
        ("sliding-log 0/s", "rate", "use 1 or more"),
        ("token-bucket 1/s burst=0", "burst", "use 1 or more"),
        ("go-x-time-rate 1/s burst=1000000000000001", "burst", "1,000,000,000,000,000"),
        ("governor 1/s burst=0", "burst", "use 1 or more"),
        ("governor 1000000001/s", "rate", "more than one a nanosecond"),
        ("leaky-bucket 1/s queue=18446744073709551615", "queue", "too large"),
        ("concurrency max=0", "max", "use 1 or more"),
        ("quota total=0", "total", "use 1 or more"),
        ("nginx 10/h", "rate", "per second or per minute"),
        ("nginx 1000000000001/s", "rate", "too large"),
        ("nginx 1/s burst=1000000000001", "burst", "too large"),
        ("nginx 1/s burst=5 nodelay=true delay=2", "delay", "keep one"),
        ("haproxy 1/1500us", "rate", "whole milliseconds"),
        ("haproxy 1/1ms", "rate", "a longer period"),
        ("haproxy 1/s expire=25d", "expire", "up to 24d"),
        ("limits-sliding-window 1/1500ms", "rate", "whole seconds"),
    ] {
        let (named, error) = unchecked(text).unwrap().check().unwrap_err();
        assert_eq!(named, setting, "{text}");
        assert!(error.to_string().contains(words), "{text}: {error}");
    }
}

#[test]
fn another_algorithms_setting_is_refused() {
    for text in ["sliding-log 1/s burst=2", "governor 1/s refill=step", "nginx 1/s max_keys=2"] {
        assert!(unchecked(text).unwrap_err().to_string().contains("unknown field"), "{text}");
    }
}

#[test]
fn dividing_rounds_down_and_may_leave_nothing() {
    for (whole, third) in [
        ("token-bucket 10/s burst=8", Some("token-bucket 3/s burst=2")),
        ("gcra 10/s", Some("gcra 3/s")),
        ("nginx 10/s burst=2", Some("nginx 3/s")),
        ("leaky-bucket 10/s queue=6", Some("leaky-bucket 3/s queue=6")),
        ("quota total=7", Some("quota total=2")),
        ("concurrency max=2", None),
        ("fixed-window 2/s", None),
        ("governor 10/s burst=2", None),
    ] {
        assert_eq!(algorithm(whole).divided(3), third.map(algorithm), "{whole}");
    }
    assert_eq!(algorithm("gcra 10/s").divided(0), None);
}

#[test]
fn the_schema_has_one_flat_object_for_each_name() {
    let schema = schemars::schema_for!(Algorithm).to_value();
    let variants = schema["oneOf"].as_array().unwrap();
    assert_eq!(variants.len(), 19);
    for variant in variants {
        let name = variant["properties"]["algorithm"]["const"].as_str().unwrap();
        let required = variant["required"].as_array().unwrap();
        let setting = required.iter().find(|setting| **setting != "algorithm").unwrap();
        let setting = setting.as_str().unwrap();
        let value = if setting == "rate" { "1/s" } else { "1" };
        assert_eq!(algorithm(&format!("{name} {setting}={value}")).name(), name);
        assert!(variant["description"].is_string(), "{name}");
    }
}

#[test]
fn a_visitor_gets_fresh_counters_each_time() {
    struct TwoEach;

    impl LimiterVisitor for TwoEach {
        type Output = [[bool; 2]; 2];

        fn visit<C: KeyedLimiter>(self, fresh: impl Fn() -> C) -> Self::Output {
            let one = hit(0, Instant::EPOCH, 1);
            [fresh(), fresh()]
                .map(|mut own| [(); 2].map(|()| admits(attempt(&mut own, one, false))))
        }
    }

    for text in ["gcra 1/s", "quota total=1"] {
        assert_eq!(algorithm(text).build(TwoEach), [[true, false]; 2], "{text}");
    }
}
