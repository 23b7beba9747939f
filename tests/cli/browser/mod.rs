//! The playground in headless Chromium, from `ratesim serve` and from the single file.
//! `src/playground/build.sh` must have built that file.

mod driver;
mod steps;

use serde_json::json;

use crate::playground::Playground;
use crate::sandbox::{Sandbox, repository, totals};
use driver::Browser;

fn single_file() -> String {
    let target = std::env::var("CARGO_TARGET_DIR").unwrap_or("target".to_owned());
    let file = repository(&target).join("playground.html");
    assert!(file.metadata().expect("run src/playground/build.sh").len() <= 4_000_000);
    format!("file://{}", file.display())
}

fn use_everything(url: &str) -> Browser {
    let browser = Browser::start();
    for step in steps::ALL {
        step(&browser, url);
    }
    assert_eq!(browser.ask("se/log", &json!({ "type": "browser" })), json!([]));
    browser
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_served_page_works_and_says_when_its_server_has_stopped() {
    let server = Playground::start(&Sandbox::new(), "");
    let browser = use_everything(&server.url);
    drop(server);
    browser.choose("lesson", "replicas");
    browser.wait_for("error", "cannot reach `ratesim serve`");
}

#[test]
#[ignore = "needs chromium, chromedriver and the single file"]
fn the_single_file_works_and_asks_the_network_for_nothing() {
    let browser = use_everything(&single_file());
    let requests = "performance.getEntriesByType('resource').map((entry) => entry.name)";
    assert_eq!(
        browser.eval(&format!("{requests}.filter((name) => !name.startsWith('blob:'))")),
        json!([])
    );
}

#[test]
#[ignore = "needs chromium, chromedriver and the single file"]
fn every_lesson_gives_the_same_numbers_in_webassembly() {
    let lessons = Sandbox::copy_of("scenarios");
    let (server, browser) = (Playground::start(&lessons, ""), Browser::start());
    let [served, single] = [server.url.clone(), single_file()].map(|url| {
        browser.open(&url);
        let results = ratesim::EXAMPLES.iter().map(|lesson| {
            browser.choose("lesson", lesson.name);
            browser.wait_until_idle();
            browser.wait_for("prediction", "What do you expect?");
            browser.click("#reveal");
            let row = "[...$('summary').querySelectorAll('tr')]
                .filter((row) => row.cells[0].firstChild?.data === 'rejected')
                .flatMap((row) => [...row.cells].slice(1).map((cell) => cell.textContent.replaceAll(',', '')))";
            // The text has every table and every plot's labels. The shapes are left out, since a
            // logarithmic axis uses the platform's math, which can move one by an eighth of a pixel.
            (browser.string("$('results').textContent"), browser.eval(row))
        });
        results.collect::<Vec<_>>()
    });
    for ((lesson, served), (text, rejected)) in ratesim::EXAMPLES.iter().zip(served).zip(single) {
        assert!(served.0 == text, "{} differs:\n{}\n{text}", lesson.name, served.0);
        let expected = totals(&lessons.json(&format!("run {}.toml", lesson.name)), "rejected");
        assert_eq!(
            rejected,
            json!(expected.iter().map(f64::to_string).collect::<Vec<_>>()),
            "{}",
            lesson.name
        );
    }
}
