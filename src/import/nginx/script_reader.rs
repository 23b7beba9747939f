//! Reads one block's `return`, `rewrite`, `set`, `break` and `if` lines into steps.

use super::dependencies::Dependencies;
use super::input::NginxInput;
use super::request::{NginxRequest, ServerFacts};
use super::script::{IfCondition, IfTest, Redirect, RewriteStep, ScriptEnding};
use super::settings::Settings;
use super::static_files::StaticFiles;
use super::syntax::{Directive, LEAVE_OUT, named};
use super::value::Template;
use super::variables::{Groups, Variables, name_in};
use crate::import::pattern::Pattern;
use crate::model::Error;

/// The usual ways to write a `rewrite` of every path.
const MATCH_ALL: [&str; 10] =
    ["^", "^/", ".*", "^.*$", "(.*)", "^(.*)", "^(.*)$", "^/(.*)", "^/(.*)$", "^/?(.*)"];

/// One block's steps, and what they might do.
#[derive(Default)]
pub struct BlockScript<'a> {
    pub steps: Vec<RewriteStep>,
    /// What the ending and the new path depend on.
    pub depends_on: Dependencies<'a>,
    /// What a new query depends on.
    pub query_depends_on: Dependencies<'a>,
    /// Each variable that is set, with what its value depends on.
    pub assignments: Vec<(String, Dependencies<'a>)>,
    pub may_edit: bool,
    pub may_answer: bool,
    pub may_move: bool,
    may_stay: bool,
}

impl BlockScript<'_> {
    pub fn always_answers(&self) -> bool {
        self.steps == [RewriteStep::End(ScriptEnding::Answer)]
    }

    /// Whether no request gets past these steps to the block's own content.
    pub fn always_leaves(&self) -> bool {
        matches!(self.steps.last(), Some(RewriteStep::End(_))) && !self.may_stay
    }
}

/// Builds the script of one block.
pub struct ScriptReader<'r, 'a> {
    pub variables: &'r Variables<'a>,
    pub settings: &'r Settings<'a>,
    pub facts: &'r ServerFacts,
    pub files: &'r StaticFiles,
    /// At the server's level there is no location yet for `break` to stay in.
    pub is_server: bool,
    pub script: BlockScript<'a>,
}

