//! What makes a scenario a lesson: a question, its answer, and figures to predict.

use indexmap::IndexMap;
use serde_json::{Value, json};
use toml_edit::Document;

use crate::model::Metric;
use crate::report::number;
use crate::scenario::ALL_TRAFFIC;
use crate::study::Results;

const MOST_FIGURES: usize = 6;

/// The `description`, and if that asks a question, the comment lines right under it.
pub fn question_and_answer(text: &str) -> (Option<String>, Option<String>) {
    let Ok(document) = Document::parse(text) else { return (None, None) };
    let Some(description) = document.get("description") else { return (None, None) };
    let question = description.as_str().map(str::to_owned);
    let below = text[description.span().map_or(text.len(), |span| span.end)..].lines().skip(1);
    let comments = below.map_while(|line| Some(line.trim().strip_prefix('#')?.trim()));
    let answer = comments.collect::<Vec<_>>().join(" ");
    let is_lesson = !answer.is_empty() && question.as_ref().is_some_and(|text| text.contains('?'));
    (question, is_lesson.then_some(answer))
}

/// The metrics that the first `expect` lines are about, with their values in this run.
pub fn figures(results: &Results) -> Vec<Value> {
    let mut figures = IndexMap::new();
    // No policy changes the number of requests, so there is nothing to predict in it.
    for check in
        results.checks().iter().filter(|check| check.expectation.metric != Metric::Requests)
    {
        let (traffic, metric) = (&check.expectation.traffic, &check.expectation.metric);
        let who = match traffic.as_str() {
            ALL_TRAFFIC => check.policy.clone(),
            group => format!("{group} under {}", check.policy),
        };
        let value = number::estimates(&check.actual, metric.unit());
        figures.insert((who, metric.to_string().replace('_', " ")), value);
    }
    let figure = |((who, metric), value)| json!({ "who": who, "metric": metric, "value": value });
    figures.into_iter().take(MOST_FIGURES).map(figure).collect()
}
