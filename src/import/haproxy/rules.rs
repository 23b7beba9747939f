//! The rules of a section, in the order in which HAProxy runs them.

use super::sample::{NOT_MODELLED, REMOVE, RequestSample, SampleKind, SampleResult, call};
use super::scope::Scope;
use super::syntax::{ConfigLine, Section};
use super::term::{Alternatives, Term, TermTest, without_counters};
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::sources::Filled;
use crate::import::{Blockers, Excerpt, Remark};

/// HAProxy closes the connection and sends nothing. nginx logs that as 444, and so do we.
pub const NO_REPLY: u16 = 444;
/// `track-sc0` to `track-sc9`.
pub const TRACKERS: usize = 10;

/// A list of rules that HAProxy runs together. `allow` ends only its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Connection,
    Session,
    Content,
    Http,
    Redirect,
    Switch,
}

/// An action with one alternative of its condition.
#[derive(Clone, Debug)]
pub struct Rule {
    pub phase: Phase,
    pub action: Action,
    pub terms: Vec<Term>,
    /// Whether the terms that read no counter all hold.
    pub applies: Condition,
    /// Whether `applies` tests more than the terms.
    pub has_extra_test: bool,
    pub at: Excerpt,
}

/// What a rule does that can change a decision.
#[derive(Clone, Debug)]
pub enum Action {
    Track {
        tracker: usize,
        key: RequestSample,
        table: String,
    },
    /// HAProxy answers or closes. `is_error` says whether `http_err_rate` counts that.
    Answer {
        status: u16,
        is_error: bool,
    },
    Allow,
    /// Adds one to a general purpose counter, or sets it.
    Change {
        tracker: usize,
        counter: String,
        to: Option<u64>,
    },
    UseBackend(String),
}

impl Rule {
    pub fn reads_counters(&self) -> bool {
        self.terms.iter().any(|term| matches!(term.test, TermTest::Counter(_)))
    }

    pub fn tracks_connections(&self) -> bool {
        self.phase <= Phase::Session && matches!(self.action, Action::Track { .. })
    }
}

fn phase(line: &ConfigLine) -> Option<(Phase, usize)> {
    Some(match (line.word(0), line.word(1)) {
        ("tcp-request", "connection") => (Phase::Connection, 2),
        ("tcp-request", "session") => (Phase::Session, 2),
        ("tcp-request", "content") => (Phase::Content, 2),
        ("http-request", _) => (Phase::Http, 1),
        ("monitor-uri" | "block", _) => (Phase::Http, 0),
        ("redirect", _) => (Phase::Redirect, 0),
        ("use_backend" | "default_backend", _) => (Phase::Switch, 0),
        _ => return None,
    })
}

impl<'a> Scope<'a> {
    /// The rules of a section and of its defaults. What they set stays in the scope.
    pub fn rules(
        &mut self,
        section: &'a Section,
        sections: &'a [Section],
        blockers: &Blockers,
    ) -> Vec<Rule> {
        let mut owners: Vec<_> = section.with_defaults(sections).collect();
        owners.reverse();
        let lines =
            owners.iter().flat_map(|&owner| owner.lines.iter().map(move |line| (owner, line)));
        let mut lines: Vec<_> =
            lines.filter_map(|(it, line)| Some((it, line, phase(line)?))).collect();
        // Of several `default_backend` lines the last counts, and a `listen` is its own.
        let is_default = |line: &ConfigLine| line.word(0) == "default_backend";
        let default = lines.iter().rfind(|it| is_default(it.1)).copied();
        lines.retain(|it| !is_default(it.1));
        lines.sort_by_key(|&(_, _, (phase, start))| (phase, start));
        lines
            .extend(default.filter(|it| section.kind() != "listen" || std::ptr::eq(it.0, section)));

        let mut rules = Vec::new();
        for (owner, line, (phase, start)) in lines {
            self.section = owner;
            let words = &line.words[start..];
            let is_condition = |word: &Filled| ["if", "unless"].contains(&word.text.as_str());
            let (words, condition) =
                words.split_at(words.iter().position(is_condition).unwrap_or(words.len()));
            let head = ConfigLine { words: words.to_vec(), ..line.clone() };
            let actions = self.actions(&head, section, sections, condition);
            for (action, extra) in
                blockers.note(actions.map_err(|it| it.error())).unwrap_or_default()
            {
                let doubt = line.doubt.clone().map(RequestProbe::unknown);
                let has_extra_test = doubt.is_some() || extra.constant.is_none();
                for terms in self.condition(condition) {
                    let plain =
                        terms.iter().filter_map(|term| without_counters(&[vec![term.clone()]]));
                    let parts = plain.chain([extra.clone()]).chain(doubt.clone());
                    let applies = Condition::all(parts.collect());
                    rules.push(Rule {
                        phase,
                        action: action.clone(),
                        terms,
                        applies,
                        has_extra_test,
                        at: line.at.clone(),
                    });
                }
            }
        }
        rules.retain(|rule| rule.applies.constant != Some(false));
        rules
    }

