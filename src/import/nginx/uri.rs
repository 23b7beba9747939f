//! The parts of a request's target and host, as nginx sees them.

use std::borrow::Cow;

/// Without the scheme and host that a request to a proxy has. A bare name, as in a made-up trace,
/// is taken for a path.
pub fn origin_form(target: &str) -> String {
    if target.starts_with('/') || target == "*" {
        return target.to_owned();
    }
    let path = match target.split_once("://") {
        Some((_, rest)) => rest.find(['/', '?']).map_or("", |start| &rest[start..]),
        None => target,
    };
    format!("/{}", path.strip_prefix('/').unwrap_or(path))
}

/// `$uri`, or `None` where nginx answers 400.
pub fn normalise(target: &str, merge_slashes: bool) -> Option<Cow<'_, [u8]>> {
    let is_plain = |pair: &[u8]| !matches!(pair, [b'/', b'/' | b'.'] | [_, b'%' | b'?' | b'#' | 0]);
    if target.starts_with('/') && target.as_bytes().windows(2).all(is_plain) {
        return Some(target.as_bytes().into());
    }
    let decoded = decode(origin_form(target).split(['?', '#']).next()?.strip_prefix('/')?)?;
    let mut kept: Vec<&[u8]> = vec![b""];
    let mut segments = decoded.split(|&byte| byte == b'/').peekable();
    while let Some(segment) = segments.next() {
        match segment {
            b".." if kept.len() == 1 => return None,
            b".." => kept.truncate(kept.len() - 1),
            b"." => {}
            b"" if merge_slashes => {}
            _ => {
                kept.push(segment);
                continue;
            }
        }
        if segments.peek().is_none() {
            kept.push(b"");
        }
    }
    Some(kept.join(&b'/').into())
}

fn decode(path: &str) -> Option<Vec<u8>> {
    let mut decoded = Vec::with_capacity(path.len());
    let mut bytes = path.bytes();
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        decoded.push(if byte == b'%' { (digit()? * 16 + digit()?) as u8 } else { byte });
    }
    (!decoded.contains(&0)).then_some(decoded)
}

pub fn query(target: &str) -> &str {
    let target = target.split('#').next().unwrap_or(target);
    target.split_once('?').map_or("", |(_, query)| query)
}

/// The first `name=value` among `pairs`, in any letter case and not decoded.
pub fn value_of<'a>(name: &str, pairs: impl Iterator<Item = &'a str>) -> &'a str {
    let mut pairs = pairs.filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
}

/// `$host`: in lower case, without a port or a final dot.
pub fn host(header: &str) -> String {
    let end = header.find(']').map(|bracket| bracket + 1).or(header.find(':'));
    let name = &header[..end.unwrap_or(header.len())];
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}
