//! Settles which servers the traffic goes to.

use indexmap::IndexSet;

use super::http::{Http, ServerBlock};
use super::input::NginxInput;
use super::listen::{self, Socket};
use super::names::Names;
use super::other_servers::OtherServers;
use super::placeholders::expect_filled;
use super::request::NginxRequest;
use super::server_reader::{self, ReadServer};
use crate::import::listing::some_of;
use crate::model::{Error, Field, did_you_mean};

/// The servers that may take the traffic, and how one of them is chosen for a request.
pub struct ChosenServers<'a> {
    pub servers: Vec<ReadServer<'a>>,
    /// Gives positions in `servers`.
    pub hosts: Names,
    /// The server for a host that none of them names.
    pub default: usize,
    /// The server for a request whose host is not known.
    pub main: usize,
    /// The host of such a request, if it matters and can be told.
    pub assumed_host: Option<String>,
    /// The error for traffic that has no host, if the servers' limits differ.
    pub without_host: Option<Error>,
    pub others: OtherServers,
    /// The servers on ports that the traffic is taken not to use.
    pub set_aside: Vec<String>,
}

/// The servers of one socket that fit the user's pick.
struct Port<'s, 'a> {
    socket: &'s Socket<'a>,
    servers: Vec<ReadServer<'a>>,
    default: usize,
}

impl<'a> Port<'_, 'a> {
    /// 2 if it has limits, 1 if it only serves content, and otherwise 0.
    fn rank(&self) -> u8 {
        self.servers.iter().map(rank).max().unwrap_or(0)
    }

    fn labels(&self, least_rank: u8) -> impl Iterator<Item = String> {
        let servers = self.servers.iter().filter(move |read| rank(read) >= least_rank);
        servers.map(|read| self.socket.label(read.block))
    }

    /// Each server with limits, under each name that leads to it. `None` stands for any other name.
    fn limited(&self) -> impl Iterator<Item = (Option<&'a str>, &ReadServer<'a>)> {
        let named = self
            .servers
            .iter()
            .flat_map(|read| listen::names(read.block).map(move |(name, _)| (Some(name), read)));
        named.chain([(None, &self.servers[self.default])]).filter(|(_, read)| read.is_limited())
    }
}

fn rank(read: &ReadServer) -> u8 {
    u8::from(!read.serves_nothing) + u8::from(read.is_limited())
}

/// `pick` is `NAME`, `NAME:PORT`, `ADDRESS:PORT` or `:PORT`.
pub fn choose<'a>(http: &Http<'a>, pick: Option<&str>) -> Result<ChosenServers<'a>, Error> {
    let sockets = listen::sockets(http);
    let (name, number) = split(pick.unwrap_or_default());
    let mut ports = Vec::new();
    for socket in sockets.iter().filter(|socket| number.is_none_or(|port| port == socket.port)) {
        ports.extend(port(http, socket, name)?);
    }
    let Some(best) = ports.iter().map(Port::rank).max() else {
        let known = sockets
            .iter()
            .flat_map(|socket| socket.servers.iter().map(|block| socket.label(*block)));
        let pick = pick.unwrap_or_default();
        return Err(Error::new(format!("no server is `{pick}`")).help(did_you_mean(pick, known)));
    };
    let (kept, aside): (Vec<_>, Vec<_>) = ports.into_iter().partition(|port| port.rank() == best);
    let labels: IndexSet<_> = kept.iter().flat_map(|port| port.labels(best)).collect();
    let cure = format!("pick one with `server = \"NAME\"`: {}", some_of(labels));
    if let Some(read) = conflict(&kept) {
        let problem = "the limits differ from one port or address to another, and traffic does not say which it came to";
        let cure = format!("{cure}\n`server = \":PORT\"` takes all the servers on a port");
        http.blockers.add(read.block.head.error(problem, cure));
    }
    let kept_sockets: Vec<_> = kept.iter().map(|port| port.socket).collect();
    let is_named = !name.is_empty() && kept_sockets.iter().all(|socket| socket.address != name);

    // Of two ports' servers with one name, the one that has limits takes the name.
    let is_one_port = kept.len() == 1;
    let mut servers: Vec<_> = (kept.into_iter())
        .flat_map(|port| (0..).map(move |position| position == port.default).zip(port.servers))
        .collect();
    servers.sort_by_key(|(_, read)| if is_one_port { 0 } else { 2 - rank(read) });
    let default = servers.iter().position(|(is_default, _)| *is_default).unwrap_or(0);
    let servers: Vec<_> = servers.into_iter().map(|(_, read)| read).collect();
    let main = [default].into_iter().chain(0..servers.len()).find(|&at| rank(&servers[at]) == best);
    let main = main.unwrap_or(default);

    let differs = |read: &&ReadServer| read.server != servers[main].server;
    let without_host = servers.iter().filter(differs).find(|read| read.is_limited()).map(|read| {
        let problem = "the servers' limits differ, and the traffic has no `host` to choose by";
        read.block.head.error(problem, format!("{cure}\nor add $host to the log"))
    });
    if without_host.is_some() {
        for (_, line) in servers.iter().flat_map(|read| listen::names(read.block)) {
            http.blockers.note(expect_filled(&line.args, line));
        }
    }
    let is_plain = is_named && !name.contains(['*', '~']);
    Ok(ChosenServers {
        hosts: listen::hosts(servers.iter().map(|read| read.block))?,
        default,
        main,
        assumed_host: if is_plain { Some(name.to_owned()) } else { own_host(http, &servers[main]) },
        without_host,
        others: OtherServers::new(&sockets, &kept_sockets, servers[main].block),
        set_aside: aside.iter().flat_map(|port| port.labels(0)).collect(),
        servers,
    })
}

