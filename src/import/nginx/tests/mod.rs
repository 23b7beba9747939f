mod files;
mod keys;
mod live;
mod mutation;
mod refusals;
mod routing;
mod servers;

use super::{NginxConfig, Route, read_config as read};
use crate::model::{Error, Field, Formula};

const ROUTING: &str = include_str!("routing.conf");
const KEYS: &str = include_str!("keys.conf");
/// On one line, so that what follows starts on line 2.
const ZONES: &str = "limit_req_zone $binary_remote_addr zone=a:1m rate=1r/s; \
                     limit_req_zone $binary_remote_addr zone=b:1m rate=2r/m;\n";

type Fields<'a> = [(Field, &'a str)];

fn load(text: impl AsRef<[u8]>, server: Option<&str>) -> Result<NginxConfig, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read(file.path(), server)
}

fn with_zones(text: &str) -> NginxConfig {
    load(format!("{ZONES}{text}"), None).unwrap_or_else(|error| panic!("{error}"))
}

fn evaluate<T>(formula: &dyn Formula<T>, request: &Fields) -> T {
    let value = |field| request.iter().find(|(own, _)| own == field).map(|(_, value)| *value);
    formula.evaluate(&formula.fields().iter().map(value).collect::<Vec<_>>())
}

fn route<'a>(config: &'a NginxConfig, request: &Fields) -> &'a Route {
    &config.routes[evaluate(&*config.router, request)]
}

/// The status of a refusal, or `None` if nothing limits the request.
fn status(config: &NginxConfig, request: &Fields) -> Option<u16> {
    Some(route(config, request)).filter(|route| !route.uses.is_empty()).map(|route| route.status)
}

/// The names of the zones that the request meets.
fn zones(config: &NginxConfig, request: &Fields) -> String {
    route(config, request).uses.iter().map(|one| config.zones[one.zone].name.as_str()).collect()
}

fn get(target: &str) -> Vec<(Field, &str)> {
    let path = target.split('?').next().unwrap();
    vec![(Field::Endpoint, path), (Field::Target, target), (Field::Method, "GET")]
}

fn needed(config: &NginxConfig) -> Vec<Field> {
    config.needs.iter().map(|(field, _)| field.clone()).collect()
}

#[track_caller]
fn assert_refused(result: Result<NginxConfig, Error>, line: Option<usize>, words: &str) {
    let Err(error) = result else { panic!("accepted, and not refused with `{words}`") };
    assert!(
        error.to_string().contains(words) && error.line() == line,
        "no `{words}` at {line:?}:\n{error}"
    );
}
