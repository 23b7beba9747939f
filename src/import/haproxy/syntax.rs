//! haproxy.cfg as sections of lines of words.

use std::sync::Arc;

use crate::import::sources::Filled;
use crate::import::{ConfigFile, Excerpt, ReadOptions, Remark};
use crate::model::Error;

/// HAProxy's own limit.
const MAX_WORDS: usize = 64;
const SECTIONS: &str = "global defaults frontend backend listen peers resolvers userlist cache \
    mailers program http-errors ring log-forward fcgi-app crt-store traces acme";

/// One directive.
#[derive(Clone, Debug)]
pub struct ConfigLine {
    /// Never empty.
    pub words: Vec<Filled>,
    pub at: Excerpt,
    /// Set if the line is under an `.if` or a template's block that cannot be worked out.
    pub doubt: Option<Remark>,
}

impl ConfigLine {
    /// Empty past the end of the line.
    pub fn word(&self, position: usize) -> &str {
        self.words.get(position).map_or("", |word| &word.text)
    }

    /// The word that follows a setting's name.
    pub fn after(&self, name: &str) -> Option<&Filled> {
        self.words.iter().skip_while(|word| word.text != name).nth(1)
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own.text == word)
    }
}

/// A `frontend`, `backend` or other section.
#[derive(Debug)]
pub struct Section {
    pub head: ConfigLine,
    pub lines: Vec<ConfigLine>,
    /// The position of the `defaults` section that it starts from.
    pub defaults: Option<usize>,
}

impl Section {
    pub fn kind(&self) -> &str {
        self.head.word(0)
    }

    pub fn name(&self) -> &str {
        self.head.word(1)
    }

    /// The section, and then the `defaults` that it starts from, nearest first.
    pub fn with_defaults<'a>(&'a self, all: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        std::iter::successors(Some(self), |own| Some(&all[own.defaults?]))
    }

    pub fn named<'a>(&'a self, keyword: &str) -> impl DoubleEndedIterator<Item = &'a ConfigLine> {
        self.lines.iter().filter(move |line| line.word(0) == keyword)
    }
}

/// Lines before the first section, as in a snippet, make a frontend.
pub fn sections(files: &[Arc<ConfigFile>], options: &ReadOptions) -> Result<Vec<Section>, Error> {
    let mut options = options.clone();
    let mut sections: Vec<Section> = Vec::new();
    for file in files {
        let mut blocks = Blocks::default();
        let mut start = 0;
        for text in file.text.split_inclusive('\n') {
            let bytes = start + text.len() - text.trim_start().len()..start + text.len();
            start = bytes.end;
            let Some(mut line) = line(Excerpt { file: file.clone(), bytes }, &options)? else {
                continue;
            };
            if blocks.follow(&line, &options) || blocks.is_off() {
                continue;
            }
            line.doubt = blocks.doubt();
            if SECTIONS.split(' ').any(|kind| kind == line.word(0)) {
                let from = line.after("from").map(|name| name.text.as_str());
                let defaults = sections.iter().rposition(|earlier| {
                    earlier.kind() == "defaults"
                        && from.map_or(line.word(0) != "defaults", |name| earlier.name() == name)
                });
                sections.push(Section { head: line, lines: Vec::new(), defaults });
                continue;
            }
            if ["setenv", "presetenv"].contains(&line.word(0)) {
                options.define.entry(line.word(1).to_owned()).or_insert(line.word(2).to_owned());
            }
            match sections.last_mut() {
                Some(section) => section.lines.push(line),
                None => {
                    let words =
                        ["frontend", "main"].map(|word| Filled::new(word, &line.at, &options));
                    let head = ConfigLine { words: words.into(), ..line.clone() };
                    sections.push(Section { head, lines: vec![line], defaults: None });
                }
            }
        }
    }
    Ok(sections)
}

