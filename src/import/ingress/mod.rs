//! Reads Kubernetes manifests as ingress-nginx does: it writes the nginx.conf that the controller
//! would write, and hands that to the nginx reader.

mod annotations;
mod controller;
mod servers;
#[cfg(test)]
mod tests;
mod upstreams;
mod zone;

use std::path::Path;
use std::sync::Arc;

use super::sources::Sources;
use super::yaml::{self, YamlNode};
use super::{Blockers, ProxyConfig, ReadOptions, nginx};
use crate::model::{Error, FileSystem};
use annotations::Ingress;
use controller::Controller;

pub fn read(
    path: &Path,
    options: &ReadOptions,
    files: &dyn FileSystem,
) -> Result<ProxyConfig, Error> {
    let (mut sources, blockers) = (Sources::new(files), Blockers::default());
    let mut objects = Vec::new();
    for file in sources.read_all(path, &["yaml", "yml", "json"])? {
        // A folder may hold templates and other files that have nothing to do with the limits.
        if file.text.contains("Ingress") || file.text.contains("ConfigMap") {
            for document in blockers.note(yaml::documents(&file)).unwrap_or_default() {
                objects
                    .extend(document.get("items").map_or(&[][..], YamlNode::items).iter().cloned());
                objects.push(document);
            }
        }
    }
    let of_kind = |kind| {
        objects.iter().filter(move |node| node.get("kind").and_then(YamlNode::text) == Some(kind))
    };
    let mut ingresses: Vec<Ingress> = Vec::new();
    for node in of_kind("Ingress") {
        let ingress = Ingress::new(node, &ingresses, options, &blockers);
        ingresses.extend(ingress);
    }
    if ingresses.is_empty() && blockers.is_empty() {
        let error = Error::new(format!("`{}` has no Ingress for ingress-nginx", path.display()));
        return Err(
            error.help("give a manifest with `kind: Ingress`, or the output of `helm template`")
        );
    }
    let controller = Controller::new(of_kind("ConfigMap"));
    let read = servers::directives(&ingresses, &controller, options)
        .and_then(|directives| nginx::from_directives(directives, path, options));
    let mut config = blockers.settle(read)?;

    for limit in &mut config.limits {
        if let Some(zone) = ingresses.iter().find_map(|ingress| zone::named(ingress, &limit.name)) {
            limit.written_key = controller.key().to_owned();
            limit.settings = Arc::new(zone);
        }
    }
    // The cures of nginx's own traps are directives, which an Ingress does not write.
    config.traps = ingresses.iter().flat_map(|ingress| ingress.traps(&controller)).collect();
    let idle = ingresses.iter().flat_map(|ingress| &ingress.idle_annotations);
    config.summary.extend(idle.map(ToString::to_string));
    config.summary.retain(|line| !line.starts_with("set aside"));
    config.summary.push(
        "each replica of the controller counts alone; for several, set `replicas.count`".to_owned(),
    );
    config.ignores_forwarded_for = controller.ignored_forwarded_for();
    upstreams::route_by_upstream(&mut config, &ingresses, options);
    Ok(ProxyConfig { files: sources.paths, ..config })
}
