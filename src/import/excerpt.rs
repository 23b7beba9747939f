//! Places in a configuration's files, and what is said or changed there.

use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use crate::model::{Error, Place, printable};

/// The text of one configuration file, under the name that messages use for it.
#[derive(Debug)]
pub struct ConfigFile {
    pub name: String,
    pub text: String,
}

/// A run of bytes in a configuration file, such as one directive or one value.
#[derive(Clone, Debug)]
pub struct Excerpt {
    pub file: Arc<ConfigFile>,
    pub bytes: Range<usize>,
}

impl Excerpt {
    pub fn text(&self) -> &str {
        &self.file.text[self.bytes.clone()]
    }

    /// The line on which it starts, counted from 1.
    pub fn line(&self) -> usize {
        self.file.text[..self.bytes.start].matches('\n').count() + 1
    }

    /// `file:line`.
    pub fn position(&self) -> String {
        format!("{}:{}", self.file.name, self.line())
    }

    pub fn error(&self, problem: impl Display, cure: impl Display) -> Error {
        Error::new(problem).at(self.place()).help(cure)
    }

    pub fn place(&self) -> Place {
        Place::within(&self.file.name, &self.file.text, self.bytes.clone())
    }

    pub fn remark(&self, problem: impl Display, cure: impl Display) -> Remark {
        Remark { at: self.clone(), problem: problem.to_string(), cure: cure.to_string() }
    }

    pub fn replaced_by(&self, text: impl Display) -> Edit {
        Edit { at: self.clone(), text: text.to_string() }
    }
}

impl PartialEq for Excerpt {
    fn eq(&self, other: &Self) -> bool {
        self.file.name == other.file.name && self.bytes == other.bytes
    }
}

impl Eq for Excerpt {}

impl Hash for Excerpt {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.bytes.hash(hasher);
    }
}

/// Something that the user should know about one place in a configuration, with what to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remark {
    pub at: Excerpt,
    pub problem: String,
    pub cure: String,
}

impl Remark {
    pub fn error(&self) -> Error {
        self.at.error(&self.problem, &self.cure)
    }
}

impl Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}: {}; {}", self.at.position(), self.problem, self.cure);
        out.write_str(&printable(&text))
    }
}

/// New text for an excerpt. An empty excerpt is a place where the text is inserted.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub at: Excerpt,
    pub text: String,
}
