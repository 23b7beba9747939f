//! Reads Envoy's HTTP filter `local_ratelimit`, from Envoy's own files or Istio's `EnvoyFilter`.

mod bucket;
mod descriptor;
mod earlier;
mod filter;
mod istio;
mod listener;
mod matcher;
mod picks;
mod routes;
mod typed;

use std::path::Path;
use std::sync::Arc;

pub use filter::status_name;

use super::listing::some_of;
use super::sources::Sources;
use super::yaml::{self, YamlNode};
use super::{Blockers, ConfigFile, LowerBound, ProxyConfig, ReadOptions, Remark};
use crate::model::{Error, Field, FileSystem, printable};
use filter::Declarations;
use listener::Listener;
use routes::ListenerRoutes;
use typed::{find_all, is_limit_override, is_local_limit, items, text, unwrapped};

const HOST_CURE: &str =
    "add %REQ(:AUTHORITY)% to the log, or name the host with `server = \"NAME\"`";

/// `options.server` is a listener or an `EnvoyFilter`, or else the traffic's host.
pub fn read(
    path: &Path,
    options: &ReadOptions,
    files: &dyn FileSystem,
) -> Result<ProxyConfig, Error> {
    let mut sources = Sources::new(files);
    let mut documents = Vec::new();
    for file in sources.read_all(path, &["yaml", "yml", "json"])? {
        for document in yaml::documents(&file)? {
            documents.extend(embedded(&document)?);
            documents.push(document);
        }
    }
    let mut listeners = istio::listeners(&documents, options);
    if listeners.is_empty() {
        listeners = listener::listeners(&documents, options);
    }
    let (listener, assumed_host) = choose(&listeners, options, path)?;
    let layers = find_all(&documents, |node| node.field("static_layer").is_some());
    let runtime = layers.into_iter().filter_map(|layer| layer.field("static_layer")).collect();
    let mut routes = ListenerRoutes {
        listener,
        declarations: Declarations {
            options,
            runtime,
            limits: Vec::new(),
            traps: Default::default(),
        },
        builder: Default::default(),
        configs: Default::default(),
        picked: Default::default(),
        assumptions: Default::default(),
        ways: 0,
    };
    let is_assumed =
        options.server.is_none() && listener.hosts.iter().any(|it| it.domains != ["*"]);
    if let Some(host) = assumed_host.as_ref().filter(|_| is_assumed) {
        routes.assumptions.insert(format!("a request with no host is taken to be for {host}"));
    }
    let root = routes.root(assumed_host);
    let upstream = super::probe::TextProbe::column("upstream_host", &listener.at);
    routes.builder.reached_server = Some(upstream.is(|host| host != "-"));
    let ListenerRoutes { declarations, builder, configs, picked, mut assumptions, .. } = routes;
    let Declarations { limits, mut traps, .. } = declarations;
    let configs = || configs.values().flatten();
    let of_descriptors: Vec<_> =
        configs().flat_map(|it| &it.buckets).map(|&(limit, _)| limit).collect();
    let is_picked = |limit: usize| picked.iter().any(|&other| limits[other].at == limits[limit].at);
    for &limit in of_descriptors.iter().filter(|&&limit| !is_picked(limit)) {
        let problem = "no item of `rate_limits` makes this descriptor, so its bucket is never used";
        traps.insert(
            limits[limit]
                .at
                .remark(problem, "add `rate_limits` whose actions give these keys, in this order"),
        );
    }
    traps.extend(stray_overrides(listener));
    if listener.lacks_routes {
        assumptions.insert(
            "the routes are in none of the files, so none is taken to have a limit of its own"
                .to_owned(),
        );
    }
    let descriptor_names: Vec<_> =
        of_descriptors.iter().map(|&limit| limits[limit].name.clone()).collect();
    let mut config = builder.finish(root, limits, HOST_CURE, &Blockers::default())?;
    config.slowest_first = (0..config.limits.len())
        .filter(|&it| descriptor_names.contains(&config.limits[it].name))
        .collect();
    config.summary.extend(assumptions.iter().map(|line| printable(line).into_owned()));
    config.traps = traps.into_iter().collect();
    config.explain_if_unlimited();
    let trusts_a_proxy =
        listener.settings.is_some_and(|it| !["", "0"].contains(&text(it, "xff_num_trusted_hops")));
    if listener.is_on("use_remote_address") && !trusts_a_proxy {
        config.note_key_of_peer("remote_address", "set `xff_num_trusted_hops`");
    }
    config.lower_bounds = other_limiters(&documents, listener).map(LowerBound::Always).collect();
    if let Some(own) = configs().find(|config| config.is_per_connection) {
        let problem =
            "each connection has its own buckets, and the traffic does not name its connections";
        let remark = own.body.at.remark(problem, "add %CONNECTION_ID% to the log");
        config
            .lower_bounds
            .push(LowerBound::Without(Field::Column("connection_id".to_owned()), remark));
    }
    config.log_formats = log_formats(listener);
    config.files = sources.paths;
    Ok(config)
}

