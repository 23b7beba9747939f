//! Limiters with the bugs that real ones have had, put to the library's search.

use std::collections::HashMap;
use std::time::Duration;

use ratesim::{LimiterTest, TestAnswer, TestOutcome, TestRequest, WrongAnswer};

type Limiter = Box<dyn FnMut(&TestRequest) -> TestAnswer>;
/// Starts a limiter with the named bug. With any other name it is right.
type Start = fn(&'static str) -> Limiter;

fn rejection(retry_after_ms: i64) -> TestAnswer {
    TestAnswer { retry_after_ms: Some(retry_after_ms as f64), ..false.into() }
}

fn parts(request: &TestRequest) -> (i64, String, i64) {
    (request.unix_ms as i64, request.key.clone(), request.cost.into())
}

/// `token-bucket 3/s burst=6`, in thousandths of a token.
fn bucket(bug: &'static str) -> Limiter {
    let mut keys: HashMap<String, (i64, i64)> = HashMap::new();
    Box::new(move |request| {
        let (mut now, key, cost) = parts(request);
        if bug == "reads a clock of whole seconds" {
            now -= now % 1_000;
        }
        if bug == "empties its table at 1,000 keys" && keys.len() >= 1_000 {
            keys.clear();
        }
        let (tokens, last) = keys.entry(key).or_insert((6_000, now));
        let gained = match bug {
            "multiplies in 32 bits" => i64::from(((now - *last) * 3) as i32),
            _ => (now - *last) * 3,
        };
        let held = match bug {
            "caps the refill, and not the total" => *tokens + gained.min(6_000),
            _ => (*tokens + gained).min(6_000),
        };
        let needed =
            if bug == "asks for one token, whatever the cost" { 1_000 } else { cost * 1_000 };
        if held < needed {
            if bug == "loses the refill on a rejection" {
                *last = now;
            }
            let missing =
                if bug == "tells the time until it is full" { 6_000 } else { needed } - held;
            return rejection((missing + 2) / 3);
        }
        (*tokens, *last) = (held - cost * 1_000, now);
        true.into()
    })
}

/// `gcra 7/s burst=4`, in sevenths of a millisecond.
fn gcra(bug: &'static str) -> Limiter {
    let mut due: HashMap<String, i64> = HashMap::new();
    Box::new(move |request| {
        let (now, key, cost) = parts(request);
        let interval = if bug == "cuts its interval to whole milliseconds" { 994 } else { 1_000 };
        let burst = if bug == "adds one to the burst" { 5 } else { 4 };
        let due = due.entry(key).or_insert(0);
        let next = (*due).max(now * 7) + cost * interval;
        let accept = next - burst * interval <= now * 7;
        if accept || bug == "charges rejections without bound" {
            *due = next;
        }
        accept.into()
    })
}

/// `fixed-window 8/min anchor=first-request`.
fn window(bug: &'static str) -> Limiter {
    let mut keys: HashMap<String, (i64, i64)> = HashMap::new();
    Box::new(move |request| {
        let (now, mut key, cost) = parts(request);
        if bug == "hashes keys into 64 counters" {
            key = (key.bytes().fold(7, |hash, byte| hash * 31 + u64::from(byte)) % 64).to_string();
        }
        let (used, end) = keys.entry(key).or_default();
        if now > *end || now == *end && bug != "includes its end" {
            let start = match bug {
                "follows the clock" => now - now % 60_000,
                "moves on by one window only" if *end > 0 => *end,
                _ => now,
            };
            (*used, *end) = (0, start + 60_000);
        }
        let accept = *used + cost <= 8;
        if accept || bug == "increments before it checks" {
            *used += cost;
        }
        if accept && bug == "renews its expiry at each request" {
            *end = now + 60_000;
        }
        accept.into()
    })
}

/// `sliding-log 5/10s`.
fn log(bug: &'static str) -> Limiter {
    let mut keys: HashMap<String, Vec<(i64, i64)>> = HashMap::new();
    Box::new(move |request| {
        let (now, key, cost) = parts(request);
        let entries = keys.entry(key).or_default();
        let expired = entries.iter().take_while(|(time, _)| *time <= now - 10_000).count();
        entries
            .drain(..if bug == "drops one old entry at a time" { expired.min(1) } else { expired });
        if entries.iter().map(|(_, cost)| cost).sum::<i64>() + cost <= 5 {
            entries.push((now, if bug == "records each request as 1" { 1 } else { cost }));
            return true.into();
        }
        match bug {
            "waits for the oldest entry only" => rejection(entries[0].0 + 10_000 - now),
            _ => false.into(),
        }
    })
}

/// `sliding-window 9/20s`.
fn estimate(bug: &'static str) -> Limiter {
    let mut counts: HashMap<(String, i64), i64> = HashMap::new();
    Box::new(move |request| {
        let (now, key, cost) = parts(request);
        let (number, elapsed) = (now / 20_000, now % 20_000);
        let previous = counts.get(&(key.clone(), number - 1)).copied().unwrap_or(0);
        let weighted =
            previous * if bug == "weighs by the time gone" { elapsed } else { 20_000 - elapsed };
        let carried =
            (weighted + if bug == "rounds its estimate up" { 19_999 } else { 0 }) / 20_000;
        let current = counts.entry((key, number)).or_default();
        let accept = carried + *current + cost <= 9;
        *current += if accept { cost } else { 0 };
        accept.into()
    })
}

/// `leaky-bucket 4/s queue=5`.
fn queue(bug: &'static str) -> Limiter {
    let mut free_at: HashMap<String, i64> = HashMap::new();
    Box::new(move |request| {
        let (now, key, cost) = parts(request);
        let free_at = free_at.entry(key).or_default();
        let wait = (*free_at - now).max(0);
        if wait > 5 * 250 {
            return false.into();
        }
        *free_at = now + wait + cost * 250;
        let delay = if bug == "delays a request by its own cost" { *free_at - now } else { wait };
        TestAnswer { delay_ms: Some(delay as f64), ..true.into() }
    })
}

/// `fixed-window 4/s + fixed-window 7/min`.
fn stack(bug: &'static str) -> Limiter {
    let mut counts: HashMap<(String, i64, i64), i64> = HashMap::new();
    Box::new(move |request| {
        let (now, key, cost) = parts(request);
        let limits = [(4, 1_000), (7, 60_000)]
            .map(|(most, window)| (most, (key.clone(), window, now / window)));
        let fits = |(most, counter): &&(i64, _)| counts.get(counter).unwrap_or(&0) + cost <= *most;
        let passed = limits.iter().take_while(fits).count();
        if passed == 2 || bug == "keeps the first limit's charge" {
            limits
                .into_iter()
                .take(passed)
                .for_each(|(_, counter)| *counts.entry(counter).or_default() += cost);
        }
        (passed == 2).into()
    })
}

const WINDOW: &str = "fixed-window 8/min anchor=first-request";
const BUCKET: &str = "token-bucket 3/s burst=6";
const STACK: &str = "fixed-window 4/s + fixed-window 7/min";
const LIMITERS: [(&str, Start, &[&str]); 7] = [
    (
        BUCKET,
        bucket,
        &[
            "reads a clock of whole seconds",
            "multiplies in 32 bits",
            "caps the refill, and not the total",
            "asks for one token, whatever the cost",
            "loses the refill on a rejection",
            "tells the time until it is full",
        ],
    ),
    (
        "gcra 7/s burst=4",
        gcra,
        &[
            "cuts its interval to whole milliseconds",
            "adds one to the burst",
            "charges rejections without bound",
        ],
    ),
    (
        WINDOW,
        window,
        &[
            "includes its end",
            "follows the clock",
            "moves on by one window only",
            "increments before it checks",
            "renews its expiry at each request",
            "hashes keys into 64 counters",
        ],
    ),
    (
        "sliding-log 5/10s",
        log,
        &[
            "drops one old entry at a time",
            "records each request as 1",
            "waits for the oldest entry only",
        ],
    ),
    ("sliding-window 9/20s", estimate, &["weighs by the time gone", "rounds its estimate up"]),
    ("leaky-bucket 4/s queue=5", queue, &["delays a request by its own cost"]),
    (STACK, stack, &["keeps the first limit's charge"]),
];

fn with_costs(policy: &str) -> LimiterTest {
    LimiterTest { max_cost: 3, ..LimiterTest::new(policy) }
}

fn outcome(test: &LimiterTest, start: Start, bug: &'static str) -> TestOutcome {
    test.run(|| start(bug)).unwrap()
}

#[test]
fn right_limiters_pass() {
    for (policy, start, _) in LIMITERS {
        let outcome = outcome(&with_costs(policy), start, "none");
        assert!(
            outcome.difference.is_none()
                && outcome.requests == 20_000
                && outcome.rejections > 1_000,
            "{outcome}"
        );
    }
}

#[test]
fn each_bug_is_shown_by_a_short_trace_that_a_new_limiter_repeats() {
    for (policy, start, bugs) in LIMITERS {
        for (bug, seed) in bugs.iter().flat_map(|bug| (1..=3).map(move |seed| (*bug, seed))) {
            let outcome = outcome(&LimiterTest { seed, ..with_costs(policy) }, start, bug);
            let difference =
                outcome.difference.as_ref().unwrap_or_else(|| panic!("{bug}: {outcome}"));
            assert!(difference.trace.len() <= 10, "{bug}: {outcome}");
            assert!(difference.trace.is_sorted_by_key(|request| request.unix_ms), "{bug}");
            let answers: Vec<_> = difference.trace.iter().map(start(bug)).collect();
            assert_eq!(answers.last(), Some(&difference.got), "{bug}");
            let right: Vec<_> = difference.trace.iter().map(start("none")).collect();
            assert_ne!(right.last(), answers.last(), "{bug}");
        }
    }
}

#[test]
fn a_bug_that_needs_many_keys_is_found() {
    let outcome = outcome(&with_costs(BUCKET), bucket, "empties its table at 1,000 keys");
    assert!(outcome.difference.is_some_and(|difference| difference.is_repeatable));
}

#[test]
fn waits_and_delays_are_checked() {
    for (policy, start, bug, fault) in [
        (BUCKET, bucket as Start, "tells the time until it is full", WrongAnswer::RetryTooLate),
        ("sliding-log 5/10s", log, "waits for the oldest entry only", WrongAnswer::RetryTooEarly),
        ("leaky-bucket 4/s queue=5", queue, "delays a request by its own cost", WrongAnswer::Delay),
    ] {
        assert_eq!(outcome(&with_costs(policy), start, bug).difference.unwrap().fault, fault);
    }
}

#[test]
fn a_tolerance_excuses_a_millisecond_and_nothing_else() {
    let strict = outcome(&with_costs(WINDOW), window, "includes its end");
    assert!(strict.difference.unwrap().is_within_a_millisecond);
    let tolerant =
        |policy| LimiterTest { tolerance: Duration::from_millis(1), ..with_costs(policy) };
    let excused = outcome(&tolerant(WINDOW), window, "includes its end");
    assert!(excused.difference.is_none(), "{excused}");
    for (policy, start, bug) in [
        ("fixed-window 8/59998ms anchor=first-request", window as Start, "none"),
        ("gcra 7/s burst=4", gcra, "adds one to the burst"),
    ] {
        assert!(outcome(&tolerant(policy), start, bug).difference.is_some(), "{policy}");
    }
}

#[test]
fn another_policy_that_explains_the_limiter_is_named() {
    for (policy, start, bug, named) in [
        (
            WINDOW,
            window as Start,
            "increments before it checks",
            format!("{WINDOW} count_rejected"),
        ),
        (WINDOW, window, "follows the clock", "fixed-window 8/min".to_owned()),
        (STACK, stack, "keeps the first limit's charge", format!("{STACK} charge=in-order")),
    ] {
        let test = LimiterTest { names_alternative: true, ..with_costs(policy) };
        assert_eq!(outcome(&test, start, bug).difference.unwrap().behaves_as, Some(named));
    }
}

#[test]
fn a_limiter_that_keeps_its_counts_from_the_last_start_is_called_unrepeatable() {
    let calls = std::cell::Cell::new(0);
    let outcome = with_costs(BUCKET).run(|| {
        let (mut right, calls) = (bucket("none"), &calls);
        move |request: &TestRequest| right(request).accept != (calls.replace(calls.get() + 1) == 50)
    });
    let difference = outcome.unwrap().difference.unwrap();
    assert_eq!((difference.is_repeatable, difference.trace.len()), (false, 51));
}
