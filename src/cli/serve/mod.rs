//! `ratesim serve`: the playground's HTTP side.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use indexmap::IndexMap;
use ratesim::playground::{MAX_CALL_BYTES, MAX_DROPPED_BYTES, Playground, page_file};
use ratesim::{Disk, Error, FileSystem};

use super::arguments::Changes;
use super::{console, input, progress};

/// How many tabs keep the files that were dropped on them. The longest unused loses them first.
const MOST_TABS_WITH_FILES: usize = 8;
/// Further runs wait their turn, which bounds the memory in use.
const MOST_RUNS: usize = 4;
const SECURITY_HEADERS: [(&str, &str); 3] = [
    ("content-security-policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub fn serve(paths: &[PathBuf], changes: &Changes, port: u16) -> Result<(), Error> {
    let tabs = Tabs { first: playground(paths, changes)?, with_files: Mutex::default() };
    let served = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(MOST_RUNS)
        .enable_all()
        .build()
        .and_then(|runtime| {
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
                let address = listener.local_addr()?;
                let _ = console::print(&format!("http://{address}/\n"));
                console::note(&format!(
                    "the playground is at http://{address}/ until you press Ctrl-C"
                ));
                axum::serve(listener, routes(tabs)).await
            })
        });
    served.map_err(|cause| {
        Error::new(format!("cannot serve on port {port}: {cause}"))
            .help("choose another with --port; 0 takes any free one")
    })
}

fn playground(paths: &[PathBuf], changes: &Changes) -> Result<Playground, Error> {
    let is_changed = *changes != Changes::default();
    if paths.is_empty() && !is_changed {
        return Ok(Playground::default());
    }
    if paths.is_empty() || paths.iter().any(|path| path == "-") {
        let problem = "`serve` needs a scenario or a log in a file, since it reads it again as settings change";
        return Err(Error::new(problem).help("name one, or leave out the flags for the lessons"));
    }
    let (draft, is_scenario) = (changes.draft(paths)?, input::is_scenario(&paths[0]));
    let path = if is_scenario { paths[0].clone() } else { "scenario.toml".into() };
    let saved = (is_scenario && !is_changed).then(|| Disk.read_text(&path)).transpose()?;
    let (playground, notes) =
        progress::reading(|loader| Playground::with_scenario(&path, draft, saved, loader))?;
    notes.iter().for_each(|note| console::note(note));
    Ok(playground)
}

/// The browser's tabs. They share one playground until files are dropped on them.
struct Tabs {
    first: Playground,
    with_files: Mutex<IndexMap<String, Playground>>,
}

impl Tabs {
    fn with_files(&self) -> MutexGuard<'_, IndexMap<String, Playground>> {
        self.with_files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn playground_of(&self, tab: &str) -> Playground {
        let mut tabs = self.with_files();
        let Some(index) = tabs.get_index_of(tab) else { return self.first.clone() };
        tabs.move_index(index, 0);
        tabs[0].clone()
    }
}

fn routes(tabs: Tabs) -> Router {
    let file = |name: &str| match page_file(name) {
        Some((kind, text)) => ([(header::CONTENT_TYPE, kind)], text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    };
    Router::new()
        .route("/", get(async move || file("index.html")))
        .route("/{name}", get(async move |Path(name): Path<String>| file(&name)))
        // The playground explains its own limit to a call that is a little over it.
        .route("/tabs/{tab}/call", post(call).layer(DefaultBodyLimit::max(4 * MAX_CALL_BYTES)))
        .route(
            "/tabs/{tab}/files/{name}",
            post(add_file).layer(DefaultBodyLimit::max(MAX_DROPPED_BYTES)),
        )
        .layer(middleware::from_fn(only_our_own_page))
        .with_state(Arc::new(tabs))
}

/// Cancels a run when the page abandons its request, which drops the handler.
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

async fn call(State(tabs): State<Arc<Tabs>>, Path(tab): Path<String>, call: String) -> Response {
    let (playground, cancelled) = (tabs.playground_of(&tab), Arc::<AtomicBool>::default());
    let _guard = CancelOnDrop(cancelled.clone());
    match tokio::task::spawn_blocking(move || playground.respond(&call, &cancelled)).await {
        Ok(reply) => ([(header::CONTENT_TYPE, "application/json")], reply).into_response(),
        Err(_) => {
            (StatusCode::INTERNAL_SERVER_ERROR, "This run failed inside ratesim.").into_response()
        }
    }
}

async fn add_file(
    State(tabs): State<Arc<Tabs>>,
    Path((tab, name)): Path<(String, String)>,
    bytes: Bytes,
) -> Result<(), (StatusCode, String)> {
    let mut playground = tabs.playground_of(&tab);
    let added = playground.add_file(&name, bytes.into());
    added.map_err(|error| (StatusCode::PAYLOAD_TOO_LARGE, error.to_string()))?;
    let mut with_files = tabs.with_files();
    with_files.shift_insert(0, tab, playground);
    with_files.truncate(MOST_TABS_WITH_FILES);
    Ok(())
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
