//! One attempt told in full, as a row of the events file.

use std::borrow::Cow;
use std::io::{self, Write};

use super::csv::inert;
use super::event::Event;
use crate::engine::{Policy, Record};
use crate::limiter::{Gauge, Level};
use crate::model::{Counts, Meter, Span, Verdict};
use crate::policy::wire_headers;
use crate::scenario::Scenario;
use crate::study::observe_with_tiers;
use crate::traffic::Traffic;

const COLUMNS: [&str; 22] = [
    "time", "policy", "group", "client", "key", "request", "attempt", "cost", "decision", "status",
    "limit", "reason", "state", "delay", "replica", "headers", "path", "method", "file", "line",
    "tier", "costs",
];

pub fn gauge_name(gauge: Gauge) -> &'static str {
    match gauge {
        Gauge::Count => "count",
        Gauge::Estimate => "estimate",
        Gauge::Tokens => "tokens",
        Gauge::Queue => "backlog",
        Gauge::InFlight => "in flight",
        Gauge::Balance => "balance",
    }
}

fn write_state(text: &mut String, level: Level) {
    // Rounding down keeps 0.9996 tokens from looking like enough.
    let thousandths = (level.reading.max(0.0) * 1e3 + 1e-6) as u64;
    text.extend([gauge_name(level.gauge), " "]);
    Span::from_nanos(thousandths.saturating_mul(1_000_000)).write_seconds(text);
    text.extend([" of ", itoa::Buffer::new().format(level.capacity)]);
}

pub fn state(level: Level) -> String {
    let mut text = String::new();
    write_state(&mut text, level);
    text
}

/// Writes a CSV row for each attempt of a scenario's first run.
pub struct EventWriter<W: Write> {
    writer: csv::Writer<W>,
    row: csv::ByteRecord,
    text: String,
    /// The named costs that the scenario reads.
    costs: Vec<(String, Meter)>,
}

impl<W: Write> EventWriter<W> {
    /// Writes the header.
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
        writer.write_record(COLUMNS)?;
        Ok(Self { writer, row: csv::ByteRecord::new(), text: String::new(), costs: Vec::new() })
    }

    /// Runs each policy again and writes its attempts, with `label` after the policy's name.
    /// If a run fails, the I/O error holds its [`Error`](crate::Error).
    pub fn write(&mut self, scenario: &Scenario, label: &str) -> io::Result<()> {
        let (traffic, seeds) = (&scenario.traffic, scenario.first_run_seeds());
        let meter =
            |name: &String| traffic.costs(&seeds).meter(&Counts::Named([name.clone()].into()));
        self.costs = traffic.cost_table.keys().map(|name| (name.clone(), meter(name))).collect();
        for (position, policy) in scenario.policies.iter().enumerate() {
            let name = inert(format!("{} {label}", policy.name).trim_end()).into_owned();
            let mut written = Ok(());
            let observed = observe_with_tiers(scenario, position, &mut |record| {
                if written.is_ok() {
                    written = self.write_row(&scenario.traffic, policy, &name, record);
                }
            });
            written?;
            observed.map_err(io::Error::other)?;
        }
        Ok(())
    }

    /// `name` is the policy's, already made inert.
    fn write_row(
        &mut self,
        traffic: &Traffic,
        policy: &Policy,
        name: &str,
        record: &Record,
    ) -> io::Result<()> {
        let Self { writer, row, text, costs } = self;
        let (Record { attempt, reply, .. }, event) = (record, Event::new(traffic, policy, record));
        let group = &traffic.groups[attempt.request.group.index()];
        let rules = record.tier.map_or(&policy.rules, |tier| &policy.tiers[tier].rules);
        let limit = reply.described.map(|(limit, _)| &rules.limits[limit]);
        let (decision, delay) = match record.verdict {
            Verdict::Accept { delay } => ("accept", Some(delay)),
            Verdict::Reject { .. } => ("reject", None),
        };
        row.clear();
        let mut add = |write: &dyn Fn(&mut String)| {
            text.clear();
            write(text);
            row.push_field(text.as_bytes());
        };
        let count =
            |text: &mut String, count: u64| text.push_str(itoa::Buffer::new().format(count));
        let named = |text: &mut String, name: &str| text.push_str(&inert(name));
        add(&|text| (record.time - traffic.origin).write_seconds(text));
        add(&|text| text.push_str(name));
        add(&|text| named(text, event.group));
        add(&|text| named(text, &event.client));
        add(&|text| {
            limit
                .iter()
                .for_each(|limit| named(text, &limit.key.shown(attempt, &traffic.field_index)))
        });
        add(&|text| count(text, event.request));
        add(&|text| count(text, event.attempt.into()));
        add(&|text| count(text, attempt.request.cost.into()));
        add(&|text| text.push_str(decision));
        add(&|text| event.status.into_iter().for_each(|status| count(text, status.into())));
        add(&|text| event.limit.iter().for_each(|limit| named(text, limit)));
        add(&|text| text.push_str(event.reason));
        add(&|text| reply.described.iter().for_each(|(_, level)| write_state(text, *level)));
        add(&|text| delay.iter().for_each(|delay| delay.write_seconds(text)));
        add(&|text| count(text, u64::from(record.replica.0) + 1));
        add(&|text| {
            for (name, value) in wire_headers(rules, reply, record.replied) {
                text.extend([if text.is_empty() { "" } else { " | " }, name, ": ", &value]);
            }
            if let Cow::Owned(harmless) = inert(text) {
                *text = harmless;
            }
        });
        let place = group.log.as_ref().and_then(|log| log.line(attempt.request.row as usize));
        add(&|text| named(text, &event.path));
        add(&|text| named(text, &group.method_of(&attempt.request)));
        add(&|text| place.iter().for_each(|(file, _)| named(text, &file.to_string_lossy())));
        add(&|text| place.iter().for_each(|(_, line)| count(text, *line)));
        add(&|text| event.tier.iter().for_each(|tier| named(text, tier)));
        add(&|text| {
            for (name, meter) in costs.iter() {
                text.extend([if text.is_empty() { "" } else { " " }, &inert(name), "="]);
                count(text, meter.of(attempt));
            }
        });
        // The plain conversion hides the cause's kind, and a closed pipe must be told from a full disk.
        writer.write_byte_record(row).map_err(|fault| match fault.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), fault),
            _ => fault.into(),
        })
    }

    /// Writes what is still buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
