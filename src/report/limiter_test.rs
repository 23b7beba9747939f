//! What `test` found: as a timeline, as JSON, as a trace that `verify` reads, and as JUnit XML.

use std::fmt;

use serde_json::{Value, json};

use super::{Block, Report, Table, events, json};
use crate::blackbox::{TestAnswer, TestDifference, TestOutcome, WrongAnswer};
use crate::model::{Instant, Span, counted, thousands};

/// A longer timeline shows this many rows from each end.
const ROWS_AT_EACH_END: usize = 12;

fn milliseconds(ms: f64) -> String {
    format!("{}{}", if ms < 0.0 { "-" } else { "" }, Span::nearest(ms.abs() * 1e6))
}

fn decision(answer: &TestAnswer) -> &'static str {
    if answer.accept { "accept" } else { "reject" }
}

fn timeline(difference: &TestDifference) -> Table {
    let start = difference.trace[0].unix_ms;
    let steps: Vec<_> = difference.trace.iter().zip(&difference.timeline).collect();
    let (last, earlier) = steps.split_last().expect("a trace has a request");
    let bursts = earlier.chunk_by(|a, b| a.0 == b.0 && a.1.0 == b.1.0);
    let mut rows = Vec::new();
    for (burst, got) in bursts
        .map(|burst| (burst, None))
        .chain([(std::slice::from_ref(last), Some(&difference.got))])
    {
        let (request, (expected, levels)) = burst[burst.len() - 1];
        let states: Vec<_> = levels.iter().map(|level| events::state(*level)).collect();
        rows.push(vec![
            milliseconds((request.unix_ms - start) as f64),
            request.key.clone(),
            format!("{} of cost {}", thousands(burst.len() as u64), request.cost),
            decision(expected).to_owned(),
            decision(got.unwrap_or(expected)).to_owned(),
            states.join("; "),
        ]);
    }
    Table::new(
        6,
        ["time", "key", "requests", "policy", "limiter", "policy's state afterwards"],
        rows,
    )
}

fn sentence(difference: &TestDifference) -> String {
    let TestDifference { expected, got, .. } = difference;
    let told = milliseconds(got.retry_after_ms.unwrap_or_default());
    match (difference.fault, expected.retry_after_ms.map(milliseconds)) {
        (WrongAnswer::Decision, _) if expected.accept => {
            "The limiter rejects the last request, and the policy accepts it.".to_owned()
        }
        (WrongAnswer::Decision, Some(wait)) => format!(
            "The limiter accepts the last request, and the policy rejects it for another {wait}."
        ),
        (WrongAnswer::Decision, None) => {
            "The limiter accepts the last request, and the policy would never accept it.".to_owned()
        }
        (WrongAnswer::Delay, _) => {
            let [got, expected] =
                [got, expected].map(|answer| milliseconds(answer.delay_ms.unwrap_or_default()));
            format!("The limiter delays the last request by {got}, and the policy by {expected}.")
        }
        (WrongAnswer::RetryTooEarly, Some(wait)) => {
            format!("The limiter says to retry after {told}, but a retry passes only after {wait}.")
        }
        (WrongAnswer::RetryTooLate, Some(wait)) => format!(
            "The limiter says to retry after {told}, but a retry already passes after {wait}."
        ),
        (_, None) => {
            format!("The limiter says to retry after {told}, but this request can never pass.")
        }
    }
}

fn blocks(outcome: &TestOutcome) -> Vec<Block> {
    let TestOutcome { policy, seed, .. } = outcome;
    let requests = counted(outcome.requests, "request");
    let Some(difference) = &outcome.difference else {
        let mut text = format!(
            "The limiter agrees with `{policy}` on {requests}, of which {} are rejected (seed {seed}).",
            thousands(outcome.rejections)
        );
        if outcome.excused > 0 {
            text += &format!("\nThe tolerance excused {}.", counted(outcome.excused, "answer"));
        }
        if outcome.rejections == 0 {
            text += "\nThe limit was never reached, so this shows little. Test a smaller limit, or raise `max_cost = N` or `requests = N`.";
        }
        return vec![Block::Text(text)];
    };
    let start =
        Instant::from_nanos(difference.trace[0].unix_ms * Span::MILLISECOND.nanos()).timestamp();
    let opening = format!(
        "The limiter differs from `{policy}` (seed {seed}).\nThis trace of {} shows it, starting at {start}:",
        counted(difference.trace.len() as u64, "request")
    );
    let mut lines = vec![sentence(difference)];
    lines.extend(difference.behaves_as.iter().map(|other| format!("It behaves as `{other}`.")));
    if difference.is_within_a_millisecond {
        lines.push(
            "One millisecond decides it, so `tolerance = \"1ms\"` would excuse it.".to_owned(),
        );
    }
    if !difference.is_repeatable {
        lines.push("A new process answered the same requests correctly. Check that the limiter takes its clock from `unix_ms`, that no timer of its own runs on the real clock, and that it keeps nothing from one process to the next.".to_owned());
    }
    vec![
        Block::Text(opening),
        Block::Table(timeline(difference).shortened(ROWS_AT_EACH_END)),
        Block::Text(lines.join("\n")),
    ]
}

