//! A random way for clients to behave.

use super::{line, perhaps};
use crate::differential::MS;
use crate::random::Dice;

/// Times are in nanoseconds. The retry settings are those of the inner layer.
#[derive(Debug)]
pub struct Client {
    pub attempts: u64,
    pub base: u64,
    pub timeout: Option<u64>,
    pub deadline: Option<u64>,
    pub pause: bool,
    pub header_cap: Option<u64>,
    /// The tokens, and the tenths of one for each success.
    pub budget: Option<(u64, u64)>,
    /// The wait of an outer layer that retries once.
    pub outer_base: Option<u64>,
    pub obeys_retry_after: bool,
    pub obeys_remaining: bool,
    /// `after`, `of` and `for`.
    pub breaker: Option<(usize, usize, u64)>,
    /// Whether a group's clients share one budget and one breaker.
    pub shares: bool,
    /// The time for one token, and the burst.
    pub pace: Option<(u64, u64)>,
    pub adapts: bool,
    /// A second pacer, for the whole group.
    pub shared_pace: Option<(u64, u64)>,
    pub latency: Option<u64>,
}

impl Client {
    pub fn new(dice: &mut Dice) -> Self {
        let pace = perhaps(dice, |dice| (dice.pick(&[200, 500]) * MS, dice.roll(1, 3)));
        Self {
            attempts: dice.roll(1, 5),
            base: dice.pick(&[0, 1, 50, 200, 1_000, 70_000]) * MS,
            timeout: dice.pick(&[None, Some(50 * MS), Some(400 * MS)]),
            deadline: dice.pick(&[None, None, Some(1_500 * MS)]),
            pause: dice.roll(1, 4) == 1,
            header_cap: dice.pick(&[None, Some(300 * MS)]),
            budget: perhaps(dice, |dice| (dice.pick(&[2, 20]), dice.pick(&[1, 7]))),
            outer_base: dice.pick(&[None, None, None, Some(0), Some(300 * MS)]),
            obeys_retry_after: dice.roll(1, 4) == 1,
            obeys_remaining: dice.roll(1, 4) == 1,
            breaker: dice.pick(&[
                None,
                None,
                None,
                None,
                Some((3, 3, 500 * MS)),
                Some((4, 7, 100 * MS)),
            ]),
            shares: dice.roll(1, 2) == 1,
            pace,
            adapts: pace.is_some() && dice.roll(1, 3) == 1,
            shared_pace: pace.and(dice.pick(&[None, None, Some((20 * MS, 4))])),
            latency: dice.pick(&[None, None, None, Some(10 * MS), Some(25 * MS), Some(60 * MS)]),
        }
    }

    pub fn paces_in_line(&self) -> bool {
        self.pace.is_some() && (self.adapts || self.shared_pace.is_some() || self.breaker.is_some())
    }

    fn retry(&self, key: &str) -> String {
        let Self { attempts, base, pause, .. } = self;
        let more = [
            line(self.deadline, |deadline| format!(", deadline = '{deadline}ns'")),
            line(self.header_cap, |cap| format!(", retry_after_cap = '{cap}ns'")),
            line(self.budget, |(tokens, tenths)| {
                format!(", budget = {{ tokens = {tokens}, per_success = 0.{tenths}, {key} }}")
            }),
        ];
        let outer = line(self.outer_base, |base| format!("{{ attempts = 2, base = '{base}ns' }}"));
        let more = more.concat();
        format!(
            "retry = [{{ attempts = {attempts}, base = '{base}ns', pause = {pause}{more} }}, {outer}]"
        )
    }

    fn pacers(&self, (interval, burst): (u64, u64)) -> String {
        let eighth = format!("'1/{}ns'", 8 * interval);
        let adapt = line(self.adapts.then_some(eighth), |eighth| {
            format!(", adapt = {{ increase = {eighth}, min = {eighth} }}")
        });
        let shared = line(self.shared_pace, |(interval, burst)| {
            format!("{{ rate = '1/{interval}ns', burst = {burst}, key = 'global' }}")
        });
        format!("pace = [{{ rate = '1/{interval}ns', burst = {burst}{adapt} }}, {shared}]")
    }

    pub fn settings(&self) -> Vec<String> {
        let key = if self.shares { "key = 'global'" } else { "key = 'client'" };
        let obey = [(self.obeys_retry_after, "retry-after"), (self.obeys_remaining, "remaining")];
        let obey: Vec<_> = obey.iter().filter(|(obeys, _)| *obeys).map(|(_, name)| name).collect();
        let settings = [
            self.retry(key),
            format!("obey = {obey:?}"),
            line(self.timeout, |timeout| format!("timeout = '{timeout}ns'")),
            line(self.latency, |latency| format!("latency = '{latency}ns'")),
            line(self.breaker, |(after, of, length)| {
                format!("breaker = {{ after = {after}, of = {of}, for = '{length}ns', {key} }}")
            }),
            line(self.pace, |pace| self.pacers(pace)),
        ];
        settings.into_iter().filter(|setting| !setting.is_empty()).collect()
    }
}
