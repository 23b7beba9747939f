//! What a student does on the page. Each build must pass every step.

use serde_json::json;

use super::driver::{ARROW_LEFT, ARROW_RIGHT, Browser, ENTER, SELECT_ALL};
use crate::sandbox::{Sandbox, repository, totals};

pub const ALL: [fn(&Browser, &str); 10] = [
    a_lesson_asks_and_then_answers,
    the_controls_agree_with_the_text,
    the_address_keeps_the_changes,
    an_error_is_shown_with_its_line,
    an_attempt_tells_its_story,
    a_newer_run_cancels_an_older_one,
    clicks_become_a_scenario,
    dropped_files_run_and_stay_out_of_the_address,
    results_stay_in_view_on_a_phone,
    every_control_has_a_name,
];

const RATE: &str = "policy.bucket.limits.0.rate";

fn open(browser: &Browser, url: &str, fields: &str) {
    browser.open(&format!("{url}#{fields}"));
    browser.wait_until_idle();
}

fn type_exactly(browser: &Browser, path: &str, value: &str) {
    browser.press(&format!("{path} exact"), &format!("{SELECT_ALL}{value}{ENTER}"));
}

fn a_lesson_asks_and_then_answers(browser: &Browser, url: &str) {
    open(browser, url, "");
    browser.wait_for("question", "how many pass?");
    let page = browser.string("document.body.innerText");
    assert!(!page.contains("twice its limit") && !page.contains("of 20"), "{page}");
    browser.press("reasoning", "Ten each");
    browser.click("#guesses input");
    browser.eval("document.execCommand('insertText', false, '12')");
    browser.press("reveal", ENTER);
    for _ in 0..2 {
        browser.wait_for("answer", "twice its limit");
        browser.wait_for("answer", "You said: Ten each");
        browser.wait_for("figures", "20 fixed: accepted you said 12");
        browser.ask("refresh", &json!({}));
    }
    browser.wait_until_idle();
    browser.eval("$('main').scrollTo(0, 400)");
    browser.choose("lesson", "steady-rate");
    browser.wait_for("prediction", "What do you expect?");
    assert!(browser.sees("#question"));
}

