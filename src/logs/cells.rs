//! The parts of a log's cells: addresses, request lines, decisions.

use std::borrow::Cow;
use std::net::IpAddr;
use std::num::NonZeroUsize;

/// `-` means absent, as an empty cell does.
#[inline]
pub fn present(cell: &[u8]) -> &[u8] {
    match cell {
        [b'!'..=u8::MAX, .., b'!'..=u8::MAX] | [] => cell,
        _ if cell.trim_ascii() == b"-" => b"",
        _ => cell.trim_ascii(),
    }
}

/// The first of these columns that has a value. Runs several times for each record of the `replay` benchmark.
#[inline(always)]
pub fn first_present<'a>(cells: &[&'a [u8]], columns: &[usize]) -> &'a [u8] {
    for column in columns {
        let cell = present(cells[*column]);
        if !cell.is_empty() {
            return cell;
        }
    }
    b""
}

/// Kong and PHP write each slash in JSON as `\/`, which would hide the parts of a URL.
#[inline]
pub fn with_plain_slashes(cell: &[u8]) -> Cow<'_, [u8]> {
    match memchr::memchr(b'/', cell) {
        Some(slash @ 1..) if cell[slash - 1] == b'\\' => {
            let is_escape = |at: &usize| cell[*at..].starts_with(b"\\/");
            (0..cell.len()).filter(|at| !is_escape(at)).map(|at| cell[at]).collect()
        }
        _ => cell.into(),
    }
}

/// An IPv6 address can be written in many ways.
pub fn usual_spelling(address: &str) -> Option<String> {
    let parsed: IpAddr = address.contains(':').then(|| address.parse().ok())??;
    Some(parsed.to_canonical().to_string())
}

/// One address of a list, without its port or brackets. The default is the last, which the client
/// cannot forge.
#[inline]
pub fn address(list: &[u8], from_right: Option<NonZeroUsize>) -> &[u8] {
    if !matches!(list, [b'"' | b'[', ..]) && memchr::memchr2(b',', b':', list).is_none() {
        return list;
    }
    let items = list.split(|byte| *byte == b',');
    let item = items.rev().take(from_right.map_or(1, Into::into)).last().unwrap_or(list);
    let mut item = item.trim_ascii();
    // JSON gives a repeated header as a list of strings, and CloudFront escapes the space.
    for padding in [&b"\""[..], b"\\x20", b"%20", b"+"] {
        item = item.strip_prefix(padding).unwrap_or(item);
    }
    let item = item.strip_suffix(b"\"").unwrap_or(item);
    match (item.strip_prefix(b"["), split_once(item, b':')) {
        (Some(inside), _) => split_once(inside, b']').0,
        (None, (host, port)) if !port.is_empty() && port.iter().all(u8::is_ascii_digit) => host,
        _ => item,
    }
}

/// Whether any item of a list is an IP address.
pub fn has_address(list: &[u8]) -> bool {
    let is_address =
        |item| str::from_utf8(address(item, None)).is_ok_and(|text| text.parse::<IpAddr>().is_ok());
    list.split(|byte| *byte == b',').map(<[u8]>::trim_ascii).any(is_address)
}

/// With no separator, everything is in the first part.
#[inline]
pub fn split_once(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    memchr::memchr(separator, text).map_or((text, b""), |at| (&text[..at], &text[at + 1..]))
}

/// What a request asked for.
#[derive(Default)]
pub struct RequestParts<'a> {
    pub method: &'a [u8],
    pub host: &'a [u8],
    pub target: &'a [u8],
}

impl<'a> RequestParts<'a> {
    /// `target` is a column of its own, which goes before the request line unless `prefers_line`.
    pub fn new(line: Option<&'a [u8]>, target: &'a [u8], prefers_line: bool) -> Self {
        let (has_only_line, line) = (line.is_some() && target.is_empty(), line.unwrap_or_default());
        let (method, rest) = split_once(line, b' ');
        let rest = match memchr::memrchr(b' ', rest) {
            Some(space) if rest[space..].starts_with(b" HTTP/") => &rest[..space],
            _ => rest,
        };
        let (method, in_line) =
            if line.starts_with(b"/") { (&b""[..], method) } else { (method, rest.trim_ascii()) };
        let is_path = in_line.starts_with(b"/") || in_line.starts_with(b"http");
        let target =
            if target.is_empty() || prefers_line && is_path { present(in_line) } else { target };
        // Scanners send TLS handshakes and empty lines, which ask for no path at all.
        if has_only_line
            && (target.is_empty()
                || method.iter().any(|byte| !byte.is_ascii_alphabetic() && !b"-_".contains(byte)))
        {
            return Self { target: b"*", ..Self::default() };
        }
        let Some(url) =
            target.strip_prefix(b"http://").or_else(|| target.strip_prefix(b"https://"))
        else {
            return Self { method: present(method), host: b"", target };
        };
        let (host, target) = url.split_at(memchr::memchr2(b'/', b'?', url).unwrap_or(url.len()));
        Self { method, host, target: if target.starts_with(b"/") { target } else { b"/" } }
    }
}
