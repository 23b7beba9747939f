//! The way that a request takes through one `server` block.

use super::content::Onward;
use super::limit_lines::ZoneKind;
use super::limits::BlockLimits;
use super::location::{self, Location, Matcher, SERVER};
use super::request::{NginxRequest, ServerFacts};
use super::script::{Redirect, ScriptEnding, ScriptRun};
use super::static_files::StaticFiles;

/// nginx answers 500 after this many.
const MAX_PATH_CHANGES: usize = 10;

/// A `server` block with only what can change a decision, so that equal servers decide alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub facts: ServerFacts,
    pub locations: Vec<Location>,
    /// Whether a key can change on the way to the location that counts it.
    pub keys_follow_route: bool,
}

/// How far one request has come.
struct Progress {
    at: usize,
    is_internal: bool,
    is_diverted: bool,
    changes: usize,
}

impl Server {
    /// The limits that the request meets, or `None` if it is answered before any location serves
    /// it. `on_count` is shown the request as each of the two limiters sees it.
    pub fn limits_met<'a>(
        &'a self,
        request: &mut NginxRequest<'a>,
        files: &StaticFiles,
        mut on_count: impl FnMut(ZoneKind, &NginxRequest),
    ) -> Option<BlockLimits> {
        let mut progress =
            Progress { at: SERVER, is_internal: false, is_diverted: false, changes: 0 };
        let mut met = None;
        while let Some(found) = self.settle(&mut progress, request, files) {
            let (location, met) = (&self.locations[found], met.get_or_insert(BlockLimits::NONE));
            for kind in ZoneKind::ALL {
                if !met.has(kind)
                    && location.limits.has(kind)
                    && location.content.as_ref().is_none_or(|content| content.counts(kind, request))
                {
                    met.connections_first |= met.has(ZoneKind::Connections);
                    met.groups[kind as usize] = location.limits.groups[kind as usize];
                    on_count(kind, request);
                }
            }
            let moved = match location.content.as_ref().and_then(|own| own.onward(request, files)) {
                Some(Onward::Redirect(target)) => self.follow(target, &mut progress, request),
                Some(Onward::ErrorPage(target)) => self.divert(target, &mut progress, request),
                None => None,
            };
            if moved.is_none() {
                break;
            }
        }
        met
    }

    /// Whether the server's own steps let the request on to its locations.
    pub fn passes_own_level<'a>(
        &'a self,
        request: &mut NginxRequest<'a>,
        files: &StaticFiles,
    ) -> bool {
        *ScriptRun::run(&self.locations[SERVER].steps, None, request, files) != ScriptEnding::Answer
    }

    /// Runs scripts and looks up locations until the request stays in one, or is answered.
    fn settle<'a>(
        &'a self,
        progress: &mut Progress,
        request: &mut NginxRequest<'a>,
        files: &StaticFiles,
    ) -> Option<usize> {
        while progress.changes <= MAX_PATH_CHANGES {
            let location = &self.locations[progress.at];
            let steps = match &location.outside_steps {
                Some(steps) if !progress.is_internal => steps,
                _ => &location.steps,
            };
            let pattern =
                if let Matcher::Pattern(own) = &location.matcher { Some(own) } else { None };
            let ending = ScriptRun::run(steps, pattern, request, files);
            progress.is_internal |= !matches!(ending, ScriptEnding::Stay);
            progress.changes += usize::from(progress.at != SERVER);
            match ending {
                ScriptEnding::Answer => return None,
                ScriptEnding::Divert(target) => self.divert(target, progress, request)?,
                ScriptEnding::Stay if progress.at != SERVER => return Some(progress.at),
                ScriptEnding::Stay | ScriptEnding::Relocate => {
                    progress.at = location::find(&self.locations, &request.uri)?;
                    if progress.at == SERVER {
                        progress.changes += 1;
                        return Some(SERVER);
                    }
                }
            }
        }
        None
    }

    /// Sends the request to an error page, which nginx does only once.
    fn divert(
        &self,
        target: &Redirect,
        progress: &mut Progress,
        request: &mut NginxRequest,
    ) -> Option<()> {
        if std::mem::replace(&mut progress.is_diverted, true) {
            return None;
        }
        self.follow(target, progress, request)?;
        request.is_for_error_page |= progress.at == SERVER;
        Some(())
    }

    fn follow(
        &self,
        target: &Redirect,
        progress: &mut Progress,
        request: &mut NginxRequest,
    ) -> Option<()> {
        progress.is_internal = true;
        progress.at = match target.apply(request, &[]) {
            Some(name) => location::find_named(&self.locations, &name)?,
            None if request.uri.starts_with(b"/") => SERVER,
            None => return None,
        };
        Some(())
    }
}
