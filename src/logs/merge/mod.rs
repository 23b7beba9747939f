//! Joins the chunks of every file into one log.

mod checks;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::chunk::{ADDRESS, Chunk, Records, SKIPS_SHOWN, Skip};
use super::formats::Format;
use super::layout::{Layout, listed};
use super::order::put_in_order;

use super::{Decisions, Log, LogSettings, LogSummary, LoggedReply, Wanted};
use crate::model::{Column, Dictionary, Error, Field, Place, Span};

const MAX_RECORDS: usize = 1_000_000_000;

pub struct FileFacts<'a> {
    pub path: &'a Path,
    pub name: &'a str,
    pub format: Format,
    pub columns: &'a [String],
    pub layout: &'a Layout,
    pub first_line: Place,
}

struct File {
    path: PathBuf,
    name: String,
    first_line: Place,
    columns: String,
    /// For each kept field.
    has_field: Vec<bool>,
    cost_columns: Vec<String>,
    can_forward: bool,
    rows: Range<usize>,
    lines: u64,
    skipped: u64,
    first_skips: Vec<Skip>,
    resolution: Option<Span>,
}

pub struct Merged<'a> {
    pub settings: &'a LogSettings,
    pub wanted: &'a Wanted,
    /// Those that are kept. The address and the account come first.
    pub fields: Vec<Field>,
    records: Records,
    dictionaries: Vec<Dictionary>,
    files: Vec<File>,
    formats: IndexSet<String>,
    notes: IndexSet<String>,
    in_decision_order: bool,
    are_stamped_at_the_end: bool,
    has_forwarded_for: bool,
    costs_seen: u64,
    next_block: usize,
    /// Chunks that are ahead of their turn, each with its thread.
    early: BTreeMap<usize, (usize, Chunk)>,
    /// By thread and field: our id for each of the thread's.
    renumbering: BTreeMap<(usize, usize), Vec<u32>>,
}

impl<'a> Merged<'a> {
    pub fn new(settings: &'a LogSettings, wanted: &'a Wanted) -> Self {
        let others = wanted
            .fields
            .iter()
            .filter(|field| !matches!(field, Field::Ip | Field::Account | Field::Client));
        let fields: Vec<_> =
            [Field::Ip, Field::Account].into_iter().chain(others.cloned()).collect();
        Self {
            settings,
            wanted,
            records: Records { ids: vec![Vec::new(); fields.len()], ..Records::default() },
            dictionaries: vec![Dictionary::default(); fields.len()],
            fields,
            files: Vec::new(),
            formats: IndexSet::new(),
            notes: IndexSet::new(),
            in_decision_order: true,
            are_stamped_at_the_end: false,
            has_forwarded_for: false,
            costs_seen: 0,
            next_block: 0,
            early: BTreeMap::new(),
            renumbering: BTreeMap::new(),
        }
    }

    pub fn begin_file(&mut self, facts: FileFacts) -> Result<(), Error> {
        let FileFacts { layout, columns, .. } = facts;
        if self.wanted.decisions && layout.decision.or(layout.status).is_none() {
            let error = Error::new("this log has no decisions or statuses").at(facts.first_line);
            return Err(
                error.help("name their column with --field decision=NAME or --field status=NAME")
            );
        }
        self.formats.insert(facts.format.name.to_owned());
        self.notes.extend(layout.duration.map(|duration| {
            format!("a request arrives at `{}` less `{}`", columns[layout.time], columns[duration])
        }));
        self.in_decision_order &=
            layout.decision.is_some() && !layout.decides_as_nginx && layout.duration.is_none();
        self.are_stamped_at_the_end |= columns[layout.time] == "msec" && layout.duration.is_none();
        (self.next_block, self.renumbering) = (0, BTreeMap::new());
        self.files.push(File {
            path: facts.path.to_owned(),
            name: facts.name.to_owned(),
            first_line: facts.first_line,
            columns: listed(columns),
            has_field: self
                .fields
                .iter()
                .enumerate()
                .map(|(position, field)| layout.has(position, field))
                .collect(),
            cost_columns: layout.costs.iter().map(|column| columns[*column].clone()).collect(),
            can_forward: layout.forwarded_for.is_some(),
            rows: self.records.times.len()..self.records.times.len(),
            lines: 0,
            skipped: 0,
            first_skips: Vec::new(),
            resolution: None,
        });
        Ok(())
    }

    pub fn add(&mut self, block: usize, thread: usize, chunk: Chunk) -> Result<(), Error> {
        self.early.insert(block, (thread, chunk));
        while let Some((thread, chunk)) = self.early.remove(&self.next_block) {
            self.append(thread, chunk);
            self.next_block += 1;
        }
        if self.records.times.len() > MAX_RECORDS {
            return Err(Error::new("the logs have more than the limit of a billion records")
                .help("give fewer files"));
        }
        Ok(())
    }

