//! The patterns of one field in a filter, arranged so that a long list costs little to match.

use std::net::IpAddr;

use ipnet::IpNet;
use rustc_hash::FxHashSet;
use wildmatch::WildMatchPattern;

use super::Field;

/// A set of exact texts, wildcards and networks.
#[derive(Default)]
pub struct Patterns<'a> {
    exact: FxHashSet<&'a str>,
    wildcards: Vec<WildMatchPattern<'*', '\0'>>,
    /// Sorted, with none inside another.
    networks: Vec<IpNet>,
}

/// A network such as `10.0.0.0/8`, or one address as a network.
pub fn network(text: &str) -> Option<IpNet> {
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()
}

impl<'a> Patterns<'a> {
    pub fn check(field: &Field, texts: &[String]) -> Result<(), String> {
        let is_wrong = |text: &&String| text.contains('/') && network(text).is_none();
        match texts.iter().find(is_wrong) {
            Some(text) if *field == Field::Ip => {
                Err(format!("`{text}` is not a network; write one like 10.0.0.0/8"))
            }
            _ => Ok(()),
        }
    }

    pub fn new(field: &Field, texts: &'a [String]) -> Self {
        let mut patterns = Self::default();
        for text in texts {
            match (field, network(text)) {
                (Field::Ip, Some(network)) => patterns.networks.push(network.trunc()),
                (Field::Method | Field::UserAgent | Field::Host, _) => {
                    patterns.wildcards.push(WildMatchPattern::new_case_insensitive(text));
                }
                _ if text.contains('*') => patterns.wildcards.push(WildMatchPattern::new(text)),
                _ => drop(patterns.exact.insert(text)),
            }
        }
        patterns.networks.sort_unstable_by_key(|network| (network.addr(), network.prefix_len()));
        patterns.networks.dedup_by(|later, earlier| earlier.contains(&*later));
        patterns
    }

    pub fn matches(&self, text: &str) -> bool {
        self.exact.contains(text)
            || !self.networks.is_empty() && text.parse().is_ok_and(|ip| self.covers(ip))
            || self.wildcards.iter().any(|pattern| pattern.matches(text))
    }

    fn covers(&self, ip: IpAddr) -> bool {
        let ip = ip.to_canonical();
        let after = self.networks.partition_point(|network| network.addr() <= ip);
        self.networks[..after].last().is_some_and(|network| network.contains(&ip))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn networks_may_overlap_and_mix_with_names() {
        let texts =
            ["10.1.0.0/16", "10.9.9.9/8", "10.1.2.3", "192.0.2.7", "2001:db8::/32", "host*"];
        let texts = texts.map(str::to_owned);
        let patterns = Patterns::new(&Field::Ip, &texts);
        for inside in ["10.0.0.0", "10.200.0.1", "::ffff:192.0.2.7", "2001:db8::1", "host7"] {
            assert!(patterns.matches(inside), "{inside}");
        }
        for outside in ["9.255.255.255", "11.0.0.0", "192.0.2.8", "2001:db9::", "::1", "a-host"] {
            assert!(!patterns.matches(outside), "{outside}");
        }
    }
}
