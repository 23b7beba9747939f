//! Chooses a request's entry point and router.

use std::cmp::Reverse;

use indexmap::IndexSet;

use super::chain::{Chains, OpenedList};
use super::definitions::{Catalogue, Definition};
use super::rule::{RuleContext, hosts};
use crate::import::Remark;
use crate::import::decision_tree::NodeId;
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::routing::RouteOutcome;
use crate::import::sources::Filled;

/// A router, with its priority worked out and its own middlewares opened out.
pub struct TraefikRouter<'a> {
    pub definition: &'a Definition,
    rule: Filled,
    priority: i64,
    pub list: OpenedList<'a>,
}

impl<'a> TraefikRouter<'a> {
    pub fn read(definition: &'a Definition, catalogue: &'a Catalogue) -> Result<Self, Remark> {
        // With no rule, a container is reached by a name that the provider makes from its own.
        let default = format!("Host(`${{host_of_{}}}`)", definition.name.replace('-', "_"));
        let rule = definition
            .get("rule")
            .cloned()
            .unwrap_or_else(|| catalogue.filled(&default, &definition.at));
        let written = definition
            .get("priority")
            .map(|it| it.parsed("a whole number", |text| text.parse().ok()));
        let priority = written.transpose()?.filter(|&it| it != 0).unwrap_or(rule.text.len() as i64);
        let mut list = OpenedList::default();
        list.add(catalogue, definition, "middlewares")?;
        Ok(Self { definition, rule, priority, list })
    }

    fn listens_on(&self, entry_point: &str) -> bool {
        let own = self.definition.list("entrypoints");
        own.is_empty() || own.iter().any(|name| name.text == entry_point)
    }
}

/// The router that Traefik's log names, without its provider.
pub fn logged_router(at: &crate::import::Excerpt) -> TextProbe {
    TextProbe::column("RouterName", at).map(|name| Some(name?.split('@').next()?.to_owned()))
}

/// Whether Traefik's log shows the request at one of these routers.
pub fn is_logged_at(routers: &[TraefikRouter], at: &crate::import::Excerpt) -> Condition {
    let names: Vec<_> = routers.iter().map(|router| router.definition.name.clone()).collect();
    logged_router(at).is(move |name| names.iter().any(|own| own == name))
}

impl<'a> Chains<'a> {
    pub fn through_routers(
        &mut self,
        mut routers: Vec<TraefikRouter<'a>>,
    ) -> Result<NodeId, Remark> {
        let catalogue = self.catalogue;
        routers.sort_by_key(|router| (Reverse(router.priority), !router.definition.has("tls")));
        let limited = || routers.iter().filter(|router| router.list.is_limited());
        let context = self.rule_context(&routers);
        let conditions: Vec<_> =
            routers.iter().map(|it| self.takes(it, &routers, &context)).collect();

        let of_routers = routers.iter().flat_map(|router| router.definition.list("entrypoints"));
        let mut names: IndexSet<_> = of_routers.map(|name| name.text).collect();
        names.extend(catalogue.entry_points.keys().cloned());
        if names.is_empty() {
            names.insert(String::new());
        }
        let mut entry_points = Vec::new();
        for name in names {
            let mut shared = OpenedList::default();
            let definition = catalogue.entry_points.get(&name);
            definition.map(|it| shared.add(catalogue, it, "http.middlewares")).transpose()?;
            entry_points.push((
                name,
                shared,
                definition.is_some_and(|it| it.has("http.redirections")),
            ));
        }
        // Traffic that names no entry point is tried first at the one with the most limits.
        entry_points.sort_by_key(|(name, shared, redirects)| {
            let limits = limited().filter(|router| router.listens_on(name)).count();
            let has_tls = routers.iter().any(|it| it.listens_on(name) && it.definition.has("tls"));
            (*redirects, Reverse((shared.is_limited(), limits, has_tls)))
        });

        let unlimited = self.builder.end(None, RouteOutcome::default());
        let (mut logged, mut unlogged) = (Vec::new(), Vec::new());
        for (name, shared, redirects) in &entry_points {
            let mut choices = Vec::new();
            for (router, takes) in routers.iter().zip(&conditions) {
                if router.listens_on(name) && !redirects {
                    let list = OpenedList {
                        middlewares: [&shared.middlewares[..], &router.list.middlewares].concat(),
                        missing: [&shared.missing[..], &router.list.missing].concat(),
                    };
                    let own = &router.definition.name;
                    // An entry point's middlewares are copied into each of its routers.
                    let buckets = if shared.middlewares.is_empty() {
                        own.clone()
                    } else {
                        format!("{name} {own}")
                    };
                    let end = self.route(
                        format!("router {own}"),
                        &RequestProbe::constant(Some(buckets)),
                        &list,
                    );
                    choices.push((takes.clone(), end));
                }
            }
            let at = catalogue.entry_points.get(name).map(|it| &it.at);
            let Some(at) = at.or(routers.first().map(|it| &it.definition.at)) else { continue };
            if shared.is_limited() && !redirects {
                let place = format!("entry point {name}, by routers that are in none of the files");
                let is_not_found = TextProbe::column("ClientAddr", at).zip(logged_router(at));
                let is_found =
                    is_not_found.map(|(peer, router)| peer.is_none() || router.is_some());
                choices.push((is_found, self.route(place, &logged_router(at), shared)));
            }
            let name = name.clone();
            let is_here = TextProbe::column("entryPointName", at).is(move |own| own == name);
            logged.push((is_here, self.builder.first_of(&choices, unlimited)));
            unlogged.extend(choices);
        }
        self.traps.extend(traps(&routers));
        let otherwise = self.builder.first_of(&unlogged, unlimited);
        Ok(self.builder.first_of(&logged, otherwise))
    }

