//! Which servers listen where, and under what names.

use indexmap::IndexMap;

use super::http::{Http, ServerBlock};
use super::names::Names;
use super::request::ServerFacts;
use super::syntax::{Directive, named};
use crate::model::Error;

/// The servers that share an address and a port.
#[derive(Default)]
pub struct Socket<'a> {
    /// Empty for every address.
    pub address: &'a str,
    pub port: u16,
    pub servers: Vec<ServerBlock<'a>>,
    /// A position in `servers`.
    pub default: usize,
    pub is_secure: bool,
}

impl Socket<'_> {
    pub fn facts(&self, block: ServerBlock) -> ServerFacts {
        // The server around a fragment is taken to have a name, so that $server_name is a key.
        let unnamed = if block.is_implied() { "server" } else { "" };
        let name = names(block).next().map_or(unnamed, |(name, _)| name.trim_start_matches('.'));
        ServerFacts {
            name: name.to_ascii_lowercase(),
            address: if self.address.is_empty() { "0.0.0.0" } else { self.address }.to_owned(),
            port: self.port,
            is_secure: self.is_secure,
        }
    }

    /// The `server` setting that picks this server.
    pub fn label(&self, block: ServerBlock) -> String {
        let name = names(block).map(|(name, _)| name).find(|name| !name.is_empty());
        format!("{}:{}", name.unwrap_or(self.address), self.port)
    }
}

pub fn names(block: ServerBlock<'_>) -> impl Iterator<Item = (&str, &Directive)> {
    named(block.body, "server_name")
        .flat_map(|line| line.args.iter().map(move |name| (name.as_str(), line)))
}

/// Finds the position among these servers of the one that takes a host.
pub fn hosts<'a>(servers: impl Iterator<Item = ServerBlock<'a>>) -> Result<Names, Error> {
    let mut hosts = Names::default();
    for (position, block) in servers.enumerate() {
        for (name, line) in names(block) {
            hosts.add_server_name(name, position, line)?;
        }
    }
    Ok(hosts)
}

pub fn sockets<'a>(http: &Http<'a>) -> Vec<Socket<'a>> {
    let mut sockets = IndexMap::new();
    for &block in &http.servers {
        let mut lines: Vec<_> = named(block.body, "listen").map(Some).collect();
        if lines.is_empty() {
            lines.push(None);
        }
        for line in lines {
            let (address, port) =
                line.and_then(|line| http.blockers.note(endpoint(line))).unwrap_or(("", 80));
            let socket = sockets.entry((address, port)).or_insert_with(|| Socket {
                address,
                port,
                ..Socket::default()
            });
            if !socket.servers.last().is_some_and(|last| std::ptr::eq(last.head, block.head)) {
                socket.servers.push(block);
            }
            for option in line.iter().flat_map(|line| &line.args) {
                match option.as_str() {
                    "default_server" | "default" => socket.default = socket.servers.len() - 1,
                    "ssl" | "quic" => socket.is_secure = true,
                    _ => {}
                }
            }
        }
    }
    sockets.into_values().collect()
}

fn endpoint(listen: &Directive) -> Result<(&str, u16), Error> {
    let malformed = || listen.malformed("listen 443 ssl;");
    let written = listen.args.first().ok_or_else(malformed)?.as_str();
    let (address, port) = match written.rsplit_once(':') {
        // A port that a template leaves open only has to be told apart from the others.
        Some((_, port)) if port.contains('$') => (port, "80"),
        Some(("unix", _)) => (written, "0"),
        Some(parts) if !written.ends_with(']') => parts,
        None if written.contains('$') => (written, "80"),
        None if written.bytes().all(|byte| byte.is_ascii_digit()) => ("", written),
        _ => (written, "80"),
    };
    let is_any = ["*", "0.0.0.0", "[::]"].contains(&address);
    Ok((if is_any { "" } else { address }, port.parse().map_err(|_| malformed())?))
}
