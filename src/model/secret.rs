//! Recognises credentials, and shortens them for display.

/// Whether a column or parameter of this name is likely to hold a credential.
pub fn is_secret_name(name: &str) -> bool {
    const WORDS: [&str; 12] = [
        "key",
        "token",
        "secret",
        "pass",
        "pwd",
        "auth",
        "cookie",
        "session",
        "credential",
        "signature",
        "jwt",
        "query",
    ];
    let name = name.to_ascii_lowercase();
    name == "args" || name == "sid" || WORDS.iter().any(|word| name.contains(word))
}

/// Whether text looks like a generated key rather than a name, an e-mail address or a host.
pub fn looks_like_key(text: &str) -> bool {
    let count = |test: fn(&u8) -> bool| text.bytes().filter(test).count();
    let is_mixed = count(u8::is_ascii_digit) > 1 && count(u8::is_ascii_alphabetic) > 1
        || count(u8::is_ascii_uppercase) > 4 && count(u8::is_ascii_lowercase) > 4;
    let longest_part = text.split(['.', ':']).map(str::len).max().unwrap_or(0);
    let is_long = if longest_part == text.len() { text.len() >= 16 } else { longest_part >= 22 };
    is_long && (is_mixed || longest_part >= 32) && !text.contains(['@', ' ', '\\'])
}

/// Shows at most the last quarter of a secret, and its number, which tells it from others.
pub fn masked(secret: &str, id: u32) -> String {
    let length = secret.chars().count();
    let end: String = secret.chars().skip(length - (length / 4).min(4)).collect();
    format!("***{end}#{}", id + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_are_told_from_names() {
        for key in [
            "madeup_key_Qw7Zr2Lm9Xk4Tb8Vn3Hs6Pd1",
            "0f8fad5b-d9cb-469f-a165-70867728950e",
            "QwErTyUiOpAsDfGhJkLz",
            "XX.aaaaaaaaaaaaaaaaaaaa11.bbbb",
        ] {
            assert!(super::looks_like_key(key), "{key}");
        }
        for name in [
            "alice",
            "customer-1042",
            "billing-service-account",
            "alice.example1984@example.com",
            "host-192-0-2-17.example.net",
            "2001:db8:85a3:8d3:1319:8a2e:370:7348",
        ] {
            assert!(!super::looks_like_key(name), "{name}");
        }
    }
}
