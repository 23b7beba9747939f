//! A plot's frame: its title, subtitle and legend, laid out for any width.

use plotters::style::RGBColor;

use super::canvas::{Canvas, Symbol, Xy};
use super::text::Font;

/// The width of a plot's own file, and of one on a desktop's page.
pub const WIDE: f64 = 920.0;
/// The width of a plot on a phone.
pub const NARROW: f64 = 360.0;

const SYMBOL_ROOM: f64 = 24.0;

/// A finished picture.
#[derive(Clone, Debug)]
pub struct Plot {
    /// The stem of its files.
    pub name: &'static str,
    pub title: String,
    pub svg: String,
    /// Where each attempt is drawn, in the plot that has them.
    pub marks: Vec<Mark>,
}

/// The place of one attempt in a plot.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    /// As shares of the width and the height.
    pub at: Xy,
    pub policy: usize,
    /// A position among the policy's records in the trace.
    pub record: usize,
}

/// One symbol of a legend, and what it stands for.
pub struct LegendEntry(pub Symbol, pub RGBColor, pub String);

impl LegendEntry {
    pub fn new(symbol: Symbol, colour: RGBColor, label: &str) -> Self {
        Self(symbol, colour, label.to_owned())
    }
}

/// What stands above a plot's panels.
pub struct Figure {
    pub name: &'static str,
    pub width: f64,
    pub title: String,
    pub subtitle: String,
    pub legend: Vec<LegendEntry>,
}

pub fn is_narrow(width: f64) -> bool {
    width < 640.0
}

/// The blank space on either side of a plot.
pub fn margin(width: f64) -> f64 {
    if is_narrow(width) { 6.0 } else { 20.0 }
}

impl Figure {
    /// Each entry's place and lines, and the y below the last.
    fn legend_places(&self, top: f64) -> (Vec<(Xy, Vec<String>)>, f64) {
        let (left, right) = (margin(self.width), self.width - margin(self.width));
        let (mut x, mut y, mut bottom) = (left, top, top);
        let places = self.legend.iter().map(|LegendEntry(.., label)| {
            let lines = Font::LABEL.name_lines(label, right - left - SYMBOL_ROOM);
            let width = SYMBOL_ROOM + Font::LABEL.width(label);
            if x + width > right {
                (x, y) = (left, bottom);
            }
            bottom = bottom.max(y + 5.0 + lines.len() as f64 * Font::LABEL.line_height());
            let place = (x, y);
            x += width + 20.0;
            (place, lines)
        });
        (places.collect(), bottom)
    }

    /// `draw` is given the y at which its `height` starts.
    pub fn draw(self, height: f64, draw: impl FnOnce(&Canvas, f64)) -> Plot {
        let (left, room) = (margin(self.width), self.width - 2.0 * margin(self.width));
        let title = Font::TITLE.name_lines(&self.title, room);
        let subtitle = Font::LEFT.lines(&self.subtitle, room);
        let under_title = 16.0 + title.len() as f64 * Font::TITLE.line_height();
        let under_subtitle = under_title + 8.0 + subtitle.len() as f64 * Font::LEFT.line_height();
        let (places, top) = self.legend_places(under_subtitle);
        let svg = Canvas::to_svg(self.width, (top + height).ceil(), |canvas| {
            canvas.paragraph(&title, (left, 12.0), Font::TITLE);
            canvas.paragraph(&subtitle, (left, under_title), Font::LEFT);
            for (LegendEntry(symbol, colour, _), ((x, y), lines)) in self.legend.iter().zip(places)
            {
                canvas.symbol(*symbol, (x + 9.0, y + 8.5), 5.0, *colour);
                canvas.paragraph(&lines, (x + SYMBOL_ROOM, y), Font::LABEL);
            }
            draw(canvas, top);
        });
        Plot { name: self.name, title: self.title, svg, marks: Vec::new() }
    }
}
