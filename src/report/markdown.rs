//! Lays text and tables out as Markdown for a pull request, in which users' text stays text.

use super::{Block, Table};
use crate::model::{counted, printable};

/// Keeps a summary within the 65,536 characters of a comment on GitHub.
const MAX_ROWS: usize = 100;

/// Is invisible, and keeps `@name`, `#12` and addresses from becoming mentions and links.
const BREAK: &str = "&#8203;";

pub fn render(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Text(text) => paragraphs(text),
        Block::Code(code) => fenced(code),
        Block::Table(table) => {
            let title = table.title.iter().map(|title| paragraphs(title) + "\n");
            title.chain([pipe_table(table)]).collect()
        }
    };
    blocks.iter().map(block).collect::<Vec<_>>().join("\n")
}

fn paragraphs(text: &str) -> String {
    text.lines().map(|line| sentence(line) + "\n").collect::<Vec<_>>().join("\n")
}

/// Our sentences put names between backticks, and those stay code.
fn sentence(line: &str) -> String {
    let line = printable(line.trim());
    let parts: Vec<_> = line.split('`').collect();
    let has_whole_spans = parts.len() % 2 == 1 && !line.contains("``");
    let text = if has_whole_spans {
        let part = |(index, part): (usize, &&str)| match index % 2 {
            0 => escaped(part),
            _ => format!("`{part}`"),
        };
        parts.iter().enumerate().map(part).collect()
    } else {
        escaped(&line)
    };
    // A line such as `- a` or `1. a` would start a list, and `---` would be a rule.
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let starts_a_block = match digits {
        "" => rest.starts_with(['-', '+', '=', '>']),
        _ => rest.starts_with(". ") || rest.starts_with(") "),
    };
    if starts_a_block { format!("{digits}\\{rest}") } else { text }
}

fn escaped(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let mut out = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let before = index.checked_sub(1).map_or(' ', |before| characters[before]);
        let after = characters.get(index + 1).copied().unwrap_or(' ');
        match character {
            '_' if before.is_alphanumeric() && after.is_alphanumeric() => out.push('_'),
            '<' | '>' if after == '=' => out.push(character),
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '&' => out += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => out.extend(['\\', character]),
            '#' => out.extend(["\\#", BREAK]),
            '@' => out.extend(["@", BREAK]),
            ':' if after == '/' || after.is_ascii_alphabetic() => out.extend([":", BREAK]),
            '.' if out.ends_with("www") => out.extend([BREAK, "."]),
            _ => out.push(character),
        }
    }
    out
}

/// The fence is longer than any run of backticks in the code.
fn fenced(code: &str) -> String {
    let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let lines: String = code.lines().map(|line| format!("{}\n", printable(line))).collect();
    format!("{fence}text\n{lines}{fence}\n")
}

fn pipe_table(table: &Table) -> String {
    let columns = table.header.len();
    let line = |mut cells: Vec<String>| {
        cells.resize(columns, String::new());
        format!("| {} |\n", cells.join(" | "))
    };
    let cells = |row: &[String]| row.iter().map(|cell| escaped(cell.trim())).collect::<Vec<_>>();
    let alignment = |column| if column < table.labels { ":--" } else { "--:" }.to_owned();
    let mut text = line(cells(&table.header)) + &line((0..columns).map(alignment).collect());
    for row in table.rows.iter().take(MAX_ROWS) {
        text += &match &cells(row)[..] {
            [heading] if columns > 1 => line(vec![format!("**{heading}**")]),
            cells => line(cells.to_vec()),
        };
    }
    if table.rows.len() > MAX_ROWS {
        let rest = counted((table.rows.len() - MAX_ROWS) as u64, "more row");
        text += &format!("\nThe table leaves out {rest}, which the CSV has.\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strangers_text_makes_no_markup_link_or_mention() {
        for (text, expected) in [
            ("<img src=x>", "&lt;img src=x&gt;"),
            ("[a](https://b) www.c", "\\[a\\](https:&#8203;//b) www&#8203;.c"),
            ("@team #12", "@&#8203;team \\#&#8203;12"),
            ("a|b *c* _d_ `e`", "a\\|b \\*c\\* \\_d\\_ \\`e\\`"),
            ("client_reject_rate <= 1%", "client_reject_rate <= 1%"),
        ] {
            assert_eq!(escaped(text), expected);
        }
    }

    #[test]
    fn sentences_keep_their_code_spans_and_start_no_list() {
        assert_eq!(sentence("Under `a*b`, 5* fail"), "Under `a*b`, 5\\* fail");
        assert_eq!(sentence("Under `a`<b>`"), "Under \\`a\\`&lt;b&gt;\\`");
        assert_eq!(["- a", "1. a", "1.5 a"].map(sentence), ["\\- a", "1\\. a", "1.5 a"]);
    }

    #[test]
    fn code_cannot_close_its_fence() {
        assert_eq!(fenced("```\n# a"), "````text\n```\n# a\n````\n");
    }

    #[test]
    fn a_table_has_headings_and_a_bounded_length() {
        let rows = [vec!["bots:".to_owned()], vec!["  failed".to_owned(), "3".to_owned()]];
        assert_eq!(
            pipe_table(&Table::new(1, ["", "old"], rows)),
            "|  | old |\n| :-- | --: |\n| **bots:** |  |\n| failed | 3 |\n"
        );
        let long = Table::new(1, ["a", "b"], vec![vec![String::new(); 2]; 103]);
        assert!(pipe_table(&long).ends_with("leaves out 3 more rows, which the CSV has.\n"));
    }
}
