//! What was wrong with the input, where, and the cure.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::printable;

/// Why ratesim could not go on. Its `Display` shows the place, the offending text and the cure.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
struct Details {
    kind: ErrorKind,
    setting: Option<String>,
    message: String,
    place: Option<Place>,
    help: Option<String>,
    /// Further errors that were found in the same input.
    others: Vec<Error>,
}

/// The class of an [`Error`], for programs that react to some errors and not to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, log or configuration is wrong or ambiguous.
    Invalid,
    /// A file, stream or process could not be read or written.
    Io,
    /// The input or the run is past one of the stated limits.
    TooLarge,
    /// The input is valid, but could change a decision in a way that is not modelled.
    Unsupported,
    /// The caller cancelled the run.
    Cancelled,
}

/// One line of a file or argument, with the part of it to point at.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    origin: String,
    /// Whether `origin` names an argument, and not a file.
    is_argument: bool,
    line: usize,
    /// Of the whole source, where it is known.
    bytes: Option<Range<usize>>,
    text: String,
    marked: Range<usize>,
}

impl Place {
    const SHOWN_AROUND_MARK: usize = 200;

    /// A whole line, counted from 1.
    pub fn line(origin: impl fmt::Display, line: usize, text: &str) -> Self {
        Self { line, bytes: None, ..Self::within(origin, text, 0..text.len()) }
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
            is_argument: false,
            bytes: Some(bytes),
            line: before.matches('\n').count() + 1,
            marked: lead.len()..lead.len() + marked.len(),
            text: lead + &marked + &after,
        }
    }

    /// The same place in an argument that was given to a function or on the command line.
    pub fn in_argument(self) -> Self {
        Self { is_argument: true, ..self }
    }
}

impl Error {
    /// An error of the kind [`ErrorKind::Invalid`].
    pub fn new(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Invalid, message)
    }

    /// An error of any kind.
    pub fn of(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let (message, others) = (message.to_string(), Vec::new());
        Self(Box::new(Details { kind, setting: None, message, place: None, help: None, others }))
    }

    /// Keeps a place that is already known, since the innermost is the most exact.
    pub(crate) fn at(mut self, place: Place) -> Self {
        self.0.place.get_or_insert(place);
        self
    }

    /// Notes that the fault lies under this key of a scenario's table.
    pub(crate) fn under(mut self, key: &str) -> Self {
        let path = self.0.setting.take().map_or(key.to_owned(), |inner| format!("{key}.{inner}"));
        self.0.setting = Some(path);
        self
    }

    /// Sets the cure. It names a setting as a scenario does, as in `` `time_unit = "ms"` ``.
    pub fn help(mut self, cure: impl fmt::Display) -> Self {
        self.0.help = Some(cure.to_string());
        self
    }

    /// This error and then another, so that one run reports both.
    pub(crate) fn and(mut self, mut other: Self) -> Self {
        let rest = std::mem::take(&mut other.0.others);
        for error in [other].into_iter().chain(rest) {
            let is_same = |known: &Self| {
                (&known.0.message, &known.0.place) == (&error.0.message, &error.0.place)
            };
            if !is_same(&self) && !self.0.others.iter().any(is_same) {
                self.0.others.push(error);
            }
        }
        self
    }

    /// The same place and cure, with another message.
    pub(crate) fn reworded(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    /// Further errors in the same input. `Display` shows them after this one.
    pub fn others(&self) -> &[Self] {
        &self.0.others
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong, without the place or the cure.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it, where that is known.
    pub fn cure(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The end of the dotted path of the setting at fault, such as `retry.attempts`.
    pub fn setting(&self) -> Option<&str> {
        self.0.setting.as_deref()
    }

    /// The name of the file or argument at fault, where there is one.
    pub fn source_name(&self) -> Option<&str> {
        self.0.place.as_ref().map(|place| place.origin.as_str())
    }

    /// The line at fault, counted from 1, where there is one.
    pub fn line(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.line)
    }

    /// The bytes at fault, in the text of a scenario, configuration or argument.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.place.as_ref()?.bytes.clone()
    }

    /// The same error in a front end's own words: `sentence` respells the message and the cure,
    /// and `argument` gives another name to the argument at fault.
    pub fn respelled(
        mut self,
        sentence: impl Fn(&str) -> Cow<'_, str>,
        argument: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let Details { message, help, place, others, .. } = &mut *self.0;
        let of_others = others.iter_mut().flat_map(|other| {
            let Details { message, help, .. } = &mut *other.0;
            [message].into_iter().chain(help)
        });
        for text in [message].into_iter().chain(help).chain(of_others) {
            *text = sentence(text).into_owned();
        }
        if let Some(place) = place.as_mut().filter(|place| place.is_argument)
            && let Some(name) = argument(&place.origin)
        {
            place.origin = name;
        }
        self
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
        out.write_str(&Renderer::plain().render(&[report]))?;
        self.0.others.iter().try_for_each(|other| write!(out, "\n\n{other}"))
    }
}

impl std::error::Error for Error {}
