//! A rectangle with axes, in which values have places.

use plotters::style::RGBColor;

use super::canvas::{Canvas, Xy};
use super::figure::{is_narrow, margin};
use super::palette::{FAINT, GRID};
use super::scale::Scale;
use super::text::Font;

/// Room below a panel for its labels, and beside it for the last of them.
const BELOW: f64 = 24.0;
const RIGHT_OF: f64 = 16.0;

/// Panels in rows and columns, each under a name and a remark.
pub struct PanelGrid {
    pub columns: usize,
    /// Of each panel's own area.
    pub height: f64,
    margin: f64,
    cell_width: f64,
    /// Room for the labels of the y axis.
    left_of: f64,
    /// For each panel, the lines of its name and of its remark.
    headings: Vec<[Vec<String>; 2]>,
    /// Whether remarks go under the names, because some do not fit beside them.
    is_stacked: bool,
    x_name: Vec<String>,
}

impl PanelGrid {
    /// A narrow plot has one column, whatever `columns` says.
    pub fn new(
        width: f64,
        (columns, height): (usize, f64),
        headings: &[(String, String)],
        x_name: &str,
    ) -> Self {
        let columns = if is_narrow(width) { 1 } else { columns };
        let cell_width = (width - 2.0 * margin(width)) / columns as f64;
        let room = cell_width - RIGHT_OF;
        let is_stacked = headings.iter().any(|(name, remark)| {
            Font::HEADING.width(name) + Font::LEFT.width(remark) + 12.0 > room
        });
        let lines = |(name, remark): &(String, String)| {
            [Font::HEADING.name_lines(name, room), Font::LEFT.name_lines(remark, room)]
        };
        Self {
            columns,
            height,
            margin: margin(width),
            cell_width,
            left_of: if is_narrow(width) { 36.0 } else { 56.0 },
            headings: headings.iter().map(lines).collect(),
            is_stacked,
            x_name: Font::MIDDLE.name_lines(x_name, room - 60.0),
        }
    }

    /// Leaves room for every label of this y axis, so that none is cut.
    pub fn beside(mut self, y: &Scale) -> Self {
        let widths = y.ticks.iter().map(|(_, label)| Font::RIGHT.width(label) + 8.0);
        self.left_of = widths.fold(self.left_of, f64::max).min(self.cell_width / 2.0);
        self
    }

    fn heading_height(&self, row: usize) -> f64 {
        let height = |[name, remark]: &[Vec<String>; 2]| {
            let under = if self.is_stacked { remark.len() } else { 0 };
            name.len().max(1) as f64 * Font::HEADING.line_height()
                + under as f64 * Font::LEFT.line_height()
        };
        let headings = self.headings.iter().skip(row * self.columns).take(self.columns);
        18.0 + headings.map(height).fold(0.0, f64::max)
    }

    fn height_of_rows(&self, rows: usize) -> f64 {
        (0..rows).map(|row| self.heading_height(row) + self.height + BELOW).sum()
    }

    pub fn total_height(&self) -> f64 {
        let foot = 10.0 + self.x_name.len() as f64 * Font::MIDDLE.line_height();
        self.height_of_rows(self.headings.len().div_ceil(self.columns)) + foot
    }

    /// Draws a panel's heading, and gives the panel.
    pub fn panel<'a, 'c>(
        &self,
        canvas: &'a Canvas<'c>,
        top: f64,
        index: usize,
        [x, y]: [&'a Scale; 2],
    ) -> Panel<'a, 'c> {
        let (row, column) = (index / self.columns, index % self.columns);
        let edge = self.margin + column as f64 * self.cell_width;
        let (left, right) = (edge + self.left_of, edge + self.cell_width - RIGHT_OF);
        let (above, [name, remark]) = (top + self.height_of_rows(row), &self.headings[index]);
        let under_name = canvas.paragraph(name, (edge, above + 8.0), Font::HEADING);
        if self.is_stacked {
            canvas.paragraph(remark, (edge, under_name), Font::LEFT);
        } else {
            canvas.paragraph(remark, (right, above + 9.0), Font::RIGHT);
        }
        if row == 0 {
            let foot = top + self.height_of_rows(self.headings.len().div_ceil(self.columns));
            canvas.paragraph(&self.x_name, ((left + right) / 2.0, foot + 2.0), Font::MIDDLE);
        }
        let top = above + self.heading_height(row);
        Panel { canvas, left, right, top, bottom: top + self.height, x, y }
    }
}

/// One pair of axes on a canvas.
pub struct Panel<'a, 'c> {
    pub canvas: &'a Canvas<'c>,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
    pub x: &'a Scale,
    pub y: &'a Scale,
}

impl Panel<'_, '_> {
    pub fn at(&self, (x, y): Xy) -> Xy {
        (
            self.left + self.x.share(x) * (self.right - self.left),
            self.bottom - self.y.share(y) * (self.bottom - self.top),
        )
    }

    pub fn grid(&self) {
        for (tick, _) in &self.y.ticks {
            self.canvas.line(
                [self.at((self.x.low, *tick)), self.at((self.x.high, *tick))],
                GRID,
                1.0,
            );
        }
    }

    /// Leaves out any label that would touch the one before it.
    pub fn axes(&self) {
        let mut free_below = f64::INFINITY;
        for (tick, label) in &self.y.ticks {
            let y = self.at((self.x.low, *tick)).1;
            if y <= free_below {
                self.canvas.text(label, (self.left - 8.0, y), Font::RIGHT);
                free_below = y - 14.0;
            }
        }
        self.canvas.line([(self.left, self.bottom), (self.right, self.bottom)], FAINT, 1.0);
        let mut free_from = 0.0;
        for (tick, label) in &self.x.ticks {
            let (x, half) = (self.at((*tick, self.y.low)).0, Font::MIDDLE.width(label) / 2.0);
            if x - half >= free_from && x + half < self.canvas.width {
                self.canvas.line([(x, self.bottom), (x, self.bottom + 4.0)], FAINT, 1.0);
                self.canvas.text(label, (x, self.bottom + 14.0), Font::MIDDLE);
                free_from = x + half + 8.0;
            }
        }
    }

    pub fn line(&self, points: &[Xy], colour: RGBColor, width: f64) {
        self.canvas.line(points.iter().map(|point| self.at(*point)), colour, width);
    }

    /// Fills between the points and the x axis.
    pub fn area(&self, points: &[Xy], colour: RGBColor) {
        let ends =
            [points.last(), points.first()].into_iter().flatten().map(|(x, _)| (*x, self.y.low));
        self.canvas.polygon(points.iter().copied().chain(ends).map(|point| self.at(point)), colour);
    }

    /// Fills the panel's whole height between two values of x.
    pub fn band(&self, from: f64, to: f64, colour: RGBColor) {
        self.canvas.rectangle(self.at((from, self.y.high)), self.at((to, self.y.low)), colour);
    }

    pub fn upright_dashes(&self, x: f64, colour: RGBColor) {
        self.canvas.dashes(self.at((x, self.y.low)), self.at((x, self.y.high)), colour);
    }
}
