//! What holds for every algorithm, on random attempts that aim at boundaries.

use proptest::prelude::*;
use proptest::sample::select;

use super::naive::{self, Model, NaiveCharge, NaiveLimit};
use super::*;

/// Settings, in which C is the count, W the window, B the burst and Q one less.
#[derive(Clone, Copy, Debug)]
struct Kind {
    template: &'static str,
    /// Windows are whole multiples of this many nanoseconds.
    unit: u64,
    model: Option<Model>,
    bound: Option<Bound>,
}

/// The most cost that may pass within a span of so many nanoseconds, ends included.
type Bound = fn(NaiveLimit, i128) -> i128;

const MILLISECOND: u64 = Span::MILLISECOND.nanos();
const SECOND: u64 = Span::SECOND.nanos();

fn per_window_touched(limit: NaiveLimit, span: i128) -> i128 {
    limit.count * ((span + limit.window - 1) / limit.window + 1)
}

fn per_whole_window(limit: NaiveLimit, span: i128) -> i128 {
    limit.count * (span / limit.window + 1)
}

fn burst_and_refill(limit: NaiveLimit, span: i128) -> i128 {
    limit.burst + limit.count * span / limit.window
}

fn burst_and_steps(limit: NaiveLimit, span: i128) -> i128 {
    limit.burst + per_window_touched(limit, span) - limit.count
}

/// The last request may overhang the queue by its cost.
fn queue_and_drain(limit: NaiveLimit, span: i128) -> i128 {
    burst_and_refill(limit, span) + i128::from(HIGHEST_COST) - 1
}

fn kinds() -> Vec<Kind> {
    let exact = |template, unit, model: Model, bound: Bound| Kind {
        template,
        unit,
        model: Some(model),
        bound: Some(bound),
    };
    let plain = |template, unit| Kind { template, unit, model: None, bound: None };
    vec![
        exact("fixed-window C/W", 1, naive::clock_window, per_window_touched),
        exact("fixed-window C/W anchor=first-request", 1, naive::own_window, per_window_touched),
        exact("sliding-window C/W", 1, naive::sliding_window, per_window_touched),
        exact("sliding-window C/W", SECOND, naive::sliding_window, per_window_touched),
        exact("sliding-log C/W", 1, naive::sliding_log, per_whole_window),
        exact("token-bucket C/W burst=B", 1, naive::token_bucket, burst_and_refill),
        exact("gcra C/W burst=B", SECOND, naive::token_bucket, burst_and_refill),
        exact("token-bucket C/W burst=B refill=step", 1, naive::step_bucket, burst_and_steps),
        exact("leaky-bucket C/W queue=Q", 1, naive::leaky_bucket, queue_and_drain),
        exact("quota total=C", 1, naive::quota, |limit, _| limit.count),
        exact("concurrency max=C", 1, naive::concurrency, |limit, _| limit.count),
        exact("go-x-time-rate C/W burst=B", 1, naive::token_bucket, burst_and_refill),
        exact("express-rate-limit C/W", 1, naive::own_window, per_window_touched),
        exact("rate-limiter-flexible C/W", 1, naive::own_window, per_window_touched),
        exact("limits-fixed-window C/W", 1, naive::own_window, per_window_touched),
        exact("limits-moving-window C/W", 1, naive::moving_window, per_whole_window),
        Kind {
            model: Some(naive::sliding_window_in_doubles),
            ..plain("limits-sliding-window C/W", SECOND)
        },
        Kind { model: Some(naive::haproxy), ..plain("haproxy C/W", 3 * MILLISECOND) },
        plain("haproxy C/W expire=W", 2 * MILLISECOND),
        exact("envoy C/W burst=B", 50 * MILLISECOND, naive::token_bucket, burst_and_refill),
        plain("envoy C/W burst=B max_keys=2", 50 * MILLISECOND),
        Kind { model: Some(naive::traefik), ..plain("traefik C/W burst=B", SECOND / 8) },
        Kind { model: Some(naive::traefik), ..plain("traefik C/W burst=B", SECOND) },
        plain("rate-limiter-flexible C/W block=Bns", 1),
        plain("governor C/W burst=B", MILLISECOND),
        plain("nginx C/s burst=Q", SECOND / 20),
        plain("nginx C/min burst=Q delay=1", SECOND),
    ]
}

const HIGHEST_COST: u64 = 4;

#[derive(Clone, Debug)]
struct Case {
    kind: Kind,
    limit: NaiveLimit,
    text: String,
    counted: bool,
    hits: Vec<Hit>,
}

prop_compose! {
    fn cases()(
        kind in select(kinds()),
        (count, units, burst) in (1..9_u64, 1..40_u64, 1..9_u64),
        counted in any::<bool>(),
        origin in select(&[0, 1_800_000_000 * SECOND][..]),
        steps in prop::collection::vec(
            (select(&[0, 0, 0, 0, 1, 1, 2, 3, 4, 8, 17][..]), 0..4_u64, 0..3_usize, 0..=HIGHEST_COST),
            1..60,
        ),
    ) -> Case {
        let window = units * kind.unit;
        let text = (kind.template.replace('C', &count.to_string()))
            .replace('W', &format!("{window}ns"))
            .replace('B', &burst.to_string())
            .replace('Q', &(burst - 1).to_string());
        let has_costs = algorithm(&text).defaults().has_costs;
        let mut now = origin;
        let claim_at = |(eighths, nudge, key, cost): (u64, u64, KeyIndex, u64)| {
            now += window * eighths / 8 + nudge / 3;
            hit(key, Instant::from_nanos(now), if has_costs { cost } else { 1 })
        };
        let limit = NaiveLimit { count: count.into(), window: window.into(), burst: burst.into() };
        Case { kind, limit, counted, hits: steps.into_iter().map(claim_at).collect(), text }
    }
}

