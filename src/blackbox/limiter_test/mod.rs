//! Hunts for a request on which someone's limiter and a policy differ.
//!
//! `episode` makes the requests, `session` sends them, `judge` checks each answer, and `shrink`
//! cuts the first wrong one down.

mod alternative;
mod episode;
mod judge;
mod protocol;
mod search;
mod session;
mod shrink;

use std::time::Duration;

pub use judge::WrongAnswer;
pub use protocol::{TestAnswer, TestRequest};

use super::keyed_policy::{KeyedPolicy, KeyedRequest};
use crate::limiter::Level;
use crate::model::{Error, ErrorKind, Seed};
use episode::{EpisodeSettings, START_MS};
use session::{Counterexample, Session, Started};

/// A search for a request on which your limiter differs from a policy.
///
/// ```
/// use std::collections::HashMap;
/// use ratesim::{LimiterTest, TestRequest};
///
/// let outcome = LimiterTest::new("fixed-window 3/min").run(|| {
///     let mut used = HashMap::new();
///     move |request: &TestRequest| {
///         let count = used.entry((request.key.clone(), request.unix_ms / 60_000)).or_insert(0);
///         *count += 1;
///         *count < 3 // The bug: this should be `<=`.
///     }
/// })?;
/// assert_eq!(outcome.difference.map(|difference| difference.trace.len()), Some(3));
/// # Ok::<(), ratesim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LimiterTest {
    /// The one-line policy that the limiter should follow.
    pub policy: String,
    /// Requests cost from 1 up to this. The default is 1.
    pub max_cost: u32,
    /// The same seed sends the same requests. The default is 1.
    pub seed: u64,
    /// How many requests the search may send. The default is 20,000, or more for a large limit.
    pub requests: Option<u64>,
    /// Excuses a decision that moving one request by this much would change. The default is zero.
    pub tolerance: Duration,
    /// Whether to look for another policy that explains a faulty limiter. It is off by default,
    /// since it takes seconds in a debug build.
    pub names_alternative: bool,
}

/// What a [`LimiterTest`] found. Its `Display` is the text that `ratesim test` prints.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestOutcome {
    /// The policy, as it may be shown.
    pub policy: String,
    /// The seed that repeats this search.
    pub seed: u64,
    /// How many requests were sent, up to the first wrong answer.
    pub requests: u64,
    /// How many of them the policy rejects.
    pub rejections: u64,
    /// How many answers the tolerance excused.
    pub excused: u64,
    /// The wrong answer, if there was one.
    pub difference: Option<TestDifference>,
    /// The fields by which the policy counts, which a saved trace needs as columns.
    pub(crate) key_fields: Vec<String>,
}

/// A short trace whose last request gets a wrong answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestDifference {
    /// The requests, as they were sent.
    pub trace: Vec<TestRequest>,
    /// The policy's answer to the last of them.
    pub expected: TestAnswer,
    /// The limiter's answer to it.
    pub got: TestAnswer,
    /// What is wrong with that answer.
    pub fault: WrongAnswer,
    /// Whether a new limiter gives the same answer.
    pub is_repeatable: bool,
    /// Whether a tolerance of one millisecond would excuse it.
    pub is_within_a_millisecond: bool,
    /// Another policy that explains everything that the limiter did.
    pub behaves_as: Option<String>,
    /// The policy's answer to each request, and each limit's level after it.
    pub(crate) timeline: Vec<(TestAnswer, Vec<Level>)>,
}

const USUAL_REQUESTS: u64 = 20_000;
const MOST_REQUESTS_BY_DEFAULT: u64 = 500_000;
const MOST_REQUESTS: u64 = 20_000_000;
/// By default, the search has room to reach the limit this many times.
const FILLS: u64 = 40;

impl LimiterTest {
    /// A test against this one-line policy, with the default settings.
    pub fn new(policy: impl Into<String>) -> Self {
        Self {
            policy: policy.into(),
            max_cost: 1,
            seed: 1,
            requests: None,
            tolerance: Duration::ZERO,
            names_alternative: false,
        }
    }

    /// Runs the search. Each call of `start` must give a limiter that has seen no request.
    pub fn run<L, A>(&self, mut start: impl FnMut() -> L) -> Result<TestOutcome, Error>
    where
        L: FnMut(&TestRequest) -> A,
        A: Into<TestAnswer>,
    {
        self.try_run(|| {
            let mut limiter = start();
            Ok(move |request: &TestRequest| Ok(limiter(request).into()))
        })
    }

