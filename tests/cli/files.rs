//! What a run writes, what it leaves alone, and how it shows a stranger's text.

use crate::sandbox::{Sandbox, contents, records};

#[test]
fn a_new_run_removes_its_own_stale_plots_and_nothing_else() {
    let lessons = Sandbox::copy_of("scenarios");
    lessons.write("out/notes.svg", "mine");
    let plots = || ["out/backend.png", "out/backend.svg"].map(|name| lessons.path(name).exists());
    lessons.run("run outage-recovery.toml --out out").ends(0);
    assert_eq!(plots(), [true; 2]);
    lessons.run("run edge-burst.toml --out out").ends(0);
    assert_eq!(plots(), [false; 2]);
    assert_eq!(lessons.read("out/notes.svg"), "mine");
}

#[test]
fn an_input_is_never_overwritten() {
    let log = "time,ip\n0.5,a\n";
    let sandbox = Sandbox::with("summary.csv", log);
    for flags in ["--out .", "--events summary.csv", "--save-scenario ./summary.csv"] {
        sandbox
            .run(&format!("run summary.csv --policy none {flags}"))
            .ends(2)
            .says(&["is an input"]);
        assert_eq!(contents(&sandbox.path("")).into_values().collect::<Vec<_>>(), [log.as_bytes()]);
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_earlier_files_whole() {
    let lessons = Sandbox::copy_of("scenarios");
    lessons.run("run edge-burst.toml --out out").ends(0);
    let before = contents(&lessons.path("out"));
    lessons
        .shell("trap '' XFSZ; ulimit -f 16; ratesim run steady-rate.toml --out out")
        .ends(2)
        .says(&["cannot write"]);
    assert!(contents(&lessons.path("out")) == before);
    lessons
        .run("run edge-burst.toml --out edge-burst.toml/under-a-file")
        .ends(2)
        .says(&["cannot write"]);
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_is_no_fault() {
    let script = "(ratesim run page-load.toml --no-files --events -; echo $? >&2) | head -n 1";
    assert_eq!(Sandbox::copy_of("scenarios").shell(script).err, "0\n");
}

#[test]
fn a_long_run_makes_files_no_larger_than_a_short_one() {
    let lessons = Sandbox::copy_of("scenarios");
    let size = |clients: u32| {
        lessons.run(&format!("run page-load.toml --policy 'gcra 1/s' --set traffic.visitors.clients={clients} --out {clients}")).ends(0);
        contents(&lessons.path(clients.to_string())).values().map(Vec::len).max().unwrap()
    };
    assert!(size(600) < 2 * size(1));
}

#[test]
fn text_from_a_log_stays_text_and_secrets_stay_secret() {
    let names = ["<script>alert(1)</script>", "=cmd|' /c calc'!A1", "\u{1b}[2Jwipe", "@SUM(A1)"];
    let rows =
        (0..24).map(|row| format!("{row}.5,{},sk-0123456789abcdef{}\n", names[row % 4], row % 4));
    let sandbox = Sandbox::with("l.csv", format!("time,ip,api_key\n{}", rows.collect::<String>()));
    for (out, policy) in [
        ("profile", ""),
        ("limited", "--policy '+<b>: gcra 1/h key=ip,api_key'"),
        ("unnamed", "--policy 'gcra 1/h except.api_key=sk-0123456789abcdef1'"),
    ] {
        let ran = sandbox
            .run(&format!("run l.csv {policy} --out {out} --events {out}/events.csv"))
            .ends(0);
        assert!(!ran.out.contains('\u{1b}') && !ran.err.contains('\u{1b}'));
        assert!(sandbox.read(&format!("{out}/report.html")).contains("alert(1)"));
        for (name, bytes) in contents(&sandbox.path(out)) {
            let text = String::from_utf8_lossy(&bytes);
            assert!(!text.contains("sk-0123456789abcdef"), "{name}");
            if name.ends_with(".csv") {
                let cells = records(&text).into_iter().flat_map(|record| record.into_values());
                assert_eq!(
                    cells.filter(|cell| cell.starts_with(['=', '@', '+'])).count(),
                    0,
                    "{name}"
                );
            } else if name.ends_with(".html") || name.ends_with(".svg") {
                assert!(
                    !["<script", "<b>", "\u{1b}"].iter().any(|markup| text.contains(markup)),
                    "{name}"
                );
            }
        }
    }
}
