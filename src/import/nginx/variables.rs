//! Turns `$name` into a template, reading only the `map` and `geo` blocks that it needs.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::geo::Geo;
use super::pattern::Pattern;
use super::syntax::{Directive, LEAVE_OUT, MAX_NESTING};
use super::value::{Input, Map, Part, Template};
use crate::model::{Error, did_you_mean};

const MAX_WEIGHT: usize = 1_000;
const BINARY_ADDRESS: &str = "binary_remote_addr";

/// The regular expression whose groups a template may use, and the weight of what it matched.
type Groups<'p> = Option<(&'p Pattern, usize)>;

#[derive(Default)]
pub struct Variables<'a> {
    definitions: BTreeMap<String, &'a Directive>,
    /// Those that something other than `map` or `geo` sets.
    assigned: BTreeMap<String, &'a Directive>,
    compiled: RefCell<BTreeMap<String, Template>>,
    open: RefCell<Vec<String>>,
}

impl<'a> Variables<'a> {
    pub fn new(http: &'a [Directive]) -> Result<Self, Error> {
        let mut variables = Self::default();
        for directive in http {
            let defined = match (directive.name.as_str(), &directive.words()[..]) {
                ("map", &[_, name]) | ("geo", &[name] | &[_, name]) => name_in(name),
                ("map" | "geo", _) => None,
                _ => continue,
            };
            let name = defined.ok_or_else(|| {
                directive.malformed(&format!("{} $source $result {{ ... }}", directive.name))
            })?;
            variables.definitions.insert(name, directive);
        }
        variables.note_assignments(http);
        Ok(variables)
    }

    fn note_assignments(&mut self, all: &'a [Directive]) {
        for directive in all {
            let assigned = match directive.name.as_str() {
                "map" | "geo" => continue,
                "split_clients" => directive.args.last(),
                "set" | "js_set" | "perl_set" => directive.args.first(),
                name if name.starts_with("set_by_lua") => directive.args.first(),
                _ => None,
            };
            if let Some(name) = assigned.and_then(|word| name_in(word)) {
                self.assigned.entry(name).or_insert(directive);
            }
            self.note_assignments(directive.children());
        }
    }

    pub fn template(&self, text: &str, at: &Directive) -> Result<Template, Error> {
        self.with_groups(text, None, at)
    }

    pub fn with_groups(
        &self,
        text: &str,
        groups: Groups,
        at: &Directive,
    ) -> Result<Template, Error> {
        let mut whole = Template::default();
        let mut rest = text;
        while !rest.is_empty() {
            let (piece, after) = match rest.strip_prefix('$') {
                None => {
                    let (plain, after) = rest.split_at(rest.find('$').unwrap_or(rest.len()));
                    (single(Part::Text(plain.to_owned()), [], 1), after)
                }
                Some(reference) => {
                    let (name, after) = split_name(reference).ok_or_else(|| {
                        at.error(
                            format!("a `$` in `{text}` names no variable"),
                            "write $name or ${name}",
                        )
                    })?;
                    let mut piece = self.variable(&name, groups, at)?;
                    // The real bytes have a fixed length, so they never run into their neighbours.
                    if name == BINARY_ADDRESS && !(whole.parts.is_empty() && after.is_empty()) {
                        piece.parts.insert(0, Part::Text("[".to_owned()));
                        piece.parts.push(Part::Text("]".to_owned()));
                    }
                    (piece, after)
                }
            };
            whole.parts.extend(piece.parts);
            whole.inputs.extend(piece.inputs);
            whole.weight += piece.weight;
            if whole.weight > MAX_WEIGHT {
                return Err(at.error(
                    format!("this value is built from over {MAX_WEIGHT} parts"),
                    "simplify it",
                ));
            }
            rest = after;
        }
        Ok(whole)
    }

    fn variable(&self, name: &str, groups: Groups, at: &Directive) -> Result<Template, Error> {
        if let Some((pattern, weight)) = groups
            && let Some(group) = name.parse().ok().or_else(|| pattern.group(name))
        {
            return Ok(single(Part::Capture(group), [], weight.max(1)));
        }
        if let Some(assignment) = self.assigned.get(name) {
            let problem = format!(
                "`{}` is not modelled, and {} reads ${name}",
                assignment.name,
                at.at.position()
            );
            return Err(
                assignment.error(problem, format!("give ${name} its value with `map` or `geo`"))
            );
        }
        if let Some(definition) = self.definitions.get(name) {
            return self.defined(name, definition);
        }
        let input = Input::named(name).ok_or_else(|| {
            let known = Input::spellings()
                .chain(["http_NAME", "arg_NAME", "cookie_NAME"])
                .map(str::to_owned);
            let known = known.chain(self.definitions.keys().cloned());
            let cure = did_you_mean(&format!("${name}"), known.map(|name| format!("${name}")));
            at.error(format!("${name} is not modelled, and no `map` or `geo` defines it"), cure)
        })?;
        Ok(single(Part::Input(input.clone()), [input], 1))
    }

