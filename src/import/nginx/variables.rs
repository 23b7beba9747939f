//! Turns `$name` into a template, reading only the `map` and `geo` blocks that it needs.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::geo::Geo;
use super::include::missing;
use super::input::NginxInput;
use super::syntax::{Directive, LEAVE_OUT, MAX_NESTING, descendants, named};
use super::value::{MapBlock, Template, TemplatePart};
use crate::import::blockers::{Blockers, define};
use crate::import::pattern::Pattern;
use crate::model::{Error, Field, did_you_mean};

const MAX_WEIGHT: usize = 1_000;
const BINARY_ADDRESS: &str = "binary_remote_addr";

/// The regular expression whose groups a template may use, and the weight of what it matched.
pub type Groups<'p> = Option<(&'p Pattern, usize)>;

/// Every variable that a configuration, or the user, gives a value.
pub struct Variables<'a> {
    /// The user's own values, by their names in lower case.
    given: BTreeMap<String, &'a str>,
    /// `map` and `geo` blocks.
    blocks: BTreeMap<String, &'a Directive>,
    assigned: BTreeSet<String>,
    /// Those that a script or a module works out, each with the line that says so.
    scripted: BTreeMap<String, &'a Directive>,
    /// Those that a `log_format` writes.
    logged: BTreeSet<String>,
    has_real_ip: bool,
    compiled: RefCell<BTreeMap<String, Result<Template, Error>>>,
    open: RefCell<Vec<String>>,
}

impl<'a> Variables<'a> {
    pub fn new(
        http: &'a [Directive],
        given: &'a BTreeMap<String, String>,
        blockers: &Blockers,
    ) -> Self {
        let plain = |name: &str| name.trim_start_matches('$').to_ascii_lowercase();
        let formats = named(http, "log_format").flat_map(|line| &line.args);
        let mut variables = Self {
            given: given.iter().map(|(name, value)| (plain(name), value.as_str())).collect(),
            blocks: BTreeMap::new(),
            assigned: BTreeSet::new(),
            scripted: BTreeMap::new(),
            logged: (formats.flat_map(|text| text.split('$').skip(1)))
                .filter_map(|reference| Some(plain(split_name(reference)?.0)))
                .collect(),
            has_real_ip: descendants(http).any(|line| line.name == "set_real_ip_from"),
            compiled: RefCell::default(),
            open: RefCell::default(),
        };
        for directive in http {
            let defined = match (directive.name.as_str(), &directive.words()[..]) {
                ("map", &[_, name]) | ("geo", &[name] | &[_, name]) => name_in(name),
                ("map" | "geo", _) => None,
                _ => continue,
            };
            let example = format!("{} $source $result {{ ... }}", directive.name);
            let defined = blockers.note(defined.ok_or_else(|| directive.malformed(&example)));
            variables.blocks.extend(defined.map(|name| (name, directive)));
        }
        variables.note_assignments(http);
        variables
    }

    fn note_assignments(&mut self, all: &'a [Directive]) {
        for directive in all {
            let scripted = match directive.name.as_str() {
                "map" | "geo" => continue,
                "set" => {
                    self.assigned.extend(directive.args.first().and_then(|word| name_in(word)));
                    None
                }
                "split_clients" => directive.args.last(),
                "js_set" | "perl_set" => directive.args.first(),
                name if name.starts_with("set_") => directive.args.first(),
                _ => None,
            };
            if let Some(name) = scripted.and_then(|word| name_in(word)) {
                self.scripted.entry(name).or_insert(directive);
            }
            self.note_assignments(directive.children());
        }
    }

