//! nginx's search for the location of a path.

use super::Route;
use super::pattern::Pattern;
use super::script::Step;
use super::syntax::Directive;
use crate::model::Error;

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
            "~" | "~*" => Self::Pattern(Pattern::new(path, modifier == "~*", location)?),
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

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub matcher: Matcher,
    /// Positions in the server's list of locations.
    pub nested: Vec<usize>,
    pub route: Route,
    pub steps: Vec<Step>,
    /// In an `internal` location, what runs instead for a request from outside.
    pub outside_steps: Option<Vec<Step>>,
    /// A proxied `/path/` answers `/path` with a redirect.
    pub adds_slash: bool,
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
    let nested = || all[outer].nested.iter().map(|&position| (position, &all[position]));
    let mut longest = None;
    let mut lacks_slash = false;
    // nginx never looks for a plain path inside a regular expression's block.
    for (position, location) in
        nested().filter(|_| !matches!(all[outer].matcher, Matcher::Pattern(_)))
    {
        match &location.matcher {
            Matcher::Exact(own) if own.as_bytes() == path => return Search::Settled(position),
            Matcher::Prefix { path: own, skips_patterns } if path.starts_with(own.as_bytes()) => {
                longest = longest.max(Some((own.len(), position, *skips_patterns)));
            }
            matcher if location.adds_slash => {
                lacks_slash |=
                    matcher.path().and_then(|own| own.as_bytes().strip_suffix(b"/")) == Some(path);
            }
            _ => {}
        }
    }
    if lacks_slash && longest.is_none_or(|(length, ..)| length < path.len()) {
        return Search::Redirected;
    }
    let so_far =
        longest.map_or(Search::Open(outer), |(_, position, _)| search(all, position, path));
    if !matches!(so_far, Search::Open(_)) || matches!(longest, Some((_, _, true))) {
        return so_far;
    }
    let matching = nested()
        .find(|(_, one)| matches!(&one.matcher, Matcher::Pattern(own) if own.matches(path)));
    match matching.map(|(position, _)| search(all, position, path)) {
        Some(Search::Open(found)) => Search::Settled(found),
        inner => inner.unwrap_or(so_far),
    }
}
