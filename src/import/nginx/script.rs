//! `return`, `rewrite`, `break` and `if`, which nginx runs before it looks at any limit.

use super::pattern::Pattern;
use super::settings::Settings;
use super::syntax::{Directive, LEAVE_OUT};
use super::value::{Facts, Input, Request, Template};
use super::variables::Variables;
use crate::model::Error;

/// The usual ways to write a `rewrite` of every path.
const MATCH_ALL: [&str; 9] =
    ["^", "^/", ".*", "^.*$", "(.*)", "^(.*)", "^(.*)$", "^/(.*)", "^/(.*)$"];

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    End(Ending),
    If(Condition, Vec<Step>),
    Rewrite { pattern: Pattern, path: Template, then: Option<Ending> },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The request meets the limits of the location that it is in.
    Stay,
    /// The path has changed, so its location is looked up again.
    Relocate,
    Answer,
    /// An answer that `error_page` hands to a path or to an `@name`.
    Divert(Template),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    subject: Template,
    test: Test,
    wanted: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Test {
    IsSet,
    Equals(Template),
    Matches(Pattern),
}

impl Condition {
    fn holds(&self, request: &Request) -> bool {
        let subject = self.subject.value(request, &[]);
        self.wanted
            == match &self.test {
                Test::IsSet => !matches!(subject[..], [] | [b'0']),
                Test::Equals(other) => subject == other.value(request, &[]),
                Test::Matches(pattern) => pattern.matches(&subject),
            }
    }

    fn inputs(&self) -> impl Iterator<Item = &Input> {
        let other = if let Test::Equals(other) = &self.test { Some(&other.inputs) } else { None };
        self.subject.inputs.iter().chain(other.into_iter().flatten())
    }
}

pub fn run<'s>(steps: &'s [Step], request: &mut Request) -> &'s Ending {
    let mut otherwise = &Ending::Stay;
    run_until_end(steps, request, &mut otherwise).unwrap_or(otherwise)
}

fn run_until_end<'s>(
    steps: &'s [Step],
    request: &mut Request,
    otherwise: &mut &'s Ending,
) -> Option<&'s Ending> {
    steps.iter().find_map(|step| match step {
        Step::End(ending) => Some(ending),
        Step::If(condition, steps) if condition.holds(request) => {
            run_until_end(steps, request, otherwise)
        }
        Step::If(..) => None,
        Step::Rewrite { pattern, path, then } => {
            let captures = pattern.captures(&request.uri)?;
            request.uri = path.value(request, &captures);
            // nginx answers 500 to an empty path; the upper bound stops paths that keep doubling.
            if !(1..=usize::from(u16::MAX)).contains(&request.uri.len()) {
                return Some(&Ending::Answer);
            }
            *otherwise = &Ending::Relocate;
            then.as_ref()
        }
    })
}

/// One block's steps, and what they might do.
#[derive(Default)]
pub struct Script<'a> {
    pub steps: Vec<Step>,
    pub reads: Vec<(Input, &'a Directive)>,
    /// Something that is not modelled. It is an error only if the steps can change a decision.
    pub doubt: Option<Error>,
    /// Lines that change the path or the method.
    pub edits: Vec<&'a Directive>,
    pub may_answer: bool,
    pub may_move: bool,
    may_stay: bool,
}

impl Script<'_> {
    pub fn always_answers(&self) -> bool {
        self.steps == [Step::End(Ending::Answer)]
    }

    /// Whether no request gets past these steps to the block's own content.
    pub fn always_leaves(&self) -> bool {
        matches!(self.steps.last(), Some(Step::End(_))) && !self.may_stay
    }

    /// For steps that cannot change a decision.
    pub fn forget(&mut self) {
        *self = Self { edits: std::mem::take(&mut self.edits), ..Self::default() };
    }
}

pub struct ScriptReader<'r, 'a> {
    pub variables: &'r Variables<'a>,
    pub settings: &'r Settings<'a>,
    pub facts: &'r Facts,
    /// At the server's level there is no location yet for `break` to stay in.
    pub is_server: bool,
    pub script: Script<'a>,
}

