//! `Middleware`, `IngressRoute` and `Ingress` resources as Traefik's own definitions.

use super::definitions::Catalogue;
use crate::import::sources::Filled;
use crate::import::yaml::YamlNode;

const PROVIDER: &str = "kubernetescrd";
const ANNOTATION: &str = "traefik.ingress.kubernetes.io/router.";

fn text<'a>(node: &'a YamlNode, path: &[&str]) -> Option<&'a str> {
    node.path(path)?.text()
}

fn items<'a>(node: &'a YamlNode, path: &[&str]) -> &'a [YamlNode] {
    node.path(path).map_or(&[], YamlNode::items)
}

impl Catalogue<'_> {
    pub(super) fn add_resource(&mut self, resource: &YamlNode) {
        items(resource, &["items"]).iter().for_each(|item| self.add_resource(item));
        let (Some(name), Some(spec)) = (resource.path(&["metadata", "name"]), resource.get("spec"))
        else {
            return;
        };
        let namespace = text(resource, &["metadata", "namespace"]).unwrap_or("default");
        let full_name = format!("{namespace}-{}", name.name());
        match text(resource, &["kind"]) {
            Some("Middleware") => {
                let mut settings = Vec::new();
                match spec.get("chain") {
                    Some(chain) => {
                        settings = self.references("chain.middlewares", chain, namespace)
                    }
                    None => self.flatten("", spec, &mut settings),
                }
                self.define("middlewares", &full_name, PROVIDER, &name.at, settings);
            }
            Some("IngressRoute") => {
                for (position, route) in items(spec, &["routes"]).iter().enumerate() {
                    let mut settings = self.references("middlewares", route, namespace);
                    let parts = [("rule", route.get("match")), ("priority", route.get("priority"))];
                    let shared =
                        [("entrypoints", spec.field("entrypoints")), ("tls", spec.get("tls"))];
                    for (path, value) in parts.into_iter().chain(shared) {
                        value
                            .into_iter()
                            .for_each(|value| self.flatten(path, value, &mut settings));
                    }
                    let name = format!("{full_name}-{}", position + 1);
                    self.define("routers", &name, PROVIDER, &route.at, settings);
                }
            }
            Some("Ingress") => self.add_ingress(&full_name, resource, spec),
            _ => {}
        }
    }

    fn references(&self, path: &str, owner: &YamlNode, namespace: &str) -> Vec<(String, Filled)> {
        let reference = |item: &YamlNode| {
            let name = item.get("name")?;
            let full_name = match name.name() {
                elsewhere if elsewhere.contains('@') => elsewhere.to_owned(),
                own => format!("{}-{own}", text(item, &["namespace"]).unwrap_or(namespace)),
            };
            Some((path.to_owned(), self.filled(&full_name, &name.at)))
        };
        items(owner, &["middlewares"]).iter().filter_map(reference).collect()
    }

    /// Each host and path is a router of its own.
    fn add_ingress(&mut self, name: &str, resource: &YamlNode, spec: &YamlNode) {
        let annotations =
            resource.path(&["metadata", "annotations"]).map_or(&[][..], YamlNode::entries);
        let mut shared = Vec::new();
        for (key, value) in annotations {
            if let Some(setting) = key.name().strip_prefix(ANNOTATION) {
                self.flatten(setting, value, &mut shared);
            }
        }
        let paths = items(spec, &["rules"]).iter().flat_map(|rule| {
            items(rule, &["http", "paths"]).iter().map(move |path| (text(rule, &["host"]), path))
        });
        for (position, (host, path)) in paths.enumerate() {
            let matcher =
                if text(path, &["pathType"]) == Some("Exact") { "Path" } else { "PathPrefix" };
            let of_path = format!("{matcher}(`{}`)", text(path, &["path"]).unwrap_or("/"));
            let rule = host.map_or(of_path.clone(), |host| format!("Host(`{host}`) && {of_path}"));
            let settings =
                [shared.clone(), vec![("rule".to_owned(), self.filled(&rule, &path.at))]];
            let name = format!("{name}-{}", position + 1);
            self.define("routers", &name, "kubernetes", &path.at, settings.concat());
        }
    }
}
