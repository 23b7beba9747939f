//! Reads an nginx configuration into zones, routes and the formulas that choose among them.
//!
//! `layout` gathers the directives, `http` finds the zones and variables, and `site` chooses the
//! servers, each of which `server_reader` reduces to what can change a decision. `lower` then builds
//! the formulas of `formula`, which follow a request through `server`.

mod block;
mod content;
mod content_reader;
mod dependencies;
mod digest;
mod formula;
mod geo;
mod http;
mod include;
mod input;
mod layout;
mod limit_lines;
mod limits;
mod listen;
mod location;
mod logging;
mod lower;
mod names;
mod other_servers;
mod placeholders;
mod real_ip;
mod request;
mod script;
mod script_reader;
mod server;
mod server_reader;
mod settings;
mod site;
mod static_files;
mod summary;
mod syntax;
mod traps;
mod uri;
mod value;
mod variables;
mod zone;

#[cfg(test)]
mod tests;

use std::path::Path;

use super::{ProxyConfig, ReadOptions};
use crate::model::{Error, FileSystem};
use http::Http;
pub use limit_lines::keys_held;
pub use syntax::{Directive, parse_directives};
pub use uri::normalise;

pub fn read(
    path: &Path,
    options: &ReadOptions,
    files: &dyn FileSystem,
) -> Result<ProxyConfig, Error> {
    let gathered = layout::gather(path, options, files)?;
    let mut config = from_directives(gathered.directives, path, options)?;
    config.summary.splice(0..0, gathered.notes);
    Ok(ProxyConfig { files: gathered.files, ..config })
}

/// Reads a configuration whose includes are in place. `path` is for messages.
pub fn from_directives(
    mut directives: Vec<Directive>,
    path: &Path,
    options: &ReadOptions,
) -> Result<ProxyConfig, Error> {
    layout::add_defined_zones(&mut directives, options)?;
    let http = Http::new(&directives, path, options)?;
    let chosen = site::choose(&http, options.server.as_deref());
    http.blockers.settle(chosen.and_then(|chosen| lower::lower(&http, chosen)))
}
