//! The words that syslog, container runtimes and log viewers put before each line.

use crate::logs::cells::split_once;

/// A way of putting words before each line.
#[derive(Clone, Copy, PartialEq)]
pub enum Prefix {
    /// `TIME HOST nginx[7]: `, or RFC 5424's `<190>1 TIME HOST nginx 7 - - `.
    Syslog,
    /// `TIME stdout F `, as containerd and CRI-O write.
    Cri,
    /// `web-1  | ` from Docker Compose, or `[pod/web-1/nginx] ` from kubectl.
    Label,
    /// `TIME `, from `docker logs -t` or CloudWatch's export to S3.
    Time,
    /// `TIME STREAM `, from `aws logs tail`.
    TimeAndStream,
}

/// A line without its prefix, and what the prefix says.
#[derive(Default)]
pub struct Stripped<'a> {
    pub text: &'a [u8],
    pub stamp: &'a [u8],
    pub program: &'a [u8],
    /// Whether the next line continues this one.
    pub is_partial: bool,
}

fn word(text: &[u8]) -> (&[u8], &[u8]) {
    split_once(text.trim_ascii_start(), b' ')
}

/// An RFC 3339 timestamp, and the rest of the line.
fn timestamp(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (stamp, rest) = word(line);
    let is_one =
        matches!(stamp, [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', ..]);
    (is_one && stamp.len() <= 35).then_some((stamp, rest))
}

impl Prefix {
    pub const ALL: [Self; 5] =
        [Self::Cri, Self::Syslog, Self::Label, Self::Time, Self::TimeAndStream];

    pub fn name(self) -> &'static str {
        match self {
            Self::Syslog => "syslog",
            Self::Cri => "a container's log",
            Self::Label | Self::Time | Self::TimeAndStream => "prefixed lines",
        }
    }

    pub fn strip(self, line: &[u8]) -> Option<Stripped<'_>> {
        let stripped = |stamp, text| Stripped { stamp, text, ..Stripped::default() };
        match self {
            Self::Syslog => syslog(line),
            Self::Cri => {
                let (stamp, rest) = timestamp(line)?;
                let rest =
                    rest.strip_prefix(b"stdout ").or_else(|| rest.strip_prefix(b"stderr "))?;
                let (tag, text) = word(rest);
                Some(Stripped { is_partial: tag == b"P", ..stripped(stamp, text) })
            }
            Self::Label if line.starts_with(b"[pod/") => Some(stripped(b"", word(line).1)),
            Self::Label => {
                let (bar, text) = word(word(line).1);
                (bar == b"|").then(|| stripped(b"", text))
            }
            Self::Time => timestamp(line).map(|(stamp, text)| stripped(stamp, text)),
            Self::TimeAndStream => {
                timestamp(line).map(|(stamp, rest)| stripped(stamp, word(rest).1))
            }
        }
    }
}

fn syslog(line: &[u8]) -> Option<Stripped<'_>> {
    let line = if line.starts_with(b"<") { split_once(line, b'>').1 } else { line };
    if let Some((stamp, rest)) = line.strip_prefix(b"1 ").and_then(timestamp) {
        let (program, rest) = word(word(rest).1);
        let mut rest = word(word(rest).1).1;
        while rest.starts_with(b"[") {
            rest = split_once(rest, b']').1;
        }
        let text = rest.strip_prefix(b"- ").unwrap_or(rest);
        return Some(Stripped { text, stamp, program, is_partial: false });
    }
    // The traditional timestamp, as in `Feb  5 16:19:38`, has no year and so is of no use.
    let (stamp, rest) = timestamp(line).or_else(|| match line {
        [b'A'..=b'Z', _, _, b' ', _, _, b' ', _, _, b':', _, _, b':', rest @ ..] => {
            Some((&b""[..], word(rest).1))
        }
        _ => None,
    })?;
    let (first, after_first) = word(rest);
    let (program, text) = match word(after_first) {
        _ if first.ends_with(b":") => (first, after_first),
        (program, text) if program.ends_with(b":") => (program, text),
        (b"last", _) => (&b""[..], after_first),
        _ => return None,
    };
    Some(Stripped { text, stamp, program, is_partial: false })
}

/// What syslog writes in place of identical lines.
pub enum Repeat<'a> {
    /// `message repeated N times: [ TEXT]`
    Of(&'a [u8], u64),
    /// `last message repeated N times`
    OfLast(u64),
}

impl<'a> Repeat<'a> {
    pub fn find(text: &'a [u8]) -> Option<Self> {
        let last = text.strip_prefix(b"last ");
        let (count, rest) = word(last.unwrap_or(text).strip_prefix(b"message repeated ")?);
        let count = str::from_utf8(count).ok()?.parse().ok()?;
        if last.is_some() {
            return Some(Self::OfLast(count));
        }
        let inside = rest.trim_ascii_end().strip_prefix(b"times: [")?;
        Some(Self::Of(inside.strip_suffix(b"]").unwrap_or(inside), count))
    }
}
