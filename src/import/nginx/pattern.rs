//! Regular expressions as nginx's PCRE reads them: over bytes, with ASCII classes.

use std::sync::Arc;

use fancy_regex::{BytesMode, Expr, Regex, RegexBuilder};

use super::syntax::Directive;
use crate::model::Error;

const MAX_COMPILED_BYTES: usize = 1 << 20;

/// The text of each group, from 0, and empty where a group took no part.
pub type Captures = Vec<Vec<u8>>;

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Arc<Regex>,
    ignore_case: bool,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        (self.regex.as_str(), self.ignore_case) == (other.regex.as_str(), other.ignore_case)
    }
}

impl Eq for Pattern {}

impl Pattern {
    pub fn new(written: &str, ignore_case: bool, at: &Directive) -> Result<Self, Error> {
        let refuse = |cause: &dyn std::fmt::Display| {
            at.error(
                format!("cannot use this regular expression: {cause}"),
                "write it in a simpler form",
            )
        };
        let source =
            translate(written).ok_or_else(|| refuse(&r"\h, \v and \Q are not supported"))?;
        if can_explode(&Expr::parse_tree(&source).map_err(|cause| refuse(&cause))?.expr) {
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
        Ok(Self { regex: Arc::new(regex), ignore_case })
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
fn can_explode(whole: &Expr) -> bool {
    let backtracks = |part: &Expr| {
        matches!(part, Expr::LookAround(..) | Expr::Backref { .. } | Expr::AtomicGroup(_))
    };
    let repeats = |part: &Expr| matches!(part, Expr::Repeat { hi, .. } if *hi > 8);
    whole.has_descendant_or_self(backtracks)
        && whole.has_descendant_or_self(|part| repeats(part) && part.has_descendant(repeats))
}
