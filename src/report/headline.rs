//! A run's result in a few sentences, led by the figure to go by.

use ordered_float::OrderedFloat;

use super::prose::listed;
use super::side_by_side::{Alternative, has_feedback};
use crate::model::Metric;
use crate::scenario::ALL_TRAFFIC;
use crate::study::Results;

/// With more policies than this, only the best and the worst are named.
const MAX_NAMED: usize = 3;

/// Leads with the clients that are refused. Where clients retry or the backend fails, a refusal
/// is not the harm, so it leads with the requests that fail in the end.
pub fn headline(results: &Results) -> String {
    let mut ranked: Vec<_> = Alternative::each(results).collect();
    let most = |each: &Alternative, metric| OrderedFloat(each.most(ALL_TRAFFIC, &metric));
    let has_clients = ranked.iter().any(|each| most(each, Metric::Clients).0 > 1.0);
    let by_clients = has_clients && !has_feedback(&ranked, ALL_TRAFFIC);
    let lead = if by_clients { Metric::ClientRejectRate } else { Metric::FailRate };
    ranked.sort_by_key(|each| (most(each, lead.clone()), most(each, Metric::FailRate)));
    let (best, worst) = (ranked[0], ranked[ranked.len() - 1]);
    let outcome = |each: &Alternative| {
        let shown = |metric| each.shown(ALL_TRAFFIC, &metric);
        let requests = shown(Metric::Requests);
        if most(each, Metric::Failed).0 == 0.0 {
            return format!("none of the {requests} requests fails");
        }
        let failures = format!("{} of {requests} requests fail", shown(Metric::FailRate));
        if !by_clients {
            return failures;
        }
        let [refused, clients, share] =
            [Metric::ClientsRejected, Metric::Clients, Metric::ClientRejectRate].map(shown);
        let verb = if refused == "1" { "is" } else { "are" };
        format!("{refused} of {clients} clients {verb} refused ({share}), and {failures}")
    };
    let under = |each: &Alternative, rank: &str| {
        format!("Under “{}”{rank}, {}.", each.name(), outcome(each))
    };
    let named = if ranked.len() > MAX_NAMED { vec![best, worst] } else { ranked.clone() };
    let mut sentences = match ranked.len() {
        2.. if ranked.iter().all(|each| outcome(each) == outcome(&best)) => {
            vec![format!("Under every policy, {}.", outcome(&best))]
        }
        ..=MAX_NAMED => ranked.iter().map(|each| under(each, "")).collect(),
        count => {
            vec![under(&best, &format!(", the best of {count}")), under(&worst, ", the worst")]
        }
    };
    let compared = |metric: Metric, traffic: &str| {
        let first = best.shown(traffic, &metric);
        if ranked.iter().all(|each| each.shown(traffic, &metric) == first) {
            return first;
        }
        listed(
            named
                .iter()
                .map(|each| format!("{} under “{}”", each.shown(traffic, &metric), each.name())),
        )
    };
    sentences.push(match most_affected_group(&ranked) {
        Some(group) => {
            format!("For “{group}”, the share that fails is {}.", compared(Metric::FailRate, group))
        }
        None => format!(
            "In its busiest second the backend gets {}.",
            compared(Metric::PeakRps, ALL_TRAFFIC)
        ),
    });
    sentences.join(" ")
}

/// The group whose failures depend most on the policy, if there are several and any fail.
fn most_affected_group<'a>(policies: &[Alternative<'a>]) -> Option<&'a str> {
    let gap = |group: &&str| {
        let rates =
            || policies.iter().map(|each| OrderedFloat(each.most(group, &Metric::FailRate)));
        let (least, most) = (rates().min().unwrap_or_default(), rates().max().unwrap_or_default());
        (most - least, most)
    };
    policies[0].groups().nth(1)?;
    policies[0].groups().max_by_key(gap).filter(|group| gap(group).1.0 > 0.0)
}
