//! The lookup behind `server_name` and `map`: the exact name, the longest `*.suffix`, the longest
//! `prefix.*`, and then the first regular expression.

use std::collections::BTreeMap;

use super::pattern::{Captures, Pattern};
use super::syntax::Directive;
use crate::model::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Names<T> {
    exact: BTreeMap<Vec<u8>, T>,
    suffixes: BTreeMap<Vec<u8>, T>,
    prefixes: BTreeMap<Vec<u8>, T>,
    patterns: Vec<(Pattern, T)>,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self {
            exact: BTreeMap::new(),
            suffixes: BTreeMap::new(),
            prefixes: BTreeMap::new(),
            patterns: Vec::new(),
        }
    }
}

impl<T: Clone> Names<T> {
    /// The first of two equal names stays.
    pub fn add_exact(&mut self, name: &str, value: T) {
        add(&mut self.exact, name, value);
    }

    pub fn add_host(&mut self, name: &str, value: T) {
        if let Some(domain) = name.strip_prefix('.') {
            add(&mut self.suffixes, name, value.clone());
            self.add_exact(domain, value);
        } else if name.starts_with("*.") {
            add(&mut self.suffixes, &name[1..], value);
        } else if name.ends_with(".*") {
            add(&mut self.prefixes, &name[..name.len() - 1], value);
        } else {
            self.add_exact(name, value);
        }
    }

    pub fn add_server_name(&mut self, name: &str, value: T, at: &Directive) -> Result<(), Error> {
        match name.strip_prefix('~') {
            Some(written) => {
                let has_capitals = written.bytes().any(|byte| byte.is_ascii_uppercase());
                self.add_pattern(Pattern::new(written, has_capitals, at)?, value);
            }
            None => self.add_host(name, value),
        }
        Ok(())
    }

    pub fn add_pattern(&mut self, pattern: Pattern, value: T) {
        self.patterns.push((pattern, value));
    }

    pub fn find(&self, text: &[u8]) -> Option<(&T, Captures)> {
        let name = text.to_ascii_lowercase();
        let dots = || (0..name.len()).filter(|&at| name[at] == b'.');
        let listed = (self.exact.get(&name))
            .or_else(|| dots().find_map(|dot| self.suffixes.get(&name[dot..])))
            .or_else(|| dots().rev().find_map(|dot| self.prefixes.get(&name[..=dot])));
        match listed {
            Some(value) => Some((value, Captures::new())),
            None if text.is_empty() => None,
            None => self
                .patterns
                .iter()
                .find_map(|(pattern, value)| Some((value, pattern.captures(text)?))),
        }
    }
}

fn add<T>(table: &mut BTreeMap<Vec<u8>, T>, name: &str, value: T) {
    table.entry(name.as_bytes().to_ascii_lowercase()).or_insert(value);
}
