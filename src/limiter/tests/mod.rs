mod extremes;
mod governor;
mod late_charges;
mod naive;
mod nginx_zone;
mod pacer;
mod properties;
mod settings;
mod timelines;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

use super::{Algorithm, Answer, Claim, KeyedLimiter, Slot};
use crate::model::{Instant, Span};

const PASS: Answer = Answer::Admit { delay: Span::ZERO };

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

fn claim(slot: Slot, now: Instant, cost: u64) -> Claim {
    Claim { slot, now, cost, usage: 0 }
}

fn admits(answer: Answer) -> bool {
    matches!(answer, Answer::Admit { .. })
}

/// What a policy of this one limit does with an attempt.
fn attempt(counters: &mut impl KeyedLimiter, claim: Claim, counted: bool) -> Answer {
    counters.visit(claim);
    let answer = counters.ask(claim);
    if admits(answer) {
        counters.charge(claim);
    } else {
        counters.refused(claim, counted);
    }
    answer
}
