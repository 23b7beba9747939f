//! How a log's decisions compare with a policy's.

use serde_json::{Value, json};

use super::{Block, Table, events, json};
use crate::model::{Span, counted, thousands};
use crate::study::{ComparedDecision, EarlierCharge, Mismatch, Verification};

/// nginx's `combined`, with the two fields that give each arrival to the millisecond.
pub const TIMED_LOG_FORMAT: &str = r#"log_format timed '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" msec=$msec request_time=$request_time';"#;

const HISTORY_AT_EACH_END: usize = 10;
/// This many mismatches suggest the wrong policy, if they are also 1% of the log's rejections.
const MANY_MISMATCHES: u64 = 5;

fn word(decision: ComparedDecision) -> &'static str {
    if decision == ComparedDecision::Reject { "reject" } else { "accept" }
}

fn told(decision: ComparedDecision) -> String {
    match decision {
        ComparedDecision::Accept(Some(delay)) if delay > Span::ZERO => {
            format!("accept after {delay}")
        }
        ComparedDecision::Delay => "accept after a delay".to_owned(),
        _ => word(decision).to_owned(),
    }
}

fn mismatch(found: &Mismatch) -> Vec<Block> {
    let Mismatch { line, time, .. } = found;
    let mut text = format!(
        "{}:{line} at {}\nThe log says {}; the policy says {}.",
        found.file.display(),
        time.timestamp(),
        told(found.logged),
        told(found.simulated)
    );
    if let Some((limit, key, level)) = &found.state {
        text += &format!(
            "\nLimit {limit} was at {} for {key}, with room for {}.",
            events::state(*level),
            thousands(level.remaining)
        );
    }
    if found.history.is_empty() {
        return vec![Block::Text(text)];
    }
    let row = |charge: &EarlierCharge| {
        let logged = if charge.accepted { "accept" } else { "reject" };
        vec![
            charge.line.to_string(),
            logged.to_owned(),
            thousands(charge.cost.into()),
            (*time - charge.time).to_string(),
        ]
    };
    let history = Table::new(
        2,
        ["line", "logged", "cost", "this long before"],
        found.history.iter().map(row),
    );
    let title = format!(
        "The limit was charged for {}:",
        counted(found.history.len() as u64, "earlier request")
    );
    vec![Block::Text(text), history.shortened(HISTORY_AT_EACH_END).titled(title)]
}

pub fn blocks(found: &Verification) -> Vec<Block> {
    let (requests, logged) =
        (counted(found.requests, "request"), thousands(found.logged_rejections));
    if let Some((fewest, most)) = found.coarse {
        let simulated = if fewest == most {
            thousands(most)
        } else {
            format!("{} to {}", thousands(fewest), thousands(most))
        };
        return vec![
            Block::Text(format!("Of {requests}, the log has {logged} rejected, and the policy rejects {simulated}.")),
            Block::Text("Whole-second stamps cannot settle single decisions, so none was compared. Log milliseconds; for nginx:".to_owned()),
            Block::Code(format!("{TIMED_LOG_FORMAT}\naccess_log access.log timed;")),
            Block::Text("If these stamps are exact, add `spread = \"none\"`.".to_owned()),
        ];
    }
    let mut summary = format!(
        "{} in {requests}, of which the log has {logged} rejected.",
        counted(found.mismatches, "mismatch")
    );
    if found.too_close_to_call > 0 {
        summary += &format!(
            "\nToo close to call, within one tick of the log's clock: {}.",
            thousands(found.too_close_to_call)
        );
    }
    if found.mismatches > 0 && found.logged_rejections == 0 {
        summary += "\nIf the limiter rejects with another status than the policy's, give it with `reject_status = N`.";
    }
    if found.logged_rejections > 0
        && found.mismatches >= MANY_MISMATCHES.max(found.logged_rejections / 100)
    {
        summary += "\nThe limiter may follow another policy. To find it, run `ratesim identify` on the same log.";
    }
    [Block::Text(summary)].into_iter().chain(found.first_few.iter().flat_map(mismatch)).collect()
}

pub fn object(found: &Verification) -> Value {
    let delay = |decision| {
        if let ComparedDecision::Accept(delay) = decision {
            delay.map(|delay| json::number(delay.seconds()))
        } else {
            None
        }
    };
    let first = found.first_few.first().map(|first| {
        json!({
            "file": first.file.display().to_string(), "line": first.line, "time": json::unix_seconds(first.time),
            "logged": word(first.logged), "simulated": word(first.simulated),
            "logged_delay": delay(first.logged), "simulated_delay": delay(first.simulated),
        })
    });
    let mut object = json!({
        "format": json::FORMAT, "requests": found.requests, "mismatches": found.coarse.is_none().then_some(found.mismatches),
        "first_mismatch": first, "logged_rejections": found.logged_rejections, "too_close_to_call": found.too_close_to_call,
    });
    if let Some((low, high)) = found.coarse {
        object["simulated_rejections"] = json!({ "low": low, "high": high });
        object["log_format"] = json!(TIMED_LOG_FORMAT);
    }
    object
}

super::json::serialize_with!(Verification, object);

impl<'a> super::Report<'a> {
    /// The report of `verify`.
    pub fn verification(found: &'a Verification) -> Self {
        Self::new(move || blocks(found), move || object(found))
    }
}

impl Verification {
    /// The error to give when the log's stamps were too coarse to compare any decision.
    pub fn too_coarse(&self) -> Option<crate::model::Error> {
        let cure = format!(
            "log milliseconds, or say with `spread = \"none\"` that these are exact. For nginx:\n{TIMED_LOG_FORMAT}"
        );
        let error = crate::model::Error::new("whole-second stamps cannot settle single decisions");
        self.coarse.map(|_| error.help(cure))
    }
}
