//! Shapes and text at places on a page.

use plotters::coord::Shift;
use plotters::element::{Circle, DashedPathElement, PathElement, Polygon, Rectangle};
use plotters::prelude::{DrawingArea, IntoDrawingArea, SVGBackend};
use plotters::style::text_anchor::{Pos, VPos};
use plotters::style::{Color, FontDesc, FontFamily, FontStyle, RGBColor};

use super::palette::PAPER;
use super::text::Font;
use crate::model::{left_to_right, printable};

/// plotters rounds points to whole units, so it draws on a larger canvas.
const FINE: f64 = 8.0;
/// plotters divides every font size by this.
const FONT_SCALE: f64 = 1.24;
const FONTS: &str = "DejaVu Sans, Verdana, sans-serif";

/// A point: on the canvas, or in a panel's own values.
pub type Xy = (f64, f64);

/// The shape of a mark, or of a legend's sample.
#[derive(Clone, Copy, PartialEq)]
pub enum Symbol {
    Dot,
    Ring,
    Cross,
    Triangle,
    Square,
    Diamond,
    Area,
    Line,
    Dashes,
}

impl Symbol {
    pub fn of_series(index: usize) -> Self {
        [Self::Dot, Self::Square, Self::Triangle, Self::Diamond, Self::Ring][index % 5]
    }
}

/// An SVG picture that is being drawn.
pub struct Canvas<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
    pub width: f64,
    pub height: f64,
}

fn fine((x, y): Xy) -> (i32, i32) {
    ((x * FINE).round() as i32, (y * FINE).round() as i32)
}

fn path(points: impl IntoIterator<Item = Xy>) -> Vec<(i32, i32)> {
    let mut path: Vec<_> = points.into_iter().map(fine).collect();
    path.dedup();
    let is_between = |at: usize| {
        let [(x0, y0), (x1, y1), (x2, y2)] = [path[at - 1], path[at], path[at + 1]];
        y0 == y1 && y1 == y2 && (x0 < x1) == (x1 < x2)
    };
    let corners = (0..path.len()).filter(|&at| at == 0 || at + 1 == path.len() || !is_between(at));
    corners.map(|at| path[at]).collect()
}

const IN_MEMORY: &str = "drawing into a string cannot fail";

impl Canvas<'_> {
    pub fn to_svg(width: f64, height: f64, draw: impl FnOnce(&Canvas)) -> String {
        let mut svg = String::new();
        {
            let (across, down) = fine((width, height));
            let backend = SVGBackend::with_string(&mut svg, (across as u32, down as u32));
            let canvas = Canvas { area: backend.into_drawing_area(), width, height };
            canvas.rectangle((0.0, 0.0), (width, height), PAPER);
            draw(&canvas);
        }
        let size = |scale: f64| format!(r#"width="{}" height="{}""#, width * scale, height * scale);
        svg.replacen(&size(FINE), &size(1.0), 1)
    }

    /// Draws lines downwards from `top`, and gives the y below the last.
    pub fn paragraph(&self, lines: &[String], (x, top): Xy, font: Font) -> f64 {
        lines.iter().fold(top, |top, line| {
            self.text(line, (x, top + font.line_height() / 2.0), font);
            top + font.line_height()
        })
    }

    pub fn text(&self, text: &str, at: Xy, font: Font) {
        let face = FontDesc::new(
            FontFamily::Name(FONTS),
            font.size * FINE * FONT_SCALE,
            if font.bold { FontStyle::Bold } else { FontStyle::Normal },
        );
        let style = face.color(&font.colour).pos(Pos::new(font.anchor, VPos::Center));
        self.area.draw_text(&left_to_right(&printable(text)), &style, fine(at)).expect(IN_MEMORY);
    }

    pub fn line(&self, points: impl IntoIterator<Item = Xy>, colour: RGBColor, width: f64) {
        self.area
            .draw(&PathElement::new(path(points), colour.stroke_width((width * FINE) as u32)))
            .expect(IN_MEMORY);
    }

    pub fn dashes(&self, from: Xy, to: Xy, colour: RGBColor) {
        self.area
            .draw(&DashedPathElement::new(
                path([from, to]),
                6.0 * FINE,
                4.0 * FINE,
                colour.stroke_width((1.5 * FINE) as u32),
            ))
            .expect(IN_MEMORY);
    }

    pub fn polygon(&self, points: impl IntoIterator<Item = Xy>, colour: impl Color) {
        self.area.draw(&Polygon::new(path(points), colour.filled())).expect(IN_MEMORY);
    }

    pub fn rectangle(&self, corner: Xy, opposite: Xy, colour: impl Color) {
        self.area
            .draw(&Rectangle::new([fine(corner), fine(opposite)], colour.filled()))
            .expect(IN_MEMORY);
    }

    pub fn symbol(&self, symbol: Symbol, (x, y): Xy, radius: f64, colour: RGBColor) {
        let around = |corners: &[Xy]| {
            corners
                .iter()
                .map(|(right, down)| (x + right * radius, y + down * radius))
                .collect::<Vec<_>>()
        };
        let circle = |radius: f64, style| {
            self.area
                .draw(&Circle::new(fine((x, y)), (radius * FINE) as i32, style))
                .expect(IN_MEMORY)
        };
        match symbol {
            Symbol::Dot => circle(radius, colour.filled()),
            Symbol::Ring => {
                circle(radius - 0.5, colour.stroke_width((radius * 0.35 * FINE) as u32))
            }
            Symbol::Cross => [-0.85, 0.85].into_iter().for_each(|up| {
                self.line(around(&[(-0.85, up), (0.85, -up)]), colour, (radius * 0.45).max(1.0))
            }),
            Symbol::Triangle => {
                self.polygon(around(&[(-1.1, 0.9), (0.0, -1.1), (1.1, 0.9)]), colour)
            }
            Symbol::Square => {
                self.polygon(around(&[(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)]), colour)
            }
            Symbol::Diamond => {
                self.polygon(around(&[(-1.2, 0.0), (0.0, -1.2), (1.2, 0.0), (0.0, 1.2)]), colour)
            }
            Symbol::Area => self.rectangle((x - 9.0, y - 6.0), (x + 9.0, y + 6.0), colour),
            Symbol::Line => self.line([(x - 9.0, y), (x + 9.0, y)], colour, 2.0),
            Symbol::Dashes => self.dashes((x - 8.0, y), (x + 9.0, y), colour),
        }
    }
}
