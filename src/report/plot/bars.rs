//! Bars with a bad and a good part, in one list for each policy.

use super::canvas::Symbol;
use super::figure::{Figure, LegendEntry, Plot, is_narrow, margin};
use super::palette::{ACCEPTED, REJECTED, tint};
use super::text::Font;

const ROW: f64 = 22.0;

/// One row of a bar chart.
pub struct Bar {
    pub name: String,
    /// The bad part and the whole, as shares of the full length.
    pub bad: f64,
    pub all: f64,
    pub remark: String,
}

/// Names stand beside their bars where they fit, and else above them.
pub fn draw(mut figure: Figure, [bad, good]: [&str; 2], policies: &[(&str, Vec<Bar>)]) -> Plot {
    let (bad_colour, good_colour) = (REJECTED, tint(ACCEPTED, 0.3));
    figure.legend = vec![
        LegendEntry::new(Symbol::Area, bad_colour, bad),
        LegendEntry::new(Symbol::Area, good_colour, good),
    ];
    let bars = || policies.iter().flat_map(|(_, bars)| bars);
    let widest =
        |text: fn(&Bar) -> &str| bars().map(|bar| Font::LEFT.width(text(bar))).fold(0.0, f64::max);
    let (edge, room) = (margin(figure.width), figure.width - 2.0 * margin(figure.width));
    let (names, remarks) = (widest(|bar| &bar.name), widest(|bar| &bar.remark));
    let is_beside = !is_narrow(figure.width) && names <= room * 0.4;
    let left = if is_beside { edge + names + 12.0 } else { edge };
    let length = (edge + room - remarks - 10.0 - left).max(40.0);
    let heading = |policy: &str| Font::HEADING.name_lines(policy, room);
    let above =
        |bar: &Bar| if is_beside { Vec::new() } else { Font::LABEL.name_lines(&bar.name, room) };
    let headings = policies
        .iter()
        .map(|(policy, _)| 16.0 + heading(policy).len() as f64 * Font::HEADING.line_height());
    let rows = bars().map(|bar| ROW + above(bar).len() as f64 * Font::LABEL.line_height());
    figure.draw(headings.chain(rows).sum::<f64>() + 16.0, |canvas, mut y| {
        for (policy, bars) in policies {
            y = canvas.paragraph(&heading(policy), (edge, y + 10.0), Font::HEADING) + 6.0;
            for bar in bars {
                y = canvas.paragraph(&above(bar), (edge, y), Font::LABEL);
                if is_beside {
                    canvas.text(
                        &bar.name,
                        (left - 10.0, y + ROW / 2.0),
                        Font { anchor: Font::RIGHT.anchor, ..Font::LABEL },
                    );
                }
                let end = |share: f64| left + (share * length).max(1.0);
                for (share, colour) in [(bar.all, good_colour), (bar.bad, bad_colour)] {
                    if share > 0.0 {
                        canvas.rectangle((left, y + 3.0), (end(share), y + ROW - 3.0), colour);
                    }
                }
                canvas.text(&bar.remark, (end(bar.all) + 8.0, y + ROW / 2.0), Font::LEFT);
                y += ROW;
            }
        }
    })
}
