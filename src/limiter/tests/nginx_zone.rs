//! Where one key affects another: a zone's list of recently used keys.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::limiter::NginxUse;
use crate::model::Cause;

const STRICT: NginxUse = NginxUse { burst: 0, delay: Some(0) };

fn zone(rate: &str, uses: &[NginxUse], max_keys: Option<usize>) -> crate::limiter::AnyLimiter {
    Algorithm::nginx_zone(rate.parse().unwrap(), uses.to_vec(), max_keys).boxed()
}

fn passes(counters: &mut impl KeyedLimiter, key: KeyIndex, time: &str) -> bool {
    admits(attempt(counters, hit(key, at(time), 1), false))
}

#[test]
fn a_new_key_tidies_away_one_that_was_still_held_back() {
    let mut counters = zone("1r/m", &[STRICT], None);
    assert!(passes(&mut counters, 0, "0s"));
    assert!(passes(&mut counters, 1, "59.999s"));
    assert_eq!(counters.ready_at(hit(0, at("60s"), 1)), Some(at("62.5s")));
    assert!(passes(&mut counters, 2, "60s"));
    assert!(passes(&mut counters, 0, "60s"));
}

#[test]
fn a_full_zone_drops_its_least_recently_used_key() {
    let mut counters = zone("1r/s", &[STRICT], Some(2));
    let passed = [0, 1, 0, 2, 0, 1].map(|key| passes(&mut counters, key, "0s"));
    assert_eq!(passed, [true, true, false, true, false, true]);
}

#[test]
fn a_key_that_was_never_charged_acts_as_unknown() {
    let mut counters = zone("1r/m", &[STRICT], None);
    counters.visit(hit(0, Instant::EPOCH, 1));
    assert!(passes(&mut counters, 0, "0s"));
    assert!(!passes(&mut counters, 0, "0s"));
}

/// A zone as a plain list, least recently used first.
struct Naive {
    rate: i64,
    max_keys: usize,
    nodes: Vec<Node>,
}

struct Node {
    key: KeyIndex,
    excess: i64,
    last: Option<i64>,
}

impl Naive {
    fn tidy(&mut self, now: i64) {
        let idle = |node: &&Node| {
            let age = node.last.map(|last| now - last);
            age.is_none_or(|age| age >= 60_000 && node.excess <= self.rate * age / 1_000)
        };
        let dropped = self.nodes.iter().take(2).take_while(idle).count();
        self.nodes.drain(..dropped);
    }

    fn attempt(&mut self, key: KeyIndex, now: i64, usage: NginxUse, charged: bool) -> Admission {
        let known = self.nodes.iter().position(|node| node.key == key);
        let mut node = known.map(|place| self.nodes.remove(place)).unwrap_or_else(|| {
            self.tidy(now);
            if self.nodes.len() == self.max_keys {
                self.nodes.remove(0);
                self.tidy(now);
            }
            Node { key, excess: 0, last: None }
        });
        let grown = |last: i64| (node.excess + 1_000 - self.rate * (now - last) / 1_000).max(0);
        let excess = node.last.map_or(0, grown);
        let fits = excess <= usage.burst as i64 * 1_000;
        if fits && charged {
            (node.excess, node.last) = (excess, Some(now));
        }
        self.nodes.push(node);
        let delayed = usage.delay.map_or(0, |delay| (excess - delay as i64 * 1_000).max(0));
        let delay = Span::from_nanos((delayed * 1_000 / self.rate) as u64 * 1_000_000);
        if fits { Admission::Admit { delay } } else { Admission::Refuse(Cause::TooFast) }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_zone_agrees_with_a_plain_list(
        per_minute in select(&[1, 2, 3, 4, 7, 100][..]),
        uses in prop::array::uniform2((0..4_u64, prop::option::of(0..3_u64))),
        max_keys in prop::option::of(1..6_usize),
        steps in prop::collection::vec(
            (select(&[0, 0, 0, 1, 600, 8_620, 30_000, 60_000][..]), 0..6_usize, 0..2_usize, 0..5),
            1..150,
        ),
    ) {
        let uses = uses.map(|(burst, delay)| NginxUse { burst, delay });
        let mut counters = zone(&format!("{per_minute}r/m"), &uses, max_keys);
        let max_keys = max_keys.unwrap_or(usize::MAX);
        let mut naive = Naive { rate: per_minute * 1_000 / 60, max_keys, nodes: Vec::new() };
        let mut millis = 0;
        for (gap, key, usage, luck) in steps {
            millis += gap;
            let now = Instant::from_nanos(millis as u64 * 1_000_000);
            let hit = Hit { key, now, cost: 1, usage };
            let later_zones_admit = luck > 0;
            counters.visit(hit);
            let answer = counters.ask(hit);
            if admits(answer) && later_zones_admit {
                counters.charge(hit);
            }
            prop_assert_eq!(answer, naive.attempt(key, millis, uses[usage], later_zones_admit));
        }
    }
}
