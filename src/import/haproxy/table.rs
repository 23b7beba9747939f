//! `stick-table` lines, and the numbers in them that can be changed.

use indexmap::{IndexMap, IndexSet};

use super::syntax::{ConfigLine, Section};
use crate::import::http_text::address;
use crate::import::sources::Filled;
use crate::import::{Edit, Excerpt, LimitChange, LimitSettings, Remark};
use crate::limiter::{Algorithm, Haproxy, HaproxyTable, TableRule, TableUse, Threshold};
use crate::model::{Error, Rate, Span};

const MILLISECOND: u64 = Span::MILLISECOND.nanos();

type LimitChanges = IndexMap<String, LimitChange>;

/// One stick table, with the tests that rules make of it.
#[derive(Clone, Debug)]
pub struct DeclaredTable {
    /// Its section's name, or `PEERS/NAME`.
    pub name: String,
    pub at: Excerpt,
    pub key_type: KeyType,
    pub expire: Option<Span>,
    pub size: usize,
    pub keeps_oldest: bool,
    /// What it stores. Once the rules are read, only what some rule tests is kept.
    pub counters: Vec<Counter>,
    pub bounds: IndexMap<(String, usize, u64), Bound>,
    pub uses: IndexSet<TableUse<BoundTest>>,
}

/// What a table takes as a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyType {
    Ipv4,
    Ipv6,
    Integer,
    /// Cut to so many bytes.
    Text(usize),
}

/// One item of `store`.
#[derive(Clone, Debug)]
pub struct Counter {
    pub name: String,
    pub period: Option<Span>,
    pub at: Excerpt,
}

/// A number that a rule compares a counter with.
#[derive(Clone, Debug)]
pub struct Bound {
    pub counter: usize,
    /// The lowest value that is past the bound.
    pub from: u64,
    /// How much more than the written number that is: 1 for `gt` and `le`, and 0 for `ge` and `lt`.
    pub offset: u64,
    pub at: Excerpt,
    /// The name and rate of another table, if the number changes with that one.
    pub owner: Option<(String, Option<Rate>)>,
}

/// A position in `DeclaredTable::bounds`, and whether the test holds below the bound.
pub type BoundTest = (usize, bool);

pub fn tables(sections: &[Section]) -> impl Iterator<Item = Result<DeclaredTable, Remark>> {
    sections.iter().flat_map(|section| {
        let own =
            section.named("stick-table").next_back().map(|line| (section.name().to_owned(), line));
        let shared = section.named("table").filter(|_| section.kind() == "peers");
        let shared = shared.map(|line| (format!("{}/{}", section.name(), line.word(1)), line));
        own.into_iter().chain(shared).map(|(name, line)| DeclaredTable::read(name, line))
    })
}

impl DeclaredTable {
    fn read(name: String, line: &ConfigLine) -> Result<Self, Remark> {
        let length = line.after("len").map(|word| word.parsed("a number of bytes", count));
        let length = length.transpose()?;
        let key_type = match line.after("type").map_or("", |word| word.text.as_str()) {
            "ip" | "ipv4" => KeyType::Ipv4,
            "ipv6" => KeyType::Ipv6,
            "integer" => KeyType::Integer,
            "string" => KeyType::Text(length.unwrap_or(31)),
            "binary" => KeyType::Text(length.unwrap_or(32)),
            _ => {
                let cure = "write `type` and then ip, ipv6, integer, string or binary";
                return Err(line.at.remark("this table has no type that HAProxy knows", cure));
            }
        };
        let expire = line.after("expire").map(|word| word.parsed("a time, like 30s", time));
        let size = line.after("size").map(|word| word.parsed("a number of keys, like 100k", count));
        let lists = line.words.windows(2).filter(|pair| pair[0].text == "store");
        Ok(Self {
            key_type,
            expire: expire.transpose()?.filter(|&expire| expire > Span::ZERO),
            size: size.transpose()?.unwrap_or(usize::MAX),
            keeps_oldest: line.has("nopurge"),
            counters: lists.flat_map(|pair| counters(&pair[1])).collect::<Result<_, _>>()?,
            ..Self::empty(name, &line.at)
        })
    }