impl<'a> ScriptReader<'_, 'a> {
    pub fn read(mut self, body: &'a [Directive]) -> Result<Script<'a>, Error> {
        self.script.steps = self.steps(body)?;
        if !self.script.may_move && self.script.always_leaves() {
            self.script = Script::default();
            self.script.steps = vec![Step::End(self.answer(None))];
        } else if !self.script.may_move && !self.script.may_answer {
            self.script.forget();
        }
        Ok(self.script)
    }

    /// The 404 that an `internal` location gives to a request from outside.
    pub fn read_not_found(mut self) -> Script<'a> {
        self.script.steps = vec![Step::End(self.answer(Some("404")))];
        self.script
    }

    fn steps(&mut self, body: &'a [Directive]) -> Result<Vec<Step>, Error> {
        let mut steps = Vec::new();
        for directive in body {
            match directive.name.as_str() {
                "return" => steps.push(Step::End(self.returned(directive)?)),
                "break" => steps.push(Step::End(self.stay())),
                "rewrite" => steps.push(self.rewrite(directive)?),
                "if" => steps.extend(self.branch(directive)?),
                _ => {}
            }
            if matches!(steps.last(), Some(Step::End(_))) {
                break;
            }
        }
        Ok(steps)
    }

    fn stay(&mut self) -> Ending {
        self.script.may_stay = true;
        Ending::Stay
    }

    fn returned(&mut self, directive: &'a Directive) -> Result<Ending, Error> {
        let is_code = |word: &str| word.parse::<u16>().is_ok();
        Ok(self.answer(match directive.words()[..] {
            ["444"] => None,
            [code] | [code, ""] if is_code(code) => Some(code).filter(|code| *code >= "300"),
            [code @ ("301" | "302" | "303" | "307" | "308"), _] => Some(code),
            [code, _] if is_code(code) => None,
            [url] if is_url(url) => Some("302"),
            _ => return Err(directive.malformed("return 403;")),
        }))
    }

    /// `status` is `None` for an answer that `error_page` never sees.
    fn answer(&mut self, status: Option<&str>) -> Ending {
        self.script.may_answer = true;
        let page = self.settings.all("error_page").iter().find_map(|&line| {
            let (target, codes) = line.args.split_last()?;
            codes.iter().any(|code| Some(code.as_str()) == status).then_some((line, target))
        });
        let Some((line, target)) = page.filter(|(_, target)| !is_url(target)) else {
            return Ending::Answer;
        };
        if let Ok(Some(true)) = self.settings.flag("recursive_error_pages") {
            self.script
                .doubt
                .get_or_insert(line.error("`recursive_error_pages` is not modelled", LEAVE_OUT));
        }
        self.script.may_move = true;
        self.script.edits.push(line);
        Ending::Divert(self.path(target, None, line))
    }

    fn rewrite(&mut self, directive: &'a Directive) -> Result<Step, Error> {
        let (written, target, flag) = match directive.words()[..] {
            [written, target] => (written, target, ""),
            [written, target, flag @ ("last" | "break" | "redirect" | "permanent")] => {
                (written, target, flag)
            }
            _ => return Err(directive.malformed("rewrite ^/old$ /new last;")),
        };
        let flag = if self.is_server && flag == "break" { "last" } else { flag };
        let pattern = Pattern::new(written, false, directive)?;
        let is_redirect = is_url(target) || matches!(flag, "redirect" | "permanent");
        let (path, then) = if is_redirect {
            let ending = self.answer(Some(if flag == "permanent" { "301" } else { "302" }));
            if MATCH_ALL.contains(&written) {
                return Ok(Step::End(ending));
            }
            (self.path("$uri", None, directive), Some(ending))
        } else {
            self.script.edits.push(directive);
            self.script.may_move |= flag != "break";
            let then = if flag == "break" {
                Some(self.stay())
            } else {
                (flag == "last").then_some(Ending::Relocate)
            };
            (self.path(target, Some(&pattern), directive), then)
        };
        self.script.reads.push((Input::Uri, directive));
        Ok(Step::Rewrite { pattern, path, then })
    }

    fn path(&mut self, target: &str, pattern: Option<&Pattern>, at: &'a Directive) -> Template {
        let groups = pattern.map(|pattern| (pattern, 1));
        let path =
            self.variables.with_groups(without_query(target), groups, at).unwrap_or_else(|doubt| {
                self.script.doubt.get_or_insert(doubt);
                Template::default()
            });
        self.script.reads.extend(path.inputs.iter().map(|input| (input.clone(), at)));
        path
    }

    fn branch(&mut self, directive: &'a Directive) -> Result<Vec<Step>, Error> {
        let acts = |line: &Directive| ["return", "break", "rewrite"].contains(&line.name.as_str());
        if !directive.children().iter().any(acts) {
            return Ok(Vec::new());
        }
        let condition = match self.condition(directive) {
            Ok(known) if known.inputs().all(|input| input.field().is_none()) => {
                let holds = known.holds(&Request::to(self.facts));
                return self.steps(if holds { directive.children() } else { &[] });
            }
            Ok(condition) => condition,
            Err(doubt) => {
                self.script.doubt.get_or_insert(doubt);
                Condition { subject: Template::default(), test: Test::IsSet, wanted: true }
            }
        };
        self.script.reads.extend(condition.inputs().map(|input| (input.clone(), directive)));
        Ok(vec![Step::If(condition, self.steps(directive.children())?)])
    }

    fn condition(&self, directive: &Directive) -> Result<Condition, Error> {
        let malformed = || directive.malformed("if ($request_method = POST) { ... }");
        let mut words = directive.words();
        let first = words.first_mut().ok_or_else(malformed)?;
        *first = first.strip_prefix('(').ok_or_else(malformed)?;
        let last = words.last_mut().ok_or_else(malformed)?;
        *last = last.strip_suffix(')').ok_or_else(malformed)?;
        words.pop_if(|word| word.is_empty());
        let template = |text| self.variables.template(text, directive);
        let (subject, operator, test) = match *words.strip_prefix(&[""]).unwrap_or(&words) {
            [subject] => (subject, "", Test::IsSet),
            [subject, operator @ ("=" | "!="), other] => {
                (subject, operator, Test::Equals(template(other)?))
            }
            [subject, operator @ ("~" | "~*" | "!~" | "!~*"), written] => (
                subject,
                operator,
                Test::Matches(Pattern::new(written, operator.ends_with('*'), directive)?),
            ),
            [test, _] if test.trim_start_matches('!').starts_with('-') => {
                return Err(
                    directive.error("which limit applies depends on the server's files", LEAVE_OUT)
                );
            }
            _ => return Err(malformed()),
        };
        Ok(Condition { subject: template(subject)?, test, wanted: !operator.starts_with('!') })
    }
}

pub fn is_url(target: &str) -> bool {
    ["http://", "https://", "$scheme"].iter().any(|start| target.starts_with(start))
}

pub fn without_query(target: &str) -> &str {
    let start = ["?", "$is_args"].iter().filter_map(|mark| target.find(mark)).min();
    &target[..start.unwrap_or(target.len())]
}
