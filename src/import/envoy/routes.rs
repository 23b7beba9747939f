//! Follows a request to its virtual host and route, and through the filters to its buckets.

use std::cmp::Reverse;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::filter::{Declarations, FilterConfig};
use super::listener::{HostRoute, Listener, VirtualHost};
use super::matcher::Matchers;
use super::typed::{is_local_limit, is_on, items, not_modelled, text, unwrapped};
use crate::import::Remark;
use crate::import::decision_tree::NodeId;
use crate::import::http_text::without_port;
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::routing::{KeyedStep, RouteBuilder, RouteOutcome};
use crate::import::yaml::YamlNode;

const MAX_WAYS: usize = 20_000;

/// Builds the routes of one listener.
pub struct ListenerRoutes<'a> {
    pub listener: &'a Listener<'a>,
    pub declarations: Declarations<'a>,
    pub builder: RouteBuilder,
    /// Each configuration by its filter, and by the virtual host and route that own its buckets.
    pub configs: IndexMap<(usize, Owner), Option<Rc<FilterConfig<'a>>>>,
    /// The limits of the descriptors that some request can pick.
    pub picked: IndexSet<usize>,
    pub assumptions: IndexSet<String>,
    pub ways: usize,
}

/// The positions of a virtual host and of one of its routes.
pub type Owner = (Option<usize>, Option<usize>);

/// One way through the filters so far.
#[derive(Clone)]
pub struct Way {
    pub tests: Vec<Condition>,
    pub steps: Vec<KeyedStep>,
}

impl<'a> ListenerRoutes<'a> {
    pub fn root(&mut self, assumed_host: Option<String>) -> NodeId {
        let listener = self.listener;
        let mut host = TextProbe::header("host", &listener.at, self.declarations.options);
        if assumed_host.is_some() {
            host = host.or(RequestProbe::constant(assumed_host));
        }
        let settings =
            ["strip_any_host_port", "strip_matching_host_port", "ignore_port_in_host_matching"];
        let strips_port = settings.iter().any(|name| listener.is_on(name));
        let host = host.map(move |it| {
            it.map(|it| if strips_port { without_port(&it) } else { &it }.to_lowercase())
        });
        let not_found = self.end("requests with no route".to_owned(), None);
        let mut domains = Vec::new();
        for (position, virtual_host) in listener.hosts.iter().enumerate() {
            let mut routes = Vec::new();
            for (number, route) in virtual_host.routes.iter().enumerate() {
                let name = if listener.hosts.len() > 1 { &virtual_host.name } else { "" };
                let place = format!("{name} {}", route.label).trim().to_owned();
                routes.push((route.matches.clone(), self.end(place, Some((position, number)))));
            }
            let node = self.builder.first_of(&routes, not_found);
            domains.extend(virtual_host.domains.iter().map(|domain| (domain.to_lowercase(), node)));
        }
        // Exact names come first, then suffixes and then prefixes, and of those the longest.
        domains.sort_by_key(|(it, _)| {
            (it == "*", it.ends_with('*'), it.starts_with('*'), Reverse(it.len()))
        });
        let choice = |(domain, node): (String, NodeId)| {
            let test = match domain.split_once("${").and_then(|it| it.1.split_once('}')) {
                _ if domain == "*" => RequestProbe::constant(true),
                Some((name, _)) => {
                    let cure = format!("give it with `define.{} = \"VALUE\"`", name.to_uppercase());
                    RequestProbe::unknown(
                        listener
                            .at
                            .remark(format!("the domain `{domain}` has a placeholder"), cure),
                    )
                }
                None => host.clone().is(move |host| match domain.split_once('*') {
                    Some((start, end)) => {
                        host.len() >= domain.len() && host.starts_with(start) && host.ends_with(end)
                    }
                    None => host == domain,
                }),
            };
            (test, node)
        };
        self.builder.first_of(&domains.into_iter().map(choice).collect::<Vec<_>>(), not_found)
    }

    fn end(&mut self, place: String, route: Option<(usize, usize)>) -> NodeId {
        self.through_filters(&place, route).unwrap_or_else(|blocker| self.builder.blocked(blocker))
    }

