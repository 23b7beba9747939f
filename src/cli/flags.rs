//! Respells the library's names for settings as the flags that set them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use clap::CommandFactory;

use super::commands::Arguments;

static LONG_FLAGS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let program = Arguments::command();
    let arguments = program.get_subcommands().flat_map(clap::Command::get_arguments);
    arguments.filter_map(clap::Arg::get_long).map(str::to_owned).collect()
});

/// `--time-unit` for `time_unit`, if there is such a flag.
pub fn flag_for(setting: &str) -> Option<String> {
    let long = setting.replace('_', "-");
    LONG_FLAGS.contains(&long).then(|| format!("--{long}"))
}

fn as_flag(assignment: &str) -> Option<String> {
    let (path, value) = assignment.split_once(" = ")?;
    let (setting, member) = path.split_once('.').unwrap_or((path, ""));
    let flag = flag_for(setting)?;
    let value = match (member, value.trim_matches('"')) {
        ("", "true") => return Some(flag),
        (_, nested) if nested.starts_with(['{', '[']) => return None,
        ("", value) => value.to_owned(),
        // A path into a policy's settings is no use of the flag that names a policy.
        _ if setting == "policy" => return None,
        (member, value) => format!("{member}={value}"),
    };
    let is_one_word = |c: char| c.is_alphanumeric() || "=.,:/%+-_@".contains(c);
    let needs_quotes = !value.chars().all(is_one_word) || value.is_empty();
    let value = if needs_quotes { shlex::try_quote(&value).ok()? } else { Cow::from(&value) };
    Some(format!("{flag} {value}"))
}

/// Turns `` `time_unit = "ms"` `` into `--time-unit ms`, and leaves all other text as it is.
pub fn respell(text: &str) -> Cow<'_, str> {
    if !text.contains(" = ") {
        return text.into();
    }
    let (mut respelled, mut rest) = (String::new(), text);
    while let Some((before, (quoted, after))) =
        rest.split_once('`').and_then(|(before, rest)| Some((before, rest.split_once('`')?)))
    {
        respelled += before;
        respelled += &as_flag(quoted).unwrap_or_else(|| format!("`{quoted}`"));
        rest = after;
    }
    (respelled + rest).into()
}

#[cfg(test)]
mod tests {
    use super::respell;

    #[test]
    fn settings_with_a_flag_become_that_flag() {
        for (text, expected) in [
            ("give `time_unit = \"ms\"` or `runs = 10`", "give --time-unit ms or --runs 10"),
            ("add `field.ip = \"NAME\"`", "add --field ip=NAME"),
            ("try `policy = \"nginx 1/s\"`", "try --policy 'nginx 1/s'"),
            ("use `maximize = true`", "use --maximize"),
            ("set `workers = 3` in `backend`, ` = ", "set `workers = 3` in `backend`, ` = "),
        ] {
            assert_eq!(respell(text), expected);
        }
    }
}