impl<'a> ScriptReader<'_, 'a> {
    /// `pattern` is that of the location, if it has one.
    pub fn read(
        mut self,
        body: &'a [Directive],
        pattern: Option<&Pattern>,
    ) -> Result<BlockScript<'a>, Error> {
        self.script.steps = self.steps(body, pattern.map(|pattern| (pattern, 1)))?;
        if let Some(except) = named(body, "limit_except").next()
            && !self.script.steps.is_empty()
        {
            // Other methods get a block of their own, which has none of these steps.
            let steps = std::mem::take(&mut self.script.steps);
            self.script.steps = vec![RewriteStep::If(listed_methods(except)?, steps)];
            self.script.depends_on.inputs.push((NginxInput::Method, except));
        }
        if !self.script.may_move && self.script.always_leaves() {
            return Ok(BlockScript {
                steps: vec![RewriteStep::End(ScriptEnding::Answer)],
                may_answer: true,
                ..BlockScript::default()
            });
        }
        Ok(self.script)
    }

    /// The 404 that an `internal` location gives to a request from outside.
    pub fn read_not_found(mut self) -> BlockScript<'a> {
        self.script.steps = vec![RewriteStep::End(self.answer(404, true))];
        self.script
    }

    fn steps(&mut self, body: &'a [Directive], groups: Groups) -> Result<Vec<RewriteStep>, Error> {
        let mut steps = Vec::new();
        for directive in body {
            match directive.name.as_str() {
                "return" => steps.push(RewriteStep::End(self.returned(directive)?)),
                "break" => steps.push(RewriteStep::End(self.stay())),
                "rewrite" => steps.push(self.rewrite(directive)?),
                "set" => steps.push(self.set(directive, groups)?),
                "if" => steps.extend(self.branch(directive, groups)?),
                _ => {}
            }
            if matches!(steps.last(), Some(RewriteStep::End(_))) {
                break;
            }
        }
        Ok(steps)
    }

    fn stay(&mut self) -> ScriptEnding {
        self.script.may_stay = true;
        ScriptEnding::Stay
    }

    fn set(&mut self, directive: &'a Directive, groups: Groups) -> Result<RewriteStep, Error> {
        let malformed = || directive.malformed("set $name value;");
        let [name, value] = directive.words()[..] else { return Err(malformed()) };
        let name = name_in(name).ok_or_else(malformed)?;
        let mut depends_on = Dependencies::default();
        let value = depends_on.of(self.variables.with_groups(value, groups, directive), directive);
        self.script.assignments.push((name.clone(), depends_on));
        Ok(RewriteStep::Set(name, value))
    }

    fn returned(&mut self, directive: &'a Directive) -> Result<ScriptEnding, Error> {
        let words = directive.words();
        Ok(match (words.first().map(|code| code.parse()), &words[..]) {
            (Some(Ok(code @ (301..=303 | 307 | 308))), [_, _]) => self.answer(code, true),
            (Some(Ok(code)), [_] | [_, ""]) => self.answer(code, code >= 300 && code != 444),
            (Some(Ok(code)), [_, _]) => self.answer(code, false),
            (_, [url]) if is_url(url) => self.answer(302, true),
            (_, [code] | [code, _]) if code.contains("${") => self.answer(0, false),
            _ => return Err(directive.malformed("return 403;")),
        })
    }

    fn answer(&mut self, status: u16, may_have_page: bool) -> ScriptEnding {
        self.script.may_answer = true;
        let (true, Some((line, target))) = (may_have_page, error_page(self.settings, status))
        else {
            return ScriptEnding::Answer;
        };
        if let Ok(Some(true)) = self.settings.flag("recursive_error_pages") {
            let unknown = line.error("`recursive_error_pages` is not modelled", LEAVE_OUT);
            self.script.depends_on.unknowns.push(unknown);
        }
        (self.script.may_move, self.script.may_edit) = (true, true);
        ScriptEnding::Divert(self.internal_redirect(target, line))
    }

    fn rewrite(&mut self, directive: &'a Directive) -> Result<RewriteStep, Error> {
        let (written, target, flag) = match directive.words()[..] {
            [written, target] => (written, target, ""),
            [written, target, flag @ ("last" | "break" | "redirect" | "permanent")] => {
                (written, target, flag)
            }
            _ => return Err(directive.malformed("rewrite ^/old$ /new last;")),
        };
        let flag = if self.is_server && flag == "break" { "last" } else { flag };
        let pattern = Pattern::new(written, false, &directive.at)?;
        let (target, then) = if is_url(target) || matches!(flag, "redirect" | "permanent") {
            let ending = self.answer(if flag == "permanent" { 301 } else { 302 }, true);
            if MATCH_ALL.contains(&written) {
                return Ok(RewriteStep::End(ending));
            }
            (Redirect { path: Template::input(NginxInput::Uri), query: None }, Some(ending))
        } else {
            self.script.may_edit = true;
            self.script.may_move |= flag != "break";
            let then = match flag {
                "break" => Some(self.stay()),
                "last" => Some(ScriptEnding::Relocate),
                _ => None,
            };
            // The old query follows the new one, unless the target ends with a `?`.
            let (path, query) = split_query(target);
            let query = query.map(|query| match query.strip_suffix('?') {
                Some(query) => query.to_owned(),
                None if query.is_empty() => String::new(),
                None => format!("{query}&$args"),
            });
            (self.redirect(path, query.as_deref(), Some((&pattern, 1)), directive), then)
        };
        self.script.depends_on.inputs.push((NginxInput::Uri, directive));
        Ok(RewriteStep::Rewrite { pattern, target, then })
    }

    /// The target of an `error_page` or a `try_files`, which drops the query unless it names one.
    pub fn internal_redirect(&mut self, target: &str, at: &'a Directive) -> Redirect {
        let (path, query) = split_query(target);
        self.redirect(path, Some(query.unwrap_or_default()), None, at)
    }

    fn redirect(
        &mut self,
        path: &str,
        query: Option<&str>,
        groups: Groups,
        at: &'a Directive,
    ) -> Redirect {
        let template = |text| self.variables.with_groups(text, groups, at);
        Redirect {
            path: self.script.depends_on.of(template(path), at),
            query: query.map(|query| self.script.query_depends_on.of(template(query), at)),
        }
    }

    fn branch(&mut self, line: &'a Directive, groups: Groups) -> Result<Vec<RewriteStep>, Error> {
        let has = |names: &[&str]| line.children().iter().any(|one| names.contains(&&*one.name));
        let acts = has(&["return", "break", "rewrite"]);
        if !acts && !has(&["set"]) {
            return Ok(Vec::new());
        }
        let mut depends_on = Dependencies::default();
        let condition = self.condition(line, &mut depends_on).unwrap_or_else(|unknown| {
            depends_on.unknowns.push(unknown);
            IfCondition { subject: Template::default(), test: IfTest::IsSet, wanted: true }
        });
        let own = if let IfTest::Matches(own) = &condition.test { Some((own, 1)) } else { None };
        let is_known = depends_on.unknowns.is_empty()
            && !depends_on.reads_disk
            && condition.inputs().all(NginxInput::is_about_the_server);
        if is_known && !condition.holds(&NginxRequest::to(self.facts), self.files) {
            return Ok(Vec::new());
        }
        let may_use_groups = own.is_some() && has(&["set"]);
        if is_known && !may_use_groups {
            return self.steps(line.children(), groups);
        }
        if !may_use_groups {
            (depends_on.values, depends_on.conditions) = (Vec::new(), vec![condition.clone()]);
        }
        let earlier = self.script.assignments.len();
        let steps = self.steps(line.children(), own.or(groups))?;
        for (_, assignment) in &mut self.script.assignments[earlier..] {
            assignment.add(depends_on.clone());
        }
        if acts {
            self.script.depends_on.add(depends_on);
        }
        Ok(vec![RewriteStep::If(condition, steps)])
    }

    fn condition(
        &self,
        line: &'a Directive,
        depends_on: &mut Dependencies<'a>,
    ) -> Result<IfCondition, Error> {
        let malformed = || line.malformed("if ($request_method = POST) { ... }");
        let mut words = line.words();
        let first = words.first_mut().ok_or_else(malformed)?;
        *first = first.strip_prefix('(').ok_or_else(malformed)?;
        let last = words.last_mut().ok_or_else(malformed)?;
        *last = last.strip_suffix(')').ok_or_else(malformed)?;
        words.pop_if(|word| word.is_empty());
        let (subject, operator, test) = match *words.strip_prefix(&[""]).unwrap_or(&words) {
            [subject] => (subject, "", IfTest::IsSet),
            [subject, operator @ ("=" | "!="), other] => {
                let other = depends_on.of(self.variables.template(other, line), line);
                (subject, operator, IfTest::Equals(other))
            }
            [subject, operator @ ("~" | "~*" | "!~" | "!~*"), written] => {
                let pattern = Pattern::new(written, operator.ends_with('*'), &line.at)?;
                (subject, operator, IfTest::Matches(pattern))
            }
            [operator @ ("-f" | "!-f" | "-d" | "!-d" | "-e" | "!-e" | "-x" | "!-x"), subject] => {
                depends_on.reads_disk = true;
                depends_on.inputs.push((NginxInput::Uri, line));
                let (as_file, as_folder) = (!operator.ends_with('d'), !operator.ends_with('f'));
                (subject, operator, IfTest::Exists { as_file, as_folder })
            }
            _ => return Err(malformed()),
        };
        let subject = depends_on.of(self.variables.subject(subject, line), line);
        Ok(IfCondition { subject, test, wanted: !operator.starts_with('!') })
    }
}