    /// As [`run`](Self::run), for a limiter that may fail to start or to answer.
    pub fn try_run<'a, L>(
        &self,
        mut start: impl FnMut() -> Result<L, Error>,
    ) -> Result<TestOutcome, Error>
    where
        L: FnMut(&TestRequest) -> Result<TestAnswer, Error> + 'a,
    {
        let policy = KeyedPolicy::new(&self.policy)?;
        let (tolerance_ms, requests) = (self.tolerance_ms()?, self.request_budget(&policy)?);
        let settings = EpisodeSettings { policy: &policy, max_cost: self.max_cost, tolerance_ms };
        let mut boxed = || start().map(|limiter| Box::new(limiter) as Started<'a>);
        let mut session = Session::new(&mut boxed, &policy, tolerance_ms);
        let mut random = Seed(self.seed).named("test").stream();
        let found = search::first_counterexample(&mut session, settings, &mut random, requests)?;
        let mut outcome = TestOutcome {
            policy: policy.name.clone(),
            seed: self.seed,
            requests: session.sent,
            rejections: session.rejected,
            excused: session.excused,
            difference: None,
            key_fields: policy.rules.fields().iter().map(ToString::to_string).collect(),
        };
        let Some(found) = found else { return Ok(outcome) };
        let mut shortest = search::shortest(&mut session, settings, &mut random, found)?;
        let mut is_within_a_millisecond =
            tolerance_ms == 0 && judge::is_excused(&policy, &shortest.0.trace, &shortest.0.got, 1);
        if is_within_a_millisecond {
            // A large fault often shows first on a tie, where it looks like a matter of rounding.
            let (settings, mut tolerant) =
                (EpisodeSettings { tolerance_ms: 1, ..settings }, session.against(&policy, 1));
            if let Some(found) =
                search::first_counterexample(&mut tolerant, settings, &mut random, requests)?
            {
                shortest = search::shortest(&mut tolerant, settings, &mut random, found)?;
                is_within_a_millisecond = false;
            }
        }
        let (Counterexample { trace, got, fault }, is_repeatable) = shortest;
        let behaves_as = match self.names_alternative
            && is_repeatable
            && fault == WrongAnswer::Decision
        {
            true => {
                alternative::alternative(&mut session, settings, &mut random, &self.policy, &trace)?
            }
            false => None,
        };
        let timeline: Vec<_> = policy
            .predictions(&trace)
            .map(|prediction| (TestAnswer::of(&prediction), prediction.levels))
            .collect();
        outcome.difference = Some(TestDifference {
            expected: timeline[timeline.len() - 1].0,
            is_within_a_millisecond,
            trace: trace.into_iter().map(TestRequest::of).collect(),
            got,
            fault,
            is_repeatable,
            behaves_as,
            timeline,
        });
        Ok(outcome)
    }

    fn tolerance_ms(&self) -> Result<u64, Error> {
        if !self.tolerance.subsec_nanos().is_multiple_of(1_000_000)
            || self.tolerance.as_secs() > 3_600
        {
            let error = Error::new(format!("a tolerance of {:?} cannot be used", self.tolerance));
            return Err(
                error.help("give whole milliseconds, up to an hour, as in `tolerance = \"1ms\"`")
            );
        }
        Ok(self.tolerance.as_millis() as u64)
    }

    fn request_budget(&self, policy: &KeyedPolicy) -> Result<u64, Error> {
        if self.max_cost == 0 || self.requests == Some(0) {
            return Err(Error::new(
                "the largest cost and the number of requests must be at least 1",
            ));
        }
        if self.requests > Some(MOST_REQUESTS) {
            return Err(Error::of(ErrorKind::TooLarge, "a test sends at most 20,000,000 requests")
                .help("run it with several seeds"));
        }
        let levels =
            policy.start().decide(KeyedRequest { unix_ms: START_MS, key: 0, cost: 0 }).levels;
        let fill =
            levels.iter().map(|level| level.capacity).max().unwrap_or(0) / u64::from(self.max_cost);
        Ok(self.requests.unwrap_or((FILLS * fill).clamp(USUAL_REQUESTS, MOST_REQUESTS_BY_DEFAULT)))
    }
}
