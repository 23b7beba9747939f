//! YAML and JSON as a tree in which every value knows its place.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser, ScalarStyle, Span};

use super::{ConfigFile, Excerpt};
use crate::model::{Error, thousands};

const MAX_DEPTH: usize = 64;
/// An alias counts as all the values that it stands for.
const MAX_VALUES: usize = 1_000_000;

/// One value of a document, with the text that it was read from.
#[derive(Clone, Debug)]
pub struct YamlNode {
    pub at: Excerpt,
    pub content: Content,
}

/// What a node holds. Numbers and booleans stay text until a reader asks for them.
#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Text(Arc<str>),
    List(Arc<[YamlNode]>),
    /// No key is repeated.
    Map(Arc<[(YamlNode, YamlNode)]>),
}

impl YamlNode {
    /// The value under exactly this key, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.find(|own| own == key)
    }

    /// Like `get`, ignoring letter case and underscores: `max_tokens` finds `maxTokens`.
    pub fn field(&self, name: &str) -> Option<&Self> {
        self.find(|own| is_same_name(own, name))
    }

    /// `field`, through several levels.
    pub fn path(&self, names: &[&str]) -> Option<&Self> {
        names.iter().try_fold(self, |node, name| node.field(name))
    }

    fn find(&self, is_wanted: impl Fn(&str) -> bool) -> Option<&Self> {
        let (_, value) = self.entries().iter().rfind(|(key, _)| is_wanted(key.name()))?;
        (!matches!(value.content, Content::Null)).then_some(value)
    }

    /// The keys and values of a map. Anything else has none.
    pub fn entries(&self) -> &[(Self, Self)] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    /// The items of a list. Anything else has none.
    pub fn items(&self) -> &[Self] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    /// The text of a key or a name, or else the empty string.
    pub fn name(&self) -> &str {
        self.text().unwrap_or_default()
    }
}

/// Whether two names differ only in letter case and underscores.
pub fn is_same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

/// Every document of a file. Aliases and `<<` are resolved, and of a repeated key the last counts.
pub fn documents(file: &Arc<ConfigFile>) -> Result<Vec<YamlNode>, Error> {
    // The parser counts characters, and excerpts count bytes.
    let offsets: Vec<usize> = if file.text.is_ascii() {
        Vec::new()
    } else {
        file.text.char_indices().map(|(offset, _)| offset).chain([file.text.len()]).collect()
    };
    let excerpt = |span: Span| {
        let byte = |index: usize| offsets.get(index).or(offsets.last()).map_or(index, |&at| at);
        let start = byte(span.start.index()).min(file.text.len());
        let end = byte(span.end.index()).clamp(start, file.text.len());
        Excerpt { file: file.clone(), bytes: start..end }
    };
    let mut builder = Builder::default();
    for event in Parser::new_from_str(&file.text) {
        let (event, span) = event.map_err(|fault| {
            let cure = if file.text.contains("{{") {
                "if the file is a template, give its output, such as that of `helm template`"
            } else {
                "check the indentation and the quotes on this line and the one above"
            };
            let problem = format!("this is not valid YAML: {}", fault.info());
            excerpt(Span::empty(*fault.marker())).error(problem, cure)
        })?;
        builder.take(event, excerpt(span))?;
    }
    Ok(builder.documents)
}

#[derive(Default)]
struct Builder {
    documents: Vec<YamlNode>,
    open: Vec<Collection>,
    anchors: FxHashMap<usize, (YamlNode, Size)>,
    values: usize,
}

/// How many values a node stands for, and how many levels deep they go.
#[derive(Clone, Copy)]
struct Size {
    values: usize,
    depth: usize,
}

/// A list or map whose end has not come yet.
struct Collection {
    at: Excerpt,
    anchor: usize,
    children: Vec<YamlNode>,
    size: Size,
}

