//! The classic results, the lessons, and the same bytes every time.

use crate::sandbox::{Sandbox, column, contents, records, repository, totals};

#[test]
fn the_classic_comparisons() {
    let lessons = Sandbox::copy_of("scenarios");
    assert_eq!(totals(&lessons.json("run edge-burst.toml"), "accepted"), [20.0, 11.0, 10.0]);
    assert_eq!(totals(&lessons.json("run steady-rate.toml"), "accepted"), [16.0; 3]);
    lessons.run("run edge-burst.toml --no-files").ends(0).says(&["accepted 20 11 10"]);
    let csv = records(&lessons.run("run edge-burst.toml --no-files --format csv").out);
    assert_eq!(column(&csv, "accepted"), ["20", "20", "11", "11", "10", "10"]);
}

#[test]
fn the_weighted_estimate_is_49_and_a_half_before_the_last_request_to_pass() {
    let events = Sandbox::copy_of("scenarios").events("run weighted-estimate.toml");
    assert_eq!(column(&events[60..62], "decision"), ["accept", "reject"]);
    assert_eq!(events[60]["state"], "estimate 50.5 of 50");
}

#[test]
fn the_committed_outputs_are_current() {
    let lessons = Sandbox::copy_of("scenarios");
    for name in ["edge-burst", "steady-rate", "weighted-estimate"] {
        lessons.run(&format!("run {name}.toml")).ends(0);
        let folder = format!("outputs/{name}");
        let (fresh, committed) = (contents(&lessons.path(&folder)), contents(&repository(&folder)));
        // A PNG's bytes may differ between processors; it is drawn from the SVG.
        for (file, bytes) in fresh.iter().filter(|(file, _)| !file.starts_with('.')) {
            assert!(
                committed.get(file).is_some_and(|old| old == bytes || file.ends_with(".png")),
                "{folder}/{file} is out of date: ratesim run scenarios/{name}.toml"
            );
        }
    }
}

#[test]
fn every_lesson_is_shipped_proves_its_point_and_fits_80_columns() {
    let lessons = Sandbox::copy_of("scenarios");
    let listed = lessons.run("example").ends(0).out;
    for file in contents(&repository("scenarios")).keys() {
        let name = file.trim_end_matches(".toml");
        assert!(listed.contains(name), "{name}");
        assert_eq!(lessons.run(&format!("example {name}")).out, lessons.read(file));
        let ran = lessons.run(&format!("run {file} --no-files")).ends(0).says(&["none failed"]);
        assert_eq!(ran.err, "", "{name}");
        assert!(ran.out.lines().all(|line| line.chars().count() <= 80), "{}", ran.out);
    }
}

#[test]
fn a_false_expectation_fails_check_and_not_run() {
    let lessons = Sandbox::copy_of("scenarios");
    lessons.run("check edge-burst.toml").ends(0);
    lessons.write("false.toml", lessons.read("edge-burst.toml").replace("== 11", "== 12"));
    lessons.run("run false.toml --no-files").ends(0).says(&["FAIL sliding accepted == 12 11"]);
    lessons.run("check edge-burst.toml false.toml --junit j.xml").ends(1).says(&["== 12", "11"]);
    assert!(
        lessons.read("j.xml").contains(r#"tests="6" skipped="0" failures="1""#),
        "{}",
        lessons.read("j.xml")
    );
    assert!(!lessons.path("outputs").exists());
}

#[test]
fn every_file_is_the_same_on_any_number_of_threads() {
    let lessons = Sandbox::copy_of("scenarios");
    for (number, command) in [
        "run retry-storm.toml --runs 3",
        "sweep page-load.toml --vary burst=10,30,60 --runs 2",
        "tune page-load.toml --policy 'gcra 5/s' --vary burst=30..120:10 --require 'reject_rate < 2%'",
    ].iter().enumerate() {
        let [one, three] = [1, 3].map(|jobs| {
            let out = format!("{number}-{jobs}");
            let ran = lessons.run(&format!("{command} --jobs {jobs} --out {out} --events {out}/events.csv"));
            (ran.ends(0).out, contents(&lessons.path(out)))
        });
        assert!(one == three && one.1.len() > 5, "{command}");
    }
}

#[test]
fn a_seed_keeps_its_draws() {
    let lessons = Sandbox::copy_of("scenarios");
    let outage = lessons.json("run outage-recovery.toml");
    assert_eq!(totals(&outage, "attempts"), [23_517.0, 8_313.0]);
    assert_ne!(outage["results"], lessons.json("run outage-recovery.toml --seed 2")["results"]);
}

#[test]
fn a_new_group_leaves_the_draws_of_the_others_alone() {
    let group = |name| {
        format!(
            "traffic.{name} = {{ clients = 5, arrivals = {{ kind = 'poisson', rate = '1/s' }} }}\n"
        )
    };
    let sandbox = Sandbox::with("one.toml", format!("duration = '1m'\n{}", group("b")));
    sandbox.write("two.toml", format!("duration = '1m'\n{}{}", group("a"), group("b")));
    let [one, two] =
        ["one", "two"].map(|name| sandbox.json(&format!("run {name}.toml --policy 'gcra 1/s'")));
    assert_eq!(one["results"][1], two["results"][2]);
}

#[test]
fn the_schema_and_completions_are_written() {
    let sandbox = Sandbox::new();
    let schema = sandbox.run("schema").ends(0).says(&["token-bucket", "count_rejected"]).json();
    assert!(schema["properties"]["traffic"].is_object());
    sandbox.run("completions bash").ends(0).says(&["--require"]);
    sandbox.run("--version").ends(0).says(&[env!("CARGO_PKG_VERSION")]);
}
