//! Splits a format string of nginx, Apache or Envoy into its literal text and its columns.

/// One piece of a format string.
#[derive(Debug, PartialEq)]
pub enum Piece {
    Literal(String),
    /// A value, under the name that nginx would give it where there is one.
    Column(String),
}

/// Apache's directives that have a meaning here. Each other one is named after its letter.
const APACHE: [(char, &str); 17] = [
    ('a', "client_ip"),
    ('h', "remote_addr"),
    ('l', "ident"),
    ('u', "remote_user"),
    ('r', "request"),
    ('s', "status"),
    ('b', "bytes"),
    ('B', "bytes"),
    ('O', "bytes_sent"),
    ('m', "request_method"),
    ('U', "uri"),
    ('q', "is_args"),
    ('H', "server_protocol"),
    ('v', "server_name"),
    ('V', "host"),
    ('p', "server_port"),
    ('D', "duration_us"),
];

pub fn parse(format: &str) -> Vec<Piece> {
    let format = unescaped(&without_directive(format));
    let is_nginx = format.split('$').skip(1).any(|rest| nginx_variable(rest).is_some());
    let is_envoy = format.split('%').skip(1).any(|rest| {
        rest.starts_with("START_TIME") || rest.starts_with("REQ(") || rest == "RESPONSE_CODE"
    });
    let (mut pieces, mut rest) = (Vec::new(), format.trim());
    while let Some(letter) = rest.chars().next() {
        let after = &rest[letter.len_utf8()..];
        let found = match letter {
            '$' if is_nginx => nginx_variable(after),
            '%' if is_nginx => None,
            '%' if after.starts_with('%') => Some((vec![literal("%")], &after[1..])),
            '%' if is_envoy => envoy_operator(after),
            '%' => apache_directive(after),
            _ => None,
        };
        let (found, after) = found.unwrap_or_else(|| (vec![literal(&letter.to_string())], after));
        found.into_iter().for_each(|piece| push(&mut pieces, piece));
        rest = after;
    }
    pieces
}

fn literal(text: &str) -> Piece {
    Piece::Literal(text.to_owned())
}

fn column(name: &str) -> Vec<Piece> {
    vec![Piece::Column(name.to_owned())]
}

fn header(prefix: &str, name: &str) -> Vec<Piece> {
    column(&format!("{prefix}_{}", name.to_lowercase().replace('-', "_")))
}

/// The fraction and the zone that Apache writes with directives of their own continue a time.
const TIME_SUFFIX: &str = "time suffix";

fn push(pieces: &mut Vec<Piece>, piece: Piece) {
    let is_time = |name: &str| ["time_received", "end_time"].contains(&name);
    match (&mut pieces[..], piece) {
        ([.., Piece::Literal(before)], Piece::Literal(text)) => before.push_str(&text),
        ([.., Piece::Column(time), Piece::Literal(joint)], Piece::Column(name))
            if name == TIME_SUFFIX && is_time(time) && joint.len() == 1 =>
        {
            pieces.pop();
        }
        // A query string is part of the path before it.
        ([.., Piece::Column(_)], Piece::Column(name))
            if ["is_args", "args", "query_string", TIME_SUFFIX].contains(&name.as_str()) => {}
        (_, piece) => pieces.push(piece),
    }
}

/// The quoted parts of a whole `log_format` or `LogFormat` line; any other text as it is.
fn without_directive(format: &str) -> String {
    if !["log_format ", "LogFormat "].iter().any(|word| format.trim_start().starts_with(word)) {
        return format.to_owned();
    }
    let (mut inside, mut quote, mut is_escaped) = (String::new(), None, false);
    for letter in format.chars() {
        match quote {
            None => quote = ['"', '\''].contains(&letter).then_some(letter),
            Some(open) if letter == open && !is_escaped => quote = None,
            Some(_) => inside.push(letter),
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    inside
}

fn unescaped(format: &str) -> String {
    format.replace("\\\"", "\"").replace("\\t", "\t").replace("\\n", "\n")
}

fn nginx_variable(text: &str) -> Option<(Vec<Piece>, &str)> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let (name, rest) = match text.strip_prefix('{') {
        Some(inside) => inside.split_once('}')?,
        None => text.split_at(text.find(|letter| !is_in_name(letter)).unwrap_or(text.len())),
    };
    (!name.is_empty()).then(|| (column(name), rest))
}

fn apache_directive(text: &str) -> Option<(Vec<Piece>, &str)> {
    let text = text.trim_start_matches(|c: char| c.is_ascii_digit() || "<>!,".contains(c));
    let (argument, text) = match text.strip_prefix('{') {
        Some(inside) => inside.split_once('}')?,
        None => ("", text),
    };
    let letter = text.chars().next().filter(char::is_ascii_alphabetic)?;
    let when = argument.trim_start_matches("begin:").trim_start_matches("end:");
    let time = if argument.starts_with("end") { "end_time" } else { "time_received" };
    let pieces = match (letter, argument) {
        ('t', "" | "begin" | "end") => {
            vec![literal("["), Piece::Column(time.to_owned()), literal("]")]
        }
        ('t', _) if when.ends_with("_frac") || when == "%z" => column(TIME_SUFFIX),
        ('t', _) => column(time),
        ('T', "") => column("duration_s"),
        ('T', unit) => column(&format!("duration_{unit}")),
        ('a' | 'h', "c") => column("realip_remote_addr"),
        ('i', name) => header("http", name),
        ('o', name) => header("sent_http", name),
        ('C', name) => header("cookie", name),
        ('e' | 'n' | 'x', name) if !name.is_empty() => column(name),
        _ => match APACHE.iter().find(|(known, _)| *known == letter) {
            Some((_, name)) => column(name),
            None => column(&format!("apache_{letter}")),
        },
    };
    Some((pieces, &text[1..]))
}

fn envoy_operator(text: &str) -> Option<(Vec<Piece>, &str)> {
    let (operator, rest) = text.split_at(text.find(['(', ':', '%'])?);
    let (argument, rest) = match rest.strip_prefix('(') {
        Some(inside) => inside.split_once(')')?,
        None => ("", rest),
    };
    let (_length, rest) = rest.split_once('%')?;
    let name = argument.rsplit('?').next().unwrap_or_default().to_lowercase();
    let is_request =
        operator == "REQ" || operator == "REQ_WITHOUT_QUERY" || operator == "REQUEST_HEADER";
    let pieces = match (operator, name.strip_prefix(':')) {
        (_, Some("path")) | ("PATH", _) => column("request_uri"),
        (_, Some(pseudo_header)) if is_request => column(pseudo_header),
        _ if is_request => header("http", &name),
        ("RESP" | "RESPONSE_HEADER", _) => header("sent_http", &name),
        ("DURATION", _) => column("duration_ms"),
        _ => column(&operator.to_lowercase()),
    };
    Some((pieces, rest))
}
