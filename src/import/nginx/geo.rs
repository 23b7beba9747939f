//! `geo`: the value of the narrowest network that holds an address.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Subnets};

use super::include::missing;
use super::syntax::{Directive, LEAVE_OUT};
use crate::import::blockers::define;
use crate::model::{Error, network};

/// The networks of a `geo` block, each with its value.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Geo {
    networks: BTreeMap<IpNet, String>,
    prefix_lengths: BTreeSet<u8>,
    default: String,
}

impl Geo {
    pub fn new(block: &Directive) -> Result<Self, Error> {
        let mut geo = Self::default();
        for entry in block.children() {
            match (entry.name.as_str(), &entry.words()[..]) {
                ("ranges" | "volatile" | "proxy_recursive", []) => {}
                ("default", [value]) => geo.default = (*value).to_owned(),
                ("include", _) => return Err(missing(entry)),
                ("proxy", _) => {
                    let name = block.args.last().map_or("", |name| name.trim_start_matches('$'));
                    let cure = format!("give the result a value with {}", define(name, "VALUE"));
                    return Err(entry.error("`proxy` in `geo` is not modelled", cure));
                }
                ("delete", [range]) if range.contains('-') => {
                    return Err(entry.error("deleting a range is not modelled", LEAVE_OUT));
                }
                ("delete", [written]) => {
                    for network in networks(written, entry)? {
                        geo.networks.remove(&network);
                    }
                }
                (written, [value]) => {
                    for network in networks(written, entry)? {
                        geo.prefix_lengths.insert(network.prefix_len());
                        geo.networks.insert(network, (*value).to_owned());
                    }
                }
                _ => return Err(entry.malformed("10.0.0.0/8 1;")),
            }
        }
        Ok(geo)
    }

    pub fn find(&self, address: &[u8]) -> &str {
        let listed = || {
            let address = str::from_utf8(address).ok()?.parse::<IpAddr>().ok()?.to_canonical();
            let holding =
                |&length: &u8| self.networks.get(&IpNet::new(address, length).ok()?.trunc());
            self.prefix_lengths.iter().rev().find_map(holding)
        };
        listed().unwrap_or(&self.default)
    }

    pub fn is_never_empty(&self) -> bool {
        self.networks.values().chain([&self.default]).all(|value| !value.is_empty())
    }
}

/// nginx lets a range overlap only one that holds it, so the narrowest network still wins.
pub fn networks(written: &str, entry: &Directive) -> Result<Vec<IpNet>, Error> {
    let range = || {
        let (first, last) = written.split_once('-')?;
        Some(Ipv4Subnets::new(first.parse().ok()?, last.parse().ok()?, 0).map(IpNet::V4).collect())
    };
    network(written).map(|network| vec![network.trunc()]).or_else(range).ok_or_else(|| {
        entry.error(
            format!("`{written}` is not an address, network or range"),
            "write one like 10.0.0.0/8",
        )
    })
}
