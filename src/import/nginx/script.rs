//! Runs `return`, `rewrite`, `set`, `break` and `if`, which come before any limit.

use super::input::NginxInput;
use super::request::NginxRequest;
use super::static_files::StaticFiles;
use super::value::Template;
use crate::import::pattern::{Captures, Pattern};

/// The longest path or variable. The bound stops values that keep doubling.
const MAX_BYTES: usize = u16::MAX as usize;

/// One directive of nginx's rewrite module.
#[derive(Clone, Debug, PartialEq)]
pub enum RewriteStep {
    End(ScriptEnding),
    If(IfCondition, Vec<RewriteStep>),
    Set(String, Template),
    Rewrite { pattern: Pattern, target: Redirect, then: Option<ScriptEnding> },
}

/// Where a request goes once a block's steps have run.
#[derive(Clone, Debug, PartialEq)]
pub enum ScriptEnding {
    /// The request meets the limits of the location that it is in.
    Stay,
    /// The path has changed, so its location is looked up again.
    Relocate,
    Answer,
    /// An answer that `error_page` hands to a path or to an `@name`.
    Divert(Redirect),
}

/// The new path of a request, or the `@name` of a location.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Redirect {
    pub path: Template,
    /// `None` keeps the query as it is.
    pub query: Option<Template>,
}

impl Redirect {
    /// Changes the request, unless the target is a name, which is then returned.
    pub fn apply(&self, request: &mut NginxRequest, captures: &[Vec<u8>]) -> Option<Vec<u8>> {
        let path = self.path.value(request, captures).into_owned();
        if path.starts_with(b"@") {
            return Some(path);
        }
        if let Some(query) = &self.query {
            let mut query = query.value(request, captures).into_owned();
            query.truncate(MAX_BYTES);
            request.query = Some(String::from_utf8_lossy(&query).trim_matches('&').to_owned());
        }
        request.uri = path.into();
        None
    }
}

/// The condition of an `if`.
#[derive(Clone, Debug, PartialEq)]
pub struct IfCondition {
    pub subject: Template,
    pub test: IfTest,
    pub wanted: bool,
}

/// What an `if` asks of its subject.
#[derive(Clone, Debug, PartialEq)]
pub enum IfTest {
    IsSet,
    Equals(Template),
    Matches(Pattern),
    Exists { as_file: bool, as_folder: bool },
}

impl IfCondition {
    pub fn holds(&self, request: &NginxRequest, files: &StaticFiles) -> bool {
        let subject = self.subject.value(request, &[]);
        self.wanted
            == match &self.test {
                IfTest::IsSet => !matches!(subject[..], [] | [b'0']),
                IfTest::Equals(other) => subject == other.value(request, &[]),
                IfTest::Matches(pattern) => pattern.matches(&subject),
                IfTest::Exists { as_file, as_folder } => {
                    *as_file && files.is_file(&subject, &request.uri)
                        || *as_folder && StaticFiles::is_folder(&subject)
                }
            }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &NginxInput> {
        let other = if let IfTest::Equals(other) = &self.test { Some(&other.inputs) } else { None };
        self.subject.inputs.iter().chain(other.into_iter().flatten())
    }

    fn captures(&self, request: &NginxRequest) -> Option<Captures> {
        let IfTest::Matches(pattern) = &self.test else { return None };
        pattern.captures(&self.subject.value(request, &[]))
    }
}

/// Runs one block's steps for one request.
pub struct ScriptRun<'r, 'a> {
    request: &'r mut NginxRequest<'a>,
    files: &'r StaticFiles,
    /// The ending if no step gives one.
    otherwise: &'a ScriptEnding,
}

impl<'a> ScriptRun<'_, 'a> {
    /// `pattern` is that of the location, whose groups the steps may use.
    pub fn run(
        steps: &'a [RewriteStep],
        pattern: Option<&Pattern>,
        request: &mut NginxRequest<'a>,
        files: &StaticFiles,
    ) -> &'a ScriptEnding {
        if steps.is_empty() {
            return &ScriptEnding::Stay;
        }
        let captures = pattern.and_then(|pattern| pattern.captures(&request.uri));
        let mut run = ScriptRun { request, files, otherwise: &ScriptEnding::Stay };
        run.until_end(steps, &captures.unwrap_or_default()).unwrap_or(run.otherwise)
    }

    fn until_end(
        &mut self,
        steps: &'a [RewriteStep],
        groups: &[Vec<u8>],
    ) -> Option<&'a ScriptEnding> {
        steps.iter().find_map(|step| match step {
            RewriteStep::End(ending) => Some(ending),
            RewriteStep::If(condition, steps) if condition.holds(self.request, self.files) => {
                let own = condition.captures(self.request);
                self.until_end(steps, own.as_deref().unwrap_or(groups))
            }
            RewriteStep::If(..) => None,
            RewriteStep::Set(name, value) => {
                let mut value = value.value(self.request, groups).into_owned();
                value.truncate(MAX_BYTES);
                self.request.assigned.push((name, value));
                None
            }
            RewriteStep::Rewrite { pattern, target, then } => {
                let captures = pattern.captures(&self.request.uri)?;
                target.apply(self.request, &captures);
                // nginx answers 500 to an empty path.
                if !(1..=MAX_BYTES).contains(&self.request.uri.len()) {
                    return Some(&ScriptEnding::Answer);
                }
                self.otherwise = &ScriptEnding::Relocate;
                then.as_ref()
            }
        })
    }
}

/// Drops each `set` of a variable that nothing reads, and each `if` that is then empty.
pub fn drop_unread(steps: &mut Vec<RewriteStep>, is_read: &impl Fn(&str) -> bool) {
    steps.retain_mut(|step| match step {
        RewriteStep::Set(name, _) => is_read(name),
        RewriteStep::If(_, steps) => {
            drop_unread(steps, is_read);
            !steps.is_empty()
        }
        _ => true,
    });
}
