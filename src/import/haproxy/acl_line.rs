//! One ACL line: a sample, flags, and patterns.

use super::patterns::{AclPatterns, Case, ranges};
use super::sample::{CounterRead, NOT_MODELLED, REMOVE, RequestSample, SampleKind, SampleResult};
use super::scope::Scope;
use super::term::{Alternatives, CounterTest, RequestTest, Term, TermTest, plain, unreadable};
use crate::import::probe::{Condition, RequestProbe};
use crate::import::sources::Filled;
use crate::import::{Excerpt, Remark};

impl Scope<'_> {
    /// `name` is `None` for an ACL in braces.
    pub fn test(&self, name: Option<&str>, (first, rest): (&Filled, &[Filled])) -> Alternatives {
        let all = [first].into_iter().chain(rest).map(|word| word.text.as_str());
        let text = all.collect::<Vec<_>>().join(" ");
        let name = name.map_or(format!("{{ {text} }}"), str::to_owned);
        let (fetch, arguments) =
            first.text.split_at(first.text.find(['(', ',']).unwrap_or(first.text.len()));
        let methods = ["beg", "end", "sub", "dir", "dom", "reg", "len"];
        let (fetch, mut method) = match fetch.rsplit_once('_') {
            Some((fetch, method)) if methods.contains(&method) => (fetch, Some(method)),
            _ => (fetch, None),
        };
        let sample = self.sample(&Filled { text: format!("{fetch}{arguments}"), ..first.clone() });
        let (mut case, mut patterns, mut rest) = (Case::Matters, Vec::new(), rest);
        let unknown = |blocker| {
            if self.mentions_counter(&first.text) {
                return unreadable(blocker);
            }
            vec![vec![plain(&name, RequestProbe::unknown(blocker), &first.at)]]
        };
        while let Some((flag, after)) = rest.split_first().filter(|it| it.0.text.starts_with('-')) {
            rest = match (flag.text.as_str(), after.split_first()) {
                ("-m", Some((word, after))) => {
                    method = Some(&word.text);
                    after
                }
                ("-f", Some((word, after))) => {
                    match word.known().and_then(|path| self.lines_of(path, &word.at)) {
                        Ok(lines) => patterns.extend(lines),
                        Err(blocker) => return unknown(blocker),
                    }
                    after
                }
                ("-u", Some((_, after))) => after,
                ("-i", _) => {
                    case = Case::Ignored;
                    after
                }
                ("-n" | "--", _) => after,
                _ => return unknown(flag.at.remark(NOT_MODELLED, REMOVE)),
            };
            if flag.text == "--" {
                break;
            }
        }
        patterns.extend_from_slice(rest);
        let term = |test| Term { test, is_negated: false, at: first.at.clone() };
        let read = match sample {
            SampleResult::Counter(read) => {
                counter_tests(&read, method, &patterns, &first.at).map(|all| {
                    let terms = |tests: Vec<_>| {
                        tests.into_iter().map(TermTest::Counter).map(term).collect()
                    };
                    all.into_iter().map(terms).collect()
                })
            }
            SampleResult::Request(sample) => {
                let text = format!("{text} {}", sample.name);
                let prefixes = prefixes(&sample, method, &patterns);
                request_test(sample, method, case, &patterns, &first.at).map(|holds| {
                    let test = RequestTest { name: name.clone(), text, holds, prefixes };
                    vec![vec![term(TermTest::Request(test))]]
                })
            }
        };
        read.unwrap_or_else(unknown)
    }
}

fn prefixes(
    sample: &RequestSample,
    method: Option<&str>,
    patterns: &[Filled],
) -> Option<(String, Vec<String>)> {
    let has_one_value = ["path", "method", "hdr(host)"].contains(&sample.name.as_str());
    let lowered = patterns.iter().map(|word| word.text.to_ascii_lowercase());
    (has_one_value && matches!(method, None | Some("str" | "beg")))
        .then(|| (sample.name.clone(), lowered.collect()))
}

fn request_test(
    sample: RequestSample,
    method: Option<&str>,
    case: Case,
    patterns: &[Filled],
    at: &Excerpt,
) -> Result<Condition, Remark> {
    if let Some(blocker) = sample.values.blockers.first() {
        return Err(blocker.clone());
    }
    let method = match (method, sample.kind) {
        (Some("found"), _) => return Ok(sample.values.map(|values| !values.is_empty())),
        (_, SampleKind::Hash) => return Err(at.remark(NOT_MODELLED, REMOVE)),
        (Some(method), _) => method,
        (None, SampleKind::Address) => "ip",
        (None, SampleKind::Integer) => "int",
        (None, SampleKind::Boolean) => "bool",
        // What `define` gives has no type, so the patterns must tell.
        (None, SampleKind::Text) if sample.values.constant.is_some() => match patterns.first() {
            None => "bool",
            Some(word) if ranges(std::slice::from_ref(word)).is_ok() => "int",
            Some(_) => "str",
        },
        (None, SampleKind::Text) => "str",
    };

    if method == "bool" {
        let is_true = |value: &String| !["0", "false"].contains(&value.as_str());
        return Ok(sample.values.map(move |values| values.iter().any(is_true)));
    }
    let patterns = AclPatterns::new(method, case, patterns, at)?;
    Ok(sample.values.map(move |values| values.iter().any(|it| patterns.find(it).is_some())))
}

/// Alternatives, each of one bound or of both ends of a range.
fn counter_tests(
    read: &CounterRead,
    method: Option<&str>,
    patterns: &[Filled],
    at: &Excerpt,
) -> Result<Vec<Vec<CounterTest>>, Remark> {
    let ranges = match method {
        Some("found") => vec![(0, i64::MAX)],
        Some("bool") => vec![(1, i64::MAX)],
        None if read.name == "tracked" => vec![(0, i64::MAX)],
        // With no number it never holds, but a fetch such as `src_inc_gpc0` still does its work.
        None | Some("int") if patterns.is_empty() => vec![(-1, -1)],
        None | Some("int") => ranges(patterns)?,
        Some(_) => return Err(at.remark(NOT_MODELLED, REMOVE)),
    };
    let number = patterns.last();
    let written = number.and_then(|word| word.text.parse::<u64>().ok());
    let test = |from: i64, is_below| {
        let from = from.max(0) as u64;
        let offset = from.saturating_sub(written.unwrap_or(from));
        let number = (number.map_or(at, |word| &word.at).clone(), offset);
        CounterTest { read: read.clone(), from, is_below, number }
    };
    let ends = |(low, high): (i64, i64)| match (low, high) {
        (_, i64::MAX) => vec![test(low, false)],
        (..=0, _) => vec![test(high + 1, true)],
        _ => vec![test(low, false), test(high + 1, true)],
    };
    Ok(ranges.into_iter().map(ends).collect())
}
