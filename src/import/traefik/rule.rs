//! A router's rule, such as ``Host(`example.com`) && PathPrefix(`/api`)``.

use wildmatch::WildMatch;

use crate::import::http_text::{is_within, network, normalised, query_values, regex, without_port};
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::sources::Filled;
use crate::import::{ReadOptions, Remark};
use crate::model::Field;

const MAX_DEPTH: usize = 32;

/// What rules are matched against.
pub struct RuleContext<'a> {
    pub options: &'a ReadOptions,
    /// For requests that have no host.
    pub assumed_host: Option<String>,
    /// Every name in any router's `Host`.
    pub hosts: Vec<String>,
}

/// The names in a rule's `Host` matchers.
pub fn hosts(rule: &str) -> Vec<String> {
    let lists = rule.split("Host(").skip(1).filter_map(|rest| rest.split(')').next());
    let names = lists.flat_map(|list| list.split(['`', '"']).skip(1).step_by(2));
    names.map(str::to_lowercase).collect()
}

impl RuleContext<'_> {
    pub fn condition(&self, rule: &Filled) -> Condition {
        let mut parser = Parser { rest: rule.text.trim(), rule, context: self };
        parser.any(0).filter(|_| parser.rest.is_empty()).unwrap_or_else(|| {
            let problem = "this is not a rule that Traefik takes";
            let malformed = || {
                rule.at.remark(problem, "write one like Host(`example.com`) && PathPrefix(`/api`)")
            };
            RequestProbe::unknown(rule.known().err().unwrap_or_else(malformed))
        })
    }

    /// The host, in lower case and without a port.
    pub fn host(&self, rule: &Filled) -> TextProbe {
        let logged = TextProbe::header("host", &rule.at, self.options);
        let host = match &self.assumed_host {
            Some(assumed) => logged.or(RequestProbe::constant(Some(assumed.clone()))),
            None => logged,
        };
        host.map(|host| Some(without_port(&host?).trim_end_matches('.').to_lowercase()))
    }

    /// A placeholder in a name stands for any text, except where another router names the host
    /// more closely.
    fn is_host(&self, name: &str, rule: &Filled) -> Condition {
        let name = name.trim_end_matches('.').to_lowercase();
        if let Some(parent) = name.strip_prefix("*.").map(str::to_owned) {
            return self
                .host(rule)
                .is(move |host| host.split_once('.').is_some_and(|it| it.1 == parent));
        }
        if !name.contains("${") {
            return self.host(rule).is(move |host| host == name);
        }
        let open = |name: &str| {
            let parts = name.split("${").map(|part| part.split_once('}').map_or(part, |it| it.1));
            WildMatch::new(&parts.collect::<Vec<_>>().join("*"))
        };
        let own = open(&name);
        let rivals: Vec<_> =
            self.hosts.iter().filter(|it| **it != name && own.matches(it)).collect();
        if let (Some(_), Err(blocker)) = (rivals.iter().find(|it| open(it) == own), rule.known()) {
            return RequestProbe::unknown(blocker);
        }
        let rivals: Vec<_> = rivals.into_iter().map(|it| open(it)).collect();
        self.host(rule)
            .is(move |host| own.matches(host) && !rivals.iter().any(|it| it.matches(host)))
    }

    fn matcher(&self, name: &str, arguments: &[&str], rule: &Filled) -> Result<Condition, Remark> {
        let each = |test: &dyn Fn(&str) -> Result<Condition, Remark>| {
            arguments.iter().map(|it| test(it)).collect::<Result<_, _>>().map(Condition::any)
        };
        let name = name.to_lowercase();
        if name != "host" && arguments.iter().any(|argument| argument.contains("${")) {
            rule.known()?;
        }
        let matches = |text: TextProbe, pattern: &str| {
            let pattern = regex(pattern, false, &rule.at)?;
            Ok(text.is(move |text| pattern.matches(text.as_bytes())))
        };
        let equals = |text: TextProbe, wanted: &str| {
            let wanted = wanted.to_owned();
            Ok(text.is(move |text| text == wanted))
        };
        let path = || {
            let sent = TextProbe::field(Field::Endpoint, &rule.at);
            sent.map(|path| normalised(&path?))
        };
        let header = |name: &str| TextProbe::header(name, &rule.at, self.options);
        let query = |name: &str| {
            let name = name.to_owned();
            let target = TextProbe::field(Field::Target, &rule.at);
            target.map(move |target| query_values(&target?, &name).next().map(str::to_owned))
        };
        match (name.as_str(), arguments) {
            ("host" | "hostheader", _) => each(&|name| Ok(self.is_host(name, rule))),
            ("hostregexp", _) => each(&|pattern| match template(pattern, "[^.]+") {
                Some(pattern) => matches(self.host(rule), &format!("(?i){pattern}$")),
                None => matches(self.host(rule), pattern),
            }),
            ("path", _) => each(&|wanted| match template(wanted, "[^/]+") {
                Some(pattern) => matches(path(), &format!("{pattern}$")),
                None => equals(path(), wanted),
            }),
            ("pathprefix", _) => {
                each(&|prefix| match (template(prefix, "[^/]+"), prefix.to_owned()) {
                    (Some(pattern), _) => matches(path(), &pattern),
                    (None, prefix) if prefix == "/" => Ok(RequestProbe::constant(true)),
                    (None, prefix) => Ok(path().is(move |path| path.starts_with(&prefix))),
                })
            }
            ("pathregexp", [pattern]) => matches(path(), pattern),
            ("method", _) => each(&|method| {
                equals(TextProbe::field(Field::Method, &rule.at), &method.to_uppercase())
            }),
            ("header" | "headers", [name, value]) => equals(header(name), value),
            ("headerregexp" | "headersregexp", [name, pattern]) => matches(header(name), pattern),
            ("query", [name, value]) if !name.contains('=') => equals(query(name), value),
            ("query", _) => {
                let pairs = arguments.iter().map(|pair| pair.split_once('=').unwrap_or((pair, "")));
                pairs
                    .map(|(name, value)| equals(query(name), value))
                    .collect::<Result<_, _>>()
                    .map(Condition::all)
            }
            ("queryregexp", [name, pattern]) => matches(query(name), pattern),
            ("clientip", _) => each(&|written| {
                let word =
                    Filled { text: written.to_owned(), at: rule.at.clone(), missing: vec![] };
                let wanted = [word.parsed("an address or a network", network)?];
                Ok(super::source::peer(&rule.at).is(move |ip| is_within(&wanted, ip)))
            }),
            _ => {
                let problem =
                    format!("a decision depends on the matcher `{name}`, which is not modelled");
                Err(rule.at.remark(problem, "take the router out of a copy of the configuration"))
            }
        }
    }
}

