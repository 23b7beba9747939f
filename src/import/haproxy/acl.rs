//! ACLs, and the conditions that rules make of them.

use super::patterns::{Case, Patterns, ranges};
use super::sample::{
    CounterKey, CounterRead, NOT_MODELLED, REMOVE, RequestSample, Sample, SampleKind,
};
use super::scope::Scope;
use crate::import::probe::{Condition, Probe};
use crate::import::sources::Filled;
use crate::import::{Excerpt, Remark};
use crate::model::did_you_mean;

const MAX_ALTERNATIVES: usize = 64;
const PREDEFINED: [(&str, &str); 14] = [
    ("TRUE", "always_true"),
    ("FALSE", "always_false"),
    ("HTTP", "always_true"),
    ("LOCALHOST", "src 127.0.0.1/8 ::1"),
    ("METH_GET", "method GET HEAD"),
    ("METH_HEAD", "method HEAD"),
    ("METH_POST", "method POST"),
    ("METH_PUT", "method PUT"),
    ("METH_DELETE", "method DELETE"),
    ("METH_OPTIONS", "method OPTIONS"),
    ("METH_CONNECT", "method CONNECT"),
    ("METH_TRACE", "method TRACE"),
    ("HTTP_URL_SLASH", "url_beg /"),
    ("HTTP_URL_STAR", "url *"),
];

/// A condition as alternatives, each of which holds if all of its terms do.
pub type Alternatives = Vec<Vec<Term>>;

/// One test in a condition.
#[derive(Clone, Debug)]
pub struct Term {
    pub test: TermTest,
    pub is_negated: bool,
    pub at: Excerpt,
}

/// What a term looks at.
#[derive(Clone, Debug)]
pub enum TermTest {
    Request(RequestTest),
    Counter(CounterTest),
}

/// A test that needs no stick table.
#[derive(Clone, Debug)]
pub struct RequestTest {
    /// The ACL's name, or its text in braces.
    pub name: String,
    /// Equal for tests that are written alike.
    pub text: String,
    pub holds: Condition,
    /// A sample with one value, and prefixes in lower case, one of which it has if the test holds.
    pub prefixes: Option<(String, Vec<String>)>,
}

/// A comparison of a counter with a number.
#[derive(Clone, Debug)]
pub struct CounterTest {
    pub read: CounterRead,
    pub from: u64,
    /// Whether the test holds below `from`, and not from there up.
    pub is_below: bool,
    /// The number as written, and how much lower than `from` it is.
    pub number: (Excerpt, u64),
}

impl RequestTest {
    /// Whether the two tests are sure never to hold together.
    pub fn excludes(&self, other: &Self) -> bool {
        let (Some((sample, ours)), Some((same, theirs))) = (&self.prefixes, &other.prefixes) else {
            return false;
        };
        let overlap =
            |one: &String| theirs.iter().any(|it| it.starts_with(one) || one.starts_with(it));
        sample == same && !ours.iter().any(overlap)
    }
}

fn plain(name: &str, holds: Condition, at: &Excerpt) -> Term {
    let test = RequestTest {
        name: name.to_owned(),
        text: format!("{}:{} {name}", at.file.name, at.bytes.start),
        holds,
        prefixes: None,
    };
    Term { test: TermTest::Request(test), is_negated: false, at: at.clone() }
}

/// A test that cannot be read, and that stops the reading wherever a request comes to it. Taken for
/// a test of the request, it could turn a limit into a rule that counts nothing.
fn unreadable(blocker: Remark) -> Alternatives {
    let at = blocker.at.clone();
    let read =
        CounterRead { name: String::new(), key: CounterKey::Unreadable(blocker), table: None };
    let test = CounterTest { read, from: 0, is_below: false, number: (at.clone(), 0) };
    vec![vec![Term { test: TermTest::Counter(test), is_negated: false, at }]]
}

/// The condition that holds where both do. `None` if it has too many alternatives.
fn both(left: &Alternatives, right: &Alternatives) -> Option<Alternatives> {
    let pairs =
        left.iter().flat_map(|one| right.iter().map(move |other| [&one[..], other].concat()));
    (left.len() * right.len() <= MAX_ALTERNATIVES).then(|| pairs.collect())
}

fn negated(condition: &Alternatives) -> Option<Alternatives> {
    condition.iter().try_fold(vec![vec![]], |so_far, terms| {
        let opposite = |term: &Term| vec![Term { is_negated: !term.is_negated, ..term.clone() }];
        both(&so_far, &terms.iter().map(opposite).collect())
    })
}

/// The whole condition as one test, if it reads no counter.
pub fn without_counters(condition: &[Vec<Term>]) -> Option<Condition> {
    let term = |term: &Term| match &term.test {
        TermTest::Request(test) if term.is_negated => Some(test.holds.clone().negated()),
        TermTest::Request(test) => Some(test.holds.clone()),
        TermTest::Counter(_) => None,
    };
    let all = |terms: &Vec<Term>| terms.iter().map(term).collect::<Option<_>>().map(Condition::all);
    condition.iter().map(all).collect::<Option<_>>().map(Condition::any)
}

