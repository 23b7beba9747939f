//! Drives someone's own limiter beside one of ours, on the same attempts.

use std::fmt;
use std::time::Duration;

use super::observe;
use crate::engine::Record;
use crate::model::{Error, Instant, Verdict, did_you_mean};
use crate::scenario::Scenario;

/// One attempt, as another limiter is asked about it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The virtual clock, since time 0 of the run. It never runs backwards.
    pub elapsed: Duration,
    /// The same instant, since the Unix epoch.
    pub unix_time: Duration,
    /// The key of each limit in the policy. Credentials are masked, but stay distinct.
    pub keys: Vec<String>,
    /// What the request costs.
    pub cost: u32,
}

/// The first attempt that two limiters decided differently.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// How many attempts came before it, all decided alike.
    pub agreed: u64,
    /// The attempt.
    pub call: Call,
    /// Whether the scenario's policy accepted it. The other limiter did the opposite.
    pub policy_accepted: bool,
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ours, theirs) =
            if self.policy_accepted { ("accepts", "rejects") } else { ("rejects", "accepts") };
        let Call { elapsed, keys, cost, .. } = &self.call;
        write!(
            out,
            "after {} equal decisions, at {elapsed:?} the policy {ours} `{}` (cost {cost}) and your limiter {theirs} it",
            self.agreed,
            keys.join(", ")
        )
    }
}

impl Scenario {
    /// Asks `accepts` about every attempt that the named policy sees, retries included, up to the
    /// first on which the two differ.
    ///
    /// ```
    /// # let scenario = ratesim::Scenario::from_toml(r#"
    /// #     traffic.app.arrivals = { kind = "script", at = ["0s"], count = 5 }
    /// #     policy.three.limits = [{ algorithm = "fixed-window", rate = "3/min" }]"#)?;
    /// let mut used = 0;
    /// let off_by_one = |_: &ratesim::Call| {
    ///     used += 1;
    ///     used < 3
    /// };
    /// let difference = scenario.first_difference("three", off_by_one)?;
    /// assert_eq!(difference.map(|difference| difference.agreed), Some(2));
    /// # Ok::<(), ratesim::Error>(())
    /// ```
    pub fn first_difference(
        &self,
        policy: &str,
        mut accepts: impl FnMut(&Call) -> bool,
    ) -> Result<Option<Difference>, Error> {
        let names = || self.policies.iter().map(|policy| &policy.name);
        let position = names().position(|name| name == policy).ok_or_else(|| {
            Error::new(format!("there is no policy `{policy}`")).help(did_you_mean(policy, names()))
        })?;
        let (mut agreed, mut difference) = (0, None);
        observe(self, position, &mut |record: &Record| {
            if difference.is_some() {
                return;
            }
            let limits = &self.policies[position].rules.limits;
            let call = Call {
                elapsed: Duration::from_nanos((record.time - self.traffic.origin).nanos()),
                unix_time: Duration::from_nanos((record.time - Instant::EPOCH).nanos()),
                keys: limits
                    .iter()
                    .map(|limit| limit.key.shown(&record.attempt, &self.traffic.field_index))
                    .collect(),
                cost: record.attempt.request.cost,
            };
            let policy_accepted = matches!(record.verdict, Verdict::Accept { .. });
            if accepts(&call) == policy_accepted {
                agreed += 1;
            } else {
                difference = Some(Difference { agreed, call, policy_accepted });
            }
        })?;
        Ok(difference)
    }
}