    fn append(&mut self, thread: usize, chunk: Chunk) {
        let index = self.files.len() - 1;
        let (file, records) = (&mut self.files[index], &mut self.records);
        for (position, (ids, texts)) in chunk.records.ids.iter().zip(chunk.new_texts).enumerate() {
            let (dictionary, ours) = (
                &mut self.dictionaries[position],
                self.renumbering.entry((thread, position)).or_default(),
            );
            if texts.len() + ours.len() == 0 {
                continue;
            }
            // Numbering in the order of rows makes no id depend on where the blocks were cut.
            let known = ours.len();
            ours.resize(known + texts.len(), Column::ABSENT);
            let mut intern = |id: usize| {
                let (text, is_address) = (texts.get(id - known), position == ADDRESS);
                dictionary.intern(
                    is_address.then(|| usual_spelling(text)).flatten().as_deref().unwrap_or(text),
                )
            };
            records.ids[position].resize(records.times.len(), Column::ABSENT);
            records.ids[position].extend(ids.iter().map(|&id| {
                let Some(ours) = ours.get_mut(id as usize) else { return Column::ABSENT };
                if *ours == Column::ABSENT {
                    *ours = intern(id as usize);
                }
                *ours
            }));
        }
        records.times.extend(chunk.records.times);
        records.costs.extend(chunk.records.costs);
        let in_file = |reply: LoggedReply| LoggedReply {
            file: index as u32,
            line: file.lines + reply.line,
            ..reply
        };
        records.replies.extend(chunk.records.replies.into_iter().map(in_file));
        let skips =
            chunk.first_skips.into_iter().map(|skip| Skip { line: file.lines + skip.line, ..skip });
        file.first_skips.extend(skips.take(SKIPS_SHOWN - file.first_skips.len()));
        file.rows.end = records.times.len();
        file.lines += chunk.lines;
        file.skipped += chunk.skipped;
        file.resolution = file.resolution.into_iter().chain(chunk.resolution).min();
        file.can_forward |= chunk.has_address_lists;
        self.has_forwarded_for |= chunk.has_address_lists || chunk.has_forwarded_for;
        self.costs_seen |= chunk.costs_seen;
        if chunk.has_address_lists && self.settings.forwarded_for.is_none() {
            self.notes.insert("where the client is a list, it is the first address; --forwarded-for N takes the Nth from the right".to_owned());
        }
    }

    pub fn finish(mut self) -> Result<Log, Error> {
        self.check_skips()?;
        if self.records.times.is_empty() {
            let names: Vec<_> =
                self.settings.files.iter().map(|file| format!("`{}`", file.display())).collect();
            return Err(Error::new(format!("there are no requests in {}", names.join(", ")))
                .help("check that it is an access log, and not empty"));
        }
        self.check_fields()?;
        if self.costs_seen == 0 {
            self.records.costs = Vec::new();
        }
        let resolutions = || self.files.iter().filter_map(|file| file.resolution);
        let resolution = resolutions().max().unwrap_or(Span::SECOND);
        if resolution == Span::SECOND && resolutions().any(|other| other < resolution) {
            self.records.times.iter_mut().for_each(|time| *time = time.floor(resolution));
            self.notes.insert(
                "some files have whole-second stamps, so all are read to the second".to_owned(),
            );
        }
        put_in_order(
            &mut self.records,
            &mut self.dictionaries,
            self.files.iter().map(|file| file.rows.clone()),
        );
        let Records { times, ids, costs, replies } = self.records;
        let column = |(mut ids, dictionary): (Vec<u32>, Dictionary)| {
            ids.resize(times.len(), Column::ABSENT);
            Column { ids: Arc::new(ids), dictionary: Arc::new(dictionary) }
        };
        let mut columns = BTreeMap::new();
        for (position, (field, parts)) in
            self.fields.into_iter().zip(ids.into_iter().zip(self.dictionaries)).enumerate()
        {
            let is_expected = self.wanted.fields.contains(&field)
                && self.files.iter().any(|file| file.has_field[position]);
            if parts.1.len() > 0 || is_expected {
                columns.insert(field, column(parts));
            }
        }
        let clients = match (
            columns.get(&Field::Account).filter(|accounts| accounts.dictionary.len() > 0),
            columns.get(&Field::Ip),
        ) {
            (Some(accounts), Some(addresses)) => either(accounts, addresses),
            (Some(only), None) | (None, Some(only)) => only.clone(),
            (None, None) => column(Default::default()),
        };
        let skips = self.files.iter().flat_map(|file| {
            file.first_skips
                .iter()
                .map(move |skip| format!("skipped {}:{}: {}", file.name, skip.line, skip.why))
        });
        let summary = LogSummary {
            format: Vec::from_iter(self.formats).join(", "),
            records: times.len() as u64,
            skipped: self.files.iter().map(|file| file.skipped).sum(),
            first: times[0],
            last: times[times.len() - 1],
            resolution,
            notes: skips.take(SKIPS_SHOWN).chain(self.notes).collect(),
        };
        let files = self.files.into_iter().map(|file| file.path).collect();
        let decisions = self.wanted.decisions.then_some(Decisions {
            replies,
            in_decision_order: self.in_decision_order,
            are_stamped_at_the_end: self.are_stamped_at_the_end,
            files,
        });
        Ok(Log {
            times,
            has_nameless: clients.ids.contains(&Column::ABSENT),
            clients,
            columns,
            costs: (!costs.is_empty()).then_some(costs),
            durations: None,
            decisions,
            summary,
        })
    }
}

/// An IPv6 address can be written in many ways.
fn usual_spelling(address: &str) -> Option<String> {
    let parsed: IpAddr = address.contains(':').then(|| address.parse().ok())??;
    Some(parsed.to_canonical().to_string())
}

/// The first column where it has a value, and else the second.
fn either(first: &Column, second: &Column) -> Column {
    let mut dictionary = Dictionary::default();
    let mut known = [first, second].map(|column| vec![None; column.dictionary.len() as usize]);
    let ids = (0..first.ids.len()).map(|row| {
        let (column, known) = [first, second]
            .into_iter()
            .zip(&mut known)
            .find(|(column, _)| column.ids[row] != Column::ABSENT)?;
        let id = column.ids[row];
        Some(
            *known[id as usize]
                .get_or_insert_with(|| dictionary.intern(column.dictionary.text(id))),
        )
    });
    Column {
        ids: Arc::new(ids.map(|id| id.unwrap_or(Column::ABSENT)).collect()),
        dictionary: Arc::new(dictionary),
    }
}