    fn through_filters(
        &mut self,
        place: &str,
        route: Option<(usize, usize)>,
    ) -> Result<NodeId, Remark> {
        let filters = &self.listener.filters;
        let last_limit = filters.iter().rposition(|filter| is_local_limit(filter)).unwrap_or(0);
        let (mut ways, mut choices) = (vec![Way { tests: vec![], steps: vec![] }], Vec::new());
        for (position, filter) in filters.iter().enumerate().take(last_limit + 1) {
            if !is_local_limit(filter) {
                let stops = super::earlier::stops(filter, self.matchers(), &mut self.assumptions);
                for Way { tests, steps } in ways.iter().cloned() {
                    let end =
                        self.builder.end(None, RouteOutcome { steps, ..RouteOutcome::default() });
                    choices.push((Condition::all([tests, vec![stops.clone()]].concat()), end));
                }
            } else if let Some(config) = self.config(position, route)? {
                let own = self.ways(&config, route, position as u8)?;
                let joined = |earlier: &Way, next: &Way| Way {
                    tests: [&earlier.tests[..], &next.tests].concat(),
                    steps: [&earlier.steps[..], &next.steps].concat(),
                };
                self.spend(ways.len() * own.len(), filter)?;
                ways = ways
                    .iter()
                    .flat_map(|earlier| own.iter().map(|next| joined(earlier, next)))
                    .collect();
            }
        }
        for Way { tests, steps } in ways {
            let end = self
                .builder
                .end(Some(place.to_owned()), RouteOutcome { steps, ..RouteOutcome::default() });
            choices.push((Condition::all(tests), end));
        }
        let (_, last) = choices.pop().expect("there is always one way");
        Ok(self.builder.first_of(&choices, last))
    }

    pub fn spend(&mut self, ways: usize, filter: &YamlNode) -> Result<(), Remark> {
        self.ways += ways;
        if self.ways <= MAX_WAYS {
            return Ok(());
        }
        let problem = "the routes and descriptors have more than 20,000 combinations";
        Err(filter.at.remark(problem, "give a copy with fewer routes or descriptors"))
    }

    pub fn matchers(&self) -> Matchers<'a> {
        Matchers { options: self.declarations.options, normalises_path: false }
    }

    pub fn parts(&self, (host, route): (usize, usize)) -> (&'a VirtualHost<'a>, &'a HostRoute<'a>) {
        let host = &self.listener.hosts[host];
        (host, &host.routes[route])
    }

    /// The most specific configuration replaces the others whole.
    fn config(
        &mut self,
        position: usize,
        route: Option<(usize, usize)>,
    ) -> Result<Option<Rc<FilterConfig<'a>>>, Remark> {
        let filter = self.listener.filters[position];
        let of =
            |node: &'a YamlNode| node.field("typed_per_filter_config")?.get(text(filter, "name"));
        let mut overrides = Vec::new();
        if let Some((host, number)) = route {
            let (virtual_host, own) = self.parts((host, number));
            let clusters =
                own.settings.iter().filter_map(|it| it.path(&["route", "weighted_clusters"]));
            if let Some(config) = clusters.flat_map(|it| items(it, "clusters")).find_map(of) {
                return Err(not_modelled(config, "weighted_clusters"));
            }
            let latest =
                |settings: &[&'a YamlNode]| settings.iter().rev().find_map(|node| of(node));
            overrides
                .extend(latest(&own.settings).map(|config| (config, (Some(host), Some(number)))));
            overrides
                .extend(latest(&virtual_host.settings).map(|config| (config, (Some(host), None))));
            overrides.extend(
                self.listener.route_table.and_then(of).map(|config| (config, (None, Some(0)))),
            );
        }
        if overrides
            .first()
            .map_or(is_on(filter, "disabled"), |(config, _)| unwrapped(config).is_disabled)
        {
            return Ok(None);
        }
        overrides.extend(filter.field("typed_config").map(|config| (config, (None, None))));
        let found = overrides
            .into_iter()
            .find_map(|(config, owner)| Some((unwrapped(config).body?, owner)));
        let Some((body, owner)) = found else { return Ok(None) };
        if !self.configs.contains_key(&(position, owner)) {
            let config = self.declarations.config(body)?.map(Rc::new);
            self.configs.insert((position, owner), config);
        }
        Ok(self.configs[&(position, owner)].clone())
    }
}
