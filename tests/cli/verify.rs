//! The models against what real limiters decided.

use crate::sandbox::{Sandbox, contents, repository};

#[test]
fn every_recording_is_matched() {
    let recordings = Sandbox::copy_of("tests/data/recordings");
    let files = contents(&repository("tests/data/recordings"));
    let folders: Vec<_> = files.keys().filter_map(|file| file.strip_suffix("policy.txt")).collect();
    assert_eq!(folders.len(), 21);
    for folder in folders {
        let policy = recordings.read(&format!("{folder}policy.txt"));
        let found =
            recordings.json(&format!("verify '{folder}trace.csv.gz' --policy '{}'", policy.trim()));
        assert_eq!([&found["requests"], &found["mismatches"]], [1_500, 0], "{folder}");
    }
}

#[test]
fn a_whole_config_is_matched_until_a_burst_changes() {
    let shop = Sandbox::copy_of("tests/data/shop");
    assert_eq!(shop.json("verify timed.jsonl --nginx nginx.conf")["mismatches"], 0);
    shop.write("nginx.conf", shop.read("nginx.conf").replace("burst=5", "burst=6"));
    shop.run("verify timed.jsonl --nginx nginx.conf").ends(1);
    shop.run("verify timed.jsonl --nginx nginx.conf --max-mismatches 50%").ends(0);
}

#[test]
fn whole_second_stamps_blame_nobody() {
    let shop = Sandbox::copy_of("tests/data/shop");
    shop.run("verify access.log --nginx nginx.conf").ends(2).says(&["236", "log_format", "$msec"]);
}

#[test]
fn one_slip_is_one_mismatch() {
    let log = "time,ip,decision\n0.1,a,accept\n0.2,a,reject\n0.3,a,accept\n0.4,a,reject\n";
    let found = Sandbox::with("l.csv", log)
        .run("verify l.csv --policy 'fixed-window 2/min' --format json")
        .ends(1)
        .json();
    assert_eq!(found["mismatches"], 1);
    let first = &found["first_mismatch"];
    assert_eq!(
        (&first["line"], &first["logged"], &first["simulated"]),
        (&3.into(), &"reject".into(), &"accept".into())
    );
}
