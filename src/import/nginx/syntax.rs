//! One file's text as a tree of directives. Only this file knows nginx-lint-parser.
//!
//! The crate's lexer is used without its parser, which recurses without a limit and takes `$a$b`
//! for two arguments.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use nginx_lint_parser::is_raw_block_directive;
use nginx_lint_parser::lexer_rowan::tokenize;
use nginx_lint_parser::syntax_kind::SyntaxKind as Kind;

use crate::import::{ConfigFile, Excerpt};
use crate::model::{Error, thousands};

pub const MAX_NESTING: usize = 32;
const MAX_WORDS: usize = 2_000_000;

/// The cure for a line that changes decisions in a way that is not modelled.
pub const LEAVE_OUT: &str = "to simulate the rest, take this out of a copy of the configuration";

/// One statement of a configuration, with its block if it has one.
#[derive(Clone, Debug)]
pub struct Directive {
    pub name: String,
    pub args: Vec<String>,
    pub block: Option<Vec<Directive>>,
    /// The name and the arguments as written.
    pub at: Excerpt,
}

fn error_at(file: &Arc<ConfigFile>, bytes: Range<usize>, problem: &str, cure: &str) -> Error {
    Excerpt { file: file.clone(), bytes }.error(problem, cure)
}

impl Directive {
    pub fn error(&self, problem: impl Display, cure: impl Display) -> Error {
        self.at.error(problem, cure)
    }

    pub fn malformed(&self, example: &str) -> Error {
        self.error(
            format!("nginx would refuse this `{}`", self.name),
            format!("write it like `{example}`"),
        )
    }

    pub fn children(&self) -> &[Directive] {
        self.block.as_deref().unwrap_or_default()
    }

    pub fn words(&self) -> Vec<&str> {
        self.args.iter().map(String::as_str).collect()
    }

    /// The argument that starts with `prefix`, as written.
    pub fn argument(&self, prefix: &str) -> Option<Excerpt> {
        let text = self.at.text();
        let ends_word = |character: char| character.is_whitespace() || QUOTES.contains(&character);
        let (start, _) =
            text.match_indices(prefix).find(|(start, _)| text[..*start].ends_with(ends_word))?;
        let length = text[start..].find(ends_word).unwrap_or(text.len() - start);
        let start = self.at.bytes.start + start;
        Some(Excerpt { file: self.at.file.clone(), bytes: start..start + length })
    }

    /// Whether an argument is `word` at the start of a line, as when a `;` is missing before it.
    pub fn swallows(&self, word: &str) -> bool {
        let mut later_lines = self.at.text().lines().skip(1);
        self.args.iter().any(|arg| arg == word)
            && later_lines.any(|line| line.split_whitespace().next() == Some(word))
    }
}

pub fn named<'a>(all: &'a [Directive], name: &'a str) -> impl Iterator<Item = &'a Directive> {
    all.iter().filter(move |directive| directive.name == name)
}

/// Every directive at any depth, in the order written.
pub fn descendants(all: &[Directive]) -> Box<dyn Iterator<Item = &Directive> + '_> {
    Box::new(all.iter().flat_map(|one| std::iter::once(one).chain(descendants(one.children()))))
}

