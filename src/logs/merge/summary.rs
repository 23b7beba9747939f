//! Says what was read, and what may make the results mislead.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::Merged;
use crate::logs::LogSummary;
use crate::logs::column_facts::ColumnFacts;
use crate::logs::query::{ACCOUNT, ADDRESS};
use crate::logs::skips::SKIPS_SHOWN;
use crate::model::{Column, Field, Instant, Span, Warning, WarningKind, counted, thousands};

/// What came to light after the last record was read.
#[derive(Default)]
pub struct Findings {
    pub blank_costs: u64,
    /// The times of the records that were left out for being far from all the others.
    pub strays: Vec<Instant>,
    /// How many records matched a row of the join table.
    pub joined: u64,
}

pub fn quoted<'a>(names: impl IntoIterator<Item = &'a String>, joint: &str) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(joint)
}

impl Merged<'_> {
    pub(super) fn summary(
        &self,
        facts: &ColumnFacts,
        columns: &BTreeMap<Field, Column>,
        findings: &Findings,
    ) -> LogSummary {
        let (times, files) = (&self.records.times, || self.files.iter());
        let has_coarse = self.coarse_runs.iter().any(|(_, is_coarse)| *is_coarse);
        let coarsest = files().filter_map(|file| file.resolution).max().filter(|_| !has_coarse);
        LogSummary {
            format: Vec::from_iter(self.formats.iter().cloned()).join(", "),
            records: times.len() as u64,
            skipped: files().map(|file| file.skips.unreadable).sum::<u64>()
                + findings.strays.len() as u64,
            ignored: files().map(|file| file.skips.ignored).sum(),
            refused: self.tally.refused,
            first: times[0],
            last: times[times.len() - 1],
            resolution: coarsest.unwrap_or(Span::SECOND),
            utc_offset: files().find_map(|file| file.utc_offset).unwrap_or(0),
            available: facts.available.iter().cloned().collect(),
            is_behind_proxy: self.is_behind_proxy,
            notes: self.notes(facts, columns, findings),
            warnings: self.warnings(facts, findings),
        }
    }

    /// The columns that gave the time, the client and the path.
    fn reading(&self, facts: &ColumnFacts, columns: &BTreeMap<Field, Column>) -> String {
        let has = |field| columns.get(&field).is_some_and(|column| column.dictionary.len() > 0);
        let best = |names: &IndexSet<String>| quoted(names.first(), "");
        let address = match self.query.settings.forwarded_for {
            Some(count) => {
                let list = facts.forwarded_for.first().or(facts.fields[ADDRESS].first());
                format!("address {count} from the right in {}", quoted(list, ""))
            }
            None if self.tally.has_address_lists => {
                format!("the last address in {}", best(&facts.fields[ADDRESS]))
            }
            None => best(&facts.fields[ADDRESS]),
        };
        let account = match self.join.filter(|join| join.gives(&Field::Account)) {
            Some(join) => format!("the account in `{}`", join.name),
            None => best(&facts.fields[ACCOUNT]),
        };
        let client = match (has(Field::Account), has(Field::Ip)) {
            (true, true) => format!("{account}, or else {address}"),
            (true, false) => account,
            (false, true) => address,
            (false, false) => "none".to_owned(),
        };
        let time = Vec::from_iter(facts.time.iter().cloned()).join(", or ");
        let path =
            if facts.path.is_empty() { "none".to_owned() } else { quoted(&facts.path, " or ") };
        let mut reading = format!("time: {time}; client: {client}; path: {path}");
        if !self.records.costs.is_empty() {
            reading += &format!("; cost: {}", quoted(&facts.costs, " + "));
        }
        reading
    }

    fn notes(
        &self,
        facts: &ColumnFacts,
        columns: &BTreeMap<Field, Column>,
        findings: &Findings,
    ) -> Vec<String> {
        let skips = self.files.iter().flat_map(|file| {
            let skips = file.skips.first.iter();
            skips.map(move |skip| format!("skipped {}:{}: {}", file.name, skip.line, skip.why))
        });
        let mut notes = vec![self.reading(facts, columns)];
        notes.extend(skips.take(SKIPS_SHOWN));
        if self.tally.failed_logins > 0 {
            let requests = counted(self.tally.failed_logins, "request");
            notes.push(format!(
                "the user name of {requests} is not an account, because the login failed"
            ));
        }
        if !self.records.is_exact.is_empty() {
            let coarse = self.records.is_exact.iter().filter(|is_exact| !**is_exact).count();
            let records = counted(coarse as u64, "record");
            notes.push(format!(
                "the timestamps of {records} are whole seconds, and the others are exact"
            ));
        }
        notes.extend(self.join.map(|join| {
            let (joined, all) =
                (thousands(findings.joined), counted(self.records.times.len() as u64, "record"));
            format!("`{}` has a row for {joined} of {all}, by `{}`", join.name, join.key)
        }));
        notes
    }

    fn warnings(&self, facts: &ColumnFacts, findings: &Findings) -> Vec<Warning> {
        let mut messages = Vec::new();
        if let Some(stray) = findings.strays.first() {
            messages.push(format!(
                "left out {} dated more than a year away from the rest of the log, such as {:.0}",
                counted(findings.strays.len() as u64, "record"),
                stray.timestamp()
            ));
        }
        for (name, has_unit) in &facts.unused_durations {
            let unit = if *has_unit { "" } else { " and `duration_unit = \"UNIT\"` (s, ms or us)" };
            let column = match name.parse::<u8>() {
                Ok(position) => format!("appended field {position}"),
                Err(_) => format!("`{name}`"),
            };
            messages.push(format!(
                "{column} may be a duration, and was not taken off the time; if the time is when the reply ended, add `field.duration = \"{name}\"`{unit}"
            ));
        }
        messages.extend(facts.doubtful_durations.iter().map(|name| {
            format!("`{name}` has only whole numbers, and was read as seconds; give its unit, as in `duration_unit = \"ms\"`")
        }));
        if findings.blank_costs > 0 && self.query.settings.blank_cost.is_none() {
            messages.push(format!(
                "the cost is blank in {}, so each counts as 1; `blank_cost = N` gives another value",
                counted(findings.blank_costs, "record")
            ));
        }
        if self.tally.partial_costs > 0 {
            let records = counted(self.tally.partial_costs, "record");
            messages.push(format!("part of the cost is blank in {records}, and counts as 0"));
        }
        messages.into_iter().map(|message| Warning::new(WarningKind::Log, message)).collect()
    }
}
