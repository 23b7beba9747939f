//! Settles which servers the traffic goes to.

use std::sync::Arc;

use indexmap::IndexSet;

use super::http::{Http, ServerBlock};
use super::listen::{self, Socket};
use super::names::Names;
use super::server::{self, Reading, Server};
use super::summary::some_of;
use crate::model::{Error, did_you_mean};

/// The servers on one port. There is only one if they all decide alike.
#[derive(Debug, PartialEq)]
pub struct Site {
    pub servers: Vec<Server>,
    hosts: Names<usize>,
    default: usize,
    pub merges_slashes: bool,
    /// The name given with `--server`, for requests that have no host.
    pub assumed_host: Option<String>,
}

impl Site {
    pub fn server(&self, host: &str) -> &Server {
        &self.servers[self.hosts.find(host.as_bytes()).map_or(self.default, |(&found, _)| found)]
    }
}

pub struct Choice<'a> {
    pub site: Arc<Site>,
    pub readings: Vec<Reading<'a>>,
    /// The error for traffic that has no host, if the servers differ.
    pub without_host: Option<Error>,
    /// Servers that serve nothing, on ports that the traffic is taken not to use.
    pub set_aside: Vec<String>,
}

struct Candidate<'a> {
    site: Site,
    readings: Vec<Reading<'a>>,
    labels: Vec<String>,
}

pub fn choose<'a>(http: &Http<'a>, pick: Option<&str>) -> Result<Choice<'a>, Error> {
    let sockets = listen::sockets(http)?;
    let (name, port) = split(pick.unwrap_or_default());
    let mut candidates = Vec::new();
    for socket in &sockets {
        if port.is_none_or(|port| port == socket.port) {
            candidates.extend(candidate(http, socket, name)?);
        }
    }
    let serves =
        |candidate: &Candidate| candidate.readings.iter().any(|reading| !reading.serves_nothing);
    let any_serves = candidates.iter().any(serves);
    let (kept, aside): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|one| serves(one) || !any_serves);
    let labels: IndexSet<_> = kept.iter().flat_map(|candidate| candidate.labels.clone()).collect();
    let cure = format!("pick one with `--server`: {}", some_of(labels));

    let mut kept = kept.into_iter();
    let Some(Candidate { site, readings, .. }) = kept.next() else {
        let known = sockets
            .iter()
            .flat_map(|socket| socket.servers.iter().map(|block| socket.label(*block)));
        let pick = pick.unwrap_or_default();
        return Err(Error::new(format!("no server is `{pick}`")).help(did_you_mean(pick, known)));
    };
    if let Some(other) = kept.find(|other| other.site != site) {
        let problem = "the limits differ from one port or address to another, and traffic does not say which it came to";
        let cure = format!("{cure}\n`--server :PORT` takes all the servers on a port");
        return Err(other.readings[0].block.head.error(problem, cure));
    }
    let differing = readings.iter().find(|reading| reading.server != readings[0].server);
    let problem = "the servers' limits differ, and the traffic has no `host` to choose by";
    Ok(Choice {
        site: Arc::new(site),
        without_host: differing.map(|reading| {
            reading.block.head.error(problem, format!("{cure}\nor add $host to the log"))
        }),
        readings,
        set_aside: aside.into_iter().flat_map(|candidate| candidate.labels).collect(),
    })
}

fn split(pick: &str) -> (&str, Option<u16>) {
    let with_port =
        pick.rsplit_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
    with_port.unwrap_or((pick, None))
}

/// `None` if no server on the socket has the name.
fn candidate<'a>(
    http: &Http<'a>,
    socket: &Socket<'a>,
    name: &str,
) -> Result<Option<Candidate<'a>>, Error> {
    let hosts = socket.hosts()?;
    let is_whole = name.is_empty() || name == socket.address;
    let is_spelled = |block: &ServerBlock| listen::names(*block).any(|(own, _)| own == name);
    let is_unnamed_fragment =
        |block: &ServerBlock| block.is_implied() && listen::names(*block).next().is_none();
    let picked =
        (socket.servers.iter().position(|block| is_spelled(block) || is_unnamed_fragment(block)))
            .or_else(|| hosts.find(name.to_lowercase().as_bytes()).map(|(&found, _)| found));
    let blocks = match picked {
        _ if is_whole => &socket.servers[..],
        Some(position) => &socket.servers[position..=position],
        None => return Ok(None),
    };
    let read = |block: &ServerBlock<'a>| server::read(http, *block, socket.facts(*block));
    let readings = blocks.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let mut servers: Vec<_> = readings.iter().map(|reading| reading.server.clone()).collect();
    let (hosts, default) = if servers.iter().all(|server| *server == servers[0]) {
        servers.truncate(1);
        (Names::default(), 0)
    } else {
        (hosts, socket.default)
    };
    // nginx reads the path before it knows the host.
    let default_settings = http.settings.within(socket.servers[socket.default].body);
    let site = Site {
        servers,
        hosts,
        default,
        merges_slashes: default_settings.flag("merge_slashes")?.unwrap_or(true),
        assumed_host: (!is_whole && !name.contains(['*', '~'])).then(|| name.to_owned()),
    };
    Ok(Some(Candidate {
        site,
        readings,
        labels: blocks.iter().map(|block| socket.label(*block)).collect(),
    }))
}
