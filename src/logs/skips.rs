//! Counts the lines that gave no request.

use super::lines::Line;
use super::redact;

pub const SKIPS_SHOWN: usize = 3;

/// One unreadable line.
#[derive(Clone, Debug)]
pub struct Skip {
    pub line: u64,
    /// Without credentials.
    pub text: String,
    pub why: String,
}

/// The lines of a block or a file that gave no request.
#[derive(Clone, Debug, Default)]
pub struct Skips {
    pub unreadable: u64,
    /// The first few of the unreadable.
    pub first: Vec<Skip>,
    /// Lines that are not a client's request.
    pub ignored: u64,
}

impl Skips {
    pub fn add(&mut self, line: Line, why: &str) {
        self.unreadable += line.text.trim_ascii().split(|byte| *byte == b'\n').count() as u64;
        if self.first.len() < SKIPS_SHOWN {
            let text = redact::line(line.text);
            self.first.push(Skip { line: line.number, text, why: why.to_owned() });
        }
    }

    /// Adds those of a block that starts after this many lines.
    pub fn absorb(&mut self, other: Self, lines_before: u64) {
        self.unreadable += other.unreadable;
        self.ignored += other.ignored;
        let moved = |skip: Skip| Skip { line: lines_before + skip.line, ..skip };
        self.first.extend(other.first.into_iter().map(moved));
        self.first.sort_by_key(|skip| skip.line);
        self.first.truncate(SKIPS_SHOWN);
    }
}
