//! The route and the keys as functions of a request's fields.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::dependencies::Dependencies;
use super::digest::FieldDigest;
use super::input::NginxInput;
use super::limit_lines::ZoneKind;
use super::limits::BlockLimits;
use super::names::Names;
use super::other_servers::OtherServers;
use super::real_ip::RealIp;
use super::request::{FieldValues, NginxRequest};
use super::server::Server;
use super::static_files::StaticFiles;
use super::uri;
use super::value::Template;
use crate::model::{Field, Formula};

/// All that decides where a request goes, once the configuration has been read.
#[derive(Debug)]
pub struct Site {
    /// There is only one if they all decide alike.
    pub servers: Vec<Server>,
    pub hosts: Names,
    /// The server for a host that none of them names.
    pub default: usize,
    /// The server, and the host, for a request whose host is not known.
    pub main: usize,
    pub assumed_host: Option<String>,
    pub merges_slashes: bool,
    pub real_ip: Option<RealIp>,
    pub static_files: Arc<StaticFiles>,
}

impl Site {
    /// `None` for a path that nginx refuses.
    fn arrive<'a>(&'a self, sent: FieldValues<'a>) -> Option<(&'a Server, NginxRequest<'a>)> {
        let server = &self.servers[match sent.get(&Field::Host) {
            _ if self.servers.len() == 1 => 0,
            Some(host) => {
                self.hosts.find(uri::host(host).as_bytes()).map_or(self.default, |found| found.0)
            }
            None => self.main,
        }];
        let mut request = NginxRequest::new(sent, &server.facts);
        if request.host.is_empty() {
            request.host = self.assumed_host.as_deref().unwrap_or_default();
        }
        if let Some(real_ip) = &self.real_ip {
            request.address = real_ip.client(sent, request.address);
        }
        if let Some(path) = sent.get(&Field::Endpoint) {
            request.uri = uri::normalise(path, self.merges_slashes)?;
        }
        Some((server, request))
    }

    fn fields<'a>(&self, inputs: impl Iterator<Item = &'a NginxInput>) -> BTreeSet<Field> {
        let mut fields = BTreeSet::new();
        for input in inputs {
            fields.extend(input.field().cloned());
            if input.is_about_the_server() && self.servers.len() > 1 {
                fields.insert(Field::Host);
            }
            if input.is_client_address() {
                fields.extend(self.real_ip.as_ref().map(|real_ip| real_ip.header.clone()));
            }
        }
        fields
    }

    /// Whether the field is read in some way other than through a variable.
    fn reads_directly(&self, field: &Field) -> bool {
        let is_address = |real_ip: &RealIp| [&Field::Ip, &real_ip.header].contains(&field);
        matches!(field, Field::Host | Field::Status | Field::Method)
            || self.real_ip.as_ref().is_some_and(is_address)
    }

    fn digest(&self, digest: &FieldDigest, field: &Field, value: &str) -> Vec<u8> {
        let sent = FieldValues { fields: std::slice::from_ref(field), values: &[Some(value)] };
        let answers = |(_, request)| digest.answers(&request, &self.static_files);
        // No answers are ever one byte long.
        self.arrive(sent).map_or(vec![0], answers)
    }
}

/// The distinct limits that requests meet. A request that nginx answers at once has `None`.
pub type RouteTable = IndexSet<Option<BlockLimits>, FxBuildHasher>;

/// Gives a request's position in the table of routes.
#[derive(Debug)]
pub struct NginxRouter {
    site: Arc<Site>,
    fields: Vec<Field>,
    /// In step with `fields`.
    digests: Vec<Option<FieldDigest>>,
    /// The fields that the servers read, without those that only `others` does.
    server_fields: BTreeSet<Field>,
    needs_path: bool,
    others: OtherServers,
    routes: RouteTable,
}

