//! The ways in which an ACL or a map compares a sample with its patterns.

use ipnet::IpNet;
use rustc_hash::FxHashMap;

use super::sample::{NOT_MODELLED, REMOVE};
use super::scope::Scope;
use crate::import::http_text::{address, network, regex};
use crate::import::pattern::Pattern;
use crate::import::sources::Filled;
use crate::import::{Excerpt, Remark};

/// The patterns of one ACL line or map file, in one way of matching.
pub enum AclPatterns {
    /// By text, with each one's position.
    Exact(FxHashMap<String, usize>, Case),
    Parts(Vec<String>, Case, fn(&str, &str) -> bool),
    Regexes(Vec<Pattern>),
    Networks(Vec<IpNet>),
    /// Both ends are included.
    Numbers(Vec<(i64, i64)>, fn(&str) -> Option<i64>),
}

/// Whether letter case matters.
#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Matters,
    Ignored,
}

impl Case {
    fn fold(self, text: &str) -> String {
        if self == Self::Ignored { text.to_ascii_lowercase() } else { text.to_owned() }
    }
}

impl AclPatterns {
    /// `method` is what follows `-m`.
    pub fn new(method: &str, case: Case, words: &[Filled], at: &Excerpt) -> Result<Self, Remark> {
        let texts = words.iter().map(|word| Ok(case.fold(word.known()?)));
        let texts: Vec<String> = texts.collect::<Result<_, Remark>>()?;
        let test: fn(&str, &str) -> bool = match method {
            "str" => {
                let positions = texts.into_iter().enumerate().rev().map(|(at, text)| (text, at));
                return Ok(Self::Exact(positions.collect(), case));
            }
            "reg" => {
                let compile = |word: &Filled| regex(&word.text, case == Case::Ignored, &word.at);
                return words.iter().map(compile).collect::<Result<_, _>>().map(Self::Regexes);
            }
            "ip" => {
                let read = |word: &Filled| word.parsed("an address or a network", network);
                return words.iter().map(read).collect::<Result<_, _>>().map(Self::Networks);
            }
            "int" | "val" => return Ok(Self::Numbers(ranges(words)?, |text| text.parse().ok())),
            "len" => return Ok(Self::Numbers(ranges(words)?, |text| Some(text.len() as i64))),
            "beg" => |text, part| text.starts_with(part),
            "end" => |text, part| text.ends_with(part),
            "sub" => |text, part| text.contains(part),
            "dir" => |text, part| has_words(text, part, &['/', '?']),
            "dom" => |text, part| has_words(text, part, &['/', '?', '.', ':']),
            _ => return Err(at.remark(NOT_MODELLED, REMOVE)),
        };
        Ok(Self::Parts(texts, case, test))
    }

    /// The position of the first pattern that matches, or of the narrowest network.
    pub fn find(&self, text: &str) -> Option<usize> {
        match self {
            Self::Exact(positions, case) => positions.get(&case.fold(text)).copied(),
            Self::Parts(parts, case, test) => {
                let text = case.fold(text);
                parts.iter().position(|part| test(&text, part))
            }
            Self::Regexes(all) => all.iter().position(|regex| regex.matches(text.as_bytes())),
            Self::Networks(all) => {
                let ip = address(text)?;
                let holding = all.iter().enumerate().filter(|(_, network)| network.contains(&ip));
                holding.max_by_key(|(_, network)| network.prefix_len()).map(|(at, _)| at)
            }
            Self::Numbers(ranges, read) => {
                let number = read(text)?;
                ranges.iter().position(|&(low, high)| (low..=high).contains(&number))
            }
        }
    }
}

/// Whether `part` is in `text` with a mark or an end on each side.
fn has_words(text: &str, part: &str, marks: &[char]) -> bool {
    let part = part.trim_matches(marks);
    let starts = [0].into_iter().chain(text.match_indices(marks).map(|(at, _)| at + 1));
    let mut rests = starts.filter_map(|start| text[start..].strip_prefix(part));
    rests.any(|rest| rest.is_empty() || rest.starts_with(marks))
}

/// Integers such as `gt 5`, `3:7` or `80 443`. An operator holds for the numbers after it.
pub fn ranges(words: &[Filled]) -> Result<Vec<(i64, i64)>, Remark> {
    let (mut operator, mut ranges) = ("eq", Vec::new());
    for word in words {
        if ["eq", "ge", "gt", "le", "lt"].contains(&word.text.as_str()) {
            operator = &word.text;
            continue;
        }
        ranges.push(word.parsed("a whole number", |text| {
            let number = |text: &str| text.parse::<i32>().ok().map(i64::from);
            let end = |text: &str, open| if text.is_empty() { Some(open) } else { number(text) };
            match (operator, text.split_once(':')) {
                (_, Some((low, high))) => end(low, i64::MIN).zip(end(high, i64::MAX)),
                ("ge", _) => Some((number(text)?, i64::MAX)),
                ("gt", _) => Some((number(text)? + 1, i64::MAX)),
                ("le", _) => Some((i64::MIN, number(text)?)),
                ("lt", _) => Some((i64::MIN, number(text)? - 1)),
                _ => number(text).map(|number| (number, number)),
            }
        })?);
    }
    Ok(ranges)
}

/// A map file: patterns, each with a value.
pub struct PatternMap(AclPatterns, Vec<String>);

impl PatternMap {
    pub fn value(&self, text: &str) -> Option<&str> {
        Some(&self.1[self.0.find(text)?])
    }
}

impl Scope<'_> {
    /// `method` is what follows `map_`, such as `beg` or `str_int`.
    pub fn map(&self, path: &str, method: &str, at: &Excerpt) -> Result<PatternMap, Remark> {
        let method = method.split('_').next().filter(|it| !it.is_empty()).unwrap_or("str");
        let entry = |line: Filled| {
            let (key, value) = line.text.split_once([' ', '\t']).unwrap_or((&line.text, ""));
            (Filled { text: key.to_owned(), ..line.clone() }, value.trim().to_owned())
        };
        let mut entries: Vec<_> = self.lines_of(path, at)?.into_iter().map(entry).collect();
        if method == "beg" {
            // HAProxy keeps prefixes in a tree, where the longest wins.
            entries.sort_by_key(|(key, _)| std::cmp::Reverse(key.text.len()));
        }
        let (keys, values): (Vec<_>, _) = entries.into_iter().unzip();
        Ok(PatternMap(AclPatterns::new(method, Case::Matters, &keys, at)?, values))
    }
}
