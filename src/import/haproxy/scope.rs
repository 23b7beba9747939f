//! What a rule can see at its place: the frontend, the section's ACLs, and what was set before it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::sample::Assigned;
use super::syntax::Section;
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::sources::{Filled, Sources};
use crate::import::{Excerpt, ReadOptions, Remark};

/// The context in which the rules of one section are read, for requests to one frontend.
#[derive(Clone)]
pub struct Scope<'a> {
    pub options: &'a ReadOptions,
    pub lists: &'a ListFiles<'a>,
    pub frontend: &'a str,
    pub is_tls: Condition,
    /// The port that the request came to, if that can be told.
    pub port: Option<TextProbe>,
    pub section: &'a Section,
    pub assigned: Assigned,
    /// The variables and headers whose values depend on a counter, in lower case.
    pub from_counters: BTreeSet<String>,
}

/// Finds the pattern files and map files that a configuration names.
pub struct ListFiles<'a> {
    /// The folder of the configuration.
    pub folder: PathBuf,
    pub sources: RefCell<Sources<'a>>,
}

impl<'a> Scope<'a> {
    pub fn new(frontend: &'a Section, options: &'a ReadOptions, lists: &'a ListFiles<'a>) -> Self {
        let ports = |with_tls: bool| -> Vec<String> {
            let binds = frontend.named("bind").filter(|bind| bind.has("ssl") == with_tls);
            let addresses = binds.flat_map(|bind| bind.word(1).split(','));
            let mut ports: Vec<_> = addresses.filter_map(|it| it.rsplit(':').next()).collect();
            ports.dedup();
            ports.into_iter().map(str::to_owned).collect()
        };
        let (plain, secure) = (ports(false), ports(true));
        let is_tls = if plain.is_empty() || secure.is_empty() {
            RequestProbe::constant(!secure.is_empty())
        } else {
            let logged = TextProbe::column("tls", &frontend.head.at);
            logged.map(|logged| logged.is_none_or(|it| it == "true"))
        };
        let port = (plain.len() <= 1 && secure.len() <= 1).then(|| {
            is_tls.clone().map(move |on| if on { &secure } else { &plain }.first().cloned())
        });
        let assigned = Assigned::new();
        Self {
            options,
            lists,
            frontend: frontend.name(),
            is_tls,
            port,
            section: frontend,
            assigned,
            from_counters: BTreeSet::new(),
        }
    }

    /// Whether an expression names a counter, or something that was set from one.
    pub fn mentions_counter(&self, text: &str) -> bool {
        let is_counter = |name: &str| match name.split_once('_') {
            Some(("src", rest)) => !["port", "is_local"].contains(&rest),
            Some((prefix, _)) => {
                prefix == "table" || prefix.trim_end_matches(|it: char| it.is_ascii_digit()) == "sc"
            }
            None => false,
        };
        let mut names = text.split(['(', ')', ',', '[', ']', ' ']);
        names.any(|name| is_counter(name) || self.from_counters.contains(&name.to_lowercase()))
    }

    /// The entries of a pattern file or a map file. If it is not at its path, as on another
    /// machine, the end of its path is tried in the configuration's folder.
    pub fn lines_of(&self, path: &str, at: &Excerpt) -> Result<Vec<Filled>, Remark> {
        let entry = |text: &str| Filled { text: text.to_owned(), at: at.clone(), missing: vec![] };
        let entries = |text: &str, marks: &[char]| {
            let lines = text.split(marks).map(str::trim);
            lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(entry).collect()
        };
        if let Some(given) = self.options.define.get(path) {
            return Ok(entries(given, &[',']));
        }
        let parts: Vec<_> = Path::new(path).iter().collect();
        let mut tries = (0..parts.len())
            .map(|skipped| self.lists.folder.join(parts[skipped..].iter().collect::<PathBuf>()));
        let file = tries.find_map(|path| self.lists.sources.borrow_mut().read(&path).ok());
        file.map(|file| entries(&file.text, &['\n'])).ok_or_else(|| {
            let cure = format!(
                "put the file beside the configuration, or list its lines with `define.{path} = \"A,B\"`"
            );
            at.remark(format!("a decision depends on `{path}`, which cannot be read"), cure)
        })
    }
}