/// A server that takes a host on one port, where a server with other limits takes it on another.
fn conflict<'p, 'a>(ports: &'p [Port<'_, 'a>]) -> Option<&'p ReadServer<'a>> {
    let mut first = std::collections::BTreeMap::new();
    let all =
        ports.iter().enumerate().flat_map(|(port, own)| own.limited().map(move |one| (port, one)));
    for (port, (name, read)) in all {
        let (first_port, first_read) = *first.entry(name).or_insert((port, read));
        if first_port != port && first_read.server != read.server {
            return Some(read);
        }
    }
    None
}

/// The first of the server's names that it serves, and does not redirect or refuse. If a key reads
/// the host, that must be the only such name.
fn own_host(http: &Http, read: &ReadServer) -> Option<String> {
    let reads_host = |input: &NginxInput| input.field() == Some(&Field::Host);
    let is_in_key = read.key_inputs.iter().any(reads_host);
    if !is_in_key && !read.depends_on.any(reads_host) {
        return None;
    }
    let is_served = |host: &&str| {
        let mut request = NginxRequest { host, ..NginxRequest::to(&read.server.facts) };
        request.uri = b"/".into();
        read.server.passes_own_level(&mut request, &http.static_files)
    };
    let names: Vec<_> = listen::names(read.block).map(|(name, _)| name).filter(is_served).collect();
    let is_plain = |name: &&str| !name.contains(['*', '~', '$']) && !name.starts_with(['.', '_']);
    let name = names.iter().copied().find(is_plain).filter(|name| !name.is_empty())?;
    (!is_in_key || names.len() == 1).then(|| name.to_owned())
}

fn split(pick: &str) -> (&str, Option<u16>) {
    let with_port =
        pick.rsplit_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
    with_port.unwrap_or((pick, None))
}

/// `None` if no server on the socket has the name.
fn port<'s, 'a>(
    http: &Http<'a>,
    socket: &'s Socket<'a>,
    name: &str,
) -> Result<Option<Port<'s, 'a>>, Error> {
    let hosts = listen::hosts(socket.servers.iter().copied())?;
    let is_spelled = |block: &ServerBlock| listen::names(*block).any(|(own, _)| own == name);
    let is_unnamed_fragment =
        |block: &ServerBlock| block.is_implied() && listen::names(*block).next().is_none();
    let picked =
        (socket.servers.iter().position(|block| is_spelled(block) || is_unnamed_fragment(block)))
            .or_else(|| hosts.find(name.to_lowercase().as_bytes()).map(|(found, _)| found));
    let (blocks, default) = match picked {
        _ if name.is_empty() || name == socket.address => (&socket.servers[..], socket.default),
        Some(position) => (&socket.servers[position..=position], 0),
        None => return Ok(None),
    };
    let read = |block: &ServerBlock<'a>| server_reader::read(http, *block, socket.facts(*block));
    Ok(Some(Port { socket, servers: blocks.iter().map(read).collect::<Result<_, _>>()?, default }))
}