    /// The value that the user gives this name.
    pub fn given(&self, name: &str) -> Option<&'a str> {
        self.given.get(name).copied()
    }

    pub fn template(&self, text: &str, at: &Directive) -> Result<Template, Error> {
        self.with_groups(text, None, at)
    }

    /// If several variables are unknown, the error names them all.
    pub fn with_groups(
        &self,
        text: &str,
        groups: Groups,
        at: &Directive,
    ) -> Result<Template, Error> {
        let (mut whole, unknown) = (Template::default(), Blockers::default());
        let mut rest = text;
        while !rest.is_empty() {
            let Some(reference) = rest.strip_prefix('$') else {
                let (plain, after) = rest.split_at(rest.find('$').unwrap_or(rest.len()));
                whole.append(Template::text(plain));
                rest = after;
                continue;
            };
            let (name, after) = split_name(reference).ok_or_else(|| {
                at.error(format!("a `$` in `{text}` names no variable"), "write $name or ${name}")
            })?;
            let piece = unknown.note(self.variable(name, groups, at)).unwrap_or_default();
            // The real bytes have a fixed length, so they never run into their neighbours.
            if name.eq_ignore_ascii_case(BINARY_ADDRESS)
                && !(whole.parts.is_empty() && after.is_empty())
            {
                for part in [Template::text("["), piece, Template::text("]")] {
                    whole.append(part);
                }
            } else {
                whole.append(piece);
            }
            if whole.weight > MAX_WEIGHT {
                let problem = format!("this value is built from over {MAX_WEIGHT} parts");
                return Err(at.error(problem, "simplify it"));
            }
            rest = after;
        }
        unknown.settle(Ok(whole))
    }

    /// A value that is matched against others, where an address's raw bytes are not its text.
    pub fn subject(&self, text: &str, at: &Directive) -> Result<Template, Error> {
        if name_in(text).is_some_and(|name| name == BINARY_ADDRESS) {
            return Ok(Template::input(NginxInput::AddressBytes));
        }
        self.template(text, at)
    }

    fn variable(&self, written: &str, groups: Groups, at: &Directive) -> Result<Template, Error> {
        let name = &written.to_ascii_lowercase();
        if let Some((pattern, weight)) = groups
            && let Some(group) = name.parse().ok().or_else(|| pattern.group(name))
        {
            return Ok(Template::of(TemplatePart::Capture(group), [], weight.max(1)));
        }
        if let Some(value) = self.given(name) {
            return self.once(name, at, || self.template(value, at));
        }
        let logged =
            || Template::input(NginxInput::Logged(name.clone(), Field::Column(name.clone())));
        let cure =
            format!("give it a value, or name another variable, with {}", define(written, "VALUE"));
        if let Some(line) = self.scripted.get(name) {
            if self.logged.contains(name) {
                return Ok(logged());
            }
            let problem =
                format!("a decision depends on ${written}, and `{}` is not run", line.name);
            return Err(line.error(problem, cure));
        }
        let known = match (self.blocks.get(name), name.as_str()) {
            (Some(block), _) if block.name == "geo" => {
                Some(self.once(name, block, || self.geo(block))?)
            }
            (Some(block), _) => Some(self.once(name, block, || self.map(block))?),
            (None, "document_root" | "realpath_root") => Some(Template::default()),
            (None, "hostname" | "nginx_version") => Some(Template::text(name)),
            (None, "proxy_add_x_forwarded_for") => {
                Some(self.template("$http_x_forwarded_for, $remote_addr", at)?)
            }
            (None, "realip_remote_addr") if self.has_real_ip => None,
            (None, _) => NginxInput::named(name).map(Template::input),
        };
        if self.assigned.contains(name) {
            let unset = known.unwrap_or_default();
            let inputs = unset.inputs.iter().cloned().chain([NginxInput::Assigned(name.clone())]);
            let (inputs, weight): (Vec<_>, _) = (inputs.collect(), unset.weight + 1);
            return Ok(Template::of(TemplatePart::Assigned(name.clone(), unset), inputs, weight));
        }
        known.or_else(|| self.logged.contains(name).then(logged)).ok_or_else(|| {
            let known =
                NginxInput::spellings().map(str::to_owned).chain(self.blocks.keys().cloned());
            let guess = did_you_mean(&format!("${name}"), known.map(|name| format!("${name}")));
            let cure = if guess.contains('?') { format!("{guess} If not, {cure}") } else { cure };
            at.error(format!("a decision depends on ${written}, whose value is not known"), cure)
        })
    }

    /// Compiles a variable the first time that it is needed.
    fn once(
        &self,
        name: &str,
        at: &Directive,
        compile: impl FnOnce() -> Result<Template, Error>,
    ) -> Result<Template, Error> {
        if let Some(known) = self.compiled.borrow().get(name) {
            return known.clone();
        }
        if self.open.borrow().iter().any(|open| open == name) {
            return Err(at.error(format!("${name} depends on itself"), "break the cycle"));
        }
        if self.open.borrow().len() == MAX_NESTING {
            let problem = format!("maps are chained past the limit of {MAX_NESTING}");
            return Err(at.error(problem, "use fewer"));
        }
        self.open.borrow_mut().push(name.to_owned());
        let template = compile();
        self.open.borrow_mut().pop();
        self.compiled.borrow_mut().insert(name.to_owned(), template.clone());
        template
    }

    fn geo(&self, block: &Directive) -> Result<Template, Error> {
        let source = if block.args.len() == 2 { &block.args[0] } else { "$remote_addr" };
        let source = self.subject(source, block)?;
        let (inputs, weight) = (source.inputs.clone(), source.weight + 1);
        Ok(Template::of(TemplatePart::Geo(Arc::new((source, Geo::new(block)?))), inputs, weight))
    }

    fn map(&self, block: &Directive) -> Result<Template, Error> {
        let faults = Blockers::default();
        let source = faults.note(self.subject(&block.args[0], block)).unwrap_or_default();
        let (mut map, mut is_volatile) = (MapBlock { source, ..MapBlock::default() }, false);
        for entry in block.children() {
            match (entry.name.as_str(), &entry.words()[..]) {
                ("hostnames", []) => map.has_hostnames = true,
                ("include", _) => faults.add(missing(entry)),
                ("volatile", []) => is_volatile = true,
                ("default", [value]) => {
                    map.default = faults.note(self.template(value, entry)).unwrap_or_default();
                }
                (key, [value]) => _ = faults.note(self.add_entry(&mut map, key, value, entry)),
                _ => faults.add(entry.error("a line of a `map` is a key and a value", LEAVE_OUT)),
            }
        }
        let results = || map.values.iter().chain([&map.default]);
        let inputs: BTreeSet<_> =
            results().chain([&map.source]).flat_map(|value| value.inputs.clone()).collect();
        let weight = 1 + map.source.weight + results().map(|value| value.weight).max().unwrap_or(0);
        map.is_never_empty = results().all(Template::is_never_empty);
        map.is_remembered = !is_volatile && inputs.iter().any(NginxInput::can_change);
        faults.settle(Ok(Template::of(TemplatePart::Map(Arc::new(map)), inputs, weight)))
    }

    fn add_entry(
        &self,
        map: &mut MapBlock,
        key: &str,
        value: &str,
        entry: &Directive,
    ) -> Result<(), Error> {
        let position = map.values.len();
        if let Some(written) = key.strip_prefix('~') {
            let caseless = written.strip_prefix('*');
            let pattern = Pattern::new(caseless.unwrap_or(written), caseless.is_some(), &entry.at)?;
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

/// The name in a word that is one variable, in lower case.
pub fn name_in(word: &str) -> Option<String> {
    let (name, after) = split_name(word.strip_prefix('$')?)?;
    after.is_empty().then(|| name.to_ascii_lowercase())
}

/// The name after a `$`, and the text after the name.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let ends_name = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    let (name, after) = match text.as_bytes().first()? {
        b'{' => text[1..].split_once('}')?,
        b'1'..=b'9' => text.split_at(1),
        _ => text.split_at(text.find(ends_name).unwrap_or(text.len())),
    };
    (!name.is_empty()).then_some((name, after))
}
