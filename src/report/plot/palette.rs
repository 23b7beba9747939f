//! Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.

use plotters::style::RGBColor;

pub const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
pub const SOFT: RGBColor = RGBColor(0x57, 0x60, 0x6a);
pub const FAINT: RGBColor = RGBColor(0x9a, 0xa3, 0xad);
pub const GRID: RGBColor = RGBColor(0xe4, 0xe8, 0xec);
pub const PAPER: RGBColor = RGBColor(0xff, 0xff, 0xff);

pub const ACCEPTED: RGBColor = RGBColor(0x00, 0x72, 0xb2);
pub const REJECTED: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
/// Their reddish purple, darkened to show as a thin line.
pub const RETRIED: RGBColor = RGBColor(0x99, 0x33, 0x77);
pub const DELAYED: RGBColor = RGBColor(0xe6, 0x9f, 0x00);
pub const SERVED: RGBColor = RGBColor(0x00, 0x9e, 0x73);
const SKY: RGBColor = RGBColor(0x56, 0xb4, 0xe9);

pub fn of_series(index: usize) -> RGBColor {
    [ACCEPTED, DELAYED, SERVED, RETRIED, REJECTED, SKY, INK][index % 7]
}

/// This share of the way from white to the colour.
pub fn tint(colour: RGBColor, strength: f64) -> RGBColor {
    let channel = |value: u8| (255.0 - (255.0 - f64::from(value)) * strength).round() as u8;
    RGBColor(channel(colour.0), channel(colour.1), channel(colour.2))
}
