//! What was wrong with the input, where, and the cure.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::printable;

/// Bad input. Its `Display` shows the place, the offending text and the cure.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
struct Details {
    message: String,
    place: Option<Place>,
    help: Option<String>,
}

/// One line of a file or flag, with the part of it to point at.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    origin: String,
    line: usize,
    text: String,
    marked: Range<usize>,
}

impl Place {
    const SHOWN_AROUND_MARK: usize = 200;

    /// A whole line, counted from 1.
    pub fn line(origin: impl fmt::Display, line: usize, text: &str) -> Self {
        Self { line, ..Self::within(origin, text, 0..text.len()) }
    }

    /// The line of `source` on which these bytes start.
    pub fn within(origin: impl fmt::Display, source: &str, bytes: Range<usize>) -> Self {
        let (before, rest) = source.split_at(source.floor_char_boundary(bytes.start));
        let rest = rest.lines().next().unwrap_or_default();
        let rest = &rest[..rest.floor_char_boundary(2 * Self::SHOWN_AROUND_MARK)];
        let (marked, after) = rest.split_at(rest.floor_char_boundary(bytes.len()));
        let lead = before.rsplit('\n').next().unwrap_or_default();
        let lead =
            &lead[lead.ceil_char_boundary(lead.len().saturating_sub(Self::SHOWN_AROUND_MARK))..];
        let [lead, marked, after] =
            [lead, marked, after].map(|part| printable(&part.replace('\t', " ")).into_owned());
        Self {
            origin: printable(&origin.to_string()).into_owned(),
            line: before.matches('\n').count() + 1,
            marked: lead.len()..lead.len() + marked.len(),
            text: lead + &marked + &after,
        }
    }
}

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Details { message: message.to_string(), place: None, help: None }))
    }

    /// Keeps a place that is already known, since the innermost is the most exact.
    pub(crate) fn at(mut self, place: Place) -> Self {
        self.0.place.get_or_insert(place);
        self
    }

    pub(crate) fn help(mut self, cure: impl fmt::Display) -> Self {
        self.0.help = Some(cure.to_string());
        self
    }

    /// The line at fault, counted from 1, where there is one.
    pub fn line(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.line)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let harmless = |text: &str| text.lines().map(printable).collect::<Vec<_>>().join("\n");
        let mut report = Group::with_title(Level::ERROR.primary_title(harmless(&self.0.message)));
        if let Some(place) = &self.0.place {
            let snippet = Snippet::source(&place.text).path(&place.origin).line_start(place.line);
            report = report
                .element(snippet.annotation(AnnotationKind::Primary.span(place.marked.clone())));
        }
        if let Some(help) = &self.0.help {
            report = report.element(Level::HELP.message(harmless(help)));
        }
        out.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for Error {}
