//! The playground in headless Chromium.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::playground::{Playground, agent, post};
use crate::sandbox::{Running, Sandbox, totals};

const ARROW_LEFT: &str = "\u{e012}";
const ARROW_RIGHT: &str = "\u{e014}";

struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    fn start(sandbox: &Sandbox) -> Self {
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
        flags.extend((sandbox.shell("id -u").out == "0\n").then_some("--no-sandbox"));
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        let reply = post(&url, &json!({ "capabilities": { "alwaysMatch": wanted } }));
        let id = reply["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{reply}"));
        Self { session: format!("{url}/{id}"), _driver: driver }
    }

    fn ask(&self, path: &str, body: &Value) -> Value {
        post(&format!("{}/{path}", self.session), body)["value"].clone()
    }

    fn press(&self, id: &str, keys: &str) {
        let found = self
            .ask("element", &json!({ "using": "css selector", "value": format!("[id='{id}']") }));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        assert_eq!(
            self.ask(&format!("element/{element}/value"), &json!({ "text": keys })),
            Value::Null
        );
    }

    fn read(&self, id: &str, property: &str) -> String {
        let script = json!({ "script": "return document.getElementById(arguments[0])?.[arguments[1]]", "args": [id, property] });
        self.ask("execute/sync", &script).as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    fn wait_until(&self, id: &str, property: &str, test: impl Fn(&str) -> bool) {
        let holds = |_| {
            std::thread::sleep(Duration::from_millis(50));
            test(&self.read(id, property).split_whitespace().collect::<Vec<_>>().join(" "))
        };
        assert!((0..400).any(holds), "{}", self.read(id, property));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = agent().delete(&self.session).call();
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_slider_reruns_the_engine() {
    let sandbox = Sandbox::new();
    let (playground, browser) = (Playground::start(&sandbox, ""), Browser::start(&sandbox));
    browser.ask("url", &json!({ "url": playground.url }));
    browser.wait_until("results", "innerText", |text| text.contains("accepted 20 11 10"));

    browser.press("policy.fixed.limits.0.rate", ARROW_LEFT);
    browser.wait_until("text", "value", |text| text.matches("10/min").count() == 2);
    sandbox.write("turned.toml", browser.read("text", "value"));
    let accepted = totals(&sandbox.json("run turned.toml"), "accepted");
    assert!(accepted[0] < 20.0);
    browser.wait_until("results", "innerText", |text| {
        text.contains(&format!("accepted {} 11 10", accepted[0]))
    });

    browser.press("picker", &ARROW_RIGHT.repeat(10));
    browser.wait_until("story", "innerText", |text| text.contains("Retry-After: 1"));
    browser.press("text", "oops");
    browser.wait_until("error", "innerText", |text| text.contains("oops"));
    assert_eq!(browser.ask("se/log", &json!({ "type": "browser" })), json!([]));
}