impl Builder {
    fn take(&mut self, event: Event, at: Excerpt) -> Result<(), Error> {
        const ONE: Size = Size { values: 1, depth: 0 };
        let (node, anchor, size) = match event {
            Event::Scalar(text, style, anchor, _) => {
                self.count(ONE, &at)?;
                let is_null = style == ScalarStyle::Plain
                    && ["", "~", "null", "Null", "NULL"].contains(&&*text);
                let content = if is_null { Content::Null } else { Content::Text((*text).into()) };
                (YamlNode { at, content }, anchor, ONE)
            }
            Event::Alias(anchor) => {
                let (node, size) = self.anchors.get(&anchor).cloned().ok_or_else(|| {
                    at.error("this alias is inside its own anchor", "write the value out")
                })?;
                self.count(size, &at)?;
                (node, 0, size)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                self.count(ONE, &at)?;
                self.open.push(Collection { at, anchor, children: Vec::new(), size: ONE });
                return Ok(());
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Collection { mut at, anchor, children, size }) = self.open.pop() else {
                    return Ok(());
                };
                let end = children.last().map_or(0, |last| last.at.bytes.end);
                at.bytes.end = at.bytes.end.max(end);
                let content = match event {
                    Event::SequenceEnd => Content::List(children.into()),
                    _ => map(&children),
                };
                (YamlNode { at, content }, anchor, size)
            }
            _ => return Ok(()),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.size.values += size.values;
                parent.size.depth = parent.size.depth.max(size.depth + 1);
                parent.children.push(node);
            }
            None => self.documents.push(node),
        }
        Ok(())
    }

    fn count(&mut self, size: Size, at: &Excerpt) -> Result<(), Error> {
        self.values += size.values;
        if self.open.len() + size.depth > MAX_DEPTH {
            let problem = format!("the YAML is nested more than {MAX_DEPTH} levels deep");
            return Err(at.error(problem, "give a file that is nested less deeply"));
        }
        if self.values > MAX_VALUES {
            let most = thousands(MAX_VALUES as u64);
            let problem = format!("with its aliases written out, the YAML has over {most} values");
            return Err(at.error(problem, "give only the documents that limit or route requests"));
        }
        Ok(())
    }
}

/// `children` holds keys and values in turn.
fn map(children: &[YamlNode]) -> Content {
    let pairs = children.as_chunks().0.iter().map(|[key, value]| (key, value));
    let (merges, own): (Vec<_>, Vec<_>) = pairs.partition(|(key, _)| key.at.text() == "<<");
    // A map's own keys beat merged ones, and of several merged maps the first wins.
    let merged = merges
        .into_iter()
        .flat_map(|(_, value)| value.items().iter().rev().chain([value]))
        .flat_map(|source| source.entries().iter().map(|(key, value)| (key, value)));
    let by_name: indexmap::IndexMap<_, _> =
        merged.chain(own).map(|(key, value)| (key.name(), (key.clone(), value.clone()))).collect();
    Content::Map(by_name.into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<YamlNode>, Error> {
        documents(&Arc::new(ConfigFile { name: "a.yaml".to_owned(), text: text.to_owned() }))
    }

    #[test]
    fn values_keep_their_places_after_any_letters() {
        let all = read("# größe\r\nné: é\r\nmaxTokens: 5 # ü\r\n---\nb: [ä, \"7\"]\n").unwrap();
        let five = all[0].field("max_tokens").unwrap();
        assert_eq!((five.at.text(), five.at.line()), ("5", 3));
        assert_eq!(all[1].get("b").unwrap().items()[1].at.text(), "\"7\"");
    }

    #[test]
    fn the_last_of_a_repeated_key_counts_and_own_keys_beat_merged_ones() {
        let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]\n  x: 4\n";
        let all = read(text).unwrap();
        let values = ["x", "y", "z"].map(|key| all[0].path(&["c", key]).unwrap().name());
        assert_eq!(values, ["4", "1", "2"]);
    }

    #[test]
    fn deep_and_exploding_documents_are_refused() {
        let refusal = |text: &str| read(text).unwrap_err().to_string();
        assert!(refusal(&format!("{}{}", "[".repeat(70), "]".repeat(70))).contains("64 levels"));
        let chain = |copies: usize| -> String {
            let level =
                |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(copies));
            format!("a0: &a0 x\n{}", (1..80).map(level).collect::<String>())
        };
        assert!(refusal(&chain(9)).contains("1,000,000 values"));
        assert!(refusal(&chain(1)).contains("64 levels"));
        assert!(refusal("&a [*a]").contains("its own anchor"));
    }
}
