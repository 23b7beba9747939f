//! `ratesim serve`: the playground's HTTP side.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};

use super::arguments::Changes;
use super::{console, input, progress};
use ratesim::playground::{Playground, Question, STYLE};
use ratesim::{Disk, Error, FileSystem};

const MAX_REQUEST_BYTES: usize = 256 << 10;
const SECURITY_HEADERS: [(&str, &str); 3] = [
    ("content-security-policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub fn serve(paths: &[PathBuf], changes: &Changes, port: u16) -> Result<(), Error> {
    let playground = Arc::new(playground(paths, changes)?);
    let served =
        tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
                let address = listener.local_addr()?;
                let _ = console::print(&format!("http://{address}/\n"));
                console::note(&format!(
                    "the playground is at http://{address}/ until you press Ctrl-C"
                ));
                axum::serve(listener, routes(playground)).await
            })
        });
    served.map_err(|cause| {
        Error::new(format!("cannot serve on port {port}: {cause}"))
            .help("choose another with --port; 0 takes any free one")
    })
}

fn playground(paths: &[PathBuf], changes: &Changes) -> Result<Playground, Error> {
    let (mut playground, is_changed) = (Playground::new(), *changes != Changes::default());
    if paths.is_empty() && !is_changed {
        return Ok(playground);
    }
    if paths.is_empty() || paths.iter().any(|path| path == "-") {
        let problem = "`serve` needs a scenario or a log in a file, since it reads it again as settings change";
        return Err(Error::new(problem).help("name one, or leave out the flags for the lessons"));
    }
    let (draft, is_scenario) = (changes.draft(paths)?, input::is_scenario(&paths[0]));
    let path = if is_scenario { paths[0].clone() } else { "scenario.toml".into() };
    let saved = (is_scenario && !is_changed).then(|| Disk.read_text(&path)).transpose()?;
    let notes = progress::reading(|loader| playground.open(&path, draft, saved, loader))?;
    notes.iter().for_each(|note| console::note(note));
    Ok(playground)
}

fn routes(playground: Arc<Playground>) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    Router::new()
        .route("/", get(async || Html(include_str!("page.html"))))
        .route("/report.css", asset("text/css", STYLE))
        .route("/page.css", asset("text/css", include_str!("page.css")))
        .route("/page.js", asset("text/javascript; charset=utf-8", include_str!("page.js")))
        .route(
            "/lessons",
            get(async |State(playground): State<Arc<Playground>>| Json(playground.lessons())),
        )
        .route("/run", post(run))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(middleware::from_fn(only_our_own_page))
        .with_state(playground)
}

async fn run(
    State(playground): State<Arc<Playground>>,
    Json(question): Json<Question>,
) -> Response {
    let turn = playground.replace_last_run();
    match tokio::task::spawn_blocking(move || playground.answer(&question, &turn)).await {
        Ok(answer) => Json(answer).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// Another site can reach this port through the user's browser, directly or by pointing its own
/// name at loopback. Any port is fine in `Host`, since a tunnel changes it.
fn is_from_our_page(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST).unwrap_or_default();
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    let is_local = name == "127.0.0.1" || name.eq_ignore_ascii_case("localhost");
    is_local
        && text(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
}

async fn only_our_own_page(request: Request, next: Next) -> Response {
    if !is_from_our_page(request.headers()) {
        return (
            StatusCode::FORBIDDEN,
            "The playground answers only its own page, at 127.0.0.1 or localhost.\n",
        )
            .into_response();
    }
    (SECURITY_HEADERS, next.run(request).await).into_response()
}
