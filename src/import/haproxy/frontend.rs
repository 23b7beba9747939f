//! A frontend with the backends that it uses, and what it says about its log and its connections.

use indexmap::IndexMap;

use super::rules::{Action, Phase, Rule};
use super::sample::call;
use super::scope::{ListFiles, Scope};
use super::syntax::{ConfigLine, Section};
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::{Blockers, ReadOptions, Remark};
use crate::model::Field;

/// The log's column, and the name under `define`, that says whether a request opens a connection.
pub const NEW_CONNECTION: &str = "new_connection";

/// A section that takes requests, with its rules.
pub struct Frontend<'a> {
    pub section: &'a Section,
    pub rules: Vec<Rule>,
    pub backends: IndexMap<String, BackendRules<'a>>,
    pub opens_connection: Condition,
    /// Whether the logged status is 4xx.
    pub is_client_error: Condition,
    /// Set if some requests that are counted are not logged.
    pub unlogged: Option<Remark>,
    pub is_tcp: bool,
    assumes_tls: bool,
}

/// A backend's rules, as they are for requests from one frontend.
pub struct BackendRules<'a> {
    pub section: &'a Section,
    pub rules: Vec<Rule>,
    pub is_tcp: bool,
}

impl BackendRules<'_> {
    /// What a backend that serves nothing does with every request.
    pub fn only_answer(&self) -> Option<Action> {
        let has_server =
            |line: &ConfigLine| line.word(0).starts_with("server") || line.word(0) == "dispatch";
        match self.rules.first() {
            Some(rule) if rule.terms.is_empty() && matches!(rule.action, Action::Answer { .. }) => {
                Some(rule.action.clone())
            }
            None if !self.section.lines.iter().any(has_server) => {
                Some(Action::Answer { status: 503, is_error: false })
            }
            _ => None,
        }
    }
}

impl<'a> Frontend<'a> {
    pub fn read(
        section: &'a Section,
        sections: &'a [Section],
        options: &'a ReadOptions,
        lists: &'a ListFiles<'a>,
        blockers: &Blockers,
    ) -> Self {
        let is_tcp = |section| {
            section_lines(section, sections)
                .find(|line| line.word(0) == "mode")
                .is_some_and(|line| line.word(1) == "tcp")
        };
        let mut scope = Scope::new(section, options, lists);
        let rules = scope.rules(section, sections, blockers);
        let mut backends = IndexMap::new();
        for rule in &rules {
            let Action::UseBackend(name) = &rule.action else { continue };
            let is_named =
                |it: &&Section| ["backend", "listen"].contains(&it.kind()) && it.name() == name;
            if let Some(section) =
                sections.iter().find(is_named).filter(|_| !backends.contains_key(name))
            {
                let mut rules = scope.clone().rules(section, sections, blockers);
                rules.retain(|rule| (Phase::Content..Phase::Switch).contains(&rule.phase));
                backends
                    .insert(name.clone(), BackendRules { section, rules, is_tcp: is_tcp(section) });
            }
        }
        let option = |names: &[&str]| {
            section_lines(section, sections)
                .find(|line| line.has("option") && names.iter().any(|name| line.has(name)))
                .filter(|line| line.word(0) != "no")
        };
        let closes = option(&["httpclose", "forceclose", "http-keep-alive", "http-server-close"])
            .is_some_and(|line| line.has("httpclose") || line.has("forceclose"));
        let at = &section.head.at;
        let opens_connection = match options.define.get(NEW_CONNECTION) {
            Some(value) => RequestProbe::constant(value == "true"),
            None if closes => RequestProbe::constant(true),
            // The log reader works the first column out from the second.
            None => (TextProbe::column(NEW_CONNECTION, at)
                .zip(TextProbe::column("client_port", at)))
            .map(|(is_new, _)| is_new.is_some_and(|value| value == "true")),
        };
        let unlogged = option(&["dontlog-normal"]).map(|line| {
            line.at
                .remark("requests that succeed are counted, but not logged", "remove this option")
        });
        let tests_tls = |line: &ConfigLine| line.has("ssl_fc") || line.has("dst_port");
        Self {
            section,
            is_tcp: is_tcp(section),
            assumes_tls: scope.is_tls.constant.is_none() && section.lines.iter().any(tests_tls),
            rules,
            backends,
            opens_connection,
            is_client_error: TextProbe::field(Field::Status, at)
                .optional()
                .is(|it| it.starts_with('4')),
            unlogged,
        }
    }

    pub fn all_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().chain(self.backends.values().flat_map(|backend| &backend.rules))
    }

    /// Lines for the summary.
    pub fn assumptions(&self) -> Vec<String> {
        let name = crate::model::printable(self.section.name());
        let mut lines = Vec::new();
        if self.assumes_tls {
            lines.push(format!(
                "{name}: a request is taken to use TLS, unless HAProxy's log shows that it did not"
            ));
        }
        if self.section.lines.iter().any(|line| line.has("set-src")) {
            lines.push(format!(
                "{name}: the logged address is taken to be the one that `set-src` gives"
            ));
        }
        let missing = self.rules.iter().find_map(|rule| match &rule.action {
            Action::UseBackend(backend) if !self.backends.contains_key(backend) => Some(backend),
            _ => None,
        });
        if let Some(backend) = missing.map(|name| crate::model::printable(name)) {
            lines.push(format!("{name}: the backend {backend} is in none of the files, so it is taken to have no limit"));
        }
        lines
    }
}

/// The lines of a section and then of its defaults, each with the last first.
fn section_lines<'a>(
    section: &'a Section,
    all: &'a [Section],
) -> impl Iterator<Item = &'a ConfigLine> {
    section.with_defaults(all).flat_map(|owner| owner.lines.iter().rev())
}

/// The request headers that a frontend's log shows between braces, in order.
pub fn captures(section: &Section) -> Vec<String> {
    let captured = |line: &ConfigLine| match [line.word(0), line.word(1), line.word(2)] {
        ["capture", "request", "header"] => Some(line.word(3).to_owned()),
        ["declare", "capture", "request"] => Some(String::new()),
        ["http-request" | "tcp-request", ..] if line.has("len") => {
            let (fetch, arguments) = call(&line.after("capture")?.text);
            let is_whole_header = fetch.ends_with("hdr") && !arguments.concat().contains(')');
            Some(if is_whole_header { arguments[0].to_owned() } else { String::new() })
        }
        _ => None,
    };
    section.lines.iter().filter_map(captured).collect()
}
