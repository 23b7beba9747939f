//! All the stick tables of a configuration, and the keys by which rules use them.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::term::CounterTest;

use super::rules::Rule;
use super::sample::{RequestSample, SampleKind};
use super::table::{Bound, DeclaredTable, KeyType};
use crate::import::http_text::address;
use crate::import::probe::{Condition, RequestProbe};
use crate::import::routing::{DeclaredLimit, RouteBuilder, zone_name};
use crate::import::{Excerpt, Remark};
use crate::limiter::HaproxyTable;
use crate::model::did_you_mean;

const MODELLED: &str = "http_req_rate http_req_cnt http_err_rate http_err_cnt conn_rate conn_cnt \
    sess_rate sess_cnt gpc0 gpc1 gpc0_rate gpc1_rate gpt0";

/// The entry of one key in one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tracked {
    pub table: usize,
    pub key: usize,
}

/// The tables, and what was learned about them while following the rules.
#[derive(Default)]
pub struct Tables {
    pub all: Vec<DeclaredTable>,
    /// For each table, what it stores and the simulation leaves out.
    omitted: Vec<Vec<String>>,
    keys: IndexMap<usize, TableKey>,
    /// The tables on which some denial depends.
    pub denying: BTreeSet<usize>,
    /// Where each counter test is that some request comes to with its counter set.
    pub read: IndexSet<Excerpt>,
    pub left_out: IndexSet<Remark>,
    /// The first rule that tests a counter only when a connection opens.
    pub per_connection: Option<Excerpt>,
}

struct TableKey {
    table: usize,
    sample: RequestSample,
    is_present: Condition,
}

impl Tables {
    /// `tested` has the names of the counters that any rule reads.
    pub fn new(mut all: Vec<DeclaredTable>, tested: &BTreeSet<&str>) -> Self {
        let omit = |table: &mut DeclaredTable| {
            let mut room = 0..HaproxyTable::MAX_COUNTERS;
            let omitted = table.counters.extract_if(.., |counter| {
                let is_modelled = MODELLED.split_whitespace().any(|name| name == counter.name);
                !(is_modelled && tested.contains(counter.name.as_str()) && room.next().is_some())
            });
            omitted.map(|counter| counter.name).collect()
        };
        Self { omitted: all.iter_mut().map(omit).collect(), all, ..Self::default() }
    }

    pub fn entry(
        &mut self,
        name: &str,
        sample: &RequestSample,
        at: &Excerpt,
        builder: &mut RouteBuilder,
    ) -> Result<Tracked, Remark> {
        let table = self.all.iter().position(|table| table.name == name).ok_or_else(|| {
            let cure = match self.all.len() {
                0 => "give the folder that has all of the configuration's files".to_owned(),
                _ => did_you_mean(name, self.all.iter().map(|table| &table.name)),
            };
            at.remark(format!("there is no stick table in `{name}`"), cure)
        })?;
        let is_same = |own: &TableKey| own.table == table && own.sample.name == sample.name;
        if let Some((&key, _)) = self.keys.iter().find(|(_, own)| is_same(own)) {
            return Ok(Tracked { table, key });
        }
        let (key_type, kind, is_source) =
            (self.all[table].key_type, sample.kind, sample.name == "src");
        let text = sample.last().map(move |value| {
            let value = value?;
            // A scenario may give its clients names in place of addresses.
            let is_name = is_source && address(&value).is_none();
            let is_binary = kind == SampleKind::Address && matches!(key_type, KeyType::Text(_));
            if kind == SampleKind::Hash || is_name || is_binary {
                Some(value)
            } else {
                key_type.key(value)
            }
        });
        let is_always_there =
            is_source || sample.name.starts_with("base32") || sample.name.starts_with("url32");
        let is_present = if is_always_there && key_type != KeyType::Ipv4 {
            RequestProbe::constant(true)
        } else {
            text.clone().map(|key| key.is_some())
        };
        let key = builder.key(text);
        self.keys.insert(key, TableKey { table, sample: sample.clone(), is_present });
        Ok(Tracked { table, key })
    }

