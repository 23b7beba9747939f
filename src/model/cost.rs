//! How much an attempt counts for: its `cost`, 1, or a sum of named costs such as tokens.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{Attempt, Distribution, GroupId, Rate, Seed, spelled_as_text};

/// What a limit or a pacer counts of each attempt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Counts {
    #[default]
    Cost,
    Requests,
    /// The sum of these named costs.
    Named(Arc<[String]>),
}

impl Counts {
    /// The named costs that it adds up.
    pub fn names(&self) -> &[String] {
        match self {
            Self::Named(names) => names,
            Self::Cost | Self::Requests => &[],
        }
    }
}

impl FromStr for Counts {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names: Vec<_> = text.split('+').map(str::trim).collect();
        let is_name =
            |name: &&str| !["", "cost", "requests"].contains(name) && name.parse::<i128>().is_err();
        match names[..] {
            ["cost"] => Ok(Self::Cost),
            ["requests"] => Ok(Self::Requests),
            _ if names.iter().all(is_name) => {
                Ok(Self::Named(names.into_iter().map(str::to_owned).collect()))
            }
            _ => Err(format!(
                "`{text}` is not something to count; write cost, requests, a named cost, or a sum of named costs such as input+output"
            )),
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cost => out.write_str("cost"),
            Self::Requests => out.write_str("requests"),
            Self::Named(names) => out.write_str(&names.join("+")),
        }
    }
}

spelled_as_text!(Counts, "cost, requests, a named cost, or a sum such as \"input+output\"");

/// What a limit charges when an attempt arrives, before it knows how much the attempt will use.
#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
#[serde(try_from = "String")]
pub enum Reserve {
    Fixed(u64),
    Counted(Counts),
}

impl TryFrom<String> for Reserve {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.parse(), text.parse()) {
            (Ok(amount @ ..=Rate::MAX_COUNT), _) => Ok(Self::Fixed(amount)),
            (_, Ok(counts)) if !text.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
                Ok(Self::Counted(counts))
            }
            _ => Err(format!(
                "`{text}` cannot be reserved; write a whole number from 0 to 10^15, or a named cost such as max_tokens"
            )),
        }
    }
}

impl schemars::JsonSchema for Reserve {
    fn schema_name() -> Cow<'static, str> {
        "Reserve".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "integer"], "minimum": 0 })
    }
}

/// Where one group's requests get one named cost.
#[derive(Clone, Debug)]
pub enum CostSource {
    Drawn(Distribution<u32>),
    /// By row of the log.
    Logged(Arc<Vec<u32>>),
}

/// Each named cost that a scenario reads, with its source in each group that has it.
pub type CostTable = BTreeMap<String, Vec<Option<CostSource>>>;

/// The named costs of one run's requests. A drawn cost depends only on the seed and the request,
/// so it is the same under every policy, for every retry, and at every tier.
#[derive(Clone, Copy)]
pub struct Costs<'a> {
    pub table: &'a CostTable,
    pub group_seeds: &'a [Seed],
}

impl Costs<'_> {
    pub fn meter(self, counts: &Counts) -> Meter {
        let terms_of = |(group, seed): (usize, &Seed)| {
            let term = |name: &String| {
                Some((self.table.get(name)?[group].clone()?, seed.named("costs").named(name)))
            };
            counts.names().iter().filter_map(term).collect()
        };
        match counts {
            Counts::Cost => Meter::Cost,
            Counts::Requests => Meter::Fixed(1),
            Counts::Named(_) => {
                Meter::Named(NamedSum(self.group_seeds.iter().enumerate().map(terms_of).collect()))
            }
        }
    }
}

/// Measures how much an attempt counts for.
#[derive(Clone)]
pub enum Meter {
    Cost,
    Fixed(u64),
    Named(NamedSum),
}

/// For each group, the named costs to add up, each with the seed of its draws.
#[derive(Clone)]
pub struct NamedSum(Arc<[Vec<(CostSource, Seed)>]>);

impl Meter {
    /// It is inlined for the `token-bucket` benchmark.
    #[inline(always)]
    pub fn of(&self, attempt: &Attempt) -> u64 {
        match self {
            Self::Cost => attempt.request.cost.into(),
            Self::Fixed(amount) => *amount,
            Self::Named(sum) => sum.of(attempt.request.group, attempt.request.row, attempt.serial),
        }
    }
}

impl NamedSum {
    #[inline(never)]
    fn of(&self, group: GroupId, row: u32, serial: u64) -> u64 {
        let amounts = self.0[group.index()].iter().map(|(source, seed)| match source {
            CostSource::Drawn(Distribution::Constant(amount)) => *amount,
            CostSource::Drawn(drawn) => drawn.sample(&mut seed.numbered(serial).stream()),
            CostSource::Logged(amounts) => amounts[row as usize],
        });
        amounts.map(u64::from).sum()
    }
}
