//! Text with variables in it, and its value for one request.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::geo::Geo;
use super::input::NginxInput;
use super::names::Names;
use super::request::NginxRequest;
use crate::import::pattern::Captures;

/// Text with variables in it, such as a key or the target of a rewrite.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template {
    pub parts: Vec<TemplatePart>,
    /// All that the value depends on, through any maps.
    pub inputs: BTreeSet<NginxInput>,
    /// The most parts that one value is built from, through any maps.
    pub weight: usize,
}

/// A run of text or one variable in a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TemplatePart {
    Text(String),
    NginxInput(NginxInput),
    /// A group of the regular expression that has just matched.
    Capture(usize),
    /// A variable that `set` assigns, and its value until then.
    Assigned(String, Template),
    Geo(Arc<(Template, Geo)>),
    Map(Arc<MapBlock>),
}

/// A `map` block.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct MapBlock {
    pub source: Template,
    pub has_hostnames: bool,
    /// Whether the result is remembered for the rest of a request.
    pub is_remembered: bool,
    /// Positions in `values`.
    pub entries: Names,
    pub values: Vec<Template>,
    pub default: Template,
    pub is_never_empty: bool,
}

impl Template {
    pub fn of(
        part: TemplatePart,
        inputs: impl IntoIterator<Item = NginxInput>,
        weight: usize,
    ) -> Self {
        Self { parts: vec![part], inputs: inputs.into_iter().collect(), weight }
    }

    pub fn text(text: &str) -> Self {
        Self::of(TemplatePart::Text(text.to_owned()), [], 1)
    }

    pub fn input(input: NginxInput) -> Self {
        Self::of(TemplatePart::NginxInput(input.clone()), [input], 1)
    }

    pub fn append(&mut self, other: Self) {
        self.parts.extend(other.parts);
        self.inputs.extend(other.inputs);
        self.weight += other.weight;
    }

    pub fn value<'a>(&'a self, request: &'a NginxRequest, captures: &[Vec<u8>]) -> Cow<'a, [u8]> {
        let of_part = |part: &'a TemplatePart| match part {
            TemplatePart::Text(text) => text.as_bytes().into(),
            TemplatePart::NginxInput(input) => request.input(input),
            TemplatePart::Capture(group) => {
                captures.get(*group).cloned().unwrap_or_default().into()
            }
            TemplatePart::Assigned(name, unset) => {
                request.assigned(name).map_or_else(|| unset.value(request, &[]), Cow::Borrowed)
            }
            TemplatePart::Geo(geo) => geo.1.find(&geo.0.value(request, &[])).as_bytes().into(),
            TemplatePart::Map(map) => map.value(request),
        };
        match &self.parts[..] {
            [part] => of_part(part),
            parts => parts.iter().map(of_part).collect::<Vec<_>>().concat().into(),
        }
    }

    pub fn is_never_empty(&self) -> bool {
        use NginxInput::{
            Address, Host, Method, RequestUri, Scheme, ServerAddress, ServerPort, Uri,
        };
        self.parts.iter().any(|part| match part {
            TemplatePart::Text(text) => !text.is_empty(),
            TemplatePart::NginxInput(input) => matches!(
                input,
                Address | Host | Method | RequestUri | Scheme | ServerAddress | ServerPort | Uri
            ),
            TemplatePart::Capture(_) | TemplatePart::Assigned(..) => false,
            TemplatePart::Geo(geo) => geo.1.is_never_empty(),
            TemplatePart::Map(map) => map.is_never_empty,
        })
    }
}

impl MapBlock {
    /// The position of the entry that the request matches, and the groups that its value uses.
    pub fn entry(&self, request: &NginxRequest) -> Option<(usize, Captures)> {
        let source = self.source.value(request, &[]);
        let source = match source.strip_suffix(b".") {
            Some(name) if self.has_hostnames => name,
            _ => &source,
        };
        let (entry, pattern) = self.entries.find(source)?;
        let is_capture = |part: &TemplatePart| matches!(part, TemplatePart::Capture(_));
        let captures = match pattern {
            Some(pattern) if self.values[entry].parts.iter().any(is_capture) => {
                pattern.captures(source)?
            }
            _ => Captures::new(),
        };
        Some((entry, captures))
    }

    fn value<'a>(&'a self, request: &'a NginxRequest) -> Cow<'a, [u8]> {
        let identity = std::ptr::from_ref(self).addr();
        if let Some((_, value)) = request.mapped.borrow().iter().find(|(map, _)| *map == identity) {
            return value.clone().into();
        }
        let value = match self.entry(request) {
            Some((entry, captures)) => self.values[entry].value(request, &captures),
            None => self.default.value(request, &[]),
        };
        if self.is_remembered {
            request.mapped.borrow_mut().push((identity, value.to_vec()));
        }
        value
    }
}