impl NginxRouter {
    /// `routes` starts with `None`.
    pub fn new(
        site: Arc<Site>,
        reads: &Dependencies,
        others: OtherServers,
        routes: RouteTable,
    ) -> Self {
        let mut server_fields = site.fields(reads.inputs.iter().map(|(input, _)| input));
        // Even with no locations, a malformed path is refused before any limit.
        let needs_path = !server_fields.insert(Field::Endpoint);
        server_fields.extend((site.servers.len() > 1).then_some(Field::Host));
        let fields: BTreeSet<_> = server_fields.iter().cloned().chain(others.fields()).collect();
        let digest = |field: &Field| {
            if *field == Field::Endpoint
                || site.reads_directly(field)
                || others.fields().contains(field)
            {
                return None;
            }
            FieldDigest::new(field, &reads.values, &reads.conditions, true)
        };
        let digests = fields.iter().map(digest).collect();
        Self {
            fields: fields.into_iter().collect(),
            digests,
            site,
            server_fields,
            needs_path,
            others,
            routes,
        }
    }
}

impl Formula<usize> for NginxRouter {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn evaluate(&self, values: &[Option<&str>]) -> usize {
        let sent = FieldValues { fields: &self.fields, values };
        let limits = match self.site.arrive(sent) {
            Some((_, request)) if self.needs_path && request.uri.is_empty() => None,
            Some((server, mut request)) if !self.others.took(sent) => {
                server.limits_met(&mut request, &self.site.static_files, |_, _| ())
            }
            _ => None,
        };
        self.routes.get_index_of(&limits).expect("every combination of limits has a route")
    }

    fn digest(&self, position: usize, value: &str) -> Option<Vec<u8>> {
        let field = &self.fields[position];
        match &self.digests[position] {
            Some(digest) => Some(self.site.digest(digest, field, value)),
            None if self.server_fields.contains(field) => None,
            None => self.others.digest(field, value),
        }
    }
}

/// Gives a request's key in one zone.
#[derive(Debug)]
pub struct ZoneKey {
    site: Arc<Site>,
    fields: Vec<Field>,
    /// In step with `fields`.
    digests: Vec<Option<FieldDigest>>,
    template: Template,
    kind: ZoneKind,
    /// Whether the key's inputs can change on the way to a location.
    follows_route: bool,
}

impl ZoneKey {
    pub fn new(router: &NginxRouter, template: Template, kind: ZoneKind) -> Self {
        let site = router.site.clone();
        let mut fields = site.fields(template.inputs.iter());
        let follows_route = template.inputs.iter().any(NginxInput::can_change)
            && site.servers.iter().any(|server| server.keys_follow_route);
        if follows_route {
            fields.extend(router.server_fields.iter().cloned());
        }
        let digest = |field| {
            if follows_route || site.reads_directly(field) {
                return None;
            }
            FieldDigest::new(field, [&template], &[], false)
        };
        let digests = fields.iter().map(digest).collect();
        Self { fields: fields.into_iter().collect(), digests, site, template, kind, follows_route }
    }

    /// nginx skips a zone whose key is empty or too long.
    fn text(&self, request: &NginxRequest) -> Option<String> {
        let most_bytes = if self.kind == ZoneKind::Rate { 65_535 } else { 255 };
        let key = self.template.value(request, &[]).into_owned();
        (1..=most_bytes).contains(&key.len()).then(|| {
            String::from_utf8(key)
                .unwrap_or_else(|not_text| not_text.as_bytes().escape_ascii().to_string())
        })
    }
}

impl Formula<Option<String>> for ZoneKey {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn evaluate(&self, values: &[Option<&str>]) -> Option<String> {
        let (server, mut request) =
            self.site.arrive(FieldValues { fields: &self.fields, values })?;
        if !self.follows_route {
            return self.text(&request);
        }
        let mut key = None;
        server.limits_met(&mut request, &self.site.static_files, |kind, request| {
            if kind == self.kind {
                key = self.text(request);
            }
        });
        key
    }

    fn digest(&self, position: usize, value: &str) -> Option<Vec<u8>> {
        Some(self.site.digest(self.digests[position].as_ref()?, &self.fields[position], value))
    }
}
