//! The findings of `tune` as JSON.

use serde_json::{Value, json};

use super::to_deploy::policy_line;
use crate::report::json::{self, found, setting, summary, tables};
use crate::study::{Frontier, Point, Tuning};

json::serialize_with!(Tuning, object);

/// The points that have rows of results: the answers, the failing setting that is shown beside
/// them, and the recommendation. When several limits were tuned, only the recommendation has rows.
pub(super) fn points(tuning: &Tuning) -> Vec<&Point> {
    let mut points = Vec::new();
    if let [frontier] = &tuning.frontiers[..] {
        points.extend(frontier.answers.iter().chain(&frontier.runner_up));
    }
    let lead = tuning.lead().1;
    if points.iter().all(|point| point.values != lead.values) {
        points.push(lead);
    }
    points
}

pub(super) fn object(tuning: &Tuning) -> Value {
    let (axes, lead) = tuning.lead();
    let mut object = summary(axes, &found(points(tuning)));
    object["warnings"] = json!([&tuning.results.warnings[..], &tuning.warnings].concat());
    let answers = |frontier: &Frontier| -> Vec<_> {
        frontier.answers.iter().map(|point| setting(&frontier.axes, &point.values)).collect()
    };
    if let [frontier] = &tuning.frontiers[..] {
        match axes.len() {
            1 => object["best"] = json!(answers(frontier).first()),
            _ => object["frontier"] = json!(answers(frontier)),
        }
        object["nearest_failing"] =
            json!(frontier.runner_up.as_ref().map(|point| setting(axes, &point.values)));
    } else {
        object["frontiers"] = tuning.frontiers.iter().map(answers).collect();
    }
    let recommendation = tuning.recommendation.as_ref();
    object["recommended"] = json!(recommendation.map(|_| setting(axes, &lead.values)));
    object["policy"] = json!(policy_line(tuning));
    if let (Some(headroom), Some(recommendation)) = (tuning.goal.headroom, recommendation) {
        object["headroom"] = json!(headroom);
        object["without_headroom"] = setting(axes, &recommendation.without_headroom);
    }
    if !tuning.held_out.is_empty() {
        object["holdout"] = Value::Object(tables(axes, &found(&tuning.held_out)));
        object["whole_log"] = Value::Object(tables(axes, &[(&lead.values, &tuning.results)]));
    }
    object
}
