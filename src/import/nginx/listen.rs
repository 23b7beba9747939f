//! Which servers listen where, and under what names.

use indexmap::IndexMap;

use super::http::{Http, ServerBlock};
use super::names::Names;
use super::syntax::{Directive, named};
use super::value::Facts;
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
    is_secure: bool,
}

impl Socket<'_> {
    /// Gives positions in `servers`.
    pub fn hosts(&self) -> Result<Names<usize>, Error> {
        let mut hosts = Names::default();
        for (position, block) in self.servers.iter().enumerate() {
            for (name, line) in names(*block) {
                hosts.add_server_name(name, position, line)?;
            }
        }
        Ok(hosts)
    }

    pub fn facts(&self, block: ServerBlock) -> Facts {
        // The server around a fragment is taken to have a name, so that $server_name is a key.
        let unnamed = if block.is_implied() { "server" } else { "" };
        let name = names(block).next().map_or(unnamed, |(name, _)| name.trim_start_matches('.'));
        Facts { name: name.to_ascii_lowercase(), port: self.port, is_secure: self.is_secure }
    }

    /// The `--server` that picks this server.
    pub fn label(&self, block: ServerBlock) -> String {
        let name = names(block).map(|(name, _)| name).find(|name| !name.is_empty());
        format!("{}:{}", name.unwrap_or(self.address), self.port)
    }
}

pub fn names(block: ServerBlock<'_>) -> impl Iterator<Item = (&str, &Directive)> {
    named(block.body, "server_name")
        .flat_map(|line| line.args.iter().map(move |name| (name.as_str(), line)))
}

pub fn sockets<'a>(http: &Http<'a>) -> Result<Vec<Socket<'a>>, Error> {
    let mut sockets = IndexMap::new();
    for &block in &http.servers {
        let mut lines: Vec<_> = named(block.body, "listen").map(Some).collect();
        if lines.is_empty() {
            lines.push(None);
        }
        for line in lines {
            let (address, port) = line.map_or(Ok(("", 80)), endpoint)?;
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
    Ok(sockets.into_values().collect())
}

fn endpoint(listen: &Directive) -> Result<(&str, u16), Error> {
    let malformed = || listen.malformed("listen 443 ssl;");
    let written = listen.args.first().ok_or_else(malformed)?.as_str();
    let (address, port) = match written.rsplit_once(':') {
        Some(("unix", _)) => (written, "0"),
        Some(parts) if !written.ends_with(']') => parts,
        None if written.bytes().all(|byte| byte.is_ascii_digit()) => ("", written),
        _ => (written, "80"),
    };
    let is_any = ["*", "0.0.0.0", "[::]"].contains(&address);
    Ok((if is_any { "" } else { address }, port.parse().map_err(|_| malformed())?))
}
