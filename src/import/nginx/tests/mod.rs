mod content;
mod files;
mod keys;
mod live;
mod mutation;
mod refusals;
mod remarks;
mod routing;
mod servers;
mod templates;

use super::read;
use crate::import::{LimitChange, ProxyConfig, ReadOptions};
use crate::model::{Error, Field, Formula, MemoryFiles};
use crate::policy::Route;

const ROUTING: &str = include_str!("routing.conf");
const CONTENT: &str = include_str!("content.conf");
const KEYS: &str = include_str!("keys.conf");
/// On one line, so that what follows starts on line 2.
const ZONES: &str = "limit_req_zone $binary_remote_addr zone=a:1m rate=1r/s; \
                     limit_req_zone $binary_remote_addr zone=b:1m rate=2r/m;\n";

type Fields<'a> = [(Field, &'a str)];

fn load_with(text: impl AsRef<[u8]>, options: &ReadOptions) -> Result<ProxyConfig, Error> {
    let mut files = MemoryFiles::default();
    files.insert("n.conf", text.as_ref());
    read("n.conf".as_ref(), options, &files)
}

fn load(text: impl AsRef<[u8]>, server: Option<&str>) -> Result<ProxyConfig, Error> {
    load_with(text, &ReadOptions { server: server.map(str::to_owned), ..ReadOptions::default() })
}

fn defining(values: &[(&str, &str)]) -> ReadOptions {
    let define = values.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    ReadOptions { define: define.collect(), ..ReadOptions::default() }
}

fn with_zones(text: &str) -> ProxyConfig {
    load(format!("{ZONES}{text}"), None).unwrap_or_else(|error| panic!("{error}"))
}

fn evaluate<T>(formula: &dyn Formula<T>, request: &Fields) -> T {
    let value = |field| request.iter().find(|(own, _)| own == field).map(|(_, value)| *value);
    formula.evaluate(&formula.fields().iter().map(value).collect::<Vec<_>>())
}

fn route<'a>(config: &'a ProxyConfig, request: &Fields) -> &'a Route {
    &config.routes[evaluate(&*config.router, request)]
}

/// The status of a refusal, or `None` if nothing limits the request.
fn status(config: &ProxyConfig, request: &Fields) -> Option<u16> {
    route(config, request).steps.first()?.status
}

/// The names of the zones that the request meets.
fn zones(config: &ProxyConfig, request: &Fields) -> String {
    route(config, request).steps.iter().map(|one| config.limits[one.limit].name.as_str()).collect()
}

fn get(target: &str) -> Vec<(Field, &str)> {
    let path = target.split('?').next().unwrap();
    vec![(Field::Endpoint, path), (Field::Target, target), (Field::Method, "GET")]
}

fn needed(config: &ProxyConfig) -> Vec<Field> {
    config.needs.iter().map(|(field, _)| field.clone()).collect()
}

#[track_caller]
fn assert_refused(result: Result<ProxyConfig, Error>, line: Option<usize>, words: &str) {
    let Err(error) = result else { panic!("accepted, and not refused with `{words}`") };
    assert!(
        error.to_string().contains(words) && error.line() == line,
        "no `{words}` at {line:?}:\n{error}"
    );
}