/// `None` for a line with no words.
fn line(whole: Excerpt, options: &ReadOptions) -> Result<Option<ConfigLine>, Error> {
    let text = whole.text().trim_end();
    let part = |from: usize, to: usize| Excerpt {
        file: whole.file.clone(),
        bytes: whole.bytes.start + from..whole.bytes.start + to,
    };
    let (mut words, mut end) = (Vec::new(), 0);
    loop {
        let start = text.len() - text[end..].trim_start().len();
        if start == text.len() || text[start..].starts_with('#') {
            break;
        }
        let (word, length) = word(&text[start..]).ok_or_else(|| {
            part(start, text.len()).error("this quote is never closed", "close it on the same line")
        })?;
        end = start + length;
        words.push(Filled::new(&word, &part(start, end), options));
        if words.len() > MAX_WORDS {
            let problem = format!("HAProxy takes at most {MAX_WORDS} words on a line");
            return Err(whole.error(problem, "split the line, or move its values to a file"));
        }
    }
    Ok((!words.is_empty()).then(|| ConfigLine { words, at: part(0, end), doubt: None }))
}

/// The first word of the text without its quotes and escapes, and how many bytes it takes.
fn word(text: &str) -> Option<(String, usize)> {
    let (mut word, mut quote, mut rest) = (String::new(), None, text);
    while let Some(letter) = rest.chars().next() {
        let after = &rest[letter.len_utf8()..];
        rest = match (letter, quote) {
            ('#', None) => break,
            (_, None) if letter.is_whitespace() => break,
            ('"' | '\'', None) => {
                quote = Some(letter);
                after
            }
            _ if quote == Some(letter) => {
                quote = None;
                after
            }
            ('\\', None | Some('"')) if after.starts_with([' ', '#', '\\', '\'', '"', '$']) => {
                word += &after[..1];
                &after[1..]
            }
            ('$', Some('"')) if after.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                let is_past = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
                let (name, after) = after.split_at(after.find(is_past).unwrap_or(after.len()));
                word += &format!("${{{name}}}");
                after
            }
            // A template's placeholder is one word, whatever spaces it has.
            ('{', _) if after.starts_with('{') && after.contains("}}") => {
                let (placeholder, after) = rest.split_at(rest.find("}}")? + 2);
                word += placeholder;
                after
            }
            _ => {
                word.push(letter);
                after
            }
        };
    }
    quote.is_none().then_some((word, text.len() - rest.len()))
}

/// The `.if` blocks and template blocks that are open.
#[derive(Default)]
struct Blocks(Vec<Block>);

struct Block {
    is_on: bool,
    was_on: bool,
    doubt: Option<Remark>,
}

impl Blocks {
    /// Says whether the line opens, switches or closes a block.
    fn follow(&mut self, line: &ConfigLine, options: &ReadOptions) -> bool {
        let text = line.at.text();
        let Some(inside) = ["{%", "{{", "."].iter().find_map(|mark| text.strip_prefix(mark)) else {
            return false;
        };
        let inside = inside.trim_matches(['-', ' ', '%', '}']);
        let (keyword, test) = inside.split_once(' ').unwrap_or((inside, ""));
        let earlier = match keyword {
            "if" | "for" | "range" | "with" => None,
            "elif" | "else" => self.0.pop(),
            "endif" | "endfor" | "end" => return self.0.pop().is_some(),
            _ => return false,
        };
        let (was_on, doubt) = earlier.map_or((false, None), |it| (it.was_on || it.is_on, it.doubt));
        let holds = match test.trim() {
            "" | "1" => Some(true),
            "0" => Some(false),
            test => options.define.get(test).map(|value| value == "true"),
        };
        let own_doubt = (holds.is_none() && !was_on).then(|| {
            let cure =
                format!("say so with `define.{} = \"true\"`, or with \"false\"", test.trim());
            line.at.remark("a limit depends on whether this holds", cure)
        });
        let is_on = !was_on && holds == Some(true);
        self.0.push(Block { is_on, was_on, doubt: doubt.or(own_doubt) });
        true
    }

    fn is_off(&self) -> bool {
        self.0.iter().any(|block| !block.is_on && block.doubt.is_none())
    }

    fn doubt(&self) -> Option<Remark> {
        self.0.iter().find_map(|block| block.doubt.clone())
    }
}
