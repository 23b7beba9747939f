//! How wide text is, and how it is broken into lines.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;
use unicode_width::UnicodeWidthChar;

use super::palette::{INK, SOFT};
use crate::model::Seed;

/// A name that needs more lines than this loses its middle.
const MAX_NAME_LINES: usize = 4;

/// The size, colour, weight and alignment of text.
#[derive(Clone, Copy)]
pub struct Font {
    pub size: f64,
    pub colour: RGBColor,
    pub bold: bool,
    pub anchor: HPos,
}

impl Font {
    pub const LEFT: Self = Self { size: 12.5, colour: SOFT, bold: false, anchor: HPos::Left };
    pub const MIDDLE: Self = Self { anchor: HPos::Center, ..Self::LEFT };
    pub const RIGHT: Self = Self { anchor: HPos::Right, ..Self::LEFT };
    pub const LABEL: Self = Self { colour: INK, ..Self::LEFT };
    pub const HEADING: Self = Self { size: 14.0, bold: true, ..Self::LABEL };
    pub const TITLE: Self = Self { size: 17.0, ..Self::HEADING };

    pub fn line_height(self) -> f64 {
        (self.size * 1.35).round()
    }

    fn letter_width(self, letter: char) -> f64 {
        let ems = match letter {
            'i' | 'j' | 'l' | 'f' | 't' | 'r' | 'I' | ' ' | '.' | ',' | ':' | '-' | '/' | '('
            | ')' => 0.39,
            'm' | 'w' | 'M' | 'W' | '%' | '@' => 1.0,
            'A'..='Z' | '=' | '+' | '<' | '>' => 0.8,
            _ => 0.64 * letter.width().unwrap_or(1) as f64,
        };
        ems * self.size * if self.bold { 1.12 } else { 1.0 }
    }

    /// A slight overestimate, since a browser may pick either font.
    pub fn width(self, text: &str) -> f64 {
        text.chars().map(|letter| self.letter_width(letter)).sum()
    }

    /// Breaks text at spaces, and inside a word only when it is wider than a whole line.
    pub fn lines(self, text: &str, room: f64) -> Vec<String> {
        let (mut lines, mut used) = (Vec::<String>::new(), f64::INFINITY);
        for word in text.split_inclusive(' ') {
            let mut starts_line = used + self.width(word.trim_end()) > room;
            for letter in word.chars() {
                let width = self.letter_width(letter);
                if std::mem::take(&mut starts_line) || used + width > room && letter != ' ' {
                    lines.push(String::new());
                    used = 0.0;
                }
                lines.last_mut().expect("the first letter starts a line").push(letter);
                used += width;
            }
        }
        lines.iter().map(|line| line.trim_end().to_owned()).collect()
    }

    /// The lines of a user's name for something. A very long one loses its middle, and gains a
    /// hash so that two such names still differ.
    pub fn name_lines(self, name: &str, room: f64) -> Vec<String> {
        let mut lines = self.lines(name, room);
        if lines.len() > MAX_NAME_LINES {
            let gap = format!("… #{:04x} …", Seed(0).named(name).0 as u16);
            lines.splice(MAX_NAME_LINES - 2..lines.len() - 1, [gap]);
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_fit_and_keep_every_number_whole() {
        let text = "token-bucket 1,234,567/min burst=20000 key=account";
        let lines = Font::LEFT.lines(text, 150.0);
        assert_eq!(lines.join(" "), text);
        assert!(lines.len() > 1 && lines.iter().all(|line| Font::LEFT.width(line) <= 150.0));
    }

    #[test]
    fn shortened_names_stay_distinct() {
        let [one, other] = ["1", "2"].map(|middle| {
            Font::LEFT.name_lines(&["x".repeat(300), "y".repeat(300)].join(middle), 200.0)
        });
        assert_eq!(one.len(), MAX_NAME_LINES);
        assert_ne!(one, other);
    }
}
