//! The page's files, as `ratesim serve` sends them. `build.sh` joins the same ones into one file.

use crate::report::html::STYLE;

macro_rules! scripts {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("page/", $name))),)*] };
}

const SCRIPTS: &[(&str, &str)] = scripts! {
    "address.js",
    "attempts.js",
    "cards.js",
    "clients.js",
    "controls.js",
    "dom.js",
    "editor.js",
    "engine.js",
    "files.js",
    "lesson.js",
    "live.js",
    "main.js",
    "runner.js",
};

/// The media type and the content of one of the page's files, starting with `index.html`.
pub fn page_file(name: &str) -> Option<(&'static str, &'static str)> {
    match name {
        "index.html" => Some(("text/html; charset=utf-8", include_str!("page/index.html"))),
        "report.css" => Some(("text/css", STYLE)),
        "page.css" => Some(("text/css", include_str!("page/page.css"))),
        _ => {
            let (_, script) = SCRIPTS.iter().find(|(known, _)| *known == name)?;
            Some(("text/javascript; charset=utf-8", script))
        }
    }
}
