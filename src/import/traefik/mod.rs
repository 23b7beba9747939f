//! Reads Traefik's `rateLimit` middlewares and the routers that use them.

mod chain;
mod definitions;
mod kubernetes;
mod limit;
mod routers;
mod rule;
mod source;

use std::path::Path;

use super::decision_tree::NodeId;
use super::listing::some_of;
use super::routing::{RouteBuilder, RouteOutcome};
use super::sources::Sources;
use super::{Blockers, LowerBound, ProxyConfig, ReadOptions};
use crate::model::{Error, FileSystem, printable};
use chain::{Chains, OpenedList};
use definitions::{Catalogue, Definition};
use routers::{TraefikRouter, is_logged_at, logged_router};

const MAX_ROUTERS: usize = 2_000;
const HOST_CURE: &str = "use Traefik's JSON log, or name the host with `server = \"NAME\"`";

/// `options.server` is a middleware that all traffic meets, or else the traffic's host.
pub fn read(
    path: &Path,
    options: &ReadOptions,
    files: &dyn FileSystem,
) -> Result<ProxyConfig, Error> {
    let mut sources = Sources::new(files);
    let catalogue = Catalogue::read(&sources.read_all(path, &["yml", "yaml", "toml"])?, options)?;
    if catalogue.routers.is_empty() && catalogue.middlewares.is_empty() {
        let problem = format!("`{}` has no Traefik router or middleware", path.display());
        let cure = "give the dynamic configuration, a Compose file, Kubernetes resources, or a folder of them";
        return Err(Error::new(problem).help(cure));
    }
    if catalogue.routers.len() * catalogue.entry_points.len().max(1) > MAX_ROUTERS * 4
        || catalogue.routers.len() > MAX_ROUTERS
    {
        let problem = format!("`{}` has more than {MAX_ROUTERS} routers", path.display());
        return Err(Error::of(crate::model::ErrorKind::TooLarge, problem)
            .help("give the files of fewer sites"));
    }
    let blockers = Blockers::default();
    let read = |definition| TraefikRouter::read(definition, &catalogue).map_err(|it| it.error());
    let routers: Vec<_> =
        catalogue.routers.values().filter_map(|it| blockers.note(read(it))).collect();
    let mut chains = Chains {
        catalogue: &catalogue,
        builder: RouteBuilder::default(),
        limits: Default::default(),
        traps: Default::default(),
        left_out: Default::default(),
        assumptions: Default::default(),
    };
    let root = match lone_middleware(&catalogue, &routers)? {
        Some(middleware) => chains.through_one(middleware, &routers),
        None => chains.through_routers(routers),
    };
    let root = root.unwrap_or_else(|blocker| chains.builder.blocked(blocker));
    let any = catalogue.middlewares.values().next();
    let origin_status = any.map(|it| super::probe::TextProbe::column("OriginStatus", &it.at));
    chains.builder.reached_server = origin_status.map(|status| status.is(|it| it != "0"));
    let Chains { builder, limits, mut traps, left_out, assumptions, .. } = chains;
    for unused in rate_limits(&catalogue).filter(|it| !limits.values().any(|used| used.at == it.at))
    {
        if !traps.iter().any(|trap| trap.at == unused.at) {
            let problem = "no router or entry point in these files names this middleware, so here it limits nothing";
            traps.insert(unused.at.remark(problem, "add it to a router's `middlewares`"));
        }
    }
    let mut config = builder.finish(root, limits.into_values().collect(), HOST_CURE, &blockers)?;
    config.summary.extend(super::listing::capped(
        assumptions.iter().map(|it| printable(it).into_owned()).collect(),
        "assumptions",
    ));
    config.traps = traps.into_iter().collect();
    config.explain_if_unlimited();
    config.note_key_of_peer("address", "set `sourceCriterion.ipStrategy.depth`");
    config.lower_bounds = left_out.into_iter().map(LowerBound::Always).collect();
    config.files = sources.paths;
    Ok(config)
}

fn rate_limits<'a>(catalogue: &'a Catalogue) -> impl Iterator<Item = &'a Definition> {
    catalogue.middlewares.values().filter(|middleware| middleware.kind() == "ratelimit")
}

/// The middleware that stands for the whole configuration, as one does whose routers are elsewhere.
fn lone_middleware<'a>(
    catalogue: &'a Catalogue,
    routers: &[TraefikRouter],
) -> Result<Option<&'a Definition>, Error> {
    let is_picked = |middleware: &&Definition| {
        catalogue.options.server.as_ref().is_some_and(|name| {
            let in_namespace = middleware.provider == "kubernetescrd"
                && middleware.name.ends_with(&format!("-{name}"));
            *name == middleware.name || in_namespace
        })
    };
    let exact = catalogue
        .middlewares
        .values()
        .find(|it| Some(&it.name) == catalogue.options.server.as_ref());
    if let Some(picked) = exact.or(catalogue.middlewares.values().find(is_picked)) {
        return Ok(Some(picked));
    }
    let is_limited = |entry_point: &Definition| {
        let mut list = OpenedList::default();
        list.add(catalogue, entry_point, "http.middlewares").is_err() || list.is_limited()
    };
    if routers.iter().any(|it| it.list.is_limited())
        || catalogue.entry_points.values().any(is_limited)
    {
        return Ok(None);
    }
    match rate_limits(catalogue).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        ref several => {
            let names = some_of(several.iter().map(|middleware| middleware.name.clone()));
            let cure = format!(
                "pick the one that the traffic meets with `server = \"NAME\"`: {names}\nor give the folder that also has the routers"
            );
            Err(several[1]
                .at
                .error("there are several rate limits, and no router here uses any of them", cure))
        }
    }
}

impl<'a> Chains<'a> {
    fn through_one(
        &mut self,
        middleware: &'a Definition,
        routers: &[TraefikRouter],
    ) -> Result<NodeId, super::Remark> {
        let mut list = OpenedList::default();
        match middleware.kind() {
            "chain" => list.add(self.catalogue, middleware, "chain.middlewares")?,
            _ => list.middlewares.push(middleware),
        }
        let at = &middleware.at;
        let limited = self.route("every request".to_owned(), &logged_router(at), &list);
        if self.catalogue.options.server.is_some() {
            return Ok(limited);
        }
        self.assumptions.insert(format!(
            "no router here uses {}, so it is taken to apply to all traffic",
            middleware.name
        ));
        let problem = "this limits nothing until a router or an entry point names it, and none in these files does";
        self.traps.insert(at.remark(problem, "check the routers that are defined elsewhere"));
        let unlimited = self.builder.end(None, RouteOutcome::default());
        Ok(self.builder.first_of(&[(is_logged_at(routers, at), unlimited)], limited))
    }
}
