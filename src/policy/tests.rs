//! The life of a decision: check, commit and release.

use std::sync::Arc;

use serde_json::{Value, from_value, json};

use super::*;
use crate::model::{Attempt, Costs, Field, FieldIndex, Formula, Instant, Request, Span, Verdict};

const NOW: Instant = Instant::EPOCH;

/// Every limit is global. Each is its algorithm, and then its other settings.
fn rules(limits: &[(Value, Value)], routes: Option<Routes>, options: Value) -> Rules {
    let limits = limits.iter().cloned().enumerate().map(|(position, (algorithm, mut options))| {
        options["key"] = json!(["global"]);
        Limit::new(position, from_value(algorithm).unwrap(), from_value(options).unwrap()).unwrap()
    });
    Rules::new(limits.collect(), routes, from_value(options).unwrap()).unwrap()
}

fn window(count: u64) -> (Value, Value) {
    (json!({ "fixed-window": { "rate": format!("{count}/min") } }), json!({}))
}

fn slots(max: u64) -> (Value, Value) {
    (json!({ "concurrency": { "max": max } }), json!({}))
}

fn enforcer(rules: &Rules) -> Enforcer<'_> {
    let costs = Costs { table: &Default::default(), group_seeds: &[] };
    Enforcer::new(rules, CompiledKeys::new(rules, &FieldIndex::new()), &[], NOW, costs)
}

fn costing(cost: u32) -> Attempt {
    Attempt::first(Request { cost, ..Request::default() }, 0)
}

fn used(enforcer: &mut Enforcer, limit: usize) -> f64 {
    enforcer.level(limit, &costing(1), ReplicaId(0), NOW).unwrap().reading
}

fn send(enforcer: &mut Enforcer, cost: u32) -> (Option<u16>, Lease) {
    let decision = enforcer.check(&costing(cost), NOW).commit();
    (decision.status(), decision.into_lease())
}

#[test]
fn only_a_committed_decision_is_charged() {
    let rules = rules(&[window(1)], None, json!({}));
    let mut enforcer = enforcer(&rules);
    for _ in 0..3 {
        assert_eq!(
            enforcer.check(&costing(1), NOW).verdict(),
            Verdict::Accept { delay: Span::ZERO }
        );
    }
    assert_eq!([(); 2].map(|()| send(&mut enforcer, 1).0), [None, Some(429)]);
}

#[test]
fn a_lease_gives_back_its_slot_and_nothing_else() {
    let rules = rules(&[window(9), slots(1)], None, json!({}));
    let mut enforcer = enforcer(&rules);
    let ((_, held), (status, refused)) = (send(&mut enforcer, 1), send(&mut enforcer, 1));
    assert_eq!((held.is_empty(), status, refused.is_empty()), (false, Some(429), true));
    enforcer.release(held, Some(&costing(1)), NOW);
    assert_eq!([0, 1].map(|limit| used(&mut enforcer, limit)), [1.0, 0.0]);
}

#[test]
fn a_refusal_in_order_keeps_charges_but_no_slot_or_reservation() {
    let reserving = (window(99).0, json!({ "reserve": "50" }));
    let rules =
        rules(&[window(99), slots(1), reserving, window(1)], None, json!({ "charge": "in-order" }));
    let mut enforcer = enforcer(&rules);
    assert_eq!(send(&mut enforcer, 2).0, Some(429));
    assert_eq!([0, 1, 2].map(|limit| used(&mut enforcer, limit)), [2.0, 0.0, 0.0]);
}

#[test]
fn a_reservation_is_corrected_to_the_cost_or_after_a_failure_to_nothing() {
    let rules = rules(&[(window(100).0, json!({ "reserve": "40" }))], None, json!({}));
    let mut enforcer = enforcer(&rules);
    let [served, failed, refused] = [(); 3].map(|()| send(&mut enforcer, 7));
    assert_eq!((refused.0, used(&mut enforcer, 0)), (Some(429), 80.0));
    enforcer.release(served.1, Some(&costing(7)), NOW);
    enforcer.release(failed.1, None, NOW);
    assert_eq!(used(&mut enforcer, 0), 7.0);
}

#[derive(Debug)]
struct OneRoute;

impl Formula<usize> for OneRoute {
    fn fields(&self) -> &[Field] {
        &[]
    }

    fn evaluate(&self, _: &[Option<&str>]) -> usize {
        0
    }
}

fn in_two_stages(first: Step) -> Rules {
    let second = Step { stage: 1, status: Some(503), ..Step::to(1) };
    let routes = vec![Route { steps: vec![first, second], answers: None }];
    rules(&[window(2), slots(1)], Some(Routes { router: Arc::new(OneRoute), routes }), json!({}))
}

/// The status of each of three attempts that are never answered.
fn statuses(rules: &Rules) -> [Option<u16>; 3] {
    let mut enforcer = enforcer(rules);
    [(); 3].map(|()| match send(&mut enforcer, 1) {
        (None, lease) => enforcer.check_next(&lease, &costing(1), NOW).commit().status(),
        (refused, _) => refused,
    })
}

#[test]
fn a_refusal_at_a_later_stage_leaves_the_earlier_one_charged() {
    assert_eq!(statuses(&in_two_stages(Step::to(0))), [None, Some(503), Some(429)]);
}

#[test]
fn a_dry_run_that_would_refuse_goes_on_to_the_next_stage() {
    let rules = in_two_stages(Step { dry_run: true, ..Step::to(0) });
    assert_eq!(statuses(&rules), [None, Some(503), Some(503)]);
}