fn answer(answer: &TestAnswer) -> Value {
    let mut object = json!({ "accept": answer.accept });
    for (name, ms) in [("delay_ms", answer.delay_ms), ("retry_after_ms", answer.retry_after_ms)] {
        if let Some(ms) = ms {
            object[name] = json::number(ms);
        }
    }
    object
}

fn object(outcome: &TestOutcome) -> Value {
    let difference = outcome.difference.as_ref().map(|difference| {
        json!({
            "trace": difference.trace, "expected": answer(&difference.expected), "got": answer(&difference.got),
            "message": sentence(difference), "behaves_as": difference.behaves_as,
            "within_1ms": difference.is_within_a_millisecond, "repeatable": difference.is_repeatable,
        })
    });
    json!({
        "format": json::FORMAT, "policy": outcome.policy, "seed": outcome.seed, "requests": outcome.requests,
        "rejections": outcome.rejections, "excused": outcome.excused, "difference": difference,
    })
}

json::serialize_with!(TestOutcome, object);

impl<'a> Report<'a> {
    /// The report of `test`.
    pub fn limiter_test(outcome: &'a TestOutcome) -> Self {
        Self::new(move || blocks(outcome), move || object(outcome))
    }
}

impl fmt::Display for TestOutcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&Report::limiter_test(self).to_text())
    }
}

impl TestOutcome {
    /// The failing trace with the limiter's own decisions, as CSV that `verify` reads.
    pub fn trace_csv(&self) -> Option<String> {
        let difference = self.difference.as_ref()?;
        let keys =
            if self.key_fields.is_empty() { &["ip".to_owned()][..] } else { &self.key_fields };
        let mut answers: Vec<_> = difference
            .timeline
            .iter()
            .map(|(expected, _)| TestAnswer::from(expected.accept))
            .collect();
        *answers.last_mut()? = difference.got;
        let records = difference.trace.iter().zip(answers).map(|(request, answer)| {
            let mut record = json!({ "time": format!("{}.{:03}", request.unix_ms / 1_000, request.unix_ms % 1_000) });
            keys.iter().for_each(|field| record[field] = json!(request.key));
            record["cost"] = json!(request.cost);
            record["decision"] = json!(decision(&answer));
            record["delay"] = json!(answer.delay_ms.map(|ms| json::number(ms.max(0.0) / 1e3)));
            super::csv::flattened(&record)
        });
        Some(super::csv::records(&records.collect::<Vec<_>>()))
    }
}

/// A test's result, or the error that stopped it, as JUnit XML with one case.
#[cfg(feature = "junit")]
pub fn test_junit(policy: &str, result: &Result<TestOutcome, crate::Error>) -> String {
    use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
    let failed = |kind, message: &str, description: String| {
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(message).set_description(description);
        status
    };
    let status = match result {
        Ok(outcome @ TestOutcome { difference: Some(difference), .. }) => {
            failed(NonSuccessKind::Failure, &sentence(difference), outcome.to_string())
        }
        Ok(_) => TestCaseStatus::success(),
        Err(error) => failed(NonSuccessKind::Error, error.message(), error.to_string()),
    };
    let mut case = TestCase::new(&*crate::model::printable(policy), status);
    case.set_classname("ratesim test");
    let (mut report, mut suite) =
        (quick_junit::Report::new("ratesim"), TestSuite::new("ratesim test"));
    suite.add_test_case(case);
    report.add_test_suite(suite);
    report.to_string().expect("memory takes any write")
}
