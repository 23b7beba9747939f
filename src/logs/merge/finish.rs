//! Turns the records that were read into a [`Log`].

use std::collections::BTreeMap;
use std::sync::Arc;

use super::summary::Findings;
use super::{Merged, order};
use crate::logs::column_facts::ColumnFacts;
use crate::logs::query::ACCOUNT;
use crate::logs::records::{BLANK_COST, Records};
use crate::logs::reply::RecordLines;
use crate::logs::{Decisions, Log};
use crate::model::{Column, Error, Field};

impl Merged<'_> {
    pub fn finish(mut self) -> Result<Log, Error> {
        self.check()?;
        let mut facts = ColumnFacts::default();
        let with_rows = self.files.iter().filter(|file| !file.rows.is_empty());
        with_rows.for_each(|file| facts.absorb(file.facts.clone()));
        let mut findings = Findings { blank_costs: self.fill_blank_costs(), ..Findings::default() };
        self.mark_exact_times();
        let kept = order::plausible_times(&self.records.times);
        if let Some(kept) = &kept {
            findings.strays.extend(self.records.times.iter().filter(|time| !kept.contains(time)));
        }
        self.check_strays(&findings.strays)?;
        let files = self.files.iter().map(|file| file.rows.clone());
        order::put_in_order(&mut self.records, &mut self.dictionaries, files, kept);

        let mut columns = self.take_columns(&facts);
        if let Some(join) = self.join {
            let keys = match join.key {
                Field::Client => clients(&columns, self.records.times.len()),
                _ => columns.get(&join.key).cloned().unwrap_or_default(),
            };
            findings.joined = join.apply(&keys, &mut columns);
            self.check_join(join, &keys, findings.joined, &facts)?;
        }
        let clients = clients(&columns, self.records.times.len());
        let summary = self.summary(&facts, &columns, &findings);
        let blank_costs = self.blank_costs_error(findings.blank_costs, &facts);
        let Records { times, costs, durations, replies, lines, is_exact, .. } = self.records;
        let files = self.files.into_iter().map(|file| file.path).collect();
        let lines = Arc::new(RecordLines { files, lines });
        Ok(Log {
            has_nameless: clients.ids.contains(&Column::ABSENT),
            costs: (!costs.is_empty()).then_some(costs),
            durations: (facts.has_durations && !durations.is_empty()).then_some(durations),
            is_exact: (!is_exact.is_empty()).then_some(is_exact),
            decisions: self.query.wanted.decisions.then(|| Decisions {
                replies,
                in_decision_order: !facts.is_servers_log,
                are_stamped_at_the_end: facts.is_stamped_at_the_end,
                lines: lines.clone(),
            }),
            column_names: (self.query.fields.iter().cloned().zip(facts.fields))
                .filter_map(|(field, names)| Some((field, names.into_iter().next()?)))
                .collect(),
            times,
            clients,
            columns,
            blank_costs,
            lines,
            summary,
        })
    }

    /// Returns how many there were.
    fn fill_blank_costs(&mut self) -> u64 {
        let (costs, rows) = (&mut self.records.costs, self.records.times.len());
        if costs.is_empty() {
            return 0;
        }
        costs.resize(rows, BLANK_COST);
        let mut blanks = 0;
        for cost in costs.iter_mut().filter(|cost| **cost == BLANK_COST) {
            *cost = self.query.settings.blank_cost.unwrap_or(1);
            blanks += 1;
        }
        blanks
    }

    fn mark_exact_times(&mut self) {
        self.coarse_runs.dedup_by_key(|(_, is_coarse)| *is_coarse);
        if self.coarse_runs.len() < 2 {
            return;
        }
        let ends = self.coarse_runs[1..].iter().map(|(row, _)| *row);
        for ((_, is_coarse), end) in
            self.coarse_runs.iter().zip(ends.chain([self.records.times.len()]))
        {
            self.records.is_exact.resize(end, !is_coarse);
        }
    }

    fn take_columns(&mut self, facts: &ColumnFacts) -> BTreeMap<Field, Column> {
        let mut columns = BTreeMap::new();
        let parts = self.records.ids.drain(..).zip(self.dictionaries.drain(..));
        for ((field, sources), (mut ids, mut dictionary)) in
            self.query.fields.iter().zip(&facts.fields).zip(parts)
        {
            if dictionary.len() > 0
                || self.query.wanted.fields.contains(field) && !sources.is_empty()
            {
                ids.resize(self.records.times.len(), Column::ABSENT);
                let accounts = &facts.fields[ACCOUNT];
                dictionary.may_hold_keys =
                    facts.accounts_may_be_keys && !sources.is_disjoint(accounts);
                columns.insert(
                    field.clone(),
                    Column { ids: Arc::new(ids), dictionary: Arc::new(dictionary) },
                );
            }
        }
        columns
    }
}

/// Each record's account, or else its address.
fn clients(columns: &BTreeMap<Field, Column>, rows: usize) -> Column {
    let accounts = columns.get(&Field::Account).filter(|accounts| accounts.dictionary.len() > 0);
    match (accounts, columns.get(&Field::Ip)) {
        (Some(accounts), Some(addresses)) => accounts.or(addresses),
        (Some(only), None) | (None, Some(only)) => only.clone(),
        (None, None) => Column { ids: Arc::new(vec![Column::ABSENT; rows]), ..Column::default() },
    }
}
