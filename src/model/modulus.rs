//! Lemire's remainder by multiplication, since a division would hold up every decision.

/// A divisor that is prepared in advance, so that a remainder takes no division.
#[derive(Clone, Copy, Debug)]
pub struct Modulus {
    divisor: u32,
    inverse: u64,
}

impl Modulus {
    pub fn new(divisor: u32) -> Self {
        Self { divisor, inverse: (u64::MAX / u64::from(divisor)).wrapping_add(1) }
    }

    #[inline(always)]
    pub fn remainder_of(self, number: u32) -> u32 {
        let fraction = self.inverse.wrapping_mul(number.into());
        ((u128::from(fraction) * u128::from(self.divisor)) >> 64) as u32
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn equals_the_remainder() {
        let edges = [1, 2, 3, 7, 100, 65_536, 19_999_999, 20_000_000, u32::MAX];
        for (number, divisor) in edges.iter().flat_map(|&a| edges.map(|b| (a, b))) {
            assert_eq!(super::Modulus::new(divisor).remainder_of(number), number % divisor);
        }
    }
}