/// Version 2's `/users/{id:[0-9]+}` as the start of a regular expression, if the text is like that.
fn template(text: &str, usual: &str) -> Option<String> {
    let (mut pattern, mut rest) = ("^".to_owned(), text);
    let is_variable = |after: &str| after.starts_with(|first: char| first.is_ascii_alphabetic());
    while let Some((before, after)) = rest.split_once('{').filter(|(_, after)| is_variable(after)) {
        let mut depth = 1;
        let end = after.find(|letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            depth == 0
        })?;
        let own = after[..end].split_once(':').map_or(usual, |(_, own)| own);
        pattern += &format!("{}(?:{own})", fancy_regex::escape(before));
        rest = &after[end + 1..];
    }
    (rest.len() < text.len()).then(|| pattern + &fancy_regex::escape(rest))
}

struct Parser<'a> {
    rest: &'a str,
    rule: &'a Filled,
    context: &'a RuleContext<'a>,
}

impl Parser<'_> {
    fn takes(&mut self, mark: &str) -> bool {
        let rest = self.rest.strip_prefix(mark).map(str::trim_start);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn any(&mut self, depth: usize) -> Option<Condition> {
        let (mut alternatives, mut terms) = (Vec::new(), vec![self.term(depth)?]);
        loop {
            if self.takes("||") {
                alternatives.push(Condition::all(std::mem::take(&mut terms)));
            } else if !self.takes("&&") {
                alternatives.push(Condition::all(terms));
                return Some(Condition::any(alternatives));
            }
            terms.push(self.term(depth)?);
        }
    }

    fn term(&mut self, depth: usize) -> Option<Condition> {
        if depth > MAX_DEPTH {
            return None;
        }
        if self.takes("!") {
            return self.term(depth + 1).map(Condition::negated);
        }
        if self.takes("(") {
            return self.any(depth + 1).filter(|_| self.takes(")"));
        }
        let (name, rest) = self.rest.split_once('(')?;
        self.rest = rest.trim_start();
        let mut arguments = Vec::new();
        while let Some(quote) = self.rest.chars().next().filter(|first| ['`', '"'].contains(first))
        {
            let (argument, rest) = self.rest[1..].split_once(quote)?;
            arguments.push(argument);
            self.rest = rest.trim_start();
            self.takes(",");
        }
        let condition = self.context.matcher(name.trim(), &arguments, self.rule);
        self.takes(")").then(|| condition.unwrap_or_else(RequestProbe::unknown))
    }
}
