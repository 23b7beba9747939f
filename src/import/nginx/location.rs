//! nginx's search for the location of a path.

use std::collections::{BTreeMap, BTreeSet};

use super::content::ContentPhase;
use super::limits::BlockLimits;
use super::script::RewriteStep;
use super::syntax::Directive;
use crate::import::pattern::{Pattern, PatternList};
use crate::model::Error;

/// Which paths a location takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Matcher {
    /// The server's own level, which takes what no location does.
    Server,
    Exact(String),
    Prefix {
        path: String,
        skips_patterns: bool,
    },
    Pattern(Pattern),
    Named(String),
}

impl Matcher {
    pub fn new(location: &Directive) -> Result<Self, Error> {
        const MODIFIERS: [&str; 4] = ["=", "^~", "~*", "~"];
        let (modifier, path) = match location.words()[..] {
            [modifier, path] if MODIFIERS.contains(&modifier) => (modifier, path),
            [word] => (MODIFIERS.into_iter())
                .find_map(|modifier| Some((modifier, word.strip_prefix(modifier)?)))
                .unwrap_or(("", word)),
            _ => return Err(location.malformed("location /api/ { ... }")),
        };
        Ok(match modifier {
            "=" => Self::Exact(path.to_owned()),
            "~" | "~*" => Self::Pattern(Pattern::new(path, modifier == "~*", &location.at)?),
            "" if path.starts_with('@') => Self::Named(path.to_owned()),
            _ => Self::Prefix { path: path.to_owned(), skips_patterns: modifier == "^~" },
        })
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Exact(path) | Self::Prefix { path, .. } => Some(path),
            _ => None,
        }
    }
}

/// A `location` block, or the server's own level, reduced to what can change a decision.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub matcher: Matcher,
    pub nested: NestedLocations,
    pub limits: BlockLimits,
    pub steps: Vec<RewriteStep>,
    /// In an `internal` location, what runs instead for a request from outside.
    pub outside_steps: Option<Vec<RewriteStep>>,
    /// Set if serving a request may send it on to a limit that it has not met yet.
    pub content: Option<ContentPhase>,
}

impl Location {
    /// A block with nothing in it.
    pub fn new(matcher: Matcher) -> Self {
        Self {
            matcher,
            nested: NestedLocations::default(),
            limits: BlockLimits::NONE,
            steps: Vec::new(),
            outside_steps: None,
            content: None,
        }
    }
}

/// The locations directly inside one block, as positions in the server's list.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NestedLocations {
    exact: BTreeMap<Vec<u8>, usize>,
    prefixes: BTreeMap<Vec<u8>, usize>,
    prefix_lengths: BTreeSet<usize>,
    /// A proxied `/path/` answers `/path` with a redirect.
    lacking_slash: BTreeSet<Vec<u8>>,
    patterns: PatternList,
    /// In step with `patterns`.
    pattern_positions: Vec<usize>,
}

impl NestedLocations {
    /// False if the block already has this location.
    pub fn add(&mut self, matcher: &Matcher, position: usize, is_proxied: bool) -> bool {
        if is_proxied && let Some(path) = matcher.path().and_then(|path| path.strip_suffix('/')) {
            self.lacking_slash.extend((!path.is_empty()).then(|| path.into()));
        }
        match matcher {
            Matcher::Exact(path) => self.exact.insert(path.as_str().into(), position).is_none(),
            Matcher::Prefix { path, .. } => {
                self.prefix_lengths.insert(path.len());
                self.prefixes.insert(path.as_str().into(), position).is_none()
            }
            Matcher::Pattern(pattern) => {
                self.patterns.push(pattern.clone());
                self.pattern_positions.push(position);
                true
            }
            Matcher::Server | Matcher::Named(_) => true,
        }
    }

    pub fn adds_slashes(&self) -> bool {
        !self.lacking_slash.is_empty()
    }

    /// The position of `location /`.
    pub fn root(&self) -> Option<usize> {
        self.prefixes.get(&b"/"[..]).copied()
    }

    fn longest_prefix(&self, path: &[u8]) -> Option<(usize, usize)> {
        let mut lengths = self.prefix_lengths.range(..=path.len()).rev();
        lengths.find_map(|&length| Some((length, *self.prefixes.get(&path[..length])?)))
    }
}

/// The position of the server's own level among its locations.
pub const SERVER: usize = 0;

enum Search {
    /// A regular expression further out may still take the path.
    Open(usize),
    Settled(usize),
    Redirected,
}

/// `None` where nginx redirects to the path with a slash added.
pub fn find(all: &[Location], path: &[u8]) -> Option<usize> {
    match search(all, SERVER, path) {
        Search::Open(found) | Search::Settled(found) => Some(found),
        Search::Redirected => None,
    }
}

pub fn find_named(all: &[Location], name: &[u8]) -> Option<usize> {
    all.iter().position(|one| matches!(&one.matcher, Matcher::Named(own) if own.as_bytes() == name))
}

fn search(all: &[Location], outer: usize, path: &[u8]) -> Search {
    let nested = &all[outer].nested;
    let mut so_far = Search::Open(outer);
    // nginx never looks for a plain path inside a regular expression's block.
    if !matches!(all[outer].matcher, Matcher::Pattern(_)) {
        if let Some(&position) = nested.exact.get(path) {
            return Search::Settled(position);
        }
        let longest = nested.longest_prefix(path);
        if nested.lacking_slash.contains(path)
            && longest.is_none_or(|(length, _)| length < path.len())
        {
            return Search::Redirected;
        }
        if let Some((_, position)) = longest {
            so_far = search(all, position, path);
            if !matches!(so_far, Search::Open(_))
                || matches!(all[position].matcher, Matcher::Prefix { skips_patterns: true, .. })
            {
                return so_far;
            }
        }
    }
    let matching = nested.patterns.first(path).map(|(index, _)| nested.pattern_positions[index]);
    match matching.map(|position| search(all, position, path)) {
        Some(Search::Open(found)) => Search::Settled(found),
        inner => inner.unwrap_or(so_far),
    }
}
