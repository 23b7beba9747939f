mod corrections;
mod extremes;
mod governor;
mod late_charges;
mod naive;
mod nginx_zone;
mod pacer;
mod properties;
mod resize;
mod settings;
mod timelines;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

use super::{Admission, Algorithm, Hit, KeyIndex, KeyedLimiter};
use crate::model::{Instant, Span};

const PASS: Admission = Admission::Admit { delay: Span::ZERO };

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(429), failure_persistence: None, ..Config::default() }
}

/// Reads `NAME setting=value...`, where a bare value is the rate.
fn unchecked(text: &str) -> serde_json::Result<Algorithm> {
    let mut words = text.split(' ');
    let name = words.next().unwrap();
    let setting = |word: &str| {
        let (name, value) = word.split_once('=').unwrap_or(("rate", word));
        (name.to_owned(), value.parse().unwrap_or_else(|_| Value::from(value)))
    };
    serde_json::from_value(json!({ name: words.map(setting).collect::<Map<_, _>>() }))
}

fn algorithm(text: &str) -> Algorithm {
    let algorithm = unchecked(text).unwrap();
    algorithm.check().unwrap();
    algorithm
}

fn span(text: &str) -> Span {
    text.parse().unwrap()
}

fn at(text: &str) -> Instant {
    Instant::EPOCH + span(text)
}

fn hit(key: KeyIndex, now: Instant, cost: u64) -> Hit {
    Hit { key, now, cost, usage: 0 }
}

fn admits(answer: Admission) -> bool {
    matches!(answer, Admission::Admit { .. })
}

/// What a policy of this one limit does with an attempt.
fn attempt(counters: &mut impl KeyedLimiter, hit: Hit, counted: bool) -> Admission {
    counters.visit(hit);
    let answer = counters.ask(hit);
    if admits(answer) {
        counters.charge(hit);
    } else {
        counters.refused(hit, counted);
    }
    answer
}