fn the_controls_agree_with_the_text(browser: &Browser, url: &str) {
    open(browser, url, "lesson=edge-burst");
    browser.press(RATE, &ARROW_RIGHT.repeat(10));
    browser.wait_for_value("text", r#""token-bucket", rate = "20/min" }"#);
    browser.wait_for_value("policy.bucket.limits.0.burst exact", "20");
    type_exactly(browser, "policy.bucket.limits.0.burst", "13");
    browser.wait_for_value("text", "burst = 13");
    let sandbox = Sandbox::with("changed.toml", browser.string("$('text').value"));
    assert_eq!(totals(&sandbox.json("run changed.toml"), "accepted"), [20.0, 11.0, 13.0]);
    browser.wait_for("figures", "13 bucket: accepted");

    open(browser, url, "lesson=page-load");
    let (lesson, menu) =
        (browser.string("$('text').value"), "policy.page-burst.limits.0.algorithm");
    browser.choose(menu, "fixed-window");
    browser.wait_for_value("text", r#"{ algorithm = "fixed-window", rate = "5/s" }"#);
    browser.choose(menu, "token-bucket");
    browser.wait_for_value("text", &lesson);

    browser.click("#show-text");
    let at = lesson.find("burst = 90").unwrap() + "burst = ".len();
    browser.eval(&format!("($('text').focus(), $('text').setSelectionRange({at}, {at} + 2))"));
    browser.press("text", "77");
    browser.wait_for_value("policy.page-burst.limits.0.burst exact", "77");
}

fn the_address_keeps_the_changes(browser: &Browser, url: &str) {
    let has_rate = |rate: &str| browser.wait_for_value(&format!("{RATE} exact"), rate);
    open(browser, url, "lesson=edge-burst");
    type_exactly(browser, RATE, "7/min");
    browser.wait_for("figures", "7 bucket: accepted");
    let link = browser.string("location.href");
    assert!(link.ends_with(&format!("#lesson=edge-burst&{RATE}=7/min")), "{link}");
    browser.ask("refresh", &json!({}));
    has_rate("7/min");
    browser.click("#reset");
    has_rate("10/min");
    browser.click("#undo");
    has_rate("7/min");

    browser.click("#show-text");
    browser.press("text", "# my note");
    browser.choose("lesson", "replicas");
    browser.wait_for("question", "replicas");
    browser.ask("back", &json!({}));
    browser.wait_for_value("text", "# my note");
    browser.ask("refresh", &json!({}));
    browser.wait_for_value("text", "# my note");
    has_rate("7/min");

    let other = Browser::start();
    other.open(&link);
    other.wait_for_value("text", "7/min");
    other.wait_for("prediction", "What do you expect?");
}

fn an_error_is_shown_with_its_line(browser: &Browser, url: &str) {
    open(browser, url, "lesson=retry-storm");
    let last = browser.string("$('text').value").lines().count() + 1;
    browser.click("#show-text");
    browser.press("text", "oops");
    browser.wait_for("error", "oops");
    assert_eq!(browser.eval("$('controls').disabled"), true);
    browser.eval("$('editor').scrollTo(0, 0)");
    browser.click("#show-controls");
    browser.wait_for("show-line", &format!("Go to line {last}"));
    browser.click("#show-line");
    assert!(browser.sees(&format!("#lines .at-fault:nth-child({last})")) && browser.sees("#error"));
}

fn an_attempt_tells_its_story(browser: &Browser, url: &str) {
    open(browser, url, "lesson=edge-burst");
    browser.press("policy.fixed.limits.0.rate", ARROW_LEFT);
    browser.wait_for("figures", "18 fixed: accepted");
    browser.press("picker", &ARROW_RIGHT.repeat(10));
    browser.wait_for("story", "429 Too Many Requests Retry-After: 1");
    browser.wait_for("story", "already counted 9 of the 9 allowed");
}

fn a_newer_run_cancels_an_older_one(browser: &Browser, url: &str) {
    open(browser, url, "lesson=steady-rate");
    type_exactly(browser, "traffic.client.arrivals.rate", "8000000/min");
    browser.wait_for("busy", "Running");
    type_exactly(browser, "traffic.client.arrivals.rate", "9/min");
    let shown = "$('figures').textContent";
    browser.wait_until(&format!("!{shown}.startsWith('16fixed')"));
    // The long run never showed its results.
    assert!(browser.string(shown).starts_with("18fixed"));
}

fn clicks_become_a_scenario(browser: &Browser, url: &str) {
    open(browser, url, &format!("lesson=edge-burst&view=live&{RATE}=2/min"));
    browser.wait_for("cards", "2/min 2 of 2 tokens left");
    browser.click("#senders button");
    browser.wait_until("$('clock').textContent !== '0:00.0'");
    browser.click("#pause");
    for _ in 0..2 {
        browser.click("#senders button");
    }
    browser.wait_for("cards", "bucket: 2 of 3 accepted");
    browser.wait_for("cards", "429 Too Many Requests Retry-After:");
    browser.choose("speed", "60");
    browser.click("#pause");
    browser.wait_for("cards", "2/min 2 of 2 tokens left");
    browser.click("#senders button");
    browser.click("#keep");
    browser.wait_for("attempts", "bucket: 3 of 4 accepted");
    let sandbox = Sandbox::with("clicks.toml", browser.string("$('text').value"));
    assert_eq!(totals(&sandbox.json("run clicks.toml"), "accepted"), [4.0, 4.0, 3.0]);
}

fn dropped_files_run_and_stay_out_of_the_address(browser: &Browser, url: &str) {
    let shop = |name: &str| repository(&format!("tests/data/shop/{name}")).display().to_string();
    open(browser, url, "");
    browser.press("files", &["access.log", "nginx.conf", "limits.conf"].map(shop).join("\n"));
    browser.wait_for("controls", "It applies to");
    let sandbox = Sandbox::copy_of("tests/data/shop");
    sandbox.write("dropped.toml", browser.string("$('text').value"));
    let clients = totals(&sandbox.json("run dropped.toml"), "clients_rejected");
    browser.wait_for("refused-count", &format!("of {} clients", clients[0]));
    let client = browser.string("document.querySelector('#refused-table button').textContent");
    browser.click("#refused-table button");
    browser.wait_for("attempts", &client);
    assert!(!browser.string("location.href").contains(&client));
    browser.ask("refresh", &json!({}));
    browser.wait_for("error", "drop it on the page");

    let drop = |content: &str, name: &str| {
        browser.eval(&format!(
            "((dataTransfer) => {{
                dataTransfer.items.add(new File([{content}], '{name}'));
                document.dispatchEvent(new DragEvent('drop', {{ dataTransfer }}));
            }})(new DataTransfer())"
        ))
    };
    drop("new Uint8Array(101 << 20)", "huge.log");
    browser.wait_for("error", "100 MB in all");
    let scenario = "description = '<i>Mine</i>'\npolicy.'<b>'.limits = []\ntraffic.a.arrivals = { kind = 'script', at = '1s' }";
    drop(&format!("{scenario:?}"), "mine.toml");
    browser.wait_for("question", "<i>Mine</i>");
    browser.wait_for("summary", "<b>");
}

fn results_stay_in_view_on_a_phone(browser: &Browser, url: &str) {
    browser.resize(390, 750);
    open(browser, url, "lesson=edge-burst");
    assert!(browser.sees("#question"));
    browser.press(RATE, ARROW_LEFT);
    browser.wait_for("figures", "9 bucket: accepted");
    assert!(browser.sees("#figures li") && browser.sees(&format!("[id='{RATE}']")));
    assert_eq!(browser.eval("$('main').scrollWidth <= $('main').clientWidth"), true);
    let heights = "[...document.querySelectorAll('figure text')].map((text) => text.getBoundingClientRect().height)";
    browser.wait_until(&format!("Math.min(...{heights}.filter(Boolean)) >= 11"));
    browser.resize(1280, 720);
}

fn every_control_has_a_name(browser: &Browser, url: &str) {
    for fields in ["lesson=retry-storm", "lesson=shared-address&view=live", "lesson=edge-burst"] {
        open(browser, url, fields);
        let tree = json!({ "cmd": "Accessibility.getFullAXTree", "params": {} });
        let tree = browser.ask("goog/cdp/execute", &tree);
        let roles = ["button", "slider", "combobox", "textbox", "searchbox", "application"];
        let nodes = tree["nodes"].as_array().unwrap().iter();
        let controls: Vec<_> =
            nodes.filter(|node| roles.iter().any(|role| node["role"]["value"] == *role)).collect();
        assert!(controls.len() > 20);
        for control in controls {
            assert!(
                control["name"]["value"].as_str().is_some_and(|name| !name.is_empty()),
                "{control}"
            );
        }
    }
}
