//! The JSON Schema accepts the scenarios that ratesim accepts, and finds misspelt settings.

use std::fs;
use std::path::Path;

use ratesim::{Draft, EXAMPLES, Scenario};
use serde_json::Value;

fn validator() -> impl Fn(&str) -> Result<(), String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    let schema = serde_json::from_str(&ratesim::schema()).unwrap();
    compiler.add_resource("urn:ratesim", schema).unwrap();
    let index = compiler.compile("urn:ratesim", &mut schemas).unwrap();
    move |text| {
        let document: Value = toml::from_str(text).unwrap();
        schemas.validate(&document, index).map_err(|error| format!("{error:#}\nin\n{text}"))
    }
}

const TRAFFIC: &str = "traffic.a.arrivals = { kind = 'script', at = '1s' }\n";

#[test]
fn it_accepts_every_lesson() {
    let validate = validator();
    EXAMPLES.iter().for_each(|example| validate(example.text).unwrap());
}

#[test]
fn it_accepts_every_scenario_in_the_manual() {
    let (validate, mut count) = (validator(), 0);
    for page in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap() {
        let text = fs::read_to_string(page.unwrap().path()).unwrap_or_default();
        let blocks = text.split("```toml").skip(1).filter_map(|rest| rest.split("```").next());
        for (_, block) in blocks.filter_map(|block| block.split_once('\n')) {
            if Scenario::from_toml(block).is_ok() {
                validate(block).unwrap();
                count += 1;
            }
        }
    }
    assert!(count >= 2, "only {count} scenarios were found");
}

#[test]
fn it_accepts_shorthands() {
    let validate = validator();
    for settings in [
        "description = 404\nexpect = 'failed == 0'\npolicy.p.limits = []",
        "policy.p.limits = { algorithm = 'nginx', rate = '1/s', key = 'global', name = 7 }",
        "policy.p = { headers = 'ietf-10', limits = [{ algorithm = 'sliding-log', rate = '1/s', except.traffic = 'b*' }] }",
        "traffic.a.obey = 'retry-after'\ntraffic.a.retry = { attempts = 2 }\npolicy.p.limits = []",
    ] {
        let text = format!("{TRAFFIC}{settings}");
        Scenario::from_toml(&text).unwrap();
        validate(&text).unwrap();
    }
}

#[test]
fn it_refuses_what_is_misspelt() {
    let validate = validator();
    for settings in [
        "durations = '1s'",
        "traffic.a.client = 3",
        "policy.p.limit = []",
        "policy.p.limits = [{ algorithm = 'token-bucket', rate = '1/s', bursts = 3 }]",
        "policy.p.limits = [{ algorithm = 'fixed-window', rate = '1/s', burst = 3 }]",
        "policy.p.limits = [{ algorithm = 'bucket', rate = '1/s' }]",
    ] {
        assert!(validate(&format!("{TRAFFIC}{settings}")).is_err(), "{settings}");
    }
}

#[test]
fn a_setting_that_is_text_keeps_its_commas_and_brackets() {
    for text in ["Ten a minute, or twenty?", "[draft] 1,2 and 3", "'tis, perhaps"] {
        let mut draft = Draft::from_toml(TRAFFIC).unwrap();
        draft.policy("none").unwrap().set("description", text).unwrap().build().unwrap();
        let saved: toml::Table = draft.to_toml(Path::new(".")).parse().unwrap();
        assert_eq!(saved["description"].as_str(), Some(text));
    }
}

#[test]
fn an_error_has_a_kind_a_setting_and_a_span() {
    let text = format!(
        "{TRAFFIC}policy.p.limits = [{{ algorithm = 'token-bucket', rate = '1/s', burst = 'sitemap' }}]"
    );
    let error = Scenario::from_toml(&text).unwrap_err();
    assert_eq!(error.kind(), ratesim::ErrorKind::Invalid);
    assert_eq!(error.setting(), Some("policy.p.limits.burst"));
    assert_eq!(&text[error.span().unwrap()], "burst = 'sitemap'");
    assert!(error.message().contains("sitemap"), "{error}");
    assert_eq!(Scenario::load("no-such-file.toml").unwrap_err().kind(), ratesim::ErrorKind::Io);
}
