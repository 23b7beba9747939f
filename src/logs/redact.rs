//! Removes credentials from a log's text before a message shows it.

use crate::model::secret::{is_secret_name, looks_like_key};

const LONGEST_LINE: usize = 400;
const LONGEST_CELL: usize = 60;

/// Says that a cell is not what it should be.
pub fn complaint(what: &str, cell: &[u8]) -> String {
    format!("`{}` is not {what}", line(&cell[..cell.len().min(LONGEST_CELL)]))
}

/// The start of a line, without query strings, the values of secret names, or anything like a key.
pub fn line(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)]);
    let is_separator = |letter: char| letter.is_whitespace() || "\"|{}[]".contains(letter);
    let (mut shown, mut follows_secret_name, mut is_in_secret) = (String::new(), false, false);
    for piece in line.trim_end().split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let separator = &piece[word.len()..];
        let is_punctuation = word.chars().all(|letter| ":=,\\".contains(letter));
        if !is_punctuation && (follows_secret_name || is_in_secret) {
            shown.push('…');
            // A quoted value, such as `Bearer abc`, goes on to its closing quote.
            is_in_secret = (is_in_secret || shown.ends_with("\"…")) && separator != "\"";
            follows_secret_name = false;
        } else {
            shown.push_str(&redacted_word(word));
            let rest = &line[piece.as_ptr().addr() - line.as_ptr().addr() + piece.len()..];
            let is_name = word.ends_with(['=', ':']) || separator == "\"" && rest.starts_with(':');
            let is_scheme = word == "Bearer" || word == "Basic";
            follows_secret_name = is_scheme
                || is_name && is_secret_name(word) && !word.contains(['?', '&'])
                || follows_secret_name && !word.contains(',');
        }
        shown.push_str(separator);
    }
    shown
}

fn redacted_word(word: &str) -> String {
    // Some formats log the query string as a field of its own, with no question mark.
    let parameter = word.match_indices('=').find(|(at, _)| {
        word.contains('&') || is_secret_name(word[..*at].rsplit([',', ';']).next().unwrap_or(""))
    });
    let hidden = word.find('?').into_iter().chain(parameter.map(|(at, _)| at)).min();
    let (kept, end) = match hidden {
        Some(at) if at + 1 < word.len() => (&word[..=at], "…"),
        _ => (word, ""),
    };
    let kept = match kept
        .split_once("://")
        .and_then(|(scheme, rest)| Some((scheme, rest.split_once('@')?.1)))
    {
        Some((scheme, after_password)) => format!("{scheme}://…@{after_password}"),
        None => kept.to_owned(),
    };
    let is_outside_keys = |letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter);
    let parts = kept.split_inclusive(is_outside_keys).map(|piece| {
        match piece.trim_end_matches(is_outside_keys) {
            key if looks_like_key(key) => format!("{}…{}", &key[..4], &piece[key.len()..]),
            _ => piece.to_owned(),
        }
    });
    parts.collect::<String>() + end
}

#[cfg(test)]
mod tests {
    #[test]
    fn secrets_are_removed_and_the_rest_is_kept() {
        for (line, shown) in [
            (
                r#"1.2.3.4 "GET /login?password=hunter2 HTTP/1.1" 200"#,
                r#"1.2.3.4 "GET /login?… HTTP/1.1" 200"#,
            ),
            ("GET /login u=al&p=hunter2 443", "GET /login u=… 443"),
            ("0.5,a,password=hunter2", "0.5,a,password=…"),
            (
                r#"{"api_key":"hunter2","auth": ["Bearer x y"],"n":1}"#,
                r#"{"api_key":"…","auth": ["… … …"],"n":1}"#,
            ),
            (r#"token="hunter2" status=200"#, r#"token="…" status=200"#),
            ("GET https://al:hunter2@example.com/a", "GET https://…@example.com/a"),
            ("- madeup_key_Qw7Zr2Lm9Xk4 [21/Sep/2026]", "- made… [21/Sep/2026]"),
        ] {
            assert_eq!(super::line(line.as_bytes()), shown);
        }
    }
}
