//! What every program's reader gives. The rest of the crate knows a configuration only as this.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Edit, Excerpt, Remark};
use crate::limiter::Algorithm;
use crate::model::{Error, Field, Formula, Rate};
use crate::policy::Route;

/// The rate limits of one proxy, and the rule by which a request comes to them.
#[derive(Debug)]
pub struct ProxyConfig {
    /// Only those that some route uses. A route's steps hold positions in this list.
    pub limits: Vec<ConfigLimit>,
    pub routes: Vec<Route>,
    /// Gives a request's position in `routes`.
    pub router: Arc<dyn Formula<usize>>,
    /// Each location or rule as a person would name it, with its position in `routes`.
    pub places: Vec<(String, usize)>,
    /// The fields that a log must have, each with the error for a log that lacks it. Formulas may
    /// read other fields too, and must then cope with their absence.
    pub needs: Vec<(Field, Error)>,
    /// The configuration's own log formats, which the log reader tries first.
    pub log_formats: Vec<String>,
    /// The request headers that each HAProxy frontend puts in its log, in order.
    pub captured_headers: BTreeMap<String, Vec<String>>,
    /// Limits that are drawn on slowest first where a route has several in a row, as Envoy's
    /// descriptors are. New rates can change their order.
    pub slowest_first: Vec<usize>,
    /// Reasons why the proxy may refuse more than a simulation does: a limit that cannot be judged,
    /// or requests that meet a limit and are not logged.
    pub lower_bounds: Vec<LowerBound>,
    /// Set if the limits go by the connection's address, whatever X-Forwarded-For says.
    pub ignores_forwarded_for: Option<Remark>,
    /// A field of `needs`, and another with which a log can do without it.
    pub stand_ins: Vec<(Field, Field)>,
    /// A few lines that tell the user what was read and what was assumed.
    pub summary: Vec<String>,
    /// Settings that do not do what they seem to. `explain` points them out.
    pub traps: Vec<Remark>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
}

impl ProxyConfig {
    /// A configuration with nothing to remark on. Readers fill in the rest with `..`.
    pub fn new(
        limits: Vec<ConfigLimit>,
        routes: Vec<Route>,
        router: Arc<dyn Formula<usize>>,
    ) -> Self {
        Self {
            limits,
            routes,
            router,
            places: Vec::new(),
            needs: Vec::new(),
            log_formats: Vec::new(),
            captured_headers: BTreeMap::new(),
            slowest_first: Vec::new(),
            lower_bounds: Vec::new(),
            ignores_forwarded_for: None,
            stand_ins: Vec::new(),
            summary: Vec::new(),
            traps: Vec::new(),
            files: Vec::new(),
        }
    }

    /// One error that names every needed field which the traffic lacks.
    pub fn check_needs(&self, has: impl Fn(&Field) -> bool) -> Result<(), Error> {
        let has_stand_in =
            |field: &Field| self.stand_ins.iter().any(|(of, other)| of == field && has(other));
        let lacking = self.needs.iter().filter(|(field, _)| !has(field) && !has_stand_in(field));
        lacking.map(|(_, error)| error.clone()).reduce(Error::and).map_or(Ok(()), Err)
    }

    /// Each name under `zones`, with the settings that it has.
    pub fn zones(&self) -> IndexMap<&str, &'static [&'static str]> {
        self.limits.iter().map(|limit| (limit.zone.as_str(), limit.settings.adjustable())).collect()
    }
}

/// A reason why simulated rejections are only a lower bound, and the traffic for which it holds.
#[derive(Clone, Debug)]
pub enum LowerBound {
    /// With any traffic, as for a rule that is left out.
    Always(Remark),
    /// When the traffic is a log, as for `access_log off` under a limit.
    WithLog(Remark),
    /// When the traffic lacks a field by which a limit is judged.
    Without(Field, Remark),
}

/// One set of counters in a configuration, such as an nginx zone or a HAProxy stick table.
#[derive(Clone, Debug)]
pub struct ConfigLimit {
    /// Its name in results. No two limits of a configuration share one.
    pub name: String,
    /// Its name under `zones`. Limits that are written in one place, such as a middleware with
    /// buckets for each router, share this name and change together.
    pub zone: String,
    /// Where it is declared.
    pub at: Excerpt,
    /// The key as the configuration writes it, such as `$binary_remote_addr`.
    pub written_key: String,
    /// Gives `None` for a request that skips the limit.
    pub key: Arc<dyn Formula<Option<String>>>,
    pub settings: Arc<dyn LimitSettings>,
}

/// A limit's numbers as the configuration writes them, which a policy's `zones` can change.
pub trait LimitSettings: Debug + Send + Sync {
    /// The members of [`LimitChange`] that this limit has, such as `rate` and `burst`.
    fn adjustable(&self) -> &'static [&'static str];

    /// The burst as written for one use, which is a step's `usage`.
    fn burst(&self, usage: usize) -> Option<u64>;

    /// The burst that a change really gives, in a program that cannot take every number.
    fn burst_in_effect(&self, change: &LimitChange) -> Option<u64> {
        change.burst
    }

    /// The limiter with this change made. The default change leaves it as written.
    fn algorithm(&self, change: &LimitChange) -> Result<Algorithm, Error>;

    /// The same, for a limit whose numbers also follow the changes to other zones.
    fn algorithm_among(
        &self,
        change: &LimitChange,
        _others: &indexmap::IndexMap<String, LimitChange>,
    ) -> Result<Algorithm, Error> {
        self.algorithm(change)
    }

    /// The edits to the files that make this change.
    fn edits(&self, change: &LimitChange) -> Vec<Edit>;
}

/// New numbers for one limit of a configuration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitChange {
    pub rate: Option<Rate>,
    /// It applies wherever the limit is used.
    pub burst: Option<u64>,
    /// How many requests a concurrency limit lets in at once, wherever it is used.
    pub max: Option<u64>,
}

impl LimitChange {
    /// The names of the members that are set.
    pub fn settings(&self) -> impl Iterator<Item = &'static str> {
        [
            ("rate", self.rate.is_some()),
            ("burst", self.burst.is_some()),
            ("max", self.max.is_some()),
        ]
        .into_iter()
        .filter_map(|(name, is_set)| is_set.then_some(name))
    }
}
