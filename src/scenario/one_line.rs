//! `[NAME:] ALGORITHM [RATE] [setting=value | flag]...`, with ` + ` between limits, or `none`.

use std::ops::Range;

use super::decode::keys_for;
use super::document::PolicyTable;
use super::schema::takes_only_text;
use super::tree::{Node, Origin, Value};
use crate::model::Error;

/// Gives the name, if the line has one, and the policy as its TOML table would be.
pub fn parse(text: &str) -> Result<(Option<String>, Node), Error> {
    let origin = Origin::argument("policy", text);
    let name = text.split_once(':').map(|(name, _)| name).filter(|name| !name.contains('='));
    let mut policy = origin.table([("limits", origin.node(Value::List(vec![])))]);
    let policy_keys = keys_for::<PolicyTable>(&policy);
    let words = words(text, name.map_or(0, |name| name.len() + 1));
    let mut limits = Vec::new();
    for limit_words in words.split(|word| &text[word.clone()] == "+") {
        let (Some(first), Some(last)) = (limit_words.first(), limit_words.last()) else {
            let error = Error::new("a limit is missing here")
                .help("write ALGORITHM RATE, as in 'token-bucket 10/s burst=20', or 'none'");
            return Err(error.at(origin.place()));
        };
        let mut limit = origin.narrowed(first.start..last.end).table([]);
        for (position, bytes) in limit_words.iter().enumerate() {
            let (word, at) = (&text[bytes.clone()], origin.narrowed(bytes.clone()));
            let (path, value) = match word.split_once('=') {
                _ if position == 0 => ("algorithm", at.text(word)),
                Some((path, value)) => {
                    let in_limit = ["policy", "", "limits", "0"].into_iter().chain(path.split('.'));
                    let is_text = || {
                        takes_only_text(&in_limit.clone().map(str::to_owned).collect::<Vec<_>>())
                    };
                    (path, at.typed_unless_text(value, is_text)?)
                }
                None if word.contains('/')
                    || word.starts_with(|first: char| first.is_ascii_digit()) =>
                {
                    ("rate", at.text(word))
                }
                None => (word, at.node(Value::Flag(true))),
            };
            let is_for_policy = policy_keys.contains(&path.split('.').next().unwrap_or(path));
            insert(if is_for_policy { &mut policy } else { &mut limit }, path, value)?;
        }
        if &text[first.clone()] != "none" || limit.entries().count() > 1 {
            limits.push(limit);
        }
    }
    policy.entries_mut().insert("limits".to_owned(), origin.node(Value::List(limits)));
    Ok((name.map(|name| name.trim().to_owned()), policy))
}

/// Splits at spaces outside quotes and brackets.
fn words(text: &str, from: usize) -> Vec<Range<usize>> {
    let (mut words, mut start, mut depth, mut quote) = (Vec::new(), from, 0_usize, None);
    for (at, character) in text.char_indices().skip_while(|(at, _)| *at < from) {
        match (quote, character) {
            (Some(open), _) => quote = Some(open).filter(|open| *open != character),
            (None, '"' | '\'') => quote = Some(character),
            (None, '{' | '[') => depth += 1,
            (None, '}' | ']') => depth = depth.saturating_sub(1),
            (None, space) if space.is_whitespace() && depth == 0 => {
                words.push(start..at);
                start = at + space.len_utf8();
            }
            _ => {}
        }
    }
    words.push(start..text.len());
    words.retain(|word| !word.is_empty());
    words
}

fn insert(table: &mut Node, path: &str, value: Node) -> Result<(), Error> {
    super::path::check_depth(path).map_err(|error| value.blame(error))?;
    let (key, rest) = path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)));
    match (table.get(key).map(|node| &node.value), rest) {
        (None, None) => drop(table.entries_mut().insert(key.to_owned(), value)),
        (None | Some(Value::Table(_)), Some(rest)) => {
            insert(
                table.entries_mut().entry(key.to_owned()).or_insert(value.origin.table([])),
                rest,
                value,
            )?;
        }
        _ => {
            return Err(value.blame(
                Error::new(format!("`{key}` is given twice"))
                    .help("write settings like burst=5, and put ` + ` between stacked limits"),
            ));
        }
    }
    Ok(())
}

/// The line for a policy's table, or `None` if it needs more than a line can say.
pub fn spell(policy: &Node) -> Option<String> {
    let limit = |limit: &Node| {
        let mut words: Vec<_> = ["algorithm", "rate"]
            .iter()
            .filter_map(|key| Some(limit.get(key)?.spelled()))
            .collect();
        limit
            .entries()
            .filter(|(key, _)| !["algorithm", "rate"].contains(key))
            .for_each(|(key, node)| settings(key, node, &mut words));
        words.join(" ")
    };
    let limits: Vec<_> = policy.get("limits")?.items().iter().map(limit).collect();
    let mut words = vec![if limits.is_empty() { "none".to_owned() } else { limits.join(" + ") }];
    policy
        .entries()
        .filter(|(key, _)| *key != "limits")
        .for_each(|(key, node)| settings(key, node, &mut words));
    Some(words.join(" "))
}

fn settings(path: &str, node: &Node, words: &mut Vec<String>) {
    let reads_back = |text: &str| {
        self::words(text, 0).len() == 1
            && node.origin.typed(text).is_ok_and(|typed| typed.items() == node.items())
    };
    match &node.value {
        Value::Flag(true) => words.push(path.to_owned()),
        Value::Table(_) if path != "set" => {
            node.entries().for_each(|(key, node)| settings(&format!("{path}.{key}"), node, words))
        }
        _ if reads_back(&node.spelled()) => words.push(format!("{path}={}", node.spelled())),
        _ => words.push(format!("{path}={}", node.to_toml())),
    }
}
