//! Retry budgets: tokens that retries spend and successes earn back.

use schemars::JsonSchema;
use serde::Deserialize;

use super::retryable::Failure;
use crate::limiter::PerKey;
use crate::model::{Attempt, Error, Field};
use crate::traffic::sharing::{KeyLookup, Senders};

/// Amounts are kept in thousandths of a token.
const TOKEN: u64 = 1_000;

/// A retry budget: it starts full, each retry takes a token, and each success gives some back.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetOptions {
    /// How many tokens it holds.
    pub(super) tokens: Option<f64>,
    /// The tokens that a successful attempt adds. The default is 0.1.
    pub(super) per_success: Option<f64>,
    /// Which clients share one budget. The default is `client`.
    pub(super) key: Option<Field>,
}

/// How a budget's tokens are spent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Spending {
    /// A retry takes one token.
    #[default]
    PerRetry,
    /// botocore's retry quota: a retry takes 5 tokens after a 429 and 14 after anything else, and
    /// gets them back if it succeeds.
    Aws,
    /// gRPC's retry throttling: every failure takes a token, and retries stop at half.
    Grpc,
}

/// The settings of a retry budget, with every default filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    spending: Spending,
    tokens: u64,
    per_success: u64,
    pub key: Option<Field>,
}

impl Budget {
    pub fn new(options: &BudgetOptions, spending: Spending) -> Result<Self, Error> {
        let (tokens, per_success) = match spending {
            Spending::PerRetry => (None, 0.1),
            Spending::Aws => (Some(500.0), 1.0),
            Spending::Grpc => (Some(10.0), 0.1),
        };
        let tokens = options.tokens.or(tokens).ok_or_else(|| {
            Error::new("`retry.budget` needs `tokens`").help("add tokens = 10, for ten retries")
        })?;
        Ok(Self {
            spending,
            tokens: thousandths("tokens", tokens)?,
            per_success: thousandths("per_success", options.per_success.unwrap_or(per_success))?,
            key: options.key.clone(),
        })
    }

    /// Whether a success gives back what its own retry took.
    pub fn refunds(&self) -> bool {
        self.spending == Spending::Aws
    }
}

fn thousandths(setting: &str, tokens: f64) -> Result<u64, Error> {
    let scaled = tokens * TOKEN as f64;
    if !(0.0..=1e9).contains(&tokens) || (scaled - scaled.round()).abs() > 1e-3 {
        return Err(Error::new(format!("{tokens} does not fit `retry.budget.{setting}`"))
            .help("write a number from 0 to 1000000000, with at most three decimal places"));
    }
    Ok(scaled.round() as u64)
}

/// The tokens that one retry took from its budget.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryCost(u64);

/// The state of every budget of one layer of retries.
pub struct Budgets<'a> {
    settings: &'a Budget,
    key: KeyLookup<'a>,
    spent: PerKey<u64>,
}

impl<'a> Budgets<'a> {
    pub fn new(settings: &'a Budget, senders: Senders<'a>) -> Self {
        Self { settings, key: senders.lookup(settings.key.as_ref()), spent: PerKey::default() }
    }

    /// Hears of a failure of a kind that is retried, whether or not attempts are left.
    pub fn record_failure(&mut self, attempt: &Attempt) {
        if self.settings.spending == Spending::Grpc {
            let spent = self.spent.entry(self.key.index(attempt));
            *spent = (*spent + TOKEN).min(self.settings.tokens);
        }
    }

    /// Pays for a retry, or gives `None` if the budget does not allow one.
    pub fn pay(&mut self, attempt: &Attempt, failure: Failure) -> Option<RetryCost> {
        let spent = self.spent.entry(self.key.index(attempt));
        let left = self.settings.tokens - *spent;
        let cost = match self.settings.spending {
            Spending::PerRetry => TOKEN,
            Spending::Aws if failure.is_throttling() => 5 * TOKEN,
            Spending::Aws => 14 * TOKEN,
            Spending::Grpc => return (left > self.settings.tokens / 2).then_some(RetryCost(0)),
        };
        if left < cost {
            return None;
        }
        *spent += cost;
        Some(RetryCost(cost))
    }

    /// `paid` is what the successful attempt took, if it was a retry.
    pub fn record_success(&mut self, attempt: &Attempt, paid: Option<RetryCost>) {
        let earned = match paid {
            Some(RetryCost(cost)) if self.settings.refunds() => cost,
            _ => self.settings.per_success,
        };
        let spent = self.spent.entry(self.key.index(attempt));
        *spent = spent.saturating_sub(earned);
    }
}
