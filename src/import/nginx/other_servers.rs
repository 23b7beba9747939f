//! Recognises the lines that other servers wrote to the same log, such as port 80's redirects.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::http::ServerBlock;
use super::listen::Socket;
use super::request::FieldValues;
use super::script_reader::is_url;
use super::syntax::{Directive, descendants, named};
use crate::model::Field;

/// The sizes of nginx's own page for a redirect, with and without a version. A backend's differs.
const REDIRECT_PAGE_BYTES: RangeInclusive<u64> = 138..=200;
/// nginx closes the connection, and logs this.
const CLOSED: u16 = 444;

/// What tells a line of a server that is not simulated from a line of one that is.
#[derive(Clone, Debug)]
pub struct OtherServers {
    ports: BTreeSet<u16>,
    /// The scheme that only the other ports have.
    scheme: Option<&'static str>,
    /// The statuses with which the other ports answer by themselves.
    statuses: BTreeSet<u16>,
    /// The same for other hosts, which matter when the log has no host.
    host_statuses: BTreeSet<u16>,
    /// The log's `$server_port`, `$scheme` and `$body_bytes_sent`.
    columns: [Field; 3],
}

impl OtherServers {
    pub fn new(all: &[Socket], kept: &[&Socket], main: ServerBlock) -> Self {
        let is_kept = |socket: &&Socket| kept.iter().any(|own| std::ptr::eq(*own, *socket));
        let others = || all.iter().filter(|socket| !is_kept(socket));
        let is_unused = |secure: &bool| kept.iter().all(|own| own.is_secure != *secure);
        let is_other_host = |block: &&ServerBlock| !std::ptr::eq(block.head, main.head);
        let other_hosts = kept.iter().flat_map(|socket| &socket.servers).filter(is_other_host);
        let by_host = named(main.body, "if").filter(|line| line.args.concat().contains("host"));
        let of_hosts = other_hosts.map(|block| block.body).chain(by_host.map(Directive::children));
        let ports = others().map(|socket| socket.port);
        Self {
            ports: ports.filter(|port| kept.iter().all(|own| own.port != *port)).collect(),
            scheme: (others().map(|socket| socket.is_secure).find(is_unused))
                .map(|is_secure| if is_secure { "https" } else { "http" }),
            statuses: statuses(others().flat_map(|socket| &socket.servers).map(|block| block.body)),
            host_statuses: statuses(of_hosts),
            columns: ["server_port", "scheme", "body_bytes_sent"].map(Field::named),
        }
    }

    /// A status that a limit gives too says nothing about the server.
    pub fn keep_apart_from(&mut self, rejection: u16) {
        self.statuses.remove(&rejection);
        self.host_statuses.remove(&rejection);
    }

    /// The statuses by which lines are left out.
    pub fn statuses(&self) -> BTreeSet<u16> {
        &self.statuses | &self.host_statuses
    }

    /// The fields that `took` reads, if the log has them.
    pub fn fields(&self) -> Vec<Field> {
        let [port, scheme, bytes] = self.columns.clone();
        let by_status = !self.statuses().is_empty();
        let wanted = [
            (port, !self.ports.is_empty()),
            (scheme, self.scheme.is_some()),
            (bytes, by_status),
            (Field::Status, by_status),
            (Field::Method, by_status),
            (Field::Host, !self.host_statuses.is_empty()),
        ];
        wanted.into_iter().filter_map(|(field, is_read)| is_read.then_some(field)).collect()
    }

    /// Whether another server took this request.
    pub fn took(&self, sent: FieldValues) -> bool {
        let [port, scheme, bytes] = self.columns.each_ref().map(|column| sent.get(column));
        if port.and_then(|port| port.parse().ok()).is_some_and(|port| self.ports.contains(&port))
            || scheme.is_some() && scheme == self.scheme
        {
            return true;
        }
        let Some(status) = sent.get(&Field::Status).and_then(|status| status.parse().ok()) else {
            return false;
        };
        let is_theirs = port.or(scheme).is_none() && self.statuses.contains(&status)
            || sent.get(&Field::Host).is_none() && self.host_statuses.contains(&status);
        is_theirs
            && (status == CLOSED
                || sent.get(&Field::Method) == Some("HEAD")
                || bytes.is_none_or(is_redirect_page))
    }

    /// All that `took` asks of a value, if that is less than its text.
    pub fn digest(&self, field: &Field, value: &str) -> Option<Vec<u8>> {
        let is_theirs =
            |status| self.statuses.contains(&status) || self.host_statuses.contains(&status);
        match field {
            Field::Status if value.parse().is_ok_and(is_theirs) => Some(value.into()),
            Field::Status => Some(Vec::new()),
            Field::Method => Some(vec![(value == "HEAD").into()]),
            _ => (*field == self.columns[2]).then(|| vec![is_redirect_page(value).into()]),
        }
    }
}

fn is_redirect_page(bytes: &str) -> bool {
    bytes.parse().is_ok_and(|bytes| REDIRECT_PAGE_BYTES.contains(&bytes))
}

/// The redirects that these blocks give, and 444. A backend's 403 or 404 cannot be told from nginx's.
fn statuses<'a>(blocks: impl Iterator<Item = &'a [Directive]>) -> BTreeSet<u16> {
    let status = |line: &Directive| match (line.name.as_str(), &line.words()[..]) {
        ("return", [url]) if is_url(url) => Some(302),
        ("return", [code, ..]) => code.parse().ok(),
        ("rewrite", [_, _, "permanent"]) => Some(301),
        ("rewrite", [_, target, flag @ ..]) if is_url(target) || flag == ["redirect"] => Some(302),
        _ => None,
    };
    let all = blocks.flat_map(descendants).filter_map(status);
    all.filter(|status| matches!(*status, 301..=303 | 307 | 308 | CLOSED)).collect()
}
