//! Istio's `EnvoyFilter` patches, as the listener that they make for one workload.

use indexmap::{IndexMap, IndexSet};

use super::listener::{HostRoute, Listener, VirtualHost};
use super::matcher::Matchers;
use super::typed::{filled, find_all, items, text};
use crate::import::ReadOptions;
use crate::import::http_text::without_port;
use crate::import::probe::{RequestProbe, TextProbe};
use crate::import::yaml::YamlNode;

/// One item of `configPatches`.
struct Patch<'a> {
    applies_to: &'a str,
    value: &'a YamlNode,
    is_first: bool,
    /// The names that it matches. An empty one matches any.
    host: String,
    route: Option<&'a YamlNode>,
}

impl<'a> Patch<'a> {
    fn read(patch: &'a YamlNode, options: &ReadOptions) -> Option<Self> {
        let host = patch.path(&["match", "routeConfiguration", "vhost"]);
        let name = host.and_then(|host| host.get("name")).map(|name| filled(name, options).text);
        Some(Self {
            applies_to: text(patch, "applyTo"),
            value: patch.path(&["patch", "value"])?,
            is_first: patch
                .path(&["patch", "operation"])
                .is_some_and(|it| it.name() == "INSERT_FIRST"),
            host: name.unwrap_or_default(),
            // A sidecar's inbound listener has one route, of this name.
            route: host
                .and_then(|it| it.path(&["route", "name"]))
                .filter(|it| !["", "default"].contains(&it.name())),
        })
    }
}

pub fn listeners<'a>(documents: &'a [YamlNode], options: &'a ReadOptions) -> Vec<Listener<'a>> {
    let of_kind = |kind| find_all(documents, |node| text(node, "kind") == kind);
    let mut workloads: IndexMap<Vec<(&str, &str)>, Vec<&YamlNode>> = IndexMap::new();
    for resource in of_kind("EnvoyFilter") {
        let labels = resource
            .path(&["spec", "workloadSelector", "labels"])
            .map_or(&[][..], YamlNode::entries);
        let labels = labels.iter().map(|(name, value)| (name.name(), value.name())).collect();
        workloads.entry(labels).or_default().push(resource);
    }
    let for_all = if workloads.len() > 1 { workloads.shift_remove(&Vec::new()) } else { None };
    let services = of_kind("VirtualService");
    let mut all = Vec::new();
    for (labels, own) in &workloads {
        let specs = for_all.iter().flatten().chain(own).filter_map(|resource| resource.get("spec"));
        let patches = specs.flat_map(|spec| items(spec, "configPatches"));
        let mut patches: Vec<_> = patches.filter_map(|patch| Patch::read(patch, options)).collect();
        patches.sort_by_key(|patch| !patch.is_first);
        let hosts: IndexSet<_> =
            patches.iter().map(|it| it.host.as_str()).filter(|it| !it.is_empty()).collect();
        let (ports, sites): (Vec<_>, Vec<_>) =
            hosts.into_iter().partition(|name| name.starts_with("inbound|"));
        let name = own.iter().filter_map(|it| it.path(&["metadata", "name"])).map(YamlNode::name);
        let names: Vec<_> = name.chain(labels.iter().map(|it| it.1)).map(str::to_owned).collect();
        let host = |name| virtual_host(name, &patches, &services, options);
        // Each port of a sidecar has a listener of its own.
        let rests = if ports.is_empty() { vec![""] } else { ports };
        for rest in &rests {
            let filters = patches.iter().filter(|patch| patch.applies_to == "HTTP_FILTER");
            let port = rest.rsplit('|').next().filter(|_| rests.len() > 1).map(str::to_owned);
            all.push(Listener {
                names: port.into_iter().chain(names.clone()).collect(),
                at: own[0].at.clone(),
                settings: None,
                filters: filters.map(|patch| patch.value).collect(),
                route_table: None,
                hosts: sites.iter().copied().chain([*rest]).map(host).collect(),
                lacks_routes: false,
            });
        }
    }
    all
}

fn virtual_host<'a>(
    name: &str,
    patches: &[Patch<'a>],
    services: &[&'a YamlNode],
    options: &'a ReadOptions,
) -> VirtualHost<'a> {
    let own = |kind: &'static str| {
        patches
            .iter()
            .filter(move |it| it.applies_to == kind && (it.host.is_empty() || it.host == name))
    };
    let of_route = |name: &str| {
        let matching =
            own("HTTP_ROUTE").filter(|patch| patch.route.is_none_or(|it| it.name() == name));
        matching.map(|patch| patch.value).collect::<Vec<_>>()
    };
    let site =
        Some(without_port(name)).filter(|site| !site.is_empty() && !site.starts_with("inbound|"));
    let named: Vec<_> = own("HTTP_ROUTE").filter_map(|patch| patch.route).collect();
    let is_named = |route: &YamlNode| named.iter().any(|it| it.name() == text(route, "name"));
    let specs = services.iter().filter_map(|service| service.get("spec"));
    let known = specs.map(|spec| items(spec, "http")).find(|routes| routes.iter().any(is_named));
    let matchers = Matchers { options, normalises_path: false };
    let route = |name: &str, matches| HostRoute {
        label: format!("route {name}"),
        matches,
        ..HostRoute::for_everything(of_route(name))
    };
    let mut routes: Vec<_> = (known.unwrap_or_default().iter())
        .map(|it| route(text(it, "name"), matchers.istio_route(it)))
        .collect();
    for name in named
        .iter()
        .filter(|it| !known.unwrap_or_default().iter().any(|own| text(own, "name") == it.name()))
    {
        let wanted = name.name().to_owned();
        let logged = match options.define.get("route_name") {
            Some(given) => RequestProbe::constant(Some(given.clone())),
            None => {
                TextProbe::field(crate::model::Field::Column("route_name".to_owned()), &name.at)
            }
        };
        routes.insert(0, route(name.name(), logged.is(move |own| own == wanted)));
    }
    routes.push(HostRoute::for_everything(of_route("")));
    let mut host =
        VirtualHost::for_everything(own("VIRTUAL_HOST").map(|it| it.value).collect(), routes);
    if let Some(site) = site.filter(|&site| site != "*") {
        (host.name, host.domains) = (site.to_owned(), vec![site.to_owned(), format!("{site}:*")]);
        // A service is also reached by the start of its full name.
        if site.contains(".svc.") {
            let short = site.match_indices('.').take(3).map(|(end, _)| &site[..end]);
            host.domains.extend(short.flat_map(|name| [name.to_owned(), format!("{name}:*")]));
        }
    }
    host
}
