//! A policy's settings, with every default filled in.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::ban::Ban;
use super::limit::Fault;
use super::replicas::Sharing;
use super::{HeaderStyle, Limit, Replicas, Route, Routes, Step, Store};
use crate::limiter::{Algorithm, DefaultHeaders};
use crate::model::{Error, Field, Filter, Outages, Span};

/// What a policy takes besides its limits.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyOptions {
    /// The status of a rejection. The default is 429, or the real limiter's own.
    pub status: Option<u16>,
    charge: Option<Charge>,
    headers: Option<Vec<HeaderStyle>>,
    replicas: Option<Replicas>,
    store: Option<Store>,
}

/// Whether limits before the one that refuses keep their charge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Charge {
    AllOrNothing,
    InOrder,
}

/// A policy's limits, and how they are charged and reported.
#[derive(Clone, Debug)]
pub struct Rules {
    pub limits: Vec<Limit>,
    /// Without them, every request meets every limit in order.
    pub routes: Option<Routes>,
    pub status: Option<u16>,
    pub charge: Charge,
    pub headers: Vec<HeaderStyle>,
    pub replicas: Replicas,
    pub store: Store,
}

impl Rules {
    const MAX_LIMITS: usize = 1_000;

    pub fn new(
        limits: Vec<Limit>,
        routes: Option<Routes>,
        options: PolicyOptions,
    ) -> Result<Self, Fault> {
        let defaults = || limits.iter().map(|limit| limit.algorithm.defaults());
        let in_order = defaults().any(|defaults| defaults.charges_in_order);
        // A proxy's limit on connections sends no Retry-After, unlike the textbook one.
        let sent = defaults().map(|defaults| {
            if routes.is_some() && defaults.holds_slots {
                DefaultHeaders::None
            } else {
                defaults.headers
            }
        });
        let headers = match sent.max() {
            Some(DefaultHeaders::None) => vec![],
            Some(DefaultHeaders::RetryAfter) | None => vec![HeaderStyle::RetryAfter],
            Some(DefaultHeaders::RetryAfterAndXRatelimit) => {
                vec![HeaderStyle::RetryAfter, HeaderStyle::XRatelimitEpochWithoutUsed]
            }
        };
        let rules = Self {
            routes,
            status: options.status,
            charge: options.charge.unwrap_or(if in_order {
                Charge::InOrder
            } else {
                Charge::AllOrNothing
            }),
            headers: options.headers.unwrap_or(headers),
            replicas: options.replicas.unwrap_or_default(),
            store: options.store.unwrap_or_default(),
            limits,
        };
        rules.check().map(|()| rules)
    }

    fn check(&self) -> Result<(), Fault> {
        if self.limits.len() > Self::MAX_LIMITS {
            return Err((
                "limits",
                Error::new(format!("a policy has at most {} limits", Self::MAX_LIMITS)),
            ));
        }
        if let Some(status) = self.status.filter(|status| !(400..600).contains(status)) {
            let error = Error::new(format!("{status} is not the status of a rejection"));
            return Err(("status", error.help("use one from 400 to 599")));
        }
        HeaderStyle::check(&self.headers).map_err(|error| ("headers", error))?;
        self.replicas.check().map_err(|error| ("replicas", error))?;
        Outages::check(&self.store.outages).map_err(|error| ("store", error))?;
        let (mut names, count) = (BTreeSet::new(), self.replicas.count.most());
        for limit in &self.limits {
            if limit.reserve.is_some() && self.replicas.sync > Span::ZERO {
                let error =
                    Error::new("`reserve` cannot correct a charge that replicas hear of late");
                return Err(("replicas", error.help("remove `reserve` or `replicas.sync`")));
            }
            if !names.insert(&limit.name) {
                let error = Error::new(format!("two limits are named `{}`", limit.name));
                return Err(("limits", error.help("give each limit its own `name`")));
            }
            if self.enforced_among(limit, count).is_none() {
                let name = &limit.name;
                let error =
                    Error::new(format!("limit `{name}` divided among {count} replicas is zero"));
                return Err((
                    "replicas",
                    error.help(
                        "lower `replicas.count`, raise the limit, or use `counters = \"shared\"`",
                    ),
                ));
            }
        }
        Ok(())
    }

    /// The limit as one replica runs it at first. Never `None` for rules that passed `new`.
    pub fn enforced(&self, limit: &Limit) -> Option<Algorithm> {
        self.enforced_among(limit, self.replicas.count.initial())
    }

    /// The same, while there are this many replicas.
    pub(super) fn enforced_among(&self, limit: &Limit, replicas: u32) -> Option<Algorithm> {
        match self.replicas.counters {
            Sharing::Divided => limit.algorithm.divided(replicas.into()),
            Sharing::Local | Sharing::Shared => Some(limit.algorithm.clone()),
        }
    }

    /// Every field that a decision reads.
    pub fn fields(&self) -> BTreeSet<Field> {
        let of_limits = self.limits.iter().flat_map(|limit| {
            limit.key.fields().iter().cloned().chain(limit.filters().flat_map(Filter::fields))
        });
        of_limits
            .chain(self.routes.iter().flat_map(|routes| routes.router.fields().iter().cloned()))
            .collect()
    }

    /// The statuses with which this policy refuses.
    pub fn statuses(&self) -> BTreeSet<u16> {
        let steps = self.all_routes().into_iter().flat_map(|route| route.steps);
        let bans = self.limits.iter().filter_map(|limit| limit.ban.map(|_| Ban::STATUS));
        steps
            .map(|step| self.status_of(&step))
            .chain(bans)
            .chain(self.store.ever_rejects().then_some(Store::STATUS))
            .collect()
    }

    /// Whether it acts differently at set times, because of its replicas or its store.
    pub fn has_schedule(&self) -> bool {
        !self.replicas.count.changes().is_empty() || !self.store.outages.is_empty()
    }

    pub fn limit_names(&self) -> Vec<&str> {
        self.limits.iter().map(|limit| limit.name.as_str()).collect()
    }

    /// Whether any charge is settled when its attempt is answered.
    pub fn takes_leases(&self) -> bool {
        self.limits.iter().any(Limit::is_leased)
    }

    pub fn holds_slots(&self) -> bool {
        self.limits.iter().any(|limit| limit.algorithm.defaults().holds_slots)
    }

    pub(super) fn status_of(&self, step: &Step) -> u16 {
        let own = || self.limits[step.limit].algorithm.defaults().status;
        self.status.or(step.status).unwrap_or_else(own)
    }

    /// Whether each limit of the stack meets a request only when the one before has let it go.
    pub(super) fn delays_in_turn(&self) -> bool {
        self.limits.len() > 1
            && self.charge == Charge::InOrder
            && self.limits.iter().all(|limit| limit.algorithm.defaults().delays_in_turn)
    }

    pub(super) fn all_routes(&self) -> Vec<Route> {
        match &self.routes {
            Some(routes) => routes.routes.clone(),
            None => {
                let stage = |limit: usize| if self.delays_in_turn() { limit as u8 } else { 0 };
                let steps = (0..self.limits.len())
                    .map(|it| Step { stage: stage(it), ..Step::to(it) })
                    .collect();
                vec![Route { steps, answers: None }]
            }
        }
    }
}
