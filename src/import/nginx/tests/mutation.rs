use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const ODD: [&str; 24] = [
    "{",
    "}",
    ";",
    "\"",
    "'",
    "\\",
    "$",
    "${",
    "#",
    "\r",
    "é",
    "\u{2028}",
    "(",
    ")",
    "[",
    "~",
    "@",
    "=",
    "\"\" ",
    "99999999999999999999",
    "if ",
    "server ",
    "index ",
    "try_files ",
];

/// Set `MUTATIONS` for a longer run.
#[test]
fn a_damaged_configuration_is_read_or_refused_with_a_cure() {
    let count = std::env::var("MUTATIONS").map_or(200, |count| count.parse().unwrap());
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..count {
        let seed = [ROUTING, KEYS].choose(&mut random).unwrap();
        let mut pieces: Vec<_> =
            seed.split_inclusive([' ', ';', '$', '/', '=']).filter(|piece| *piece != " ").collect();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..pieces.len());
            let other = *pieces.choose(&mut random).unwrap();
            match random.random_range(0..4) {
                0 => pieces[at] = "",
                1 => pieces[at] = other,
                2 => pieces.insert(at, other),
                _ => pieces.insert(at, ODD.choose(&mut random).unwrap()),
            }
        }
        match load(pieces.concat(), None) {
            Err(error) => assert!(error.to_string().contains("help: "), "{error}"),
            Ok(config) => {
                for target in [
                    "/w/a",
                    "/w/php?q",
                    "/v1/a/b/é.png",
                    "",
                    "%",
                    "://",
                    pieces.choose(&mut random).unwrap(),
                ] {
                    let request = [get(target), vec![(Field::Host, target)]].concat();
                    for one in &route(&config, &request).steps {
                        assert_ne!(
                            evaluate(&*config.limits[one.limit].key, &request).as_deref(),
                            Some("")
                        );
                    }
                }
            }
        }
    }
}
