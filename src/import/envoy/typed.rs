//! Envoy's typed configurations, and the values in them.

use crate::import::setting_edits::narrowed;
use crate::import::sources::Filled;
use crate::import::yaml::YamlNode;
use crate::import::{ReadOptions, Remark};

pub const FILTER_NAME: &str = "envoy.filters.http.local_ratelimit";
const FILTER_TYPE: &str = "filters.http.local_ratelimit.v3.LocalRateLimit";

/// A typed configuration without its `TypedStruct` or `FilterConfig` wrapper.
pub struct TypedConfig<'a> {
    pub type_name: &'a str,
    /// `None` if a wrapper is empty.
    pub body: Option<&'a YamlNode>,
    pub is_disabled: bool,
}

pub fn unwrapped(node: &YamlNode) -> TypedConfig<'_> {
    let type_name = node.get("@type").map_or("", YamlNode::name);
    let (type_name, body) = match type_name.rsplit('.').next() {
        Some("TypedStruct") => (text(node, "type_url"), node.get("value")),
        _ => (type_name, Some(node)),
    };
    match body.filter(|_| type_name.ends_with(".FilterConfig")) {
        Some(wrapper) => {
            let inner = wrapper.get("config").filter(|it| !it.entries().is_empty()).map(unwrapped);
            let (type_name, body) = inner.map_or(("", None), |inner| (inner.type_name, inner.body));
            TypedConfig { type_name, body, is_disabled: is_on(wrapper, "disabled") }
        }
        None => TypedConfig { type_name, body, is_disabled: false },
    }
}

/// Whether an item of `http_filters` is the local rate limit.
pub fn is_local_limit(filter: &YamlNode) -> bool {
    match filter.field("typed_config") {
        Some(config) => unwrapped(config).type_name.ends_with(FILTER_TYPE),
        None => text(filter, "name") == FILTER_NAME,
    }
}

pub fn is_limit_override(config: &YamlNode) -> bool {
    unwrapped(config).type_name.ends_with(FILTER_TYPE)
}

/// A setting's text, or else the empty string.
pub fn text<'a>(node: &'a YamlNode, name: &str) -> &'a str {
    node.field(name).map_or("", YamlNode::name)
}

pub fn items<'a>(node: &'a YamlNode, name: &str) -> &'a [YamlNode] {
    node.field(name).map_or(&[], YamlNode::items)
}

pub fn is_on(node: &YamlNode, name: &str) -> bool {
    text(node, name).eq_ignore_ascii_case("true")
}

pub fn is_off(node: &YamlNode, name: &str) -> bool {
    text(node, name).eq_ignore_ascii_case("false")
}

/// A value with its placeholders filled. Unquoted, `{{ name }}` reads as a map inside a map.
pub fn filled(value: &YamlNode, options: &ReadOptions) -> Filled {
    let inner = value.entries().first().and_then(|(key, _)| key.entries().first());
    let written =
        inner.map_or(value.name().to_owned(), |(name, _)| format!("{{{{{}}}}}", name.name()));
    Filled::new(&written, &narrowed(&value.at, value.name()), options)
}

pub fn number(node: &YamlNode, name: &str, options: &ReadOptions) -> Result<Option<u64>, Remark> {
    let read = |text: &str| text.parse::<u32>().ok().map(u64::from);
    let value = node.field(name).map(|value| value.get("value").unwrap_or(value));
    value.map(|value| filled(value, options).parsed("a whole number under 2^32", read)).transpose()
}

/// Every map in a document that passes the test, outermost first, without looking inside those.
pub fn find<'a>(
    node: &'a YamlNode,
    test: &impl Fn(&YamlNode) -> bool,
    found: &mut Vec<&'a YamlNode>,
) {
    if !node.entries().is_empty() && test(node) {
        return found.push(node);
    }
    let children = node.items().iter().chain(node.entries().iter().map(|(_, value)| value));
    children.for_each(|child| find(child, test, found));
}

pub fn find_all(documents: &[YamlNode], test: impl Fn(&YamlNode) -> bool) -> Vec<&YamlNode> {
    let mut found = Vec::new();
    documents.iter().for_each(|document| find(document, &test, &mut found));
    found
}

pub fn not_modelled(node: &YamlNode, what: &str) -> Remark {
    let problem = format!("a decision depends on `{what}`, which is not modelled");
    node.at.remark(problem, "take it out of a copy of the configuration")
}
