//! Joins the chunks of every file into one log.

mod checks;
mod finish;
mod order;
mod summary;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::cells::usual_spelling;
use super::chunk::{Chunk, Tally};
use super::column_facts::ColumnFacts;
use super::join::JoinTable;
use super::query::{ADDRESS, Query};
use super::recognise::FileFormat;
use super::records::{BLANK_COST, Records};
use super::reply::FileLine;
use super::skips::Skips;
use crate::model::{Column, Dictionary, Error, ErrorKind, Place, Span, Texts};

const MAX_RECORDS: usize = 1_000_000_000;

struct File {
    path: PathBuf,
    name: String,
    first_line: Place,
    facts: ColumnFacts,
    has_address_lists: bool,
    rows: Range<usize>,
    lines: u64,
    skips: Skips,
    resolution: Option<Span>,
    utc_offset: Option<i32>,
}

/// The records of all the files that have been read so far.
pub struct Merged<'a> {
    pub query: &'a Query<'a>,
    join: Option<&'a JoinTable>,
    records: Records,
    /// For each kept field.
    dictionaries: Vec<Dictionary>,
    files: Vec<File>,
    formats: IndexSet<String>,
    tally: Tally,
    is_behind_proxy: bool,
    /// Each row at which times start or stop being whole seconds, with whether they then are.
    coarse_runs: Vec<(usize, bool)>,
    next_block: usize,
    /// Chunks that are ahead of their turn, each with its thread.
    early: BTreeMap<usize, (usize, Chunk)>,
    /// By thread and field, our id for each of the thread's.
    renumbering: BTreeMap<(usize, usize), Vec<u32>>,
}

impl<'a> Merged<'a> {
    pub fn new(query: &'a Query, join: Option<&'a JoinTable>) -> Self {
        Self {
            query,
            join,
            records: Records { ids: vec![Vec::new(); query.fields.len()], ..Records::default() },
            dictionaries: vec![Dictionary::default(); query.fields.len()],
            files: Vec::new(),
            formats: IndexSet::new(),
            tally: Tally::default(),
            is_behind_proxy: false,
            coarse_runs: Vec::new(),
            next_block: 0,
            early: BTreeMap::new(),
            renumbering: BTreeMap::new(),
        }
    }

    pub fn begin_file(&mut self, path: &Path, name: &str, first_line: Place, format: &FileFormat) {
        self.formats.insert(format.name.clone());
        self.is_behind_proxy |= format.is_behind_proxy;
        (self.next_block, self.renumbering) = (0, BTreeMap::new());
        self.files.push(File {
            path: path.to_owned(),
            name: name.to_owned(),
            first_line,
            facts: format.plan.facts.clone(),
            has_address_lists: false,
            rows: self.records.times.len()..self.records.times.len(),
            lines: 0,
            skips: Skips::default(),
            resolution: None,
            utc_offset: None,
        });
    }

    pub fn add(&mut self, block: usize, thread: usize, chunk: Chunk) -> Result<(), Error> {
        self.early.insert(block, (thread, chunk));
        while let Some((thread, chunk)) = self.early.remove(&self.next_block) {
            self.append(thread, chunk);
            self.next_block += 1;
        }
        if self.records.times.len() > MAX_RECORDS {
            let problem = "the logs have more than the limit of a billion records";
            return Err(Error::of(ErrorKind::TooLarge, problem).help("give fewer files"));
        }
        Ok(())
    }

    fn append(&mut self, thread: usize, chunk: Chunk) {
        for (position, (ids, texts)) in chunk.records.ids.iter().zip(chunk.new_texts).enumerate() {
            self.append_ids(thread, position, ids, &texts);
        }
        let (index, first_row) = (self.files.len() - 1, self.records.times.len());
        let (file, records) = (&mut self.files[index], &mut self.records);
        if !chunk.records.costs.is_empty() {
            records.costs.resize(first_row, BLANK_COST);
            records.costs.extend(chunk.records.costs);
        }
        records.times.extend(chunk.records.times);
        records.durations.extend(chunk.records.durations);
        records.replies.extend(chunk.records.replies);
        let in_file = |at: FileLine| FileLine { file: index as u32, line: file.lines + at.line };
        records.lines.extend(chunk.records.lines.into_iter().map(in_file));
        let runs = chunk.coarse_runs.into_iter();
        self.coarse_runs.extend(runs.map(|(row, is_coarse)| (first_row + row, is_coarse)));

        file.skips.absorb(chunk.skips, file.lines);
        file.rows.end = records.times.len();
        file.lines += chunk.lines;
        file.resolution = file.resolution.into_iter().chain(chunk.resolution).min();
        file.utc_offset = file.utc_offset.or(chunk.utc_offset);
        file.has_address_lists |= chunk.tally.has_address_lists;
        chunk.late_facts.into_iter().for_each(|facts| file.facts.absorb(facts));
        self.tally.refused += chunk.tally.refused;
        self.tally.failed_logins += chunk.tally.failed_logins;
        self.tally.partial_costs += chunk.tally.partial_costs;
        self.tally.has_address_lists |= chunk.tally.has_address_lists;
        self.tally.has_forwarded_for |= chunk.tally.has_forwarded_for;
    }

    /// Numbers values in the order of rows, so that no id depends on where the blocks were cut.
    fn append_ids(&mut self, thread: usize, position: usize, ids: &[u32], new_texts: &Texts) {
        let ours = self.renumbering.entry((thread, position)).or_default();
        if new_texts.len() + ours.len() == 0 {
            return;
        }
        let (known, dictionary) = (ours.len(), &mut self.dictionaries[position]);
        ours.resize(known + new_texts.len(), Column::ABSENT);
        let mut intern = |id: usize| {
            let text = new_texts.get(id - known);
            let usual = if position == ADDRESS { usual_spelling(text) } else { None };
            dictionary.intern(usual.as_deref().unwrap_or(text))
        };
        let column = &mut self.records.ids[position];
        column.resize(self.records.times.len(), Column::ABSENT);
        column.extend(ids.iter().map(|&id| {
            let Some(ours) = ours.get_mut(id as usize) else { return Column::ABSENT };
            if *ours == Column::ABSENT {
                *ours = intern(id as usize);
            }
            *ours
        }));
    }
}