impl Scope<'_> {
    /// `words` starts with `if` or `unless`, or is empty.
    pub fn condition(&self, words: &[Filled]) -> Alternatives {
        let Some((keyword, rest)) = words.split_first() else { return vec![vec![]] };
        let name = rest.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
        let read = || {
            let mut condition = self.alternatives(rest)?;
            if let [_, _, ..] = condition[..]
                && let Some(holds) = without_counters(&condition)
            {
                condition = vec![vec![plain(&format!("({name})"), holds, &keyword.at)]];
            }
            if keyword.text == "unless" { negated(&condition) } else { Some(condition) }
        };
        read().unwrap_or_else(|| {
            let problem =
                format!("this condition is malformed, or has over {MAX_ALTERNATIVES} cases");
            let blocker = keyword.at.remark(problem, "check its braces, or split the rule");
            unreadable(blocker)
        })
    }

    fn alternatives(&self, mut words: &[Filled]) -> Option<Alternatives> {
        let (mut done, mut current, mut is_negated) = (Vec::new(), vec![vec![]], false);
        while let Some((word, rest)) = words.split_first() {
            words = rest;
            let name = word.text.trim_start_matches('!');
            is_negated ^= (word.text.len() - name.len()) % 2 == 1;
            let acl = match name {
                "" => continue,
                "||" | "or" | "OR" => {
                    done.extend(std::mem::replace(&mut current, vec![vec![]]));
                    continue;
                }
                "{" => {
                    let (inside, rest) =
                        words.split_at(words.iter().position(|it| it.text == "}")?);
                    words = &rest[1..];
                    self.test(None, inside.split_first()?)
                }
                _ => self.named(name, &word.at),
            };
            current = both(&current, &if is_negated { negated(&acl)? } else { acl })?;
            is_negated = false;
        }
        done.extend(current);
        (done.len() <= MAX_ALTERNATIVES).then_some(done)
    }

    fn named(&self, name: &str, at: &Excerpt) -> Alternatives {
        if let Some(value) = self.options.define.get(name) {
            return vec![vec![plain(name, Probe::constant(value == "true"), at)]];
        }
        let mut alternatives = Vec::new();
        for line in self.section.named("acl").filter(|line| line.word(1) == name) {
            alternatives.extend(match (&line.doubt, line.words[2..].split_first()) {
                (Some(doubt), _) if self.mentions_counter(line.word(2)) => {
                    unreadable(doubt.clone())
                }
                (Some(doubt), _) => vec![vec![plain(name, Probe::unknown(doubt.clone()), at)]],
                (None, Some(words)) => self.test(Some(name), words),
                (None, None) => Vec::new(),
            });
        }
        if alternatives.is_empty() {
            if let Some((_, text)) = PREDEFINED.iter().find(|(own, _)| *own == name) {
                let words: Vec<_> =
                    text.split(' ').map(|it| Filled::new(it, at, self.options)).collect();
                return self.test(Some(name), (&words[0], &words[1..]));
            }
            let known = self.section.named("acl").map(|line| line.word(1));
            let cure = format!(
                "{}, or say whether it holds with `define.{name} = \"false\"`",
                did_you_mean(name, known)
            );
            let blocker = at.remark(format!("this section has no ACL `{name}`"), cure);
            // Names in capitals are HAProxy's own, and none of those reads a counter.
            if name.contains(|letter: char| letter.is_lowercase()) {
                return unreadable(blocker);
            }
            return vec![vec![plain(name, Probe::unknown(blocker), at)]];
        }
        let Some(mut holds) = without_counters(&alternatives) else { return alternatives };
        for blocker in holds.blockers.iter_mut().filter(|it| !it.cure.contains("the ACL holds")) {
            blocker.cure +=
                &format!(", or say whether the ACL holds with `define.{name} = \"false\"`");
        }
        let mut tests = alternatives.iter().flatten().filter_map(|term| match &term.test {
            TermTest::Request(test) => Some(test.clone()),
            TermTest::Counter(_) => None,
        });
        let Some(mut whole) = tests.next() else { return alternatives };
        for test in tests {
            whole.text += &format!(" or {}", test.text);
            let pair = whole.prefixes.zip(test.prefixes).filter(|(one, other)| one.0 == other.0);
            whole.prefixes = pair.map(|(one, other)| (one.0, [one.1, other.1].concat()));
        }
        let test = TermTest::Request(RequestTest { holds, ..whole });
        vec![vec![Term { test, is_negated: false, at: at.clone() }]]
    }

    /// One ACL line: a sample, flags, and patterns.
    fn test(&self, name: Option<&str>, (first, rest): (&Filled, &[Filled])) -> Alternatives {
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
            vec![vec![plain(&name, Probe::unknown(blocker), &first.at)]]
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
            Sample::Counter(read) => {
                counter_tests(&read, method, &patterns, &first.at).map(|all| {
                    let terms = |tests: Vec<_>| {
                        tests.into_iter().map(TermTest::Counter).map(term).collect()
                    };
                    all.into_iter().map(terms).collect()
                })
            }
            Sample::Request(sample) => {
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
    let patterns = Patterns::new(method, case, patterns, at)?;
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