/// Holds for the methods that a `limit_except` lists. GET brings HEAD with it.
fn listed_methods(except: &Directive) -> Result<IfCondition, Error> {
    let methods = except.args.join("|").to_ascii_uppercase().replace("GET", "GET|HEAD");
    let test = IfTest::Matches(Pattern::new(&format!("^(?:{methods})$"), false, &except.at)?);
    Ok(IfCondition { subject: Template::input(NginxInput::Method), test, wanted: true })
}

/// The `error_page` that hands this status to a path or a name, and that target.
pub fn error_page<'a>(settings: &Settings<'a>, status: u16) -> Option<(&'a Directive, &'a str)> {
    let page = settings.all("error_page").iter().find_map(|&line| {
        let (target, codes) = line.args.split_last()?;
        codes.contains(&status.to_string()).then_some((line, target.as_str()))
    });
    page.filter(|(_, target)| !is_url(target))
}

pub fn is_url(target: &str) -> bool {
    ["http://", "https://", "$scheme"].iter().any(|start| target.starts_with(start))
}

/// The path of a target, and its query if it has one.
pub fn split_query(target: &str) -> (&str, Option<&str>) {
    let splits = ["?", "$is_args"].into_iter().filter_map(|mark| target.split_once(mark));
    let first = splits.min_by_key(|(path, _)| path.len());
    first.map_or((target, None), |(path, query)| (path, Some(query)))
}
