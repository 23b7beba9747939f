//! Applies the controls' changes to a scenario's text, and keeps its comments and layout.

use toml_edit::{DocumentMut, InlineTable, Item, Key, TableLike, Value};

use super::protocol::SettingChange;
use super::schema::SettingSchema;
use crate::limiter::Algorithm;
use crate::scenario::Draft;

const MOST_PATH_PARTS: usize = 12;

/// A scenario's text with the controls' changes in it.
pub struct EditedText {
    /// What is shown and run.
    pub text: String,
    /// The same with each policy under its first name, which is the one in the controls' paths.
    /// `None` if the text is not TOML.
    pub settings: Option<toml::Table>,
    /// The name of each policy in `text`.
    pub policy_names: Vec<String>,
}

impl EditedText {
    /// The page sends every change again with the unchanged text. So a setting that one algorithm
    /// does not take comes back when another algorithm that takes it is chosen.
    pub fn new(text: &str, changes: &[SettingChange]) -> Self {
        let Ok(mut document) = text.parse::<DocumentMut>() else {
            return Self { text: text.to_owned(), settings: None, policy_names: Vec::new() };
        };
        let untouched = document.to_string();
        let changes =
            changes.iter().filter_map(|(path, value)| Some((Key::parse(path).ok()?, value)));
        let changes: Vec<_> = changes.filter(|(keys, _)| keys.len() <= MOST_PATH_PARTS).collect();
        for (keys, value) in &changes {
            set(&mut document, keys, value);
        }
        for (keys, algorithm) in &changes {
            if let [limit @ .., setting] = &keys[..]
                && setting.get() == "algorithm"
            {
                keep_settings_of(algorithm, &mut document, limit);
            }
        }
        let settings = document.to_string().parse().ok();
        let policy_names = rename_policies(&mut document);
        // Printing a document changes its line ends.
        let edited = document.to_string();
        Self {
            text: if edited == untouched { text.to_owned() } else { edited },
            settings,
            policy_names,
        }
    }
}

/// Makes any missing tables on the way, but no new policy, group or limit.
fn item_at<'a>(document: &'a mut DocumentMut, keys: &[Key]) -> Option<&'a mut Item> {
    let mut item = document.as_item_mut();
    for (depth, key) in keys.iter().enumerate() {
        item = if item.is_array() || item.is_array_of_tables() {
            item.get_mut(key.parse::<usize>().ok()?)?
        } else if depth < 2 {
            item.as_table_like_mut()?.get_mut(key)?
        } else {
            item.as_table_like_mut()?.entry(key).or_insert(toml_edit::value(InlineTable::new()))
        };
    }
    Some(item)
}

fn typed(text: &str) -> Value {
    match text.parse::<Value>() {
        Ok(value @ (Value::Integer(_) | Value::Float(_) | Value::Boolean(_))) => {
            value.decorated("", "")
        }
        _ if text.contains(',') && !text.starts_with(|first: char| first.is_ascii_digit()) => {
            text.split(',').map(str::trim).collect()
        }
        _ => text.into(),
    }
}

fn replace(old: &mut Value, mut new: Value) {
    *new.decor_mut() = old.decor().clone();
    *old = new;
}

/// An empty value removes the setting.
fn set(document: &mut DocumentMut, keys: &[Key], value: &str) -> Option<()> {
    let (setting, above) = keys.split_last()?;
    if value.is_empty() {
        keys.iter().try_fold(document.as_item(), |item, key| {
            item.get(key.get()).or_else(|| item.get(key.parse::<usize>().ok()?))
        })?;
        return item_at(document, above)?.as_table_like_mut()?.remove(setting).map(drop);
    }
    let item = item_at(document, above)?;
    let table = item.as_table_like_mut()?;
    match table.get_mut(setting).and_then(Item::as_value_mut) {
        Some(old) => replace(old, typed(value)),
        None => {
            let mut new = typed(value);
            new.decor_mut().clear();
            table.insert(setting, Item::Value(new));
            item.as_inline_table_mut()?.fmt();
        }
    }
    Some(())
}

/// Removes the settings of a limit that its algorithm does not take.
fn keep_settings_of(algorithm: &str, document: &mut DocumentMut, limit: &[Key]) -> Option<()> {
    let names = limit.iter().take(3);
    let schema = names.fold(SettingSchema::root(), |schema, key| schema.member(key));
    let schema =
        schema.fitting(&toml::Table::from_iter([("algorithm".to_owned(), algorithm.into())]));
    let item = item_at(document, limit)?;
    let table = item.as_table_like_mut()?;
    let keys = table.iter().map(|(key, _)| key.to_owned());
    let foreign: Vec<_> = keys.filter(|key| !schema.member(key).exists()).collect();
    for key in foreign {
        item.as_table_like_mut()?.remove(&key);
        item.as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
    }
    Some(())
}

/// The policy as one line, if its name is such a line that says something else.
fn updated_name(name: &str, draft: &Draft, position: usize) -> Option<String> {
    let (algorithm, settings) = name.split_once(' ')?;
    if !Algorithm::NAMES.contains(&algorithm) || !settings.contains(['/', '=']) {
        return None;
    }
    let named = Draft::new().policy(name).ok()?.policy_line(0)?;
    draft.policy_line(position).filter(|actual| *actual != named)
}

/// Gives a policy that is named by its settings, such as `nginx 2/s burst=5`, the name of the
/// settings that it has now. Returns the names of all policies.
fn rename_policies(document: &mut DocumentMut) -> Vec<String> {
    let names = |document: &DocumentMut| -> Vec<String> {
        let policies = document.get("policy").and_then(Item::as_table_like);
        policies.into_iter().flat_map(TableLike::iter).map(|(name, _)| name.to_owned()).collect()
    };
    let Ok(draft) = Draft::from_toml(&document.to_string()) else { return names(document) };
    for (position, old) in names(document).iter().enumerate() {
        if let Some(new) = updated_name(old, &draft, position)
            && !names(document).contains(&new)
        {
            rename(document, old, &new);
        }
    }
    names(document)
}

fn rename(document: &mut DocumentMut, old: &str, new: &str) -> Option<()> {
    let policies = document.get_mut("policy")?.as_table_like_mut()?;
    let keys: Vec<_> =
        policies.iter().filter_map(|(name, _)| policies.key(name).cloned()).collect();
    // Each is taken out and put back, so that they keep their order.
    for key in keys {
        let policy = policies.remove(&key)?;
        let key = if key.get() == old { Key::new(new) } else { key };
        policies.entry_format(&key).or_insert(policy);
    }
    if let Some(baseline) = document.get_mut("baseline").and_then(Item::as_value_mut)
        && baseline.as_str() == Some(old)
    {
        replace(baseline, new.into());
    }
    for line in document.get_mut("expect")?.as_array_mut()?.iter_mut() {
        if let Some(rest) = line.as_str().and_then(|line| line.strip_prefix(old)?.strip_prefix('.'))
        {
            replace(line, format!("{new}.{rest}").into());
        }
    }
    Some(())
}
