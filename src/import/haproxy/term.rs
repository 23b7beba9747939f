//! The terms of a condition, and how they are joined and negated.

use super::sample::{CounterKey, CounterRead};
use crate::import::probe::Condition;
use crate::import::{Excerpt, Remark};

pub const MAX_ALTERNATIVES: usize = 64;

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

/// A test of the request that is like no other.
pub fn plain(name: &str, holds: Condition, at: &Excerpt) -> Term {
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
pub fn unreadable(blocker: Remark) -> Alternatives {
    let at = blocker.at.clone();
    let read =
        CounterRead { name: String::new(), key: CounterKey::Unreadable(blocker), table: None };
    let test = CounterTest { read, from: 0, is_below: false, number: (at.clone(), 0) };
    vec![vec![Term { test: TermTest::Counter(test), is_negated: false, at }]]
}

/// The condition that holds where both do. `None` if it has too many alternatives.
pub fn both(left: &Alternatives, right: &Alternatives) -> Option<Alternatives> {
    let pairs =
        left.iter().flat_map(|one| right.iter().map(move |other| [&one[..], other].concat()));
    (left.len() * right.len() <= MAX_ALTERNATIVES).then(|| pairs.collect())
}

pub fn negated(condition: &Alternatives) -> Option<Alternatives> {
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
