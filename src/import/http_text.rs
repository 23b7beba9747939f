//! Addresses, hosts, paths and patterns, as every proxy reads them.

use std::net::IpAddr;

use ipnet::IpNet;

use super::nginx::normalise;
use super::pattern::Pattern;
use super::{Excerpt, Remark};

/// An address, with an IPv4 address inside an IPv6 one taken out.
pub fn address(text: &str) -> Option<IpAddr> {
    text.trim().parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

/// A network, or one address as a network.
pub fn network(text: &str) -> Option<IpNet> {
    let with_mask = || {
        let (ip, mask) = text.split_once('/')?;
        IpNet::with_netmask(address(ip)?, address(mask)?).ok()
    };
    text.parse().ok().or_else(|| address(text).map(IpNet::from)).or_else(with_mask)
}

pub fn is_within(networks: &[IpNet], text: &str) -> bool {
    address(text).is_some_and(|ip| networks.iter().any(|network| network.contains(&ip)))
}

/// A host without its port.
pub fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    }
}

/// The values that a path's query string gives to one name, as they were sent.
pub fn query_values<'a>(target: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let query = target.split_once('?').map_or("", |(_, query)| query);
    let pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.filter(move |(own, _)| *own == name).map(|(_, value)| value)
}

/// A path that is decoded, and has no `//`, `.` or `..`. An encoded slash stays as it is.
pub fn normalised(path: &str) -> Option<String> {
    let path = path.replace("%2F", "%252F").replace("%2f", "%252F");
    Some(String::from_utf8_lossy(&normalise(&path, true)?).into_owned())
}

pub fn regex(written: &str, ignores_case: bool, at: &Excerpt) -> Result<Pattern, Remark> {
    Pattern::new(written, ignores_case, at)
        .map_err(|error| at.remark(error.message(), error.cure().unwrap_or_default()))
}