    /// A table that stores nothing.
    pub fn empty(name: String, at: &Excerpt) -> Self {
        Self {
            name,
            at: at.clone(),
            key_type: KeyType::Integer,
            expire: None,
            size: usize::MAX,
            keeps_oldest: false,
            counters: Vec::new(),
            bounds: IndexMap::new(),
            uses: IndexSet::new(),
        }
    }

    pub fn counter(&self, name: &str) -> Option<usize> {
        self.counters.iter().position(|counter| counter.name == name)
    }

    /// The counter that `rate` stands for, and the most that any rule lets it reach.
    fn main_counter(&self) -> Option<(usize, Rate)> {
        let tested = self.counters.iter().enumerate().filter_map(|(position, counter)| {
            let bounds =
                self.bounds.values().filter(|it| it.counter == position && it.owner.is_none());
            let most = bounds.map(|bound| bound.from).max().filter(|&from| from > 1)? - 1;
            Some((position, Rate::new(most, counter.period?)))
        });
        tested.min_by_key(|(position, _)| self.counters[*position].name != "http_req_rate")
    }

    pub fn main_rate(&self) -> Option<Rate> {
        self.main_counter().map(|(_, rate)| rate)
    }

    /// A bound under a new rate. Lower bounds on the same counter keep their proportion.
    fn moved(&self, bound: &Bound, change: &LimitChange, others: &LimitChanges) -> u64 {
        let own = self.main_counter().filter(|(counter, _)| *counter == bound.counter);
        let rates = match &bound.owner {
            Some((name, rate)) => (*rate, others.get(name).and_then(|change| change.rate)),
            None => (own.map(|(_, rate)| rate), change.rate),
        };
        match rates {
            (Some(old), Some(new)) if bound.from > 1 => {
                let most = u128::from(bound.from - 1) * u128::from(new.count());
                ((most / u128::from(old.count())) as u64).max(1) + 1
            }
            _ => bound.from,
        }
    }

    /// A denial's thresholds, for the summary.
    pub fn words(&self, when: &[BoundTest]) -> String {
        let test = |&(bound, is_below): &BoundTest| {
            let Bound { counter, from, .. } = self.bounds[bound];
            let Counter { name, period, .. } = &self.counters[counter];
            let side = if is_below { "at most" } else { "over" };
            let period = period.map(|period| format!(" in {period}")).unwrap_or_default();
            let name = if name == "http_req_rate" { String::new() } else { format!("{name} ") };
            format!("{name}{side} {}{period}", from - 1)
        };
        match when {
            [] => "always refused".to_owned(),
            _ => {
                format!("{} {}", self.name, when.iter().map(test).collect::<Vec<_>>().join(" and "))
            }
        }
    }

    pub fn description(&self) -> String {
        let counters = self.counters.iter().map(|counter| match counter.period {
            Some(period) => format!("{}({period})", counter.name),
            None => counter.name.clone(),
        });
        let expiry = self.expire.map(|expire| format!("forgotten after {expire}"));
        let parts: Vec<_> = counters.chain(expiry).collect();
        if parts.is_empty() { "no counter".to_owned() } else { parts.join(", ") }
    }
}

