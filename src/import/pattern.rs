//! Regular expressions as PCRE reads them: over bytes, with ASCII classes.

use std::sync::{Arc, OnceLock};

use fancy_regex::{BytesMode, Expr, Regex, RegexBuilder};
use regex::bytes::{RegexSet, RegexSetBuilder};

use super::Excerpt;
use crate::model::Error;

const MAX_COMPILED_BYTES: usize = 1 << 20;

/// The text of each group, from 0, and empty where a group took no part.
pub type Captures = Vec<Vec<u8>>;

/// One regular expression of a configuration.
#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Arc<Regex>,
    ignore_case: bool,
    backtracks: bool,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        (self.regex.as_str(), self.ignore_case) == (other.regex.as_str(), other.ignore_case)
    }
}

impl Eq for Pattern {}

impl Pattern {
    pub fn new(written: &str, ignore_case: bool, at: &Excerpt) -> Result<Self, Error> {
        let refuse = |cause: &dyn std::fmt::Display| {
            at.error(
                format!("cannot use this regular expression: {cause}"),
                "write it in a simpler form",
            )
        };
        let source =
            translate(written).ok_or_else(|| refuse(&r"\h, \v and \Q are not supported"))?;
        let tree = Expr::parse_tree(&source).map_err(|cause| refuse(&cause))?.expr;
        let backtracks = backtracks(&tree);
        if backtracks && has_nested_repeats(&tree) {
            return Err(refuse(
                &"it has a repeat inside a repeat, and could backtrack without end",
            ));
        }
        let regex = RegexBuilder::new(&source)
            .bytes_mode(BytesMode::Ascii)
            .case_insensitive(ignore_case)
            .delegate_size_limit(MAX_COMPILED_BYTES)
            .build()
            .map_err(|cause| refuse(&cause))?;
        Ok(Self { regex: Arc::new(regex), ignore_case, backtracks })
    }

    pub fn group(&self, name: &str) -> Option<usize> {
        self.regex
            .capture_names()
            .position(|group| group.is_some_and(|group| group.eq_ignore_ascii_case(name)))
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        subjects(text).any(|text| self.regex.is_match(text).unwrap_or(false))
    }

    pub fn captures(&self, text: &[u8]) -> Option<Captures> {
        let found = subjects(text).find_map(|text| self.regex.captures(text).ok()?)?;
        Some(
            found
                .iter()
                .map(|group| group.map_or(Vec::new(), |group| group.as_bytes().to_vec()))
                .collect(),
        )
    }
}

/// Regular expressions in order, of which the first to match wins.
#[derive(Clone, Debug, Default)]
pub struct PatternList {
    patterns: Vec<Pattern>,
    /// One for each run of `PER_SET` patterns. A set rules most of them out in one pass.
    sets: OnceLock<Vec<Option<RegexSet>>>,
}

impl PartialEq for PatternList {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Eq for PatternList {}

impl PatternList {
    /// A larger set can outgrow its automaton's cache, and is then far slower than two.
    const PER_SET: usize = 256;

    pub fn push(&mut self, pattern: Pattern) {
        self.patterns.push(pattern);
        self.sets.take();
    }

    /// The first pattern that matches, and its position.
    pub fn first(&self, text: &[u8]) -> Option<(usize, &Pattern)> {
        let runs = || self.patterns.chunks(Self::PER_SET);
        let sets = self.sets.get_or_init(|| runs().map(set_of).collect());
        runs().zip(sets).enumerate().find_map(|(index, (run, set))| {
            let matches = |&position: &usize| run[position].matches(text);
            let position = match set {
                Some(set) if !text.ends_with(b"\n") && !set.is_match(text) => None,
                Some(set) if !text.ends_with(b"\n") => set.matches(text).iter().find(matches),
                _ => (0..run.len()).find(matches),
            }?;
            Some((index * Self::PER_SET + position, &run[position]))
        })
    }
}

/// A pattern that needs backtracking stands in the set as one that always matches.
fn set_of(patterns: &[Pattern]) -> Option<RegexSet> {
    let sources = patterns.iter().map(|pattern| match pattern {
        Pattern { backtracks: true, .. } => String::new(),
        Pattern { ignore_case: true, regex, .. } => format!("(?i){}", regex.as_str()),
        Pattern { regex, .. } => regex.as_str().to_owned(),
    });
    RegexSetBuilder::new(sources).unicode(false).dfa_size_limit(16 << 20).build().ok()
}

/// PCRE's `$` also matches before a final newline.
fn subjects(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::once(text).chain(text.strip_suffix(b"\n"))
}

/// Spells as bytes whatever is plain text to PCRE and an operator to fancy-regex.
fn translate(written: &str) -> Option<String> {
    let mut source = String::new();
    let mut in_class = false;
    let mut rest = written.as_bytes();
    let literal = |byte: u8| format!(r"\x{byte:02x}");
    let plain = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    loop {
        let (length, text) = match rest {
            [] => return Some(source),
            [b'\\', b'h' | b'H' | b'v' | b'V' | b'Q', ..] => return None,
            [b'\\', byte, ..] if !byte.is_ascii_alphanumeric() => (2, literal(*byte)),
            [b'[', b':', ..] if in_class => {
                let length = rest.iter().position(|&byte| byte == b']').map_or(1, |end| end + 1);
                (length, plain(&rest[..length]))
            }
            [byte @ (b'[' | b'&' | b'~'), ..] if in_class => (1, literal(*byte)),
            [b'[', after @ ..] => {
                in_class = true;
                let opening = [&b"^]"[..], b"]"].into_iter().find(|start| after.starts_with(start));
                let length = 1 + opening.map_or(0, <[u8]>::len);
                (length, plain(&rest[..length]))
            }
            [byte, ..] if !byte.is_ascii() => (1, literal(*byte)),
            [byte, ..] => {
                in_class &= *byte != b']';
                (1, plain(&rest[..1]))
            }
        };
        source += &text;
        rest = &rest[length..];
    }
}

/// Only look-around, back references and atomic groups make fancy-regex backtrack.
fn backtracks(whole: &Expr) -> bool {
    whole.has_descendant_or_self(|part| {
        matches!(part, Expr::LookAround(..) | Expr::Backref { .. } | Expr::AtomicGroup(_))
    })
}

fn has_nested_repeats(whole: &Expr) -> bool {
    let repeats = |part: &Expr| matches!(part, Expr::Repeat { hi, .. } if *hi > 8);
    whole.has_descendant_or_self(|part| repeats(part) && part.has_descendant(repeats))
}
