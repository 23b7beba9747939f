//! `set_real_ip_from`: behind a trusted proxy, the client's address comes from a header.
//!
//! nginx's own log has the result already, and applying the rule again changes nothing. It matters
//! for a log that was written in front of nginx, or before the lines were added.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use super::geo::networks;
use super::input::header;
use super::request::FieldValues;
use super::settings::Settings;
use crate::model::Field;

/// The proxies that nginx trusts, and the header in which they name the client.
#[derive(Debug)]
pub struct RealIp {
    trusted: Vec<IpNet>,
    pub header: Field,
    is_recursive: bool,
}

impl RealIp {
    /// A proxy that is given by name or by socket matches no logged address, and is passed over.
    pub fn new(settings: &Settings) -> Option<Self> {
        let lines = settings.all("set_real_ip_from");
        lines.first()?;
        let trusted = lines.iter().filter_map(|line| networks(line.args.first()?, line).ok());
        let name = settings.all("real_ip_header").first().and_then(|line| line.args.first());
        Some(Self {
            trusted: trusted.flatten().collect(),
            header: header(name.map_or("x-real-ip", String::as_str)),
            is_recursive: settings.flag("real_ip_recursive") == Ok(Some(true)),
        })
    }

    pub fn client<'a>(&self, sent: FieldValues<'a>, peer: &'a str) -> &'a str {
        let Some(listed) = sent.get(&self.header) else { return peer };
        let is_trusted = |address: &str| {
            let address = address.parse().map(|address: IpAddr| address.to_canonical());
            address.is_ok_and(|address| self.trusted.iter().any(|net| net.contains(&address)))
        };
        let hops = listed.rsplit([',', ' ']).filter(|hop| !hop.is_empty()).map_while(without_port);
        let mut client = peer;
        for hop in hops.take(if self.is_recursive { usize::MAX } else { 1 }) {
            if !is_trusted(client) {
                break;
            }
            client = hop;
        }
        client
    }
}

/// `None` for what is no address.
fn without_port(hop: &str) -> Option<&str> {
    if hop.parse::<IpAddr>().is_ok() {
        return Some(hop);
    }
    hop.parse::<SocketAddr>().ok()?;
    Some(hop.rsplit_once(':')?.0.trim_matches(['[', ']']))
}
