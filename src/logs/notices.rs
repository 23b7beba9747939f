//! Tells a program's own messages from damaged requests, among lines that fit no format.

use memchr::memmem;

const LEVELS: [&str; 13] = [
    "trace", "debug", "info", "notice", "warn", "warning", "err", "error", "crit", "critical",
    "alert", "emerg", "fatal",
];
/// How container entry points, Apache and stack traces start their lines.
const STARTS: [&str; 7] =
    ["/docker-entrypoint", "AH0", "nginx: ", "Traceback ", "File \"", "at ", "Caused by: "];
const WORDS_BEFORE_LEVEL: usize = 7;

/// An envelope holds all of a program's output, so there any line with no request in it is a notice.
pub fn is_notice(line: &[u8], is_unwrapped: bool) -> bool {
    let has_request = memmem::find(line, b" HTTP/").is_some();
    let first_word = line.split(|byte| *byte == b' ').next().unwrap_or_default();
    let is_marked = STARTS.iter().any(|start| line.starts_with(start.as_bytes()))
        || first_word.ends_with(b"sh:")
        || is_klog(first_word)
        || line.starts_with(b"{") && line.ends_with(b"}");
    has_level(line) || !has_request && (is_unwrapped || is_marked)
}

/// A word such as `[notice]`, `[core:error]` or `INFO`, before any quoted text.
fn has_level(line: &[u8]) -> bool {
    let before_quotes = line.split(|byte| *byte == b'"').next().unwrap_or_default();
    let words = before_quotes.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut parts = words.take(WORDS_BEFORE_LEVEL).flat_map(|word| {
        word.strip_prefix(b"level=").unwrap_or(word).split(|byte| b"[]<>:".contains(byte))
    });
    parts.any(|part| LEVELS.iter().any(|level| part.eq_ignore_ascii_case(level.as_bytes())))
}

/// Kubernetes controllers start a line with a level's letter and the date, as in `I0413`.
fn is_klog(word: &[u8]) -> bool {
    matches!(word, [b'I' | b'W' | b'E' | b'F', date @ ..] if date.len() == 4 && date.iter().all(u8::is_ascii_digit))
}
