//! Text as people type and read it.

use std::borrow::Cow;

/// Lets a `FromStr` type stand in a scenario as a string.
macro_rules! spelled_as_text {
    ($type:ty, $description:literal) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "description": $description })
            }
        }
    };
}
pub(crate) use spelled_as_text;

/// The cure for an unknown name: the nearest known one, or else all of them.
pub fn did_you_mean<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let typed = typed.to_lowercase();
    let likeness = |name: &&String| {
        ordered_float::OrderedFloat(strsim::jaro_winkler(&typed, &name.to_lowercase()))
    };
    match known.iter().max_by_key(likeness) {
        Some(nearest) if likeness(&nearest).0 > 0.8 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("use one of: {}", known.join(", ")),
        None => "there are none to choose from".to_owned(),
    }
}

/// Replaces whatever could move a terminal's cursor or reorder the text around it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if !is_plain && text.contains(acts) {
        text.replace(acts, "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// Ends each run of right-to-left letters with a left-to-right mark, so that the numbers after a
/// Hebrew or Arabic name are not drawn into it and shown in reverse order.
pub fn left_to_right(text: &str) -> Cow<'_, str> {
    let is_reversed = |c: char| {
        matches!(c, '\u{590}'..='\u{8ff}' | '\u{200f}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
            || matches!(c, '\u{10800}'..='\u{10fff}' | '\u{1e800}'..='\u{1efff}')
    };
    if !text.contains(is_reversed) {
        return text.into();
    }
    let mut marked = String::new();
    for (at, letter) in text.char_indices() {
        marked.push(letter);
        let after = &text[at + letter.len_utf8()..];
        if is_reversed(letter) && !after.trim_start_matches(' ').starts_with(is_reversed) {
            marked.push('\u{200e}');
        }
    }
    marked.into()
}

/// `1234567` as `1,234,567`.
pub fn thousands(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        _ => format!("{},{:03}", thousands(count / 1_000), count % 1_000),
    }
}

/// `1 request` or `2,000 requests`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", thousands(count))
}

/// `0.7%` or `0.007`. Shifting the exponent rounds once, so that either equals 7 of 1000.
pub fn share(text: &str) -> Option<f64> {
    let number = text
        .strip_suffix('%')
        .map_or(text.to_owned(), |percent| format!("{}e-2", percent.trim_end()));
    number.parse().ok().filter(|share| (0.0..=1.0).contains(share))
}
