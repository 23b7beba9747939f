//! What each route of a proxy's configuration really permits, found with no log.

use std::sync::Arc;

use indexmap::IndexMap;

use super::explain::{Explanation, explain_rules};
use super::replayer::Replayer;
use crate::import::{ConfiguredPolicy, LowerBound, ProxyConfig, Remark};
use crate::model::{Attempt, Error, Field, Formula, Instant, Seed};
use crate::policy::{Key, Limit, PolicyOptions, Route, Routes, Rules, Step};
use crate::scenario::{Draft, Scenario};

/// Enough to measure a route's long-run rate to about a thousandth.
const PASSES_PER_ROUTE: u64 = 4_000;

/// What a proxy's configuration permits on each route, and what in it may surprise.
#[derive(Clone, Debug)]
pub struct Review {
    pub(crate) name: String,
    pub(crate) config: Arc<ProxyConfig>,
    /// One for each different set of limits.
    pub routes: Vec<RouteReview>,
}

/// What one client gets on the routes that have one set of limits.
#[derive(Clone, Debug)]
pub struct RouteReview {
    /// The locations, routers or rules that lead here.
    pub places: Vec<String>,
    /// The names of the limits that can refuse a request here, in order.
    pub limits: Vec<String>,
    /// What a client gets that has these limits to itself.
    pub permits: Explanation,
}

impl Review {
    /// The settings that do not do what they seem to, each with its file, its line and a cure.
    pub fn traps(&self) -> Vec<String> {
        let mut traps: Vec<_> = self.config.traps.iter().collect();
        traps.sort_by_key(|trap| (&trap.at.file.name, trap.at.bytes.start));
        traps.into_iter().map(Remark::to_string).collect()
    }

    /// The rules that may refuse requests, and that the figures leave out.
    pub(crate) fn left_out(&self) -> impl Iterator<Item = &Remark> {
        self.config.lower_bounds.iter().filter_map(|bound| match bound {
            LowerBound::Always(remark) | LowerBound::Without(_, remark) => Some(remark),
            LowerBound::WithLog(_) => None,
        })
    }
}

/// Reviews the configuration that is a draft's one policy. The draft needs no traffic.
///
/// ```
/// use std::sync::Arc;
/// use ratesim::{Draft, MemoryFiles};
///
/// let mut files = MemoryFiles::default();
/// files.insert("traefik.yml", "http: { middlewares: { api: { rateLimit: { average: 100 } } } }");
/// let mut draft = Draft::from_toml("")?.with_files(Arc::new(files));
/// let review = ratesim::review(draft.config_policy("traefik", "traefik.yml")?)?;
/// assert_eq!(review.routes[0].permits.at_once, Some(1));
/// # Ok::<(), ratesim::Error>(())
/// ```
pub fn review(draft: &Draft) -> Result<Review, Error> {
    let (name, config) = draft.only_config()?;
    let limits = ConfiguredPolicy::new(config.clone(), IndexMap::new()).limits()?;
    let scenario = Draft::for_one_client("none")?.0.build()?;
    let mut by_steps: IndexMap<Vec<Step>, Vec<String>> = IndexMap::new();
    for (place, route) in &config.places {
        // A client that is never refused finds the same limits in one stage as in several.
        let enforced = config.routes[*route].steps.iter().filter(|step| !step.dry_run);
        let steps = enforced.map(|step| Step { stage: 0, status: None, ..*step });
        by_steps.entry(steps.collect()).or_default().push(place.clone());
    }
    let mut routes: Vec<RouteReview> = Vec::new();
    for (steps, places) in by_steps {
        let rules = refusing(&scenario, &limits, &steps)?;
        let limits: Vec<_> = rules.limits.iter().map(|limit| limit.name.clone()).collect();
        let permits = explain_rules(&scenario, &name, &rules, PASSES_PER_ROUTE)?;
        let figures = |it: &Explanation| (it.at_once, it.undelayed, it.per_second);
        match routes
            .iter_mut()
            .find(|it| it.limits == limits && figures(&it.permits) == figures(&permits))
        {
            Some(alike) => alike.places.extend(
                places.into_iter().filter(|it| !alike.places.contains(it)).collect::<Vec<_>>(),
            ),
            None => routes.push(RouteReview { places, limits, permits }),
        }
    }
    Ok(Review { name, config, routes })
}

/// A route as a policy for one client, without the limits that only count its requests.
fn refusing(scenario: &Scenario, limits: &[Limit], steps: &[Step]) -> Result<Rules, Error> {
    let all = one_route(limits, steps)?;
    let mut replayer = Replayer::of_rules(&all, &scenario.traffic, &[Seed(0)]);
    let mut can_refuse = |position: &usize| {
        let level = replayer.level(*position, &Attempt::default(), Instant::EPOCH);
        level.is_some_and(|level| level.capacity < u64::MAX)
    };
    let kept: Vec<_> =
        (0..all.limits.len()).filter(&mut can_refuse).map(|it| &all.limits[it].name).collect();
    let steps = steps.iter().filter(|step| kept.contains(&&limits[step.limit].name));
    one_route(limits, &steps.copied().collect::<Vec<_>>())
}

fn one_route(limits: &[Limit], steps: &[Step]) -> Result<Rules, Error> {
    let mut used = IndexMap::new();
    let renumbered = steps.iter().map(|step| {
        let key = Key::Formula(Arc::new(Same(Some(String::new()))));
        let limit = used.insert_full(step.limit, Limit { key, ..limits[step.limit].clone() }).0;
        Step { limit, ..*step }
    });
    let route = Route { steps: renumbered.collect(), answers: None };
    let routes = Routes { router: Arc::new(Same(0)), routes: vec![route] };
    Rules::new(used.into_values().collect(), Some(routes), PolicyOptions::default())
        .map_err(|it| it.1)
}

/// One value for every request.
#[derive(Debug)]
struct Same<T>(T);

impl<T: Clone + std::fmt::Debug + Send + Sync> Formula<T> for Same<T> {
    fn fields(&self) -> &[Field] {
        &[]
    }

    fn evaluate(&self, _: &[Option<&str>]) -> T {
        self.0.clone()
    }
}