impl Case {
    fn counters(&self) -> crate::limiter::AnyLimiter {
        algorithm(&self.text).boxed()
    }

    fn play(&self, hits: &[Hit]) -> (crate::limiter::AnyLimiter, Vec<Admission>) {
        let mut counters = self.counters();
        let answer = |&hit| attempt(&mut counters, hit, self.counted);
        let answers = hits.iter().map(answer).collect();
        (counters, answers)
    }
}

fn just_before(time: Instant) -> Instant {
    Instant::from_nanos(time.nanos() - 1)
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn it_agrees_with_a_naive_model(case in cases()) {
        let Some(model) = case.kind.model else { return Ok(()) };
        let mut past = [const { Vec::new() }; 3];
        for (hit, answer) in case.hits.iter().zip(case.play(&case.hits).1) {
            let rejected = !admits(answer);
            let new = NaiveCharge { at: hit.now.nanos().into(), cost: hit.cost.into(), rejected };
            let delay = match answer {
                Admission::Admit { delay } => Some(delay.nanos().into()),
                Admission::Refuse(_) => None,
            };
            prop_assert_eq!(delay, model(case.limit, &past[hit.key], new), "{:?}", hit);
            if case.counted || !rejected {
                past[hit.key].push(new);
            } else if case.text.starts_with("traefik") {
                // A refusal takes nothing, but keeps the bucket from being forgotten.
                past[hit.key].push(NaiveCharge { cost: 0, ..new });
            }
        }
    }

    #[test]
    fn it_never_admits_more_than_its_bound(case in cases()) {
        let Some(bound) = case.kind.bound else { return Ok(()) };
        let mut admitted = Vec::new();
        for (last, answer) in case.hits.iter().zip(case.play(&case.hits).1) {
            if last.key == 0 && admits(answer) {
                admitted.push(last);
                let mut cost = 0;
                for first in admitted.iter().rev() {
                    cost += i128::from(first.cost);
                    prop_assert!(cost <= bound(case.limit, (last.now - first.now).nanos().into()));
                }
            }
        }
    }

    #[test]
    fn a_claim_passes_when_it_is_ready_and_not_a_nanosecond_earlier(case in cases()) {
        let mut counters = case.counters();
        for &hit in &case.hits {
            attempt(&mut counters, hit, case.counted);
            let passes = |now| admits(counters.ask(Hit { now, ..hit }));
            match counters.ready_at(hit) {
                Some(ready) => {
                    prop_assert!(ready >= hit.now && passes(ready));
                    prop_assert!(ready == hit.now || !passes(just_before(ready)));
                    prop_assert!(ready == hit.now || !passes(hit.now));
                }
                None => prop_assert!(!passes(hit.now) && !passes(Instant::HORIZON)),
            }
        }
    }

    #[test]
    fn a_visit_changes_no_answer(case in cases()) {
        let mut counters = case.counters();
        for &hit in &case.hits {
            let unvisited = counters.ask(hit);
            prop_assert_eq!(attempt(&mut counters, hit, case.counted), unvisited);
        }
    }

    #[test]
    fn keys_do_not_affect_each_other(case in cases()) {
        // In a slow nginx zone they do, and where Envoy keeps only some buckets.
        prop_assume!(!case.kind.template.starts_with("nginx C/min"));
        prop_assume!(!case.kind.template.contains("max_keys"));
        let together = case.hits.iter().zip(case.play(&case.hits).1);
        let (own, answers): (Vec<Hit>, Vec<_>) =
            together.filter(|(hit, _)| hit.key == 1).unzip();
        prop_assert_eq!(case.play(&own).1, answers);
    }

    #[test]
    fn what_remains_passes_and_no_more(case in cases()) {
        // An odd period can roll twice in one instant, as a timeline shows.
        let odd_period = case.limit.window / i128::from(MILLISECOND) % 2 == 1;
        prop_assume!(!(case.text.starts_with("haproxy") && odd_period));
        let (mut counters, _) = case.play(&case.hits);
        let now = case.hits.last().unwrap().now;
        for one in (0..4).map(|key| hit(key, now, 1)) {
            let level = counters.inspect(one);
            let passed = (0..20).take_while(|_| admits(attempt(&mut counters, one, false))).count();
            prop_assert_eq!(passed as u64, level.remaining);
            prop_assert!(one.key < 3 || level.remaining == level.capacity);
        }
    }

    #[test]
    fn it_is_full_when_it_says_and_not_a_nanosecond_earlier(case in cases()) {
        let mut counters = case.counters();
        for &hit in &case.hits {
            attempt(&mut counters, hit, case.counted);
            let level = counters.inspect(hit);
            let is_full =
                |now| counters.inspect(Hit { now, ..hit }).remaining == level.capacity;
            match level.full_at {
                Some(full) => {
                    prop_assert!(full >= hit.now && is_full(full));
                    prop_assert!(full == hit.now || !is_full(just_before(full)));
                }
                None => prop_assert!(!is_full(Instant::HORIZON)),
            }
        }
    }
}