    /// The entry that a tracked key has in another table.
    pub fn same_key_in(
        &mut self,
        name: &str,
        tracked: Tracked,
        at: &Excerpt,
        builder: &mut RouteBuilder,
    ) -> Result<Tracked, Remark> {
        self.entry(name, &self.keys[&tracked.key].sample.clone(), at, builder)
    }

    /// An entry for a rule that refuses because its counter is not set.
    pub fn stand_in(&mut self, rule: &Rule, section: &str, builder: &mut RouteBuilder) -> Tracked {
        let name = format!("{section}-untracked");
        let table = self.all.iter().position(|table| table.name == name).unwrap_or_else(|| {
            self.all.push(DeclaredTable::empty(name, &rule.at));
            self.omitted.push(Vec::new());
            self.all.len() - 1
        });
        let known = self.keys.iter().find(|(_, own)| own.table == table).map(|(&key, _)| key);
        let key = known.unwrap_or_else(|| {
            let text = RequestProbe::constant(Some(String::new()));
            let sample = RequestSample::new("", SampleKind::Text, text.clone());
            let key = builder.key(text);
            self.keys
                .insert(key, TableKey { table, sample, is_present: RequestProbe::constant(true) });
            key
        });
        Tracked { table, key }
    }

    pub fn has_key(&self, entry: Tracked) -> Condition {
        self.keys[&entry.key].is_present.clone()
    }

    pub fn key_name(&self, key: usize) -> &str {
        &self.keys[&key].sample.name
    }

    /// The names of the keys by which a table is used.
    pub fn key_names(&self, table: usize) -> Vec<&str> {
        let own = self.keys.values().filter(|key| key.table == table);
        let names: IndexSet<_> = own.map(|key| key.sample.name.as_str()).collect();
        names.into_iter().collect()
    }

    /// The position of a test's number among its table's bounds.
    pub fn bound(&mut self, entry: Tracked, counter: usize, test: &CounterTest) -> usize {
        let (at, offset) = test.number.clone();
        let name = (at.file.name.clone(), at.bytes.start, test.from);
        let bound = Bound { counter, from: test.from, offset, at, owner: None };
        self.all[entry.table].bounds.insert_full(name, bound).0
    }

    /// Whether the table stores a counter that the simulation leaves at zero.
    pub fn leaves_out(&mut self, entry: Tracked, counter: &str, at: &Excerpt) -> bool {
        let stored =
            counter.strip_prefix('k').map_or(counter.to_owned(), |bytes| format!("{bytes}_cnt"));
        let is_stored = self.omitted[entry.table].contains(&stored);
        if is_stored {
            self.read.insert(at.clone());
            let problem =
                format!("`{counter}` cannot be worked out from requests, so it is taken to be 0");
            self.left_out
                .insert(at.remark(problem, "HAProxy may refuse more than the simulation does"));
        }
        is_stored
    }

    pub fn limits(&self) -> Vec<DeclaredLimit> {
        let mut all = self.all.clone();
        for position in 0..all.len() {
            all[position].name =
                zone_name(&all[position].name, all[..position].iter().map(|it| &it.name));
        }
        // One rule may test whichever table a request is tracked in. Its number belongs to the
        // nearest of those tables above it, and changes with that one's rate.
        for (position, table) in self.all.iter().enumerate() {
            for (name, bound) in &table.bounds {
                let users = (0..all.len()).filter(|&it| self.all[it].bounds.contains_key(name));
                let distance =
                    |&it: &usize| bound.at.bytes.start.wrapping_sub(self.all[it].at.bytes.start);
                let owner = users.min_by_key(distance).filter(|&owner| owner != position);
                all[position].bounds[name].owner =
                    owner.map(|it| (all[it].name.clone(), self.all[it].main_rate()));
            }
        }
        let mut limits = Vec::new();
        for (position, table) in all.iter().enumerate() {
            limits.push(DeclaredLimit {
                name: table.name.clone(),
                at: table.at.clone(),
                written_key: self.key_names(position).join(" or "),
                description: table.description(),
                settings: Arc::new(table.clone()),
            });
        }
        limits
    }
}
