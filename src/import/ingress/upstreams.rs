//! The controller's usual log has no host, but it names each request's upstream, which tells the
//! Ingress. That also leaves out the cluster's other Ingresses, which share the log.

use std::sync::Arc;

use super::annotations::Ingress;
use crate::import::{ProxyConfig, ReadOptions};
use crate::model::{Field, Formula};

/// The route of a request that meets no limit.
const UNLIMITED: usize = 0;

/// One service and port that an Ingress sends requests to.
#[derive(Debug)]
struct Upstream {
    namespace: Option<String>,
    backend: String,
    host: String,
}

impl Upstream {
    /// Its name in the log is `NAMESPACE-SERVICE-PORT`.
    fn is_called(&self, name: &str) -> bool {
        let namespace = name.strip_suffix(&self.backend).and_then(|start| start.strip_suffix('-'));
        namespace.is_some_and(|logged| self.namespace.as_ref().is_none_or(|own| own == logged))
    }
}

/// Gives nginx's router the host that a request's upstream implies.
#[derive(Debug)]
struct UpstreamRouter {
    inner: Arc<dyn Formula<usize>>,
    /// Those of `inner`, and then the upstream's name.
    fields: Vec<Field>,
    upstreams: Vec<Upstream>,
}

impl Formula<usize> for UpstreamRouter {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn evaluate(&self, values: &[Option<&str>]) -> usize {
        let (mut values, name) = (values[..values.len() - 1].to_vec(), values[values.len() - 1]);
        let host = self.fields.iter().position(|field| *field == Field::Host);
        if let Some(name) = name
            && host.is_none_or(|host| values[host].is_none())
        {
            let Some(upstream) = self.upstreams.iter().find(|upstream| upstream.is_called(name))
            else {
                return UNLIMITED;
            };
            if let Some(host) = host {
                values[host] = Some(&upstream.host);
            }
        }
        self.inner.evaluate(&values)
    }

    fn digest(&self, position: usize, value: &str) -> Option<Vec<u8>> {
        if position + 1 < self.fields.len() { self.inner.digest(position, value) } else { None }
    }
}

/// It changes nothing if the user picks the host, or if two Ingresses send two hosts to one service.
pub fn route_by_upstream(config: &mut ProxyConfig, ingresses: &[Ingress], options: &ReadOptions) {
    let paths = || {
        ingresses.iter().flat_map(|ingress| ingress.paths.iter().map(move |path| (ingress, path)))
    };
    let is_unclear = paths().any(|(ingress, path)| {
        path.backend.contains('$')
            || path.backend.starts_with('-')
            || paths().any(|(other, theirs)| {
                other.name != ingress.name
                    && theirs.backend == path.backend
                    && theirs.host != path.host
            })
    });
    if is_unclear || options.server.is_some() {
        return;
    }
    let upstreams = paths().map(|(ingress, path)| Upstream {
        namespace: ingress.namespace.map(str::to_owned),
        backend: path.backend.clone(),
        host: path.host.replace('*', "any"),
    });
    let column = Field::named("proxy_upstream_name");
    config.stand_ins.push((Field::Host, column.clone()));
    config.router = Arc::new(UpstreamRouter {
        fields: config.router.fields().iter().cloned().chain([column]).collect(),
        inner: config.router.clone(),
        upstreams: upstreams.collect(),
    });
}
