//! The lookup behind `server_name` and `map`: the exact name, the longest `*.suffix`, the longest
//! `prefix.*`, and then the first regular expression.

use std::collections::BTreeMap;

use super::syntax::Directive;
use crate::import::pattern::{Pattern, PatternList};
use crate::model::Error;

/// Names, wildcards and regular expressions, each standing for a position in some list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    exact: BTreeMap<Vec<u8>, usize>,
    suffixes: BTreeMap<Vec<u8>, usize>,
    prefixes: BTreeMap<Vec<u8>, usize>,
    patterns: PatternList,
    /// In step with `patterns`.
    pattern_values: Vec<usize>,
}

impl Names {
    /// The first of two equal names stays.
    pub fn add_exact(&mut self, name: &str, value: usize) {
        add(&mut self.exact, name, value);
    }

    pub fn add_host(&mut self, name: &str, value: usize) {
        if let Some(domain) = name.strip_prefix('.') {
            add(&mut self.suffixes, name, value);
            self.add_exact(domain, value);
        } else if name.starts_with("*.") {
            add(&mut self.suffixes, &name[1..], value);
        } else if name.ends_with(".*") {
            add(&mut self.prefixes, &name[..name.len() - 1], value);
        } else {
            self.add_exact(name, value);
        }
    }

    pub fn add_server_name(
        &mut self,
        name: &str,
        value: usize,
        at: &Directive,
    ) -> Result<(), Error> {
        match name.strip_prefix('~') {
            Some(written) => {
                let has_capitals = written.bytes().any(|byte| byte.is_ascii_uppercase());
                self.add_pattern(Pattern::new(written, has_capitals, &at.at)?, value);
            }
            None => self.add_host(name, value),
        }
        Ok(())
    }

    pub fn add_pattern(&mut self, pattern: Pattern, value: usize) {
        self.patterns.push(pattern);
        self.pattern_values.push(value);
    }

    /// The value for this text, and the regular expression that matched if one did.
    pub fn find(&self, text: &[u8]) -> Option<(usize, Option<&Pattern>)> {
        if let Some(value) = self.listed(text) {
            return Some((value, None));
        }
        if text.is_empty() {
            return None;
        }
        let (position, pattern) = self.patterns.first(text)?;
        Some((self.pattern_values[position], Some(pattern)))
    }

    fn listed(&self, text: &[u8]) -> Option<usize> {
        if self.exact.is_empty() && self.suffixes.is_empty() && self.prefixes.is_empty() {
            return None;
        }
        let name = text.to_ascii_lowercase();
        let dots = || memchr::memchr_iter(b'.', &name);
        (self.exact.get(&name))
            .or_else(|| dots().find_map(|dot| self.suffixes.get(&name[dot..])))
            .or_else(|| dots().rev().find_map(|dot| self.prefixes.get(&name[..=dot])))
            .copied()
    }
}

fn add(table: &mut BTreeMap<Vec<u8>, usize>, name: &str, value: usize) {
    table.entry(name.as_bytes().to_ascii_lowercase()).or_insert(value);
}
