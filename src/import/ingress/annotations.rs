//! One Ingress: its annotations and its paths.

use super::controller::Controller;
use crate::import::sources::Filled;
use crate::import::yaml::YamlNode;
use crate::import::{Blockers, Excerpt, ReadOptions, Remark};

pub const PREFIX: &str = "nginx.ingress.kubernetes.io/";
pub const MULTIPLIER: &str = "limit-burst-multiplier";
const DEFAULT_MULTIPLIER: u64 = 5;
/// The annotations about limits that the controller reads.
const KNOWN: [&str; 8] = [
    "limit-connections",
    "limit-rps",
    "limit-rpm",
    MULTIPLIER,
    "limit-whitelist",
    "limit-allowlist",
    "limit-rate",
    "limit-rate-after",
];

/// An annotation whose value is a whole number above zero.
#[derive(Clone, Debug)]
pub struct CountAnnotation {
    pub count: u64,
    pub name_at: Excerpt,
    pub value_at: Excerpt,
}

/// One path of an Ingress's rules.
pub struct IngressPath<'a> {
    /// Empty for every host.
    pub host: String,
    pub path: String,
    pub path_type: &'a str,
    /// `SERVICE-PORT`, which ends the name of its upstream.
    pub backend: String,
    pub at: &'a Excerpt,
}

/// An Ingress that ingress-nginx serves.
pub struct Ingress<'a> {
    pub node: &'a YamlNode,
    /// The start of its zones' names, unique among the manifests.
    pub name: String,
    pub namespace: Option<&'a str>,
    pub paths: Vec<IngressPath<'a>>,
    pub connections: Option<CountAnnotation>,
    pub per_second: Option<CountAnnotation>,
    pub per_minute: Option<CountAnnotation>,
    pub multiplier: Option<CountAnnotation>,
    /// Annotations that look like limits, and that the controller ignores.
    pub idle_annotations: Vec<Remark>,
}

fn annotations(ingress: &YamlNode) -> &[(YamlNode, YamlNode)] {
    ingress.path(&["metadata", "annotations"]).map_or(&[], YamlNode::entries)
}

impl<'a> Ingress<'a> {
    /// `None` for a canary, whose limits the controller ignores, and for another controller's.
    pub fn new(
        node: &'a YamlNode,
        earlier: &[Self],
        options: &ReadOptions,
        blockers: &Blockers,
    ) -> Option<Self> {
        let text = |path: &[&str]| node.path(path).and_then(YamlNode::text);
        let is_for_nginx =
            annotations(node).iter().any(|(name, _)| name.name().starts_with(PREFIX));
        let class = text(&["spec", "ingressClassName"]).or(text(&[
            "metadata",
            "annotations",
            "kubernetes.io/ingress.class",
        ]));
        let written = text(&["metadata", "name"]).unwrap_or("ingress");
        let plain: String = written
            .chars()
            .filter(|&letter| letter.is_ascii_alphanumeric() || letter == '-')
            .collect();
        let names = (1..)
            .map(|number| if number == 1 { plain.clone() } else { format!("{plain}-{number}") });
        let mut ingress = Self {
            node,
            name: names
                .take(earlier.len() + 1)
                .find(|name| earlier.iter().all(|other| other.name != *name))?,
            namespace: text(&["metadata", "namespace"]).filter(|name| !name.contains(['$', '{'])),
            paths: paths(node, options, blockers),
            connections: None,
            per_second: None,
            per_minute: None,
            multiplier: None,
            idle_annotations: annotations(node).iter().filter_map(|(name, _)| idle(name)).collect(),
        };
        if ingress.is_on("canary")
            || !is_for_nginx && class.is_some_and(|class| !class.contains("nginx"))
        {
            return None;
        }
        ingress.connections = ingress.count("limit-connections", options, blockers);
        ingress.per_second = ingress.count("limit-rps", options, blockers);
        ingress.per_minute = ingress.count("limit-rpm", options, blockers);
        ingress.multiplier = ingress.count(MULTIPLIER, options, blockers);
        for (name, _) in
            annotations(node).iter().filter(|(name, _)| name.name() == "nginx.org/limit-req-rate")
        {
            let problem =
                "this annotation is for F5's NGINX Ingress Controller, which is not modelled";
            blockers.add(name.at.error(
                problem,
                "give the output of `nginx -T` in its pod with `nginx = \"FILE\"`",
            ));
        }
        Some(ingress)
    }

