//! A rectangle with axes, in which values have places.

use plotters::style::RGBColor;

use super::canvas::{Canvas, MARGIN, Pen, WIDTH, Xy};
use super::palette::{FAINT, GRID};
use super::scale::Scale;

/// Room above a panel for its heading, and below it for its labels.
const ABOVE: f64 = 36.0;
const BELOW: f64 = 24.0;
const LEFT_OF: f64 = 56.0;
const RIGHT_OF: f64 = 16.0;
/// Under the last panel, for the name of the x axis.
pub const FOOT: f64 = 28.0;

/// Panels in rows and columns.
#[derive(Clone, Copy)]
pub struct Cells {
    pub columns: usize,
    /// Of each panel's own area.
    pub height: f64,
}

impl Cells {
    pub fn height_for(self, panels: usize) -> f64 {
        panels.div_ceil(self.columns) as f64 * (ABOVE + self.height + BELOW) + FOOT
    }

    pub fn panel<'a, 'c>(
        self,
        canvas: &'a Canvas<'c>,
        top: f64,
        index: usize,
        [x, y]: [&'a Scale; 2],
    ) -> Panel<'a, 'c> {
        let width = (WIDTH - 2.0 * MARGIN) / self.columns as f64;
        let left = MARGIN + (index % self.columns) as f64 * width;
        let top = top + (index / self.columns) as f64 * (ABOVE + self.height + BELOW) + ABOVE;
        Panel {
            canvas,
            left: left + LEFT_OF,
            right: left + width - RIGHT_OF,
            top,
            bottom: top + self.height,
            x,
            y,
        }
    }
}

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

    pub fn heading(&self, name: &str, remark: &str) {
        let (left, y) = (self.left - LEFT_OF, self.top - 19.0);
        let remark = Pen::LEFT.fitted(remark, (self.right - left) * 0.7);
        let name = Pen::HEADING.fitted(name, self.right - left - Pen::LEFT.width(&remark) - 12.0);
        self.canvas.text(&name, (left, y), Pen::HEADING);
        self.canvas.text(&remark, (self.right, y), Pen::RIGHT);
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
                self.canvas.text(
                    &Pen::RIGHT.fitted(label, LEFT_OF + 6.0),
                    (self.left - 8.0, y),
                    Pen::RIGHT,
                );
                free_below = y - 14.0;
            }
        }
        self.canvas.line([(self.left, self.bottom), (self.right, self.bottom)], FAINT, 1.0);
        let mut free_from = 0.0;
        for (tick, label) in &self.x.ticks {
            let label = Pen::MIDDLE.fitted(label, 160.0);
            let (x, half) = (self.at((*tick, self.y.low)).0, Pen::MIDDLE.width(&label) / 2.0);
            if x - half >= free_from && x + half < WIDTH {
                self.canvas.line([(x, self.bottom), (x, self.bottom + 4.0)], FAINT, 1.0);
                self.canvas.text(&label, (x, self.bottom + 14.0), Pen::MIDDLE);
                free_from = x + half + 8.0;
            }
        }
    }

    /// Names the x axis, at the foot of the page.
    pub fn name_x(&self, name: &str) {
        let name = Pen::MIDDLE.fitted(name, self.right - self.left);
        self.canvas.text(
            &name,
            ((self.left + self.right) / 2.0, self.canvas.height - FOOT / 2.0 - 2.0),
            Pen::MIDDLE,
        );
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

    pub fn upright_dashes(&self, x: f64, colour: RGBColor) {
        self.canvas.dashes(self.at((x, self.y.low)), self.at((x, self.y.high)), colour);
    }
}