/// `words_read` counts across files.
pub fn parse(source: ConfigFile, words_read: &mut usize) -> Result<Vec<Directive>, Error> {
    let source = Arc::new(source);
    let mut open: Vec<(Directive, Vec<Directive>)> = Vec::new();
    let mut done = Vec::new();
    let mut words: Vec<Range<usize>> = Vec::new();
    let mut tokens = tokens(&source.text).into_iter();
    while let Some((kind, bytes)) = tokens.next() {
        let text = &source.text[bytes.clone()];
        let glued = words.last_mut().filter(|word| word.end == bytes.start);
        match (kind, glued) {
            (Kind::WHITESPACE | Kind::NEWLINE | Kind::COMMENT, _) => {}
            _ if text == "\r" => {}
            (Kind::SEMICOLON, _) => done.push(directive(&source, &mut words, bytes)?),
            (Kind::L_BRACE, _) => {
                let mut head = directive(&source, &mut words, bytes)?;
                head.block = Some(Vec::new());
                if is_raw_block_directive(&head.name) {
                    skip_block(&mut tokens).ok_or_else(|| unclosed(&head))?;
                    done.push(head);
                } else if open.len() == MAX_NESTING {
                    return Err(too_deep(&head));
                } else {
                    open.push((head, std::mem::take(&mut done)));
                }
            }
            (Kind::R_BRACE, None) => {
                expect_no(&words, &source)?;
                let (mut head, outer) = open.pop().ok_or_else(|| {
                    error_at(&source, bytes, "this `}` closes nothing", "remove it, or add its `{`")
                })?;
                head.block = Some(std::mem::replace(&mut done, outer));
                done.push(head);
            }
            (_, Some(word)) if !source.text[word.clone()].starts_with(QUOTES) => {
                if text.starts_with(QUOTES) && text.contains([';', '{', '\n']) {
                    let cure = "put the whole word in quotes of the other kind";
                    return Err(error_at(&source, bytes, "a quote opens inside a word", cure));
                }
                word.end = bytes.end;
            }
            _ if *words_read == MAX_WORDS => {
                let limit = thousands(MAX_WORDS as u64);
                let problem = format!("the configuration is over the limit of {limit} words");
                return Err(error_at(&source, bytes, &problem, LEAVE_OUT));
            }
            _ => {
                *words_read += 1;
                words.push(bytes);
            }
        }
    }
    expect_no(&words, &source)?;
    open.last().map_or(Ok(done), |(head, _)| Err(unclosed(head)))
}

const QUOTES: [char; 2] = ['"', '\''];

/// The lexer wants a space before a comment and nginx does not, so it reads a copy with one added.
fn tokens(text: &str) -> Vec<(Kind, Range<usize>)> {
    let mut spaced = String::with_capacity(text.len());
    let mut added = Vec::new();
    for character in text.chars() {
        if character == '#' && spaced.ends_with([';', '{', '}']) {
            added.push(spaced.len());
            spaced.push(' ');
        }
        spaced.push(character);
    }
    let original = |offset: usize| offset - added.partition_point(|&space| space < offset);
    let mut end = 0;
    let place = |(kind, token): (Kind, &str)| {
        end += token.len();
        (kind, original(end - token.len())..original(end))
    };
    tokenize(&spaced).into_iter().map(place).collect()
}

fn directive(
    source: &Arc<ConfigFile>,
    words: &mut Vec<Range<usize>>,
    ending: Range<usize>,
) -> Result<Directive, Error> {
    let (Some(first), Some(last)) = (words.first(), words.last()) else {
        return Err(error_at(source, ending, "no directive comes before this", "remove it"));
    };
    let bytes = first.start..last.end;
    let mut texts = words.drain(..).map(|word| unquote(&source.text[word]));
    let name = texts.next().unwrap_or_default();
    let at = Excerpt { file: source.clone(), bytes };
    Ok(Directive { name, args: texts.collect(), block: None, at })
}

fn unquote(word: &str) -> String {
    let inside = QUOTES.iter().find_map(|&quote| word.strip_prefix(quote)?.strip_suffix(quote));
    let mut characters = inside.unwrap_or(word).chars();
    let mut text = String::new();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => text.push(character),
            Some(escaped @ ('"' | '\'' | '\\')) => text.push(escaped),
            Some('t') => text.push('\t'),
            Some('r') => text.push('\r'),
            Some('n') => text.push('\n'),
            Some(other) => text.extend(['\\', other]),
        }
    }
    text
}

fn skip_block(tokens: &mut impl Iterator<Item = (Kind, Range<usize>)>) -> Option<()> {
    let mut depth = 1;
    while depth > 0 {
        match tokens.next()?.0 {
            Kind::L_BRACE => depth += 1,
            Kind::R_BRACE => depth -= 1,
            _ => {}
        }
    }
    Some(())
}

fn expect_no(words: &[Range<usize>], source: &Arc<ConfigFile>) -> Result<(), Error> {
    words.first().map_or(Ok(()), |word| {
        Err(error_at(
            source,
            word.clone(),
            "this directive never ends",
            "close its quotes, and end it with `;`",
        ))
    })
}

fn unclosed(head: &Directive) -> Error {
    head.error("this block is never closed", "add its `}`")
}

pub fn too_deep(directive: &Directive) -> Error {
    let problem = format!("blocks and includes are nested past the limit of {MAX_NESTING}");
    directive.error(problem, "flatten them")
}

/// Reads text that stands alone, such as a snippet.
pub fn parse_directives(file: ConfigFile) -> Result<Vec<Directive>, Error> {
    parse(file, &mut 0)
}
