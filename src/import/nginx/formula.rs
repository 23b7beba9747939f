//! The route and the keys as functions of a request's fields.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::server::Server;
use super::site::Site;
use super::value::{Input, Request, Template};
use super::{Route, uri};
use crate::model::{Field, Formula};

/// nginx skips a zone whose key is longer.
const MAX_KEY_BYTES: usize = 65_535;

#[derive(Debug)]
pub struct Router {
    site: Arc<Site>,
    fields: Vec<Field>,
    needs_path: bool,
    routes: IndexSet<Route>,
}

impl Router {
    /// `routes` starts with `Route::ANSWERED`.
    pub fn new<'a>(
        site: Arc<Site>,
        inputs: impl Iterator<Item = &'a Input>,
        routes: IndexSet<Route>,
    ) -> Self {
        let mut fields: BTreeSet<_> = inputs.filter_map(Input::field).collect();
        // Even with no locations, a malformed path is refused before any limit.
        let needs_path = !fields.insert(Field::Endpoint);
        fields.extend((site.servers.len() > 1).then_some(Field::Host));
        Self { site, fields: fields.into_iter().collect(), needs_path, routes }
    }
}

impl Formula<usize> for Router {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn evaluate(&self, values: &[Option<&str>]) -> usize {
        let route = arrive(&self.site, &self.fields, values)
            .filter(|(_, request)| !self.needs_path || !request.uri.is_empty())
            .map(|(server, mut request)| server.route(&mut request));
        route.and_then(|route| self.routes.get_index_of(route)).unwrap_or(0)
    }
}

#[derive(Debug)]
pub struct Key {
    site: Arc<Site>,
    fields: Vec<Field>,
    template: Template,
    /// Whether the key's inputs can change on the way to a location.
    follows_route: bool,
}

impl Key {
    pub fn new(router: &Router, template: Template) -> Self {
        let site = router.site.clone();
        let of_server = (site.servers.len() > 1).then_some(Field::Host);
        let mut fields: BTreeSet<_> = template
            .inputs
            .iter()
            .filter_map(|input| input.field().or(of_server.clone()))
            .collect();
        let follows_route = template.inputs.iter().any(Input::changes_for_error_page)
            && site.servers.iter().any(Server::diverts_outsiders);
        if follows_route {
            fields.extend(router.fields.iter().cloned());
        }
        Self { site, fields: fields.into_iter().collect(), template, follows_route }
    }
}

impl Formula<Option<String>> for Key {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn evaluate(&self, values: &[Option<&str>]) -> Option<String> {
        let (server, mut request) = arrive(&self.site, &self.fields, values)?;
        if self.follows_route {
            server.route(&mut request);
        }
        let key = self.template.value(&request, &[]);
        (1..=MAX_KEY_BYTES).contains(&key.len()).then(|| {
            String::from_utf8(key)
                .unwrap_or_else(|not_text| not_text.as_bytes().escape_ascii().to_string())
        })
    }
}

/// `None` for a path that nginx refuses.
fn arrive<'a>(
    site: &'a Site,
    fields: &'a [Field],
    values: &'a [Option<&'a str>],
) -> Option<(&'a Server, Request<'a>)> {
    let assumed_host = site.assumed_host.as_deref();
    let mut request =
        Request { fields, values, assumed_host, ..Request::to(&site.servers[0].facts) };
    let server = site.server(&uri::host(request.get(&Field::Host).unwrap_or_default()));
    request.facts = &server.facts;
    if let Some(path) = request.get(&Field::Endpoint) {
        request.uri = uri::normalise(path, site.merges_slashes)?;
    }
    Some((server, request))
}
