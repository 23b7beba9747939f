//! Where `try_files`, `index` and `error_page` send a request that a location is about to serve.
//!
//! nginx asks each of its two limiters once for a request. One that has not counted the request in
//! this location is asked again in the next.

use super::limit_lines::ZoneKind;
use super::request::NginxRequest;
use super::script::Redirect;
use super::static_files::StaticFiles;
use super::value::Template;
use crate::model::Field;

/// How a location serves a request, as far as that can lead to another limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ContentPhase {
    /// By kind, the keys of the location's own zones, if they can all be empty.
    pub keys: [Option<Vec<Template>>; 2],
    pub try_files: Option<TryFiles>,
    /// Where a request for a folder goes.
    pub index: Option<Redirect>,
    /// The `error_page` for a path that is no file, if it hides the 404 from the log.
    pub not_found: Option<Redirect>,
    /// The `error_page` for each status that the log would show.
    pub error_pages: Vec<(String, Redirect)>,
}

/// A `try_files` line.
#[derive(Clone, Debug, PartialEq)]
pub struct TryFiles {
    pub candidates: Vec<(Template, CandidateKind)>,
    /// `None` for a status, as in `=404`.
    pub fallback: Option<Redirect>,
}

/// What must be on disk for `try_files` to stop at a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CandidateKind {
    File,
    Folder,
    /// A fixed path that is the last resort, and so is taken to be there.
    Present,
}

/// The next step of a request that a location does not answer itself.
pub enum Onward<'a> {
    Redirect(&'a Redirect),
    ErrorPage(&'a Redirect),
}

impl ContentPhase {
    /// Whether the location's zones of this kind count the request.
    pub fn counts(&self, kind: ZoneKind, request: &NginxRequest) -> bool {
        let has_value = |key: &Template| !key.value(request, &[]).is_empty();
        self.keys[kind as usize].as_ref().is_none_or(|keys| keys.iter().any(has_value))
    }

    pub fn onward(&self, request: &mut NginxRequest, files: &StaticFiles) -> Option<Onward<'_>> {
        let mut is_missing = !files.is_file(&request.uri, &request.uri);
        if let Some(TryFiles { candidates, fallback }) = &self.try_files {
            let found = candidates.iter().find_map(|(candidate, kind)| {
                let path = candidate.value(request, &[]);
                let is_there = match kind {
                    CandidateKind::File => files.is_file(&path, &request.uri),
                    CandidateKind::Folder => StaticFiles::is_folder(&path),
                    CandidateKind::Present => true,
                };
                is_there.then(|| path.into_owned())
            });
            is_missing = found.is_none();
            match (found, fallback) {
                (Some(path), _) => request.uri = path.into(),
                (None, Some(fallback)) => return Some(Onward::Redirect(fallback)),
                (None, None) => return self.error_page(request, is_missing),
            }
        }
        match &self.index {
            Some(index)
                if request.uri.ends_with(b"/")
                    && (self.not_found.is_none() || StaticFiles::is_folder(&request.uri)) =>
            {
                Some(Onward::Redirect(index))
            }
            _ => self.error_page(request, is_missing),
        }
    }

    fn error_page(&self, request: &NginxRequest, is_missing: bool) -> Option<Onward<'_>> {
        if is_missing && let Some(page) = &self.not_found {
            return Some(Onward::ErrorPage(page));
        }
        let logged = request.sent.get(&Field::Status)?;
        let (_, page) = self.error_pages.iter().find(|(status, _)| status == logged)?;
        Some(Onward::ErrorPage(page))
    }
}
