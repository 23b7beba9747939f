//! Shapes and text at places on a page.

use plotters::coord::Shift;
use plotters::element::{Circle, DashedPathElement, PathElement, Polygon, Rectangle};
use plotters::prelude::{DrawingArea, IntoDrawingArea, SVGBackend};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color, FontDesc, FontFamily, FontStyle, RGBColor};
use unicode_width::UnicodeWidthChar;

use super::Plot;
use super::palette::{INK, PAPER, SOFT};
use crate::model::printable;

pub const WIDTH: f64 = 920.0;
pub const MARGIN: f64 = 20.0;
/// Under the title and the subtitle.
pub const TOP: f64 = 70.0;
pub const SMALL: f64 = 12.5;
pub const LEGEND_ROW: f64 = 22.0;
/// plotters rounds points to whole units, so it draws on a larger canvas.
const FINE: f64 = 8.0;
/// plotters divides every font size by this.
const FONT_SCALE: f64 = 1.24;
const FONTS: &str = "DejaVu Sans, Verdana, sans-serif";

pub type Xy = (f64, f64);

#[derive(Clone, Copy)]
pub struct Pen {
    pub size: f64,
    pub colour: RGBColor,
    pub bold: bool,
    pub anchor: HPos,
}

impl Pen {
    pub const LEFT: Self = Self { size: SMALL, colour: SOFT, bold: false, anchor: HPos::Left };
    pub const MIDDLE: Self = Self { anchor: HPos::Center, ..Self::LEFT };
    pub const RIGHT: Self = Self { anchor: HPos::Right, ..Self::LEFT };
    pub const HEADING: Self = Self { size: 14.0, colour: INK, bold: true, anchor: HPos::Left };

    /// A slight overestimate, since a browser may pick either font.
    pub fn width(self, text: &str) -> f64 {
        let ems = |letter: char| match letter {
            'i' | 'j' | 'l' | 'f' | 't' | 'r' | 'I' | ' ' | '.' | ',' | ':' | '-' | '/' | '('
            | ')' => 0.39,
            'm' | 'w' | 'M' | 'W' | '%' | '@' => 1.0,
            'A'..='Z' | '=' | '+' | '<' | '>' => 0.8,
            _ => 0.64 * letter.width().unwrap_or(1) as f64,
        };
        text.chars().map(ems).sum::<f64>() * self.size * if self.bold { 1.12 } else { 1.0 }
    }

    /// Cuts the middle out of text that is too wide, since names often differ only at their ends.
    pub fn fitted(self, text: &str, room: f64) -> String {
        let letters: Vec<_> = text.chars().collect();
        let cut = |kept: usize| {
            letters[..kept.div_ceil(2)]
                .iter()
                .chain(&['…'])
                .chain(&letters[letters.len() - kept / 2..])
                .collect::<String>()
        };
        let mut shorter =
            [text.to_owned()].into_iter().chain((0..letters.len().min(200)).rev().map(cut));
        shorter.find(|text| self.width(text) <= room).unwrap_or_default()
    }
}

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

pub struct Key(pub Symbol, pub RGBColor, pub String);

impl Key {
    pub fn new(symbol: Symbol, colour: RGBColor, label: &str) -> Self {
        Self(symbol, colour, Pen::LEFT.fitted(label, WIDTH / 2.0))
    }
}

/// The place of each key, with rows counted from 0.
fn legend_places(keys: &[Key]) -> Vec<Xy> {
    let (mut x, mut row) = (MARGIN, 0.0);
    let place = |Key(_, _, label): &Key| {
        let width = 44.0 + Pen::LEFT.width(label);
        if x + width > WIDTH {
            (x, row) = (MARGIN, row + 1.0);
        }
        x += width;
        (x - width, row)
    };
    keys.iter().map(place).collect()
}

pub struct Page {
    pub name: &'static str,
    pub title: String,
    pub subtitle: String,
    pub legend: Vec<Key>,
}

impl Page {
    /// `draw` is given the y at which its `height` starts.
    pub fn draw(self, height: f64, draw: impl FnOnce(&Canvas, f64)) -> Plot {
        let places = legend_places(&self.legend);
        let top = TOP + places.last().map_or(0.0, |(_, row)| (row + 1.0) * LEGEND_ROW);
        let height = (top + height).ceil();
        let mut svg = String::new();
        {
            let canvas = Canvas {
                area: SVGBackend::with_string(
                    &mut svg,
                    ((WIDTH * FINE) as u32, (height * FINE) as u32),
                )
                .into_drawing_area(),
                height,
            };
            canvas.rectangle((0.0, 0.0), (WIDTH, height), PAPER);
            let title = Pen { size: 17.0, ..Pen::HEADING };
            canvas.text(&title.fitted(&self.title, WIDTH - 2.0 * MARGIN), (MARGIN, 24.0), title);
            canvas.text(
                &Pen::LEFT.fitted(&self.subtitle, WIDTH - 2.0 * MARGIN),
                (MARGIN, 48.0),
                Pen::LEFT,
            );
            for (Key(symbol, colour, label), (x, row)) in self.legend.iter().zip(places) {
                let y = TOP + 4.0 + row * LEGEND_ROW;
                canvas.symbol(*symbol, (x + 9.0, y), 5.0, *colour);
                canvas.text(label, (x + 24.0, y), Pen { colour: INK, ..Pen::LEFT });
            }
            draw(&canvas, top);
        }
        let size = |scale: f64| format!(r#"width="{}" height="{}""#, WIDTH * scale, height * scale);
        Plot {
            name: self.name,
            title: self.title,
            svg: svg.replacen(&size(FINE), &size(1.0), 1),
            marks: Vec::new(),
        }
    }
}

pub struct Canvas<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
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
    pub fn text(&self, text: &str, at: Xy, pen: Pen) {
        let font = FontDesc::new(
            FontFamily::Name(FONTS),
            pen.size * FINE * FONT_SCALE,
            if pen.bold { FontStyle::Bold } else { FontStyle::Normal },
        );
        let style = font.color(&pen.colour).pos(Pos::new(pen.anchor, VPos::Center));
        self.area.draw_text(&printable(text), &style, fine(at)).expect(IN_MEMORY);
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
