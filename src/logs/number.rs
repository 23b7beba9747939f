//! Numbers as logs and spreadsheets write them, read exactly.

use crate::model::Span;

const POWERS_OF_TEN: [u128; 39] = {
    let (mut powers, mut power) = ([1; 39], 1);
    while power < powers.len() {
        powers[power] = powers[power - 1] * 10;
        power += 1;
    }
    powers
};

/// An exact decimal number: `digits` times ten to the `exponent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    digits: u128,
    pub exponent: i32,
}

impl Decimal {
    /// Not negative, with a decimal point or comma, and perhaps an exponent.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (mut digits, mut places, mut exponent) = (0_u128, None, 0);
        if text.len() > 36 || !text.iter().take(2).any(u8::is_ascii_digit) {
            return None;
        }
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => {
                    digits = digits * 10 + u128::from(byte - b'0');
                    places = places.map(|places: i32| places + 1);
                }
                b'.' | b',' if places.is_none() => places = Some(0),
                b'e' | b'E' if at > 0 => {
                    exponent = str::from_utf8(&text[at + 1..]).ok()?.parse::<i8>().ok()?.into();
                    break;
                }
                _ => return None,
            }
        }
        Some(Self { digits, exponent: exponent - places.unwrap_or(0) })
    }

    /// The number times ten to the `power`, to the nearest whole.
    #[inline]
    pub fn shifted(self, power: i32) -> Option<u64> {
        let shift = self.exponent + power;
        let Some(&scale) = POWERS_OF_TEN.get(shift.unsigned_abs() as usize) else {
            return (shift < 0).then_some(0);
        };
        let whole = if shift < 0 {
            (self.digits + scale / 2) / scale
        } else {
            self.digits.checked_mul(scale)?
        };
        whole.try_into().ok()
    }
}

pub fn seconds(text: &[u8]) -> Option<Span> {
    Decimal::parse(text)?.shifted(9).map(Span::from_nanos)
}

/// `4808`, `4808.0`, `4.808E+03`, `4,808` or `4 808`; not `4.808`, which could mean either of two things.
pub fn whole(text: &[u8]) -> Option<u32> {
    let text = str::from_utf8(text).ok()?;
    text.parse().ok().or_else(|| {
        if text.contains(['e', 'E']) {
            let thousandths = Decimal::parse(text.as_bytes())?.shifted(3)?;
            return (thousandths / 1_000).try_into().ok().filter(|_| thousandths % 1_000 == 0);
        }
        let text = [".0", ".00", ",0", ",00"]
            .iter()
            .find_map(|zeros| text.strip_suffix(zeros))
            .unwrap_or(text);
        let groups: Vec<_> = text.split([',', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
        let is_grouped =
            groups[1..].iter().all(|group| group.len() == 3) && !groups[0].starts_with('0');
        groups.concat().parse().ok().filter(|_| groups.len() == 1 || is_grouped)
    })
}
