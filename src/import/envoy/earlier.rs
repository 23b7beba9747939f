//! Filters that come before a limit, and may answer a request so that it is not counted.

use indexmap::IndexSet;

use super::matcher::Matchers;
use super::typed::{is_on, items, text, unwrapped};
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::yaml::YamlNode;
use crate::model::Field;

/// The requests that a filter answers itself.
pub fn stops(
    filter: &YamlNode,
    matchers: Matchers,
    assumptions: &mut IndexSet<String>,
) -> Condition {
    let (name, at) = (text(filter, "name"), &filter.at);
    let config = filter.field("typed_config").map(unwrapped);
    let names = format!("{name} {}", config.as_ref().map_or("", |config| config.type_name));
    let is_one_of = |kinds: &[&str]| kinds.iter().any(|kind| names.contains(&format!(".{kind}")));
    let logged = |field| TextProbe::field(field, at).optional();
    let reached_no_server =
        TextProbe::column("upstream_host", at).map(|host| host.is_none_or(|it| it == "-"));
    if matchers.options.define.contains_key(name) || is_on(filter, "disabled") {
        RequestProbe::constant(false)
    } else if is_one_of(&["health_check"]) {
        let answers =
            config.and_then(|it| it.body).filter(|body| !is_on(body, "pass_through_mode"));
        answers
            .map_or(RequestProbe::constant(false), |body| matchers.headers(items(body, "headers")))
    } else if is_one_of(&[
        "jwt_authn",
        "ext_authz",
        "rbac",
        "basic_auth",
        "api_key_auth",
        "csrf",
        "oauth2",
    ]) {
        assumptions.insert(format!(
            "{name} is taken to have stopped the requests that got 401 or 403 from no server"
        ));
        Condition::all(vec![
            reached_no_server,
            logged(Field::Status).is(|it| ["401", "403"].contains(&it)),
        ])
    } else if is_one_of(&["cors"]) {
        Condition::all(vec![
            reached_no_server,
            logged(Field::Method).is(|it| it == "OPTIONS"),
            logged(Field::Status).is(|it| it == "200"),
        ])
    } else if is_one_of(&[
        "lua",
        "wasm",
        "ext_proc",
        "golang",
        "fault",
        "header_mutation",
        "dynamic_modules",
        "composite",
    ]) {
        let problem = format!("`{name}` may answer or change a request before a limit counts it");
        RequestProbe::unknown(
            at.remark(problem, format!("if it does neither, say so with `define.{name} = \"\"`")),
        )
    } else {
        RequestProbe::constant(false)
    }
}
