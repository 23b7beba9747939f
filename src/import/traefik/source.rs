//! Whose requests a middleware counts together: its `sourceCriterion`.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv6Net};

use super::definitions::Definition;
use crate::import::http_text::{address, is_within, network, without_port};
use crate::import::probe::TextProbe;
use crate::import::{Excerpt, ReadOptions, Remark};
use crate::model::Field;

/// The connection's address. Traefik's log has it beside the one that a proxy forwarded.
pub fn peer(at: &Excerpt) -> TextProbe {
    let logged = TextProbe::column("ClientAddr", at);
    let logged = logged.map(|both| Some(without_port(&both?).trim_matches(['[', ']']).to_owned()));
    logged.or(TextProbe::field(Field::Ip, at))
}

/// The addresses in X-Forwarded-For. `None` if the log does not show whether there were any.
fn forwarded(at: &Excerpt, options: &ReadOptions) -> TextProbe {
    // Traefik's log has the header as `ClientHost`, and the peer there if there was none.
    let logged = TextProbe::column("ClientHost", at).zip(peer(at));
    let logged = logged.map(|(host, peer)| if host == peer { Some(String::new()) } else { host });
    let is_defined = options.define.contains_key("http_x_forwarded_for");
    let header = TextProbe::header("x-forwarded-for", at, options);
    if is_defined { header.map(|list| Some(list.unwrap_or_default())) } else { header.or(logged) }
}

pub fn networks(definition: &Definition, path: &str) -> Result<Vec<IpNet>, Remark> {
    definition
        .list(path)
        .iter()
        .map(|item| item.parsed("an address or a network", network))
        .collect()
}

/// The address that an `ipStrategy` under this path picks, and how to name it.
pub fn client(
    definition: &Definition,
    path: &str,
    options: &ReadOptions,
) -> Result<(TextProbe, String), Remark> {
    let number = |name: &str| {
        let written = definition.get(&format!("{path}.{name}"));
        written.map(|it| it.parsed("a whole number", |text| text.parse::<u8>().ok())).transpose()
    };
    let (depth, subnet) = (number("depth")?.unwrap_or(0), number("ipv6subnet")?);
    let excluded = networks(definition, &format!("{path}.excludedips"))?;
    let at = &definition.at;
    let name = match depth {
        0 if excluded.is_empty() => "address".to_owned(),
        0 => "the last address in X-Forwarded-For that is not excluded".to_owned(),
        _ => format!("address {depth} from the right in X-Forwarded-For"),
    };
    let picked = if name == "address" {
        peer(at)
    } else {
        let in_list = forwarded(at, options).map(move |list| {
            let list = list?;
            let mut from_right = list.rsplit(',').map(str::trim);
            let found = match usize::from(depth).checked_sub(1) {
                Some(skipped) => from_right.nth(skipped),
                None => from_right.find(|ip| !ip.is_empty() && !is_within(&excluded, ip)),
            };
            Some(found.unwrap_or_default().to_owned())
        });
        in_list.or(TextProbe::field(Field::Ip, at))
    };
    let masked = picked.map(move |text| match (address(text.as_ref()?), subnet) {
        (Some(IpAddr::V6(ip)), Some(bits)) => {
            Ipv6Net::new(ip, bits).map_or(text, |it| Some(it.network().to_string()))
        }
        _ => text,
    });
    Ok((masked, name))
}

/// The source of a request for a `rateLimit`, and how to name it.
pub fn source(
    definition: &Definition,
    options: &ReadOptions,
) -> Result<(TextProbe, String), Remark> {
    const PATH: &str = "ratelimit.sourcecriterion";
    let header = definition.get(&format!("{PATH}.requestheadername"));
    let [by_host, by_ip] =
        ["requesthost", "ipstrategy"].map(|it| definition.has(&format!("{PATH}.{it}")));
    match (header, by_host, by_ip) {
        (Some(name), false, false) => {
            Ok((TextProbe::header(name.known()?, &name.at, options), name.text.clone()))
        }
        (None, true, false) => {
            // Traffic with no host is all for one.
            Ok((TextProbe::header("host", &definition.at, options).optional(), "host".to_owned()))
        }
        (None, false, _) => client(definition, &format!("{PATH}.ipstrategy"), options),
        _ => {
            let problem =
                "Traefik refuses a `sourceCriterion` with more than one of its three settings";
            Err(definition
                .at
                .remark(problem, "keep one of ipStrategy, requestHeaderName and requestHost"))
        }
    }
}
