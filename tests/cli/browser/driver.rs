//! Drives headless Chromium through chromedriver.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::playground::{agent, post};
use crate::sandbox::{Running, Sandbox};

pub const ARROW_LEFT: &str = "\u{e012}";
pub const ARROW_RIGHT: &str = "\u{e014}";
pub const ENTER: &str = "\u{e007}";
/// Control-A, and then Control is let go.
pub const SELECT_ALL: &str = "\u{e009}a\u{e000}";

pub struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    pub fn start() -> Self {
        let mut driver = Running(
            Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap(),
        );
        let mut lines =
            BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let started = lines.find(|line| line.contains("successfully on port")).unwrap();
        let url = format!(
            "http://127.0.0.1:{}/session",
            started.trim_end_matches('.').rsplit(' ').next().unwrap()
        );
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
        ];
        flags.extend((Sandbox::new().shell("id -u").out == "0\n").then_some("--no-sandbox"));
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        let reply = post(&url, &json!({ "capabilities": { "alwaysMatch": wanted } }));
        let id = reply["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{reply}"));
        let browser = Self { session: format!("{url}/{id}"), _driver: driver };
        browser.resize(1280, 720);
        browser
    }

    pub fn ask(&self, path: &str, body: &Value) -> Value {
        let reply = post(&format!("{}/{path}", self.session), body)["value"].clone();
        assert!(reply.get("error").is_none(), "{path} {body}: {reply}");
        reply
    }

    pub fn resize(&self, width: u32, height: u32) {
        let params =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.ask(
            "goog/cdp/execute",
            &json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": params }),
        );
    }

    /// Loads the page afresh, even if only the part after `#` differs.
    pub fn open(&self, url: &str) {
        for url in ["about:blank", url] {
            self.ask("url", &json!({ "url": url }));
        }
    }

    /// The value of a JavaScript expression, in which `$(id)` finds an element.
    pub fn eval(&self, expression: &str) -> Value {
        let script = format!("const $ = (id) => document.getElementById(id); return {expression}");
        self.ask("execute/sync", &json!({ "script": script, "args": [] }))
    }

    pub fn string(&self, expression: &str) -> String {
        self.eval(expression).as_str().unwrap_or_default().to_owned()
    }

    fn element(&self, expression: &str) -> String {
        self.wait_until(&format!("{expression}?.offsetParent !== undefined"));
        let found = self.eval(expression);
        format!("element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    pub fn press(&self, id: &str, keys: &str) {
        self.ask(
            &format!("{}/value", self.element(&format!("$({id:?})"))),
            &json!({ "text": keys }),
        );
    }

    pub fn click(&self, selector: &str) {
        let element = self.element(&format!("document.querySelector({selector:?})"));
        self.ask(&format!("{element}/click"), &json!({}));
    }

    pub fn choose(&self, menu: &str, item: &str) {
        let option =
            format!("[...$({menu:?})?.options ?? []].find((option) => option.value === {item:?})");
        self.ask(&format!("{}/click", self.element(&option)), &json!({}));
    }

    #[track_caller]
    pub fn wait_until(&self, condition: &str) {
        let holds = |_| {
            let holds = self.eval(condition) == true;
            std::thread::sleep(Duration::from_millis(if holds { 0 } else { 50 }));
            holds
        };
        assert!(
            (0..600).any(holds),
            "never {condition}:\n{}",
            self.string("document.body.innerText")
        );
    }

    /// Waits until an element is shown with these words, however they are spaced.
    #[track_caller]
    pub fn wait_for(&self, id: &str, words: &str) {
        let shown =
            format!(r"$({id:?})?.checkVisibility() && $({id:?}).innerText.replace(/\s+/g, ' ')");
        self.wait_until(&format!("({shown} || '').includes({words:?})"));
    }

    #[track_caller]
    pub fn wait_for_value(&self, id: &str, part: &str) {
        self.wait_until(&format!("$({id:?})?.value.includes({part:?})"));
    }

    #[track_caller]
    pub fn wait_until_idle(&self) {
        self.wait_until("$('main')?.ariaBusy === 'false'");
    }

    /// Whether the middle of an element is on the screen, with nothing but the editor over it.
    pub fn sees(&self, selector: &str) -> bool {
        let test = format!(
            "((element) => {{
                const box = element.getBoundingClientRect();
                const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
                return element.contains(top) || (top === $('text') && $('editor').contains(element));
            }})(document.querySelector({selector:?}))"
        );
        self.eval(&test) == true
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = agent().delete(&self.session).call();
    }
}
