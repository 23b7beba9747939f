//! The largest and smallest values that pass the checks. Tests panic on overflow.

use super::*;
use crate::model::Rate;

const MOST: u64 = Rate::MAX_COUNT;

fn extreme_settings() -> Vec<String> {
    let mut texts = vec![format!("quota total={MOST}"), format!("concurrency max={MOST}")];
    for count in [1, 1_000_000_000_000, MOST] {
        for window in ["1ns", "2ms", "s", "min", "24d", "36500d"] {
            let rate = format!("{count}/{window}");
            for name in ["fixed-window", "sliding-window", "sliding-log", "haproxy"] {
                texts.push(format!("{name} {rate}"));
            }
            texts.push(format!("limits-moving-window {rate}"));
            texts.push(format!("limits-sliding-window {rate}"));
            texts.push(format!("rate-limiter-flexible {rate} block=36500d"));
            for burst in [1, 1_000_000_000_000, MOST] {
                for name in ["token-bucket", "token-bucket refill=step", "governor", "nginx"] {
                    texts.push(format!("{name} {rate} burst={burst}"));
                }
                texts.push(format!("traefik {rate} burst={burst}"));
                texts.push(format!("envoy {rate} burst={burst} max_keys=1"));
                texts.push(format!("leaky-bucket {rate} queue={burst}"));
            }
        }
    }
    texts.retain(|text| unchecked(text).unwrap().check().is_ok());
    texts
}

#[test]
fn nothing_overflows() {
    for text in extreme_settings() {
        let mut counters = algorithm(&text).boxed();
        for now in [Instant::EPOCH, at("1ns"), at("20000d"), Instant::HORIZON] {
            for cost in [0, 1, MOST, u64::MAX, u64::MAX, 1] {
                let hit = hit(0, now, cost);
                attempt(&mut counters, hit, true);
                counters.charge(hit);
                counters.charge(Hit { now: Instant::EPOCH, ..hit });
                let level = counters.inspect(hit);
                assert!(level.remaining <= level.capacity && level.reading.is_finite(), "{text}");
                if let Some(now) = counters.ready_at(hit).filter(|&at| at <= Instant::HORIZON) {
                    assert!(admits(counters.ask(Hit { now, ..hit })), "{text} {hit:?}");
                }
                counters.ask(Hit { now: Instant::NEVER, ..hit });
            }
        }
    }
}

#[test]
fn the_whole_capacity_passes_once_at_either_end_of_time() {
    for text in extreme_settings().iter().filter(|text| algorithm(text).defaults().has_costs) {
        for now in [Instant::EPOCH, Instant::HORIZON] {
            let mut counters = algorithm(text).boxed();
            let capacity = counters.inspect(hit(7, now, 1)).capacity;
            assert_eq!(attempt(&mut counters, hit(7, now, capacity), false), PASS, "{text}");
            assert!(!admits(counters.ask(hit(7, now, 1))), "{text}");
        }
    }
}