    fn entry(&self, name: &str) -> Option<&'a (YamlNode, YamlNode)> {
        annotations(self.node).iter().find(|(own, _)| own.name().strip_prefix(PREFIX) == Some(name))
    }

    pub fn annotation(&self, name: &str) -> Option<&'a YamlNode> {
        self.entry(name).map(|(_, value)| value)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.annotation(name).is_some_and(|value| value.name().eq_ignore_ascii_case("true"))
    }

    pub fn multiplier(&self) -> u64 {
        self.multiplier.as_ref().map_or(DEFAULT_MULTIPLIER, |multiplier| multiplier.count)
    }

    fn count(
        &mut self,
        name: &str,
        options: &ReadOptions,
        blockers: &Blockers,
    ) -> Option<CountAnnotation> {
        let (key, value) = self.entry(name)?;
        let Some(written) = value.text() else {
            let cure = "put a whole number in quotes, or give the output of `helm template`";
            blockers.add(value.at.error(format!("`{name}` has no text for its value"), cure));
            return None;
        };
        let filled = Filled::new(written, &value.at, options);
        let Ok(count) =
            blockers.note(filled.known().map_err(|remark| remark.error()))?.parse::<u32>()
        else {
            let problem = format!("`{name}` does nothing, since `{written}` is not a whole number");
            self.idle_annotations.push(value.at.remark(problem, "write one like \"10\""));
            return None;
        };
        let (name_at, value_at) = (key.at.clone(), value.at.clone());
        (count > 0).then_some(CountAnnotation { count: count.into(), name_at, value_at })
    }

    /// Annotations that do not do what they seem to.
    pub fn traps(&self, controller: &Controller) -> Vec<Remark> {
        let mut traps = self.idle_annotations.clone();
        let rates = [("limit-rps", &self.per_second), ("limit-rpm", &self.per_minute)];
        for (name, rate) in rates {
            let Some(CountAnnotation { count, name_at, .. }) = rate else { continue };
            if self.multiplier.is_none() {
                let at_once = count * self.multiplier() + 1;
                let problem = format!("`{name}: {count}` lets {at_once} requests through at once");
                traps.push(name_at.remark(
                    problem,
                    format!("lower `{MULTIPLIER}`, which is {DEFAULT_MULTIPLIER} by default"),
                ));
            }
        }
        if let Some(first) = self.per_second.as_ref().or(self.per_minute.as_ref())
            && controller.setting("limit-req-status-code").is_none()
        {
            let problem =
                "a refusal has the status 503, unless the controller's ConfigMap changes it";
            traps.push(first.name_at.remark(problem, "set `limit-req-status-code` to 429 there"));
        } else if let (Some(multiplier), [(_, None), (_, None)]) = (&self.multiplier, rates) {
            let problem = format!("`{MULTIPLIER}` does nothing without a rate");
            traps.push(multiplier.name_at.remark(problem, "add `limit-rps` or `limit-rpm`"));
        }
        for (name, _) in
            ["limit-rate", "limit-rate-after"].iter().filter_map(|name| self.entry(name))
        {
            let problem = "this limits the bytes of a reply, and refuses no request";
            traps
                .push(name.at.remark(problem, "to limit requests, use `limit-rps` or `limit-rpm`"));
        }
        traps
    }
}

fn idle(name: &YamlNode) -> Option<Remark> {
    let (prefix, own) = name.name().rsplit_once('/')?;
    let is_known = KNOWN.contains(&own);
    let (problem, cure) = match prefix {
        "ingress.kubernetes.io" if is_known => {
            ("has an old prefix", format!("write {PREFIX}{own}"))
        }
        _ if is_known || !name.name().starts_with(PREFIX) => return None,
        _ if own.starts_with("limit-") || own.replace('-', "").contains("ratelimit") => (
            "is no annotation of ingress-nginx",
            format!("use `limit-rps` or `limit-rpm`, with `{MULTIPLIER}`"),
        ),
        _ => return None,
    };
    Some(name.at.remark(format!("`{own}` {problem}, and does nothing"), cure))
}

fn paths<'a>(
    ingress: &'a YamlNode,
    options: &ReadOptions,
    blockers: &Blockers,
) -> Vec<IngressPath<'a>> {
    let filled = |node: &YamlNode| Filled::new(node.name(), &node.at, options);
    let path = |host: Option<&YamlNode>, entry: &'a YamlNode, backend: Option<&YamlNode>| {
        let text = |path: &[&str]| backend?.path(path).map(|node| filled(node).text);
        let service = text(&["service", "name"]).or_else(|| text(&["serviceName"]));
        let port = (text(&["service", "port", "number"]))
            .or_else(|| text(&["service", "port", "name"]))
            .or_else(|| text(&["servicePort"]));
        let path = entry.get("path").map(filled);
        if let Some(Err(unfilled)) = path.as_ref().map(Filled::known) {
            blockers.add(unfilled.error());
        }
        IngressPath {
            host: host.map(|host| filled(host).text).unwrap_or_default(),
            path: path
                .map(|path| path.text)
                .filter(|path| !path.is_empty())
                .unwrap_or("/".to_owned()),
            path_type: entry.get("pathType").map_or("", YamlNode::name),
            backend: format!("{}-{}", service.unwrap_or_default(), port.unwrap_or_default()),
            at: &entry.at,
        }
    };
    let rules = ingress.path(&["spec", "rules"]).map_or(&[][..], YamlNode::items);
    let mut all = Vec::new();
    for rule in rules {
        let entries = rule.path(&["http", "paths"]).map_or(&[][..], YamlNode::items);
        all.extend(entries.iter().map(|entry| path(rule.get("host"), entry, entry.get("backend"))));
    }
    if let Some(fallback) =
        ingress.path(&["spec", "defaultBackend"]).or(ingress.path(&["spec", "backend"]))
    {
        let hosts =
            rules.iter().map(|rule| rule.get("host")).chain(rules.is_empty().then_some(None));
        all.extend(hosts.map(|host| path(host, fallback, Some(fallback))));
    }
    // Annotations that are shown without their rules are taken to apply to everything.
    if all.is_empty() {
        all.push(path(None, ingress, None));
    }
    all
}
