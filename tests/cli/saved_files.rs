//! Files as editors and spreadsheets save them give the clean file's result.

use crate::sandbox::Sandbox;

const CSV: &str = "time,ip,cost\n2026-04-13 09:00:00.5,a,1\n2026-04-13 09:00:01.25,b,2\n2026-04-13 09:00:02.5,a,1200\n";
const RUN_CSV: &str = "run l.csv --policy 'fixed-window 1000/min'";

fn encodings(text: &str) -> [Vec<u8>; 4] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    [
        text.replace('\n', "\r\n").into(),
        marked.clone().into(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ]
}

#[test]
fn every_kind_of_file_is_read_in_any_encoding() {
    let sandbox = Sandbox::copy_of("tests/data/shop");
    sandbox.copy("scenarios", "");
    sandbox.write("l.csv", CSV);
    let shop = "run timed.jsonl --nginx nginx.conf";
    for (file, command) in [
        ("edge-burst.toml", "run edge-burst.toml"),
        ("l.csv", RUN_CSV),
        ("timed.jsonl", shop),
        ("nginx.conf", shop),
        ("limits.conf", shop),
    ] {
        let clean = sandbox.json(command);
        for bytes in encodings(&sandbox.read(file)) {
            sandbox.write(file, bytes);
            assert_eq!(sandbox.json(command), clean, "{file}");
        }
    }
}

#[test]
fn a_table_is_read_however_it_is_laid_out() {
    let clean = Sandbox::with("l.csv", CSV).json(RUN_CSV);
    let (header, rows) = CSV.split_once('\n').unwrap();
    for saved in [
        CSV.replace(',', "\t"),
        CSV.replace(',', ";").replace('.', ","),
        format!("Requests, April 2026\n\n{CSV}"),
        format!(" Time , Client IP ,COST\n{rows}"),
        CSV.replace('\n', "\n,,\n\n"),
        format!("{header}\n{}", rows.lines().rev().collect::<Vec<_>>().join("\n")),
        CSV.replace("1200", "\"1,200\""),
        CSV.replace("1200", "1.2E+03"),
        CSV.replace("2026-04-13", "13/04/2026"),
        CSV.replace("2026-04-13", "4/13/2026"),
        CSV.replace("2026-04-13", "13.04.2026"),
        CSV.replace("2026-04-13", "13 Apr 2026"),
        CSV.replace(" 09", "T11").replace("5,", "5+02:00,"),
        CSV.replace("time", "date,time").replace(" 09", ",09"),
    ] {
        assert_eq!(Sandbox::with("l.csv", &saved).json(RUN_CSV), clean, "{saved}");
    }
}

#[test]
fn what_is_ambiguous_names_the_flag_that_settles_it() {
    let dates = Sandbox::with("l.csv", CSV.replace("2026-04-13", "03/04/2026"));
    dates.run(RUN_CSV).ends(2).says(&["l.csv:2", "03/04/2026", "--date-order dmy"]);
    assert_eq!(dates.json(&format!("{RUN_CSV} --date-order mdy"))["log"]["first"], 1_772_614_800.5);
    let numbers = Sandbox::with("l.csv", "time,ip\n0,a\n1500,a\n");
    numbers.run(RUN_CSV).ends(2).says(&["--time-unit"]);
    assert_eq!(numbers.json(&format!("{RUN_CSV} --time-unit ms"))["log"]["last"], 1.5);
}