impl LimitSettings for DeclaredTable {
    fn adjustable(&self) -> &'static [&'static str] {
        if self.main_counter().is_some() { &["rate"] } else { &[] }
    }

    fn burst(&self, _: usize) -> Option<u64> {
        None
    }

    fn algorithm(&self, change: &LimitChange) -> Result<Algorithm, Error> {
        self.algorithm_among(change, &LimitChanges::new())
    }

    fn algorithm_among(
        &self,
        change: &LimitChange,
        others: &LimitChanges,
    ) -> Result<Algorithm, Error> {
        let rules = |rules: &[TableRule<BoundTest>]| {
            let threshold = |&(bound, is_negated): &BoundTest| {
                let bound = &self.bounds[bound];
                Threshold {
                    counter: bound.counter,
                    from: self.moved(bound, change, others),
                    is_negated,
                }
            };
            let rule = |rule: &TableRule<BoundTest>| TableRule {
                when: rule.when.iter().map(threshold).collect(),
                action: rule.action,
            };
            rules.iter().map(rule).collect()
        };
        let mut periods: Vec<_> = self.counters.iter().map(|counter| counter.period).collect();
        let rate = self.main_counter().map(|(counter, written)| {
            let rate = change.rate.unwrap_or(written);
            periods[counter] = Some(rate.window());
            rate
        });
        let uses = self.uses.iter();
        Ok(Algorithm::HaproxyTable(HaproxyTable {
            rate,
            periods,
            expire: self.expire,
            size: self.size,
            keeps_oldest: self.keeps_oldest,
            uses: uses
                .map(|it| TableUse { earlier: rules(&it.earlier), own: rules(&it.own) })
                .collect(),
        }))
    }

    fn edits(&self, change: &LimitChange) -> Vec<Edit> {
        let period = self.main_counter().zip(change.rate).and_then(|((counter, old), new)| {
            let Counter { name, at, .. } = &self.counters[counter];
            let text = format!("{name}({})", Haproxy::timer(new.window()));
            (old.window() != new.window()).then(|| at.replaced_by(text))
        });
        let bounds = self.bounds.values().filter_map(|bound| {
            let from = self.moved(bound, change, &LimitChanges::new());
            (from != bound.from).then(|| bound.at.replaced_by(from - bound.offset))
        });
        period.into_iter().chain(bounds).collect()
    }
}

impl KeyType {
    /// The key under which a table keeps a value, or `None` if it cannot.
    pub fn key(self, value: String) -> Option<String> {
        match self {
            Self::Ipv4 => address(&value).filter(|ip| ip.is_ipv4()).map(|ip| ip.to_string()),
            Self::Ipv6 => address(&value).map(|ip| ip.to_string()),
            Self::Integer => {
                let digits = value.find(|it: char| !it.is_ascii_digit()).unwrap_or(value.len());
                (!value.is_empty()).then(|| value[..digits].trim_start_matches('0').to_owned())
            }
            Self::Text(length) => Some(value[..value.ceil_char_boundary(length)].to_owned()),
        }
    }
}

fn counters(list: &Filled) -> Vec<Result<Counter, Remark>> {
    let read = |item: &str| {
        let (name, period) = item.split_once('(').unwrap_or((item, ""));
        let mut at = list.at.clone();
        if let Some(start) = at.text().find(item) {
            at.bytes = at.bytes.start + start..at.bytes.start + start + item.len();
        }
        let period = match period.strip_suffix(')') {
            Some(period) if name.ends_with("_rate") => {
                let word = Filled { text: period.to_owned(), at: at.clone(), ..list.clone() };
                let is_usable = |period: &Span| period.nanos() >= 2 * MILLISECOND;
                Some(word.parsed("a period of 2ms to 24d", |text| time(text).filter(is_usable))?)
            }
            _ => None,
        };
        Ok(Counter { name: name.to_owned(), period, at })
    };
    super::sample::split_outside_brackets(&list.text).into_iter().map(read).collect()
}

fn count(text: &str) -> Option<usize> {
    let digits = text.trim_end_matches(['k', 'K', 'm', 'M', 'g', 'G']);
    let unit =
        ["", "k", "m", "g"].iter().position(|it| text[digits.len()..].eq_ignore_ascii_case(it))?;
    digits.parse::<usize>().ok()?.checked_mul(1 << (10 * unit)).filter(|&count| count > 0)
}

/// A time with no unit is in milliseconds.
fn time(text: &str) -> Option<Span> {
    let digits = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let number: u64 = digits.parse().ok()?;
    let millis = match &text[digits.len()..] {
        "us" => number.div_ceil(1_000),
        "" | "ms" => number,
        "s" => number.checked_mul(1_000)?,
        "m" => number.checked_mul(60_000)?,
        "h" => number.checked_mul(3_600_000)?,
        "d" => number.checked_mul(86_400_000)?,
        _ => return None,
    };
    (millis <= i32::MAX as u64).then(|| Span::from_nanos(millis * MILLISECOND))
}
