//! Live mode: runs the clicks so far as a script, and reads each limit as it stands now.

use serde_json::{Value, json};
use toml::Table;

use super::editing::EditedText;
use super::protocol::LiveCall;
use super::script::{replays_a_log, scripted, time_of};
use super::story::{level_in_words, limit_in_words, story};
use super::workspace::Workspace;
use crate::engine::Record;
use crate::limiter::Gauge;
use crate::model::{Error, Instant, Span, Verdict};
use crate::scenario::Scenario;
use crate::study::{self, LevelProbe};

const MOST_POLICIES: usize = 12;
const MOST_LIMITS: usize = 12;

pub fn replay(workspace: &Workspace, call: &LiveCall) -> Result<Value, Error> {
    let text = EditedText::new(&call.text, &call.changes).text;
    // This reports a mistake at its line in the user's own text.
    workspace.draft(&text)?;
    let settings: Table = text.parse().map_err(Error::new)?;
    let as_text = |scenario: Table| {
        Ok::<_, Error>(workspace.draft(&scenario.to_string())?.to_toml(workspace.folder()))
    };
    // Groups that have not sent are kept, since a limit's filter may name them.
    let elapsed = time_of(call.now_ms);
    let never = elapsed.ceil(Span::SECOND) + Span::SECOND;
    let mut whole = scripted(&settings, &call.clicks, &call.path, Some(never));
    let scenario = workspace.build(&whole.to_string()).or_else(|error| {
        workspace.build(&text)?;
        let problem = "these policies cannot judge a request that is sent by hand";
        let cure = error.cure().unwrap_or("run the scenario with its own traffic");
        Err(Error::new(format!("{problem}: {}", error.message())).help(cure))
    })?;
    let senders_alone = as_text(scripted(&settings, &call.clicks, &call.path, None))?;
    let script = if workspace.build(&senders_alone).is_ok() {
        senders_alone
    } else {
        whole.insert("duration".to_owned(), never.to_string().into());
        as_text(whole)?
    };

    let limits = scenario.policies.iter().flat_map(|policy| &policy.rules.limits);
    let window = limits.filter_map(|limit| Some(limit.algorithm.rate()?.window())).max();
    let shown = (window.map_or(0.0, Span::seconds) * 1.5).ceil().clamp(10.0, 86_400.0);
    let view = View {
        scenario: &scenario,
        now: scenario.traffic.origin + elapsed,
        shown: Span::from_secs(shown as u64),
    };
    let cards = (0..scenario.policies.len().min(MOST_POLICIES)).map(|policy| view.card(policy));
    let groups = settings.get("traffic").and_then(toml::Value::as_table).into_iter().flatten();
    Ok(json!({
        "groups": scenario.traffic.groups.iter().map(|group| group.name.as_str()).collect::<Value>(),
        "has_path": groups.filter_map(|(_, group)| group.as_table()).any(replays_a_log),
        "span": shown,
        "cards": cards.collect::<Result<Value, _>>()?,
        "script": script,
    }))
}

/// The stretch of time that live mode shows, which ends now.
struct View<'a> {
    scenario: &'a Scenario,
    now: Instant,
    shown: Span,
}

impl View<'_> {
    fn seconds(&self, time: Instant) -> f64 {
        (time - self.scenario.traffic.origin).seconds()
    }

    fn card(&self, position: usize) -> Result<Value, Error> {
        let policy = &self.scenario.policies[position];
        let mut records = Vec::new();
        study::observe(self.scenario, position, &mut |record: &Record| records.push(*record))?;
        let sent = &records[..records.partition_point(|record| record.time <= self.now)];
        let is_accepted = |record: &Record| matches!(record.verdict, Verdict::Accept { .. });
        let mut meters = Vec::new();
        if let Some(followed) = sent.last().or(records.first()) {
            for limit in 0..policy.rules.limits.len().min(MOST_LIMITS) {
                meters.extend(self.meter(position, limit, followed, sent)?);
            }
        }
        let last = sent.last().map(|record| {
            let mut story = story(self.scenario, policy, record);
            if record.ending.is_some_and(|ending| ending.released > self.now) {
                story.status = "Waiting for the reply…".to_owned();
            }
            story
        });
        let recent = sent.iter().filter(|record| record.time + self.shown >= self.now);
        Ok(json!({
            "policy": policy.name,
            "accepted": sent.iter().filter(|record| is_accepted(record)).count(),
            "meters": meters,
            "marks": recent.map(|record| json!([self.seconds(record.time), is_accepted(record)])).collect::<Value>(),
            "last": last,
        }))
    }

    /// One limit's level for the key of `followed`. `None` if the limit does not apply to it.
    fn meter(
        &self,
        position: usize,
        limit: usize,
        followed: &Record,
        sent: &[Record],
    ) -> Result<Option<Value>, Error> {
        let (traffic, rules) = (&self.scenario.traffic, &self.scenario.policies[position].rules);
        let probe = LevelProbe { limit, attempt: followed.attempt, replica: followed.replica };
        let span = self.now.earlier_by(self.shown).max(traffic.origin)..=self.now;
        let times = sent.iter().map(|record| record.time);
        let curve = study::level_curve(self.scenario, position, probe, &span, times)?;
        let Some(&(_, level)) = curve.levels.last() else { return Ok(None) };

        let limit = &rules.limits[limit];
        let mut label = limit_in_words(limit);
        if traffic.groups.len() > 1 && !limit.key.fields().is_empty() {
            label += &format!(" for {}", limit.key.shown(&followed.attempt, &traffic.field_index));
        }
        if rules.replicas.views() > 1 {
            label += &format!(" on replica {}", followed.replica.0 + 1);
        }
        let window = limit.algorithm.rate().map(|rate| rate.window().seconds());
        let window_end = match (level.gauge, level.window_end) {
            (Gauge::Count, Some(end)) => Some(end),
            (Gauge::Count | Gauge::Estimate, _) => Some(self.now),
            _ => None,
        };
        let points =
            curve.levels.iter().map(|(time, level)| json!([self.seconds(*time), level.reading]));
        Ok(Some(json!({
            "label": label,
            "state": level_in_words(level),
            "capacity": level.capacity,
            "curve": points.collect::<Value>(),
            "edges": curve.window_edges.iter().map(|edge| self.seconds(*edge)).collect::<Value>(),
            "window_start": window.zip(window_end).map(|(window, end)| self.seconds(end) - window),
        })))
    }
}