    fn rule_context(&mut self, routers: &[TraefikRouter]) -> RuleContext<'a> {
        let options = self.catalogue.options;
        let has_own_limits = routers.iter().any(|router| router.list.is_limited());
        let limited = routers.iter().filter(|router| router.list.is_limited() || !has_own_limits);
        let sites: IndexSet<_> =
            limited.filter_map(|it| hosts(&it.rule.text).into_iter().next()).collect();
        let only_site = sites.first().filter(|_| sites.len() == 1);
        if let (None, Some(site)) = (&options.server, only_site) {
            self.assumptions.insert(format!("a request with no host is taken to be for {site}"));
        }
        let hosts: Vec<_> = routers.iter().flat_map(|router| hosts(&router.rule.text)).collect();
        if let Some(host) = hosts.iter().find(|host| host.contains("${")) {
            self.assumptions.insert(format!(
                "a placeholder in a host, as in {host}, is taken to match any name"
            ));
        }
        RuleContext { options, assumed_host: options.server.clone().or(only_site.cloned()), hosts }
    }

    fn takes(
        &self,
        router: &TraefikRouter,
        all: &[TraefikRouter],
        context: &RuleContext,
    ) -> Condition {
        let at = &router.definition.at;
        let mut tests = vec![context.condition(&router.rule)];
        if router.definition.has("tls") {
            tests.push(
                TextProbe::column("RequestScheme", at).is(|scheme| scheme == "http").negated(),
            );
        }
        // A missing middleware may be in another file. Traefik's own log tells whether the router
        // was dropped: the request then went to another of these routers, or to none.
        if !router.list.missing.is_empty() {
            let name = router.definition.name.clone();
            let logged = TextProbe::column("ClientAddr", at)
                .zip(logged_router(at))
                .zip(is_logged_at(all, at));
            tests.push(logged.map(move |((peer, logged), is_ours)| match logged {
                Some(logged) => logged == name || !is_ours,
                None => peer.is_none(),
            }));
        }
        Condition::all(tests)
    }
}

/// `routers` are in order of priority.
fn traps(routers: &[TraefikRouter]) -> Vec<Remark> {
    let mut traps = Vec::new();
    for (position, router) in routers.iter().enumerate() {
        let is_by_length = |router: &TraefikRouter| router.definition.get("priority").is_none();
        let has_path = |router: &TraefikRouter| router.rule.text.contains("Path");
        let hides = |other: &&TraefikRouter| {
            let (ours, theirs) = (hosts(&router.rule.text), hosts(&other.rule.text));
            let is_whole_host =
                !theirs.is_empty() && !other.rule.text.contains("&&") && !has_path(other);
            is_by_length(other)
                && is_whole_host
                && (ours.is_empty() || ours.iter().any(|it| theirs.contains(it)))
                && other.list.is_limited() != router.list.is_limited()
        };
        if let Some(other) = routers[..position].iter().find(hides).filter(|_| has_path(router)) {
            let problem = format!(
                "the longer rule of router {} wins over this one, however specific this one is",
                other.definition.name
            );
            traps.push(router.rule.at.remark(problem, "give this router a higher `priority`"));
        }
        for middleware in router.list.middlewares.iter().filter(|it| it.kind() == "ratelimit") {
            let uses = |other: &&TraefikRouter| {
                other.list.middlewares.iter().any(|it| std::ptr::eq(*it, *middleware))
            };
            let users = routers.iter().filter(uses).count();
            if users > 1 && !middleware.has("ratelimit.redis") {
                let problem = format!(
                    "each of the {users} routers that use this has buckets of its own, so a client gets the limit at each"
                );
                traps.push(
                    middleware
                        .at
                        .remark(problem, "join the routers' rules if they are to share it"),
                );
            }
        }
    }
    traps
}
