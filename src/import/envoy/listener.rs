//! The filters and routes of one listener, from Envoy's own configuration.

use super::matcher::Matchers;
use super::typed::{filled, find_all, is_local_limit, is_on, items, text};
use crate::import::probe::{Condition, RequestProbe};
use crate::import::yaml::YamlNode;
use crate::import::{Excerpt, ReadOptions};

/// One HTTP connection manager, or the Istio patches for one workload.
pub struct Listener<'a> {
    /// Any of these picks it. The first is shown.
    pub names: Vec<String>,
    pub at: Excerpt,
    /// The connection manager's own settings.
    pub settings: Option<&'a YamlNode>,
    pub filters: Vec<&'a YamlNode>,
    pub route_table: Option<&'a YamlNode>,
    pub hosts: Vec<VirtualHost<'a>>,
    /// Whether the routes are elsewhere, so that one stands for all.
    pub lacks_routes: bool,
}

/// A virtual host, whose settings may come from several patches.
pub struct VirtualHost<'a> {
    pub name: String,
    pub domains: Vec<String>,
    /// Later ones win.
    pub settings: Vec<&'a YamlNode>,
    pub routes: Vec<HostRoute<'a>>,
}

/// One route of a virtual host.
pub struct HostRoute<'a> {
    pub label: String,
    pub matches: Condition,
    /// Later ones win.
    pub settings: Vec<&'a YamlNode>,
    /// False for a redirect or a direct response, which have no `rate_limits`.
    pub is_forwarded: bool,
}

impl<'a> HostRoute<'a> {
    pub fn for_everything(settings: Vec<&'a YamlNode>) -> Self {
        let (label, matches) = ("every path".to_owned(), RequestProbe::constant(true));
        Self { label, matches, settings, is_forwarded: true }
    }
}

impl Listener<'_> {
    pub fn has_limit(&self) -> bool {
        self.filters.iter().any(|filter| is_local_limit(filter))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.settings.into_iter().chain(self.route_table).any(|node| is_on(node, name))
    }
}

pub fn listeners<'a>(documents: &'a [YamlNode], options: &'a ReadOptions) -> Vec<Listener<'a>> {
    let has = |name: &'static str| move |node: &YamlNode| node.field(name).is_some();
    let tables = find_all(documents, has("virtual_hosts"));
    let owners = find_all(documents, has("filter_chains"));
    let mut all = Vec::new();
    for manager in find_all(documents, has("http_filters")) {
        let is_inside = |owner: &&&YamlNode| {
            let mut found = Vec::new();
            super::typed::find(owner, &|node| std::ptr::eq(node, manager), &mut found);
            !found.is_empty()
        };
        let owner = owners.iter().find(is_inside);
        let port = owner.and_then(|it| it.path(&["address", "socket_address", "port_value"]));
        let names = [
            owner.map_or("", |it| text(it, "name")),
            port.map_or("", YamlNode::name),
            text(manager, "stat_prefix"),
        ];
        let wanted = manager.path(&["rds", "route_config_name"]).map(YamlNode::name);
        let from_service =
            || tables.iter().find(|it| wanted.is_none_or(|name| text(it, "name") == name));
        let table = manager.field("route_config").or_else(|| from_service().copied());
        let filters = items(manager, "http_filters").iter().collect();
        let mut listener = Listener::new(Some(manager), &manager.at, filters, table, options);
        listener.names =
            names.iter().filter(|name| !name.is_empty()).map(|it| (*it).to_owned()).collect();
        all.push(listener);
    }
    // A snippet may have a filter with nothing around it.
    let filters =
        find_all(documents, |node| node.field("typed_config").is_some() && is_local_limit(node));
    if let (true, Some(first)) = (all.is_empty(), filters.first()) {
        all.push(Listener::new(None, &first.at, filters.clone(), tables.first().copied(), options));
    }
    all
}

impl<'a> Listener<'a> {
    fn new(
        settings: Option<&'a YamlNode>,
        at: &Excerpt,
        filters: Vec<&'a YamlNode>,
        route_table: Option<&'a YamlNode>,
        options: &'a ReadOptions,
    ) -> Self {
        let normalises_path =
            settings.is_some_and(|it| is_on(it, "normalize_path") || is_on(it, "merge_slashes"));
        let matchers = Matchers { options, normalises_path };
        let route = |route: &'a YamlNode| {
            let matcher = route.get("match");
            let parts = matcher.map_or(&[][..], YamlNode::entries).iter().map(|(name, value)| {
                let shown = value.get("regex").unwrap_or(value).text();
                shown.map_or(format!("with {}", name.name()), |value| {
                    format!("{} {value}", name.name())
                })
            });
            HostRoute {
                label: parts.collect::<Vec<_>>().join(" "),
                matches: matcher.map_or(RequestProbe::constant(false), |it| matchers.route(it)),
                settings: vec![route],
                is_forwarded: route.get("route").is_some(),
            }
        };
        let host = |host: &'a YamlNode| {
            let mut routes: Vec<_> = items(host, "routes").iter().map(route).collect();
            if let Some(tree) = host.get("matcher") {
                let matches = RequestProbe::unknown(super::typed::not_modelled(tree, "matcher"));
                routes.push(HostRoute { matches, ..HostRoute::for_everything(vec![tree]) });
            }
            VirtualHost {
                name: text(host, "name").to_owned(),
                domains: items(host, "domains").iter().map(|it| filled(it, options).text).collect(),
                settings: vec![host],
                routes,
            }
        };
        let hosts = match route_table {
            Some(table) => items(table, "virtual_hosts").iter().map(host).collect(),
            None => vec![VirtualHost::for_everything(
                Vec::new(),
                vec![HostRoute::for_everything(Vec::new())],
            )],
        };
        Self {
            names: Vec::new(),
            at: at.clone(),
            settings,
            filters,
            route_table,
            hosts,
            lacks_routes: route_table.is_none(),
        }
    }
}

impl<'a> VirtualHost<'a> {
    pub fn for_everything(settings: Vec<&'a YamlNode>, routes: Vec<HostRoute<'a>>) -> Self {
        Self { name: String::new(), domains: vec!["*".to_owned()], settings, routes }
    }
}