    fn defined(&self, name: &str, block: &Directive) -> Result<Template, Error> {
        if let Some(known) = self.compiled.borrow().get(name) {
            return Ok(known.clone());
        }
        if self.open.borrow().iter().any(|open| open == name) {
            return Err(block.error(format!("${name} depends on itself"), "break the cycle"));
        }
        if self.open.borrow().len() == MAX_NESTING {
            return Err(block
                .error(format!("maps are chained past the limit of {MAX_NESTING}"), "use fewer"));
        }
        self.open.borrow_mut().push(name.to_owned());
        let template = if block.name == "geo" { self.geo(block) } else { self.map(block) };
        self.open.borrow_mut().pop();
        self.compiled.borrow_mut().insert(name.to_owned(), template.clone()?);
        template
    }

    fn source(&self, text: &str, block: &Directive) -> Result<Template, Error> {
        if text.to_lowercase().contains(BINARY_ADDRESS) {
            return Err(block.error(
                "matching an address's raw bytes is not modelled",
                "use $remote_addr here",
            ));
        }
        self.template(text, block)
    }

    fn geo(&self, block: &Directive) -> Result<Template, Error> {
        let source = self
            .source(if block.args.len() == 2 { &block.args[0] } else { "$remote_addr" }, block)?;
        let (inputs, weight) = (source.inputs.clone(), source.weight + 1);
        Ok(single(Part::Geo(Arc::new((source, Geo::new(block)?))), inputs, weight))
    }

    fn map(&self, block: &Directive) -> Result<Template, Error> {
        let mut map = Map { source: self.source(&block.args[0], block)?, ..Map::default() };
        for entry in block.children() {
            match (entry.name.as_str(), &entry.words()[..]) {
                ("hostnames", []) => map.has_hostnames = true,
                ("volatile", []) => {}
                ("default", [value]) => map.default = self.template(value, entry)?,
                (key, [value]) => self.add_entry(&mut map, key, value, entry)?,
                _ => return Err(entry.error("a line of a `map` is a key and a value", LEAVE_OUT)),
            }
        }
        let results = || map.values.iter().chain([&map.default]);
        let inputs: BTreeSet<_> =
            results().chain([&map.source]).flat_map(|value| value.inputs.clone()).collect();
        let weight = 1 + map.source.weight + results().map(|value| value.weight).max().unwrap_or(0);
        map.is_never_empty = results().all(Template::is_never_empty);
        Ok(single(Part::Map(Arc::new(map)), inputs, weight))
    }

    fn add_entry(
        &self,
        map: &mut Map,
        key: &str,
        value: &str,
        entry: &Directive,
    ) -> Result<(), Error> {
        let position = map.values.len();
        if let Some(written) = key.strip_prefix('~') {
            let caseless = written.strip_prefix('*');
            let pattern = Pattern::new(caseless.unwrap_or(written), caseless.is_some(), entry)?;
            map.values.push(self.with_groups(value, Some((&pattern, map.source.weight)), entry)?);
            map.entries.add_pattern(pattern, position);
            return Ok(());
        }
        map.values.push(self.template(value, entry)?);
        let key = key.strip_prefix('\\').unwrap_or(key);
        if map.has_hostnames {
            map.entries.add_host(key, position);
        } else {
            map.entries.add_exact(key, position);
        }
        Ok(())
    }
}

fn single(part: Part, inputs: impl IntoIterator<Item = Input>, weight: usize) -> Template {
    Template { parts: vec![part], inputs: inputs.into_iter().collect(), weight }
}

fn name_in(word: &str) -> Option<String> {
    word.strip_prefix('$').map(str::to_ascii_lowercase)
}

/// The name after a `$`, and the text after the name.
fn split_name(text: &str) -> Option<(String, &str)> {
    let ends_name = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    let (name, after) = match text.as_bytes().first()? {
        b'{' => text[1..].split_once('}')?,
        b'1'..=b'9' => text.split_at(1),
        _ => text.split_at(text.find(ends_name).unwrap_or(text.len())),
    };
    (!name.is_empty()).then(|| (name.to_ascii_lowercase(), after))
}