    /// What a line does, each with a test that it needs besides the line's condition.
    fn actions(
        &mut self,
        line: &ConfigLine,
        section: &Section,
        sections: &[Section],
        condition: &[Filled],
    ) -> Result<Vec<(Action, Condition)>, Remark> {
        let status = |default: u16| {
            let word = ["deny_status", "status", "code"].iter().find_map(|name| line.after(name));
            let read = |text: &str| text.parse().ok().filter(|status| (200..600).contains(status));
            word.map_or(Ok(default), |word| word.parsed("a status, like 429", read))
        };
        let answer = |status, is_error| Action::Answer { status, is_error };
        let argument = line
            .words
            .get(1)
            .ok_or_else(|| line.at.remark("this rule is cut short", "complete it"));
        let (name, arguments) = call(line.word(0));
        let tracker = |text: &str| {
            let problem = "HAProxy has no tracker of this number";
            let number = text.parse().ok().filter(|&number: &usize| number < TRACKERS);
            number.ok_or_else(|| line.at.remark(problem, "use 0, 1 or 2"))
        };
        let action = match name {
            "deny" | "block" => answer(status(403)?, true),
            "tarpit" => answer(status(500)?, true),
            "auth" => answer(401, true),
            "return" => answer(status(200)?, false),
            "use-service" => answer(200, false),
            "redirect" => answer(status(302)?, false),
            "reject" | "silent-drop" => answer(NO_REPLY, false),
            "allow" | "accept" => Action::Allow,
            "monitor-uri" => {
                let path = argument?.text.clone();
                let holds = TextProbe::field(crate::model::Field::Endpoint, &line.at);
                return Ok(vec![(answer(200, false), holds.is(move |own| own == path))]);
            }
            "use_backend" | "default_backend" if line.word(1).contains("%[") => {
                let chosen = self.formatted(argument?);
                let backends =
                    sections.iter().filter(|it| ["backend", "listen"].contains(&it.kind()));
                let choice = |backend: &Section| {
                    let name = backend.name().to_owned();
                    (Action::UseBackend(name.clone()), chosen.clone().is(move |own| own == name))
                };
                return Ok(backends.map(choice).collect());
            }
            "use_backend" | "default_backend" => Action::UseBackend(argument?.text.clone()),
            "sc-inc-gpc0" | "sc-inc-gpc1" | "sc-set-gpt0" => {
                let to = (name == "sc-set-gpt0")
                    .then(|| argument?.parsed("a whole number", |text| text.parse::<u32>().ok()));
                let counter = name["sc-inc-".len()..].to_owned();
                Action::Change {
                    tracker: tracker(arguments[0])?,
                    counter,
                    to: to.transpose()?.map(u64::from),
                }
            }
            _ if name.starts_with("track-sc") => {
                let SampleResult::Request(key) = self.sample(&argument?.clone()) else {
                    return Err(line.at.remark(NOT_MODELLED, REMOVE));
                };
                let table = line.after("table").map_or(section.name(), |word| &word.text);
                Action::Track {
                    tracker: tracker(&name["track-sc".len()..])?,
                    key,
                    table: table.to_owned(),
                }
            }
            _ if name.starts_with("lua.") && !self.options.define.contains_key(name) => {
                let problem = format!("`{name}` may answer a request before a limit counts it");
                let cure = format!("if it never does, say so with `define.{name} = \"\"`");
                return Ok(vec![(
                    answer(200, false),
                    RequestProbe::unknown(line.at.remark(problem, cure)),
                )]);
            }
            _ => {
                self.assign(line, &self.condition(condition));
                return Ok(Vec::new());
            }
        };
        Ok(vec![(action, RequestProbe::constant(true))])
    }

    /// Notes what an action makes of a variable, a header or the path.
    fn assign(&mut self, line: &ConfigLine, condition: &Alternatives) {
        let unknown = || TextProbe::unknown(line.at.remark(NOT_MODELLED, REMOVE));
        // The place keeps apart the values that one name has at different times.
        let label = format!("the value set at {}", line.at.position());
        let text = |text| SampleResult::Request(RequestSample::new(&label, SampleKind::Text, text));
        let formatted =
            |position| line.words.get(position).map_or_else(unknown, |it| self.formatted(it));
        let (name, arguments) = call(line.word(0));
        let (header, variable) = (line.word(1).to_lowercase(), format!("var({})", arguments[0]));
        let of_header = |new: TextProbe| {
            (format!("hdr({header})"), text(new), Some(self.header(&header, &line.at)))
        };
        let of_variable = |new: SampleResult| match self.assigned.get(&variable) {
            Some(SampleResult::Request(old)) => (variable.clone(), new, Some(old.last())),
            Some(SampleResult::Counter(_)) => (variable.clone(), new, None),
            None => (variable.clone(), new, Some(RequestProbe::constant(None))),
        };
        let (target, new, old) = match name {
            "set-var" if line.words.len() > 1 => of_variable(self.sample(&line.words[1])),
            "set-var-fmt" => of_variable(text(formatted(1))),
            "unset-var" => of_variable(text(RequestProbe::constant(None))),
            "set-header" => of_header(formatted(2)),
            "del-header" => of_header(RequestProbe::constant(None)),
            "add-header" => {
                of_header(self.header(&header, &line.at).zip(formatted(2)).map(|(old, new)| {
                    old.into_iter().chain(new).reduce(|old, new| format!("{old},{new}"))
                }))
            }
            "replace-header" | "replace-value" => of_header(unknown()),
            "set-path" | "set-pathq" | "set-uri" | "set-query" | "replace-path"
            | "replace-pathq" | "replace-uri" | "normalize-uri" => {
                ("path".to_owned(), text(unknown()), None)
            }
            _ => return,
        };
        let holds = without_counters(condition);
        if holds.is_none() || line.words[1..].iter().any(|word| self.mentions_counter(&word.text)) {
            self.from_counters.insert(call(&target).1[0].to_lowercase());
        }
        let sample = match (holds, new, old) {
            _ if line.doubt.is_some() => text(unknown()),
            (Some(holds), new, _) if holds.constant == Some(true) => new,
            (Some(holds), SampleResult::Request(new), Some(old)) => {
                let either = holds.zip(new.last()).zip(old);
                let value = either.map(|((holds, new), old)| if holds { new } else { old });
                SampleResult::Request(RequestSample::new(&label, new.kind, value))
            }
            _ => text(unknown()),
        };
        self.assigned.insert(target, sample);
    }
}