/// The configurations inside a Kubernetes `ConfigMap`. Each keeps its lines and columns.
fn embedded(document: &YamlNode) -> Result<Vec<YamlNode>, Error> {
    let data = document.get("data").filter(|_| text(document, "kind") == "ConfigMap");
    let mut documents = Vec::new();
    for (_, value) in data.map_or(&[][..], YamlNode::entries) {
        if value.name().contains("local_ratelimit") {
            let (whole, start) = (&value.at.file, value.at.bytes.start);
            let before =
                whole.text[..start].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
            let text = before.chain(value.at.text().chars()).collect();
            documents
                .extend(yaml::documents(&Arc::new(ConfigFile { name: whole.name.clone(), text }))?);
        }
    }
    Ok(documents)
}

/// The listener that the traffic came to, and the host of requests that have none.
fn choose<'a>(
    listeners: &'a [Listener<'a>],
    options: &ReadOptions,
    path: &Path,
) -> Result<(&'a Listener<'a>, Option<String>), Error> {
    let picked = listeners
        .iter()
        .find(|it| options.server.as_ref().is_some_and(|name| it.names.contains(name)));
    let limited: Vec<_> = listeners.iter().filter(|listener| listener.has_limit()).collect();
    let listener = match (picked, &limited[..], listeners.first()) {
        (Some(listener), ..) | (None, &[listener], _) | (None, [], Some(listener)) => listener,
        (None, [], None) => {
            let problem =
                format!("`{}` has no HTTP filters of Envoy, and no EnvoyFilter", path.display());
            return Err(Error::new(problem)
                .help("give the file that has `http_filters`, or the folder of all the files"));
        }
        (None, [_, second, ..], _) => {
            let names =
                some_of(limited.iter().filter_map(|listener| listener.names.first().cloned()));
            let problem =
                "several listeners have a rate limit, and traffic does not say which it came to";
            return Err(second
                .at
                .error(problem, format!("pick one with `server = \"NAME\"`: {names}")));
        }
    };
    let sites: Vec<_> = listener.hosts.iter().filter(|host| !host.name.is_empty()).collect();
    let only_site =
        sites.first().filter(|_| sites.len() == 1).and_then(|host| host.domains.first());
    let given = options.server.clone().filter(|_| picked.is_none());
    Ok((listener, given.or(only_site.map(|domain| domain.replace('*', "any")))))
}

/// An override does nothing unless a filter has its name.
fn stray_overrides(listener: &Listener) -> Vec<Remark> {
    let routes =
        listener.hosts.iter().flat_map(|host| &host.routes).flat_map(|route| &route.settings);
    let owners = listener.hosts.iter().flat_map(|host| &host.settings).chain(routes);
    let overrides =
        owners.filter_map(|node| node.field("typed_per_filter_config")).flat_map(YamlNode::entries);
    let is_filter = |name: &YamlNode| {
        listener.filters.iter().any(|it| is_local_limit(it) && text(it, "name") == name.name())
    };
    let stray = overrides.filter(|(name, config)| is_limit_override(config) && !is_filter(name));
    let problem = "no local rate limit in `http_filters` has this name, so this limits nothing";
    stray.map(|(name, _)| name.at.remark(problem, "add the filter under this name")).collect()
}

/// Limiters that may refuse requests and cannot be simulated.
fn other_limiters<'a>(
    documents: &'a [YamlNode],
    listener: &'a Listener,
) -> impl Iterator<Item = Remark> {
    let is_named = |node: &YamlNode, parts: &[&str]| {
        let type_name = node.field("typed_config").map_or("", |config| unwrapped(config).type_name);
        parts.iter().any(|part| text(node, "name").contains(part) || type_name.contains(part))
    };
    let of_connections = find_all(documents, move |node| {
        is_named(
            node,
            &[
                "network.local_ratelimit",
                "listener.local_ratelimit",
                "network.connection_limit",
                "network.ratelimit",
            ],
        )
    });
    let remote = listener
        .filters
        .iter()
        .filter(move |it| is_named(it, &["http.ratelimit", "http.rate_limit", "envoy.rate_limit"]));
    let cure = "Envoy may refuse more than the simulation does";
    let remote = remote.map(move |it| {
        it.at.remark("this filter asks a rate limit service, whose limits are not simulated", cure)
    });
    of_connections
        .into_iter()
        .map(move |it| it.at.remark("this filter limits connections, and is not simulated", cure))
        .chain(remote)
}

fn log_formats(listener: &Listener) -> Vec<String> {
    let logs = listener.settings.map_or(&[][..], |manager| items(manager, "access_log"));
    let configs = logs.iter().filter_map(|log| unwrapped(log.field("typed_config")?).body);
    let paths = [
        &["log_format", "text_format_source", "inline_string"][..],
        &["log_format", "text_format"],
        &["format"],
    ];
    configs
        .filter_map(|config| {
            Some(paths.iter().find_map(|path| config.path(path))?.name().to_owned())
        })
        .collect()
}
