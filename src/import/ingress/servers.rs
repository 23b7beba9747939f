//! Writes the directives that the controller would, each pointing at its place in the manifests.

use indexmap::IndexMap;

use super::annotations::{Ingress, IngressPath};
use super::controller::Controller;
use super::zone;
use crate::import::nginx::{Directive, parse_directives};
use crate::import::sources::Filled;
use crate::import::yaml::YamlNode;
use crate::import::{ConfigFile, Excerpt, ReadOptions};
use crate::model::Error;

/// The paths of one host, each with its Ingress, oldest first.
type HostPaths<'r, 'a> = Vec<(&'r Ingress<'a>, &'r IngressPath<'a>)>;

fn line(at: &Excerpt, words: &[&str]) -> Directive {
    let args = words[1..].iter().map(|word| (*word).to_owned()).collect();
    Directive { name: words[0].to_owned(), args, block: None, at: at.clone() }
}

fn block(at: &Excerpt, words: &[&str], body: Vec<Directive>) -> Directive {
    Directive { block: Some(body), ..line(at, words) }
}

fn snippet(node: Option<&YamlNode>) -> Result<Vec<Directive>, Error> {
    let Some(node) = node else { return Ok(Vec::new()) };
    let name = format!("the snippet at {}", node.at.position());
    parse_directives(ConfigFile { name, text: node.name().to_owned() })
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// The `http` level.
pub fn directives(
    ingresses: &[Ingress],
    controller: &Controller,
    options: &ReadOptions,
) -> Result<Vec<Directive>, Error> {
    let Some(top) = ingresses.first().map(|first| &first.node.at) else { return Ok(Vec::new()) };
    let mut http = snippet(controller.setting("http-snippet"))?;
    http.push(line(top, &["log_format", "upstreaminfo", controller.log_format()]));
    for kind in ["req", "conn"] {
        let status = controller.setting(&format!("limit-{kind}-status-code"));
        http.extend(
            status.map(|code| line(&code.at, &[&format!("limit_{kind}_status"), code.name()])),
        );
    }
    if controller.trusts_header() {
        let trusted = list(controller.text("proxy-real-ip-cidr", "0.0.0.0/0"));
        http.extend(trusted.map(|network| line(top, &["set_real_ip_from", network])));
        http.push(line(
            top,
            &["real_ip_header", controller.text("forwarded-for-header", "X-Forwarded-For")],
        ));
        http.push(line(top, &["real_ip_recursive", "on"]));
    }
    let mut hosts: IndexMap<&str, HostPaths> = IndexMap::from([("", Vec::new())]);
    for (number, ingress) in ingresses.iter().enumerate() {
        let key = key(number, ingress, controller, options, &mut http)?;
        for zone in zone::all(ingress) {
            let words = [
                format!("{}_zone", zone.directive()),
                key.clone(),
                format!("zone={}:5m", zone.name),
            ];
            let words: Vec<_> = words.into_iter().chain(zone.written_rate()).collect();
            http.push(line(
                &zone.annotation.name_at,
                &words.iter().map(String::as_str).collect::<Vec<_>>(),
            ));
        }
        ingress
            .paths
            .iter()
            .for_each(|path| hosts.entry(&path.host).or_default().push((ingress, path)));
    }
    for (host, paths) in &hosts {
        http.push(server(host, paths, controller, top)?);
    }
    // Requests in plain HTTP are redirected before they meet any limit.
    let redirects = |ingress: &Ingress| {
        let is_off =
            ingress.annotation("ssl-redirect").is_some_and(|value| value.name() == "false");
        ingress.is_on("force-ssl-redirect")
            || ingress.node.path(&["spec", "tls"]).is_some() && !is_off
    };
    if ingresses.iter().any(redirects) {
        let body =
            vec![line(top, &["listen", "unix:plain"]), line(top, &["return", "308", "https://"])];
        http.push(block(top, &["server"], body));
    }
    Ok(http)
}

/// The key of an Ingress's zones, which is empty for the addresses that it exempts.
fn key(
    number: usize,
    ingress: &Ingress,
    controller: &Controller,
    options: &ReadOptions,
    http: &mut Vec<Directive>,
) -> Result<String, Error> {
    let Some(exempt) =
        ingress.annotation("limit-allowlist").or(ingress.annotation("limit-whitelist"))
    else {
        return Ok(controller.key().to_owned());
    };
    let (at, listed, key) =
        (&exempt.at, format!("$allowlist_{number}"), format!("$limit_{number}"));
    let filled = Filled::new(exempt.name(), at, options);
    let networks = list(filled.known().map_err(|remark| remark.error())?);
    http.push(block(
        at,
        &["geo", &listed],
        networks.map(|network| line(at, &[network, "1"])).collect(),
    ));
    let entries = vec![line(at, &["default", controller.key()]), line(at, &["1", ""])];
    http.push(block(at, &["map", &listed, &key], entries));
    Ok(key)
}

fn server(
    host: &str,
    paths: &HostPaths,
    controller: &Controller,
    top: &Excerpt,
) -> Result<Directive, Error> {
    let at = paths.first().map_or(top, |(_, path)| path.at);
    let first = |name| paths.iter().find_map(|(ingress, _)| ingress.annotation(name));
    let name = match host.strip_prefix("*.") {
        Some(domain) => format!(r"~^[\w-]+\.{}$", domain.replace('.', r"\.")),
        None if host.is_empty() => "_".to_owned(),
        None => host.to_owned(),
    };
    let aliases =
        list(first("server-alias").filter(|_| !host.is_empty()).map_or("", YamlNode::name));
    let names: Vec<_> = ["server_name", &name].into_iter().chain(aliases).collect();
    let mut body = vec![line(at, &names)];
    body.extend(snippet(first("server-snippet"))?);
    body.extend(snippet(controller.setting("server-snippet"))?);
    if let Some(root) = first("app-root") {
        let redirect = vec![line(&root.at, &["return", "302", root.name()])];
        body.push(block(&root.at, &["if", "($uri", "=", "/)"], redirect));
    }

    // One path that is rewritten, or is a regular expression, makes expressions of all the host's.
    let uses_patterns = paths.iter().any(|(ingress, path)| {
        ingress.is_on("use-regex")
            || ingress.annotation("rewrite-target").is_some_and(|target| target.name() != path.path)
    });
    let mut ordered = paths.clone();
    ordered
        .sort_by_key(|(_, path)| (std::cmp::Reverse(path.path.len()), path.path_type != "Exact"));
    let mut locations = IndexMap::new();
    for (ingress, path) in ordered {
        let text = path.path.clone();
        let matchers = match path.path_type {
            _ if uses_patterns => vec![vec!["~*".to_owned(), format!("^{text}")]],
            "Exact" => vec![vec!["=".to_owned(), text]],
            "Prefix" if !text.ends_with('/') => {
                vec![vec![format!("{text}/")], vec!["=".to_owned(), text]]
            }
            _ => vec![vec![text]],
        };
        for args in matchers {
            let location = block(path.at, &["location"], location(ingress, controller)?);
            locations.entry(args.clone()).or_insert(Directive { args, ..location });
        }
    }
    body.extend(locations.into_values());
    Ok(block(at, &["server"], body))
}

fn location(ingress: &Ingress, controller: &Controller) -> Result<Vec<Directive>, Error> {
    let at = &ingress.node.at;
    let mut body = vec![line(at, &["proxy_pass", "http://upstream_balancer"])];
    for zone in zone::all(ingress) {
        let words = zone.use_words();
        body.push(line(
            &zone.annotation.name_at,
            &words.iter().map(String::as_str).collect::<Vec<_>>(),
        ));
    }
    if let Some(off) =
        ingress.annotation("enable-access-log").filter(|value| value.name() == "false")
    {
        body.push(line(&off.at, &["access_log", "off"]));
    }
    if ingress.is_on("enable-cors") {
        let answer = vec![line(at, &["return", "204"])];
        body.push(block(at, &["if", "($request_method", "=", "OPTIONS)"], answer));
    }
    body.extend(snippet(ingress.annotation("configuration-snippet"))?);
    body.extend(snippet(controller.setting("location-snippet"))?);
    for name in ["permanent-redirect", "temporal-redirect"] {
        body.extend(
            ingress.annotation(name).map(|url| line(&url.at, &["return", "301", url.name()])),
        );
    }
    Ok(body)
}
