//! What the page and the engine say to each other. The page's side is in `page/protocol.d.ts`.

use serde::{Deserialize, Serialize};

/// One call from the page.
#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "lowercase")]
pub enum PageCall {
    Lessons,
    Run(RunCall),
    Live(LiveCall),
    /// Asks for a scenario that runs these files, which were just added. `text` is the current one.
    Open {
        text: String,
        names: Vec<String>,
    },
}

/// The path of a setting as a dotted TOML key, and the value that a control has given it.
pub type SettingChange = (String, String);

/// Asks for the controls and the results of a scenario.
#[derive(Deserialize)]
pub struct RunCall {
    pub text: String,
    #[serde(default)]
    pub changes: Vec<SettingChange>,
    /// The room for plots, in pixels.
    pub width: Option<f64>,
    /// Whose attempts to plot. If it is empty, the engine chooses.
    #[serde(default)]
    pub client: String,
}

/// Asks for the state of each policy after some requests that were sent by hand.
#[derive(Deserialize)]
pub struct LiveCall {
    pub text: String,
    #[serde(default)]
    pub changes: Vec<SettingChange>,
    pub clicks: Vec<Click>,
    pub now_ms: u64,
    /// The endpoint of requests that stand in for a log's.
    pub path: String,
}

/// One request that was sent by hand, by a client of this traffic group.
#[derive(Deserialize)]
pub struct Click {
    pub group: String,
    pub at_ms: u64,
}

/// The controls for one limit, traffic group or backend.
#[derive(Serialize)]
pub struct ControlSection {
    pub title: String,
    pub notes: Vec<String>,
    pub controls: Vec<Control>,
}

/// A slider or a menu for one setting.
#[derive(Serialize)]
pub struct Control {
    pub path: String,
    pub label: String,
    pub help: String,
    pub value: String,
    /// A slider's stops or a menu's items. The value is one of them.
    pub options: Vec<String>,
    pub is_slider: bool,
}

/// One attempt's reply, and the reason for it in words.
#[derive(Serialize)]
pub struct Story {
    pub status: String,
    pub is_rejected: bool,
    pub what: String,
    pub why: String,
    pub headers: Vec<String>,
}
