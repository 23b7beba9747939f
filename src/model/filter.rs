//! `only` and `except`: which requests a limit or a log group takes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::patterns::Patterns;
use super::{Attempt, Field, FieldIndex, Source};

/// Matches a request when every field given matches one of its patterns. `*` is a wildcard, as in
/// { endpoint = ["/api/*"], status = ["5*"] }, and `ip` also takes networks such as "10.0.0.0/8".
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, Vec<String>>")]
pub struct Filter(BTreeMap<Field, Vec<String>>);

impl TryFrom<BTreeMap<String, Vec<String>>> for Filter {
    type Error = String;

    fn try_from(written: BTreeMap<String, Vec<String>>) -> Result<Self, String> {
        let mut filter = BTreeMap::new();
        for (name, patterns) in written {
            let field = name.parse::<Field>()?.unless_global();
            let field = field.ok_or("`global` is only for keys; remove it from this filter")?;
            Patterns::check(&field, &patterns)?;
            filter.insert(field, patterns);
        }
        Ok(Self(filter))
    }
}

impl Filter {
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.0.keys().cloned()
    }

    /// The patterns written for a field; none if the filter does not read it.
    pub fn patterns(&self, field: &Field) -> &[String] {
        self.0.get(field).map_or(&[], Vec::as_slice)
    }

    /// False if the names of groups alone rule out every request of this one.
    pub fn may_take_group(only: Option<&Self>, except: Option<&Self>, group: &str) -> bool {
        let names_it = |filter: &Self| {
            Some(Patterns::new(&Field::Traffic, filter.0.get(&Field::Traffic)?).matches(group))
        };
        let except = except.filter(|except| except.0.len() == 1);
        only.and_then(names_it) != Some(false) && except.and_then(names_it) != Some(true)
    }

    fn tests(&self, field_index: &FieldIndex) -> Vec<FieldTest> {
        let test = |(field, patterns): (&Field, &Vec<String>)| {
            let (values, patterns) = (&field_index[field], Patterns::new(field, patterns));
            let mut passes = Vec::with_capacity(values.count() as usize);
            for id in 0..values.count() {
                // A copy of a client matches if its original does.
                let original = passes.get(values.original(id) as usize).copied();
                passes.push(original.unwrap_or_else(|| patterns.matches(&values.text(id))));
            }
            FieldTest { sources: values.sources.clone(), passes }
        };
        self.0.iter().map(test).collect()
    }
}

/// Which values of one field a filter matches.
#[derive(Debug)]
struct FieldTest {
    sources: Vec<Source>,
    /// By value id.
    passes: Vec<bool>,
}

impl FieldTest {
    #[inline]
    fn passes(&self, attempt: &Attempt) -> bool {
        self.sources[attempt.request.group.index()]
            .id(attempt)
            .is_some_and(|id| self.passes[id as usize])
    }
}

/// `only` and `except`, matched in advance against every value that the traffic has.
#[derive(Debug)]
pub struct Selection {
    only: Vec<FieldTest>,
    except: Vec<FieldTest>,
}

impl Selection {
    pub fn new(only: Option<&Filter>, except: Option<&Filter>, field_index: &FieldIndex) -> Self {
        let tests = |filter: Option<&Filter>| {
            filter.map(|filter| filter.tests(field_index)).unwrap_or_default()
        };
        Self { only: tests(only), except: tests(except) }
    }

    pub fn takes_all(&self) -> bool {
        self.only.is_empty() && self.except.is_empty()
    }

    #[inline]
    pub fn takes(&self, attempt: &Attempt) -> bool {
        let matches = |tests: &[FieldTest]| tests.iter().all(|test| test.passes(attempt));
        matches(&self.only) && (self.except.is_empty() || !matches(&self.except))
    }

    /// Whether each field of `only` matches in some attempt: for fields that vary independently.
    pub fn only_can_match<I: Iterator<Item = Attempt>>(&self, attempts: impl Fn() -> I) -> bool {
        self.only.iter().all(|test| attempts().any(|attempt| test.passes(&attempt)))
    }
}
