//! Which paths are taken to be files on the server's disk, since a simulation cannot look.

use wildmatch::WildMatchPattern;

const USUAL_EXTENSIONS: &str = "css js mjs map html htm txt ico png jpg jpeg gif svg webp avif bmp \
    woff woff2 ttf otf eot pdf zip gz mp3 mp4 webm ogg wav wasm webmanifest";

/// The patterns of the paths that are files.
#[derive(Debug, PartialEq)]
pub struct StaticFiles {
    patterns: Vec<(WildMatchPattern<'*', '\0'>, bool)>,
    /// The assumption in words, for the summary.
    pub description: String,
}

impl StaticFiles {
    /// Where FastCGI runs the site's scripts, they are among the usual files.
    pub fn new(given: Option<&[String]>, has_scripts: bool) -> Self {
        let scripts = has_scripts.then_some("php");
        let usual = USUAL_EXTENSIONS.split(' ').chain(scripts).map(|ending| format!("*.{ending}"));
        let (patterns, description): (Vec<_>, _) = match given {
            Some(given) if given.concat().is_empty() => (Vec::new(), "no paths".to_owned()),
            Some(given) => (given.to_vec(), format!("paths like {}", given.join(", "))),
            None => {
                let scripts = if has_scripts { "*.php, " } else { "" };
                (usual.collect(), format!("{scripts}*.css, *.js, *.png and other static assets"))
            }
        };
        let compile = |pattern: &String| {
            (WildMatchPattern::new_case_insensitive(pattern), pattern.starts_with('*'))
        };
        Self { patterns: patterns.iter().map(compile).collect(), description }
    }

    /// A pattern such as `*.html` speaks of what clients ask for. It does not make a file of
    /// `/maintenance.html` or `$uri.html` when the request is for some other path.
    pub fn is_file(&self, path: &[u8], asked_for: &[u8]) -> bool {
        let is_asked_for = path.ends_with(asked_for);
        let path = String::from_utf8_lossy(path);
        let is_match = |(pattern, is_by_ending): &(WildMatchPattern<'*', '\0'>, bool)| {
            (is_asked_for || !is_by_ending) && pattern.matches(&path)
        };
        !path.ends_with('/') && self.patterns.iter().any(is_match)
    }

    /// The root is the only folder that every site has.
    pub fn is_folder(path: &[u8]) -> bool {
        path.iter().all(|&byte| byte == b'/')
    }
}
