//! Damaged input gives an error or a result, never a panic. `MUTATIONS=1000000` fuzzes for longer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ratesim::{Draft, Error, Scenario};

use crate::logs::FORMATS;
use crate::logs::envelopes::WRAPPERS;
use crate::logs::format_strings::{FORMAT_STRINGS, scenario};
use crate::random::Dice;
use crate::sandbox::Sandbox;

const PIECES: [&str; 24] = [
    "0",
    "-1",
    "99999999999999999999",
    "18446744073709551615",
    "4294967296",
    "1e308",
    "nan",
    ".",
    ",",
    "\"",
    "\\",
    "\n",
    " ",
    "[",
    "]",
    "{",
    "=",
    "é",
    "\u{0}",
    "%",
    "/",
    "*",
    ":",
    " + ",
];

fn mutated(dice: &mut Dice, text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..dice.roll(1, 3) {
        let start = dice.roll(0, bytes.len() as u64) as usize;
        let end = bytes.len().min(start + dice.pick(&[0, 0, 1, 2, 9]));
        let (noise, from) = ([dice.roll(0, 255) as u8], dice.roll(0, text.len() as u64) as usize);
        let choices = [
            dice.pick(&PIECES).as_bytes(),
            &noise,
            b"",
            &text.as_bytes()[from..text.len().min(from + 8)],
        ];
        bytes.splice(start..end, dice.pick(&choices).iter().copied());
    }
    bytes
}

pub fn survives(samples: &[&str], read: impl Fn(&[u8]) -> Result<(), Error>) {
    let count = std::env::var("MUTATIONS").map_or(300, |count| count.parse().unwrap());
    samples.iter().for_each(|sample| read(sample.as_bytes()).unwrap());
    let mut dice = Dice::new(count);
    for _ in 0..count {
        let sample = dice.pick(samples);
        let bytes = mutated(&mut dice, sample);
        let outcome =
            catch_unwind(AssertUnwindSafe(|| read(&bytes).map_err(|error| error.to_string())));
        assert!(outcome.is_ok(), "panicked on: {}", bytes.escape_ascii());
    }
}

const TRAFFIC: &str = "backend.service = '1s'\ntraffic.a = { endpoint = '/a', arrivals = { kind = 'script', at = ['0s', '1s'], count = 3 } }\n";

#[test]
fn one_line_policies_and_rates() {
    let samples = [
        "a: token-bucket 20/10s burst=5 refill=step key=ip,endpoint only.endpoint=/a* + quota total=9",
        "nginx 100r/m burst=3 delay=1 replicas.count=3 replicas.counters=divided status=429",
        "sliding-window 3/1500ms ban.after=2 ban.within=1m ban.for=1h ban.factor=2 headers=ietf-10",
        "haproxy 5/10s expire=3s + leaky-bucket 2/s queue=4 + concurrency max=2 charge=in-order",
        "governor 3/s burst=2 + limits-sliding-window 2/2s + rate-limiter-flexible 2/s block=5s + sliding-log 4/1d",
    ];
    survives(&samples, |line| {
        Draft::from_toml(TRAFFIC)?.policy(&String::from_utf8_lossy(line))?.build()?.run().map(drop)
    });
}

#[test]
fn expectations() {
    survives(&["p.a.reject_rate <= 1.5%", "*.wait_p99 < 1m30s", "accepted == 1000"], |line| {
        let line = toml::Value::from(&*String::from_utf8_lossy(line));
        let results =
            Scenario::from_toml(&format!("expect = [{line}]\npolicy.p.limits = []\n{TRAFFIC}"))?
                .run()?;
        results.checks().iter().for_each(|check| drop(check.to_string()));
        Ok(())
    });
}

#[test]
fn scenarios() {
    let samples: Vec<_> = (0..30).map(|seed| Dice::new(seed).scenario()).collect();
    let samples: Vec<_> = samples.iter().map(String::as_str).collect();
    survives(&samples, |text| Scenario::from_toml(&String::from_utf8_lossy(text)).map(drop));
}

#[test]
fn logs() {
    let haproxy = r#"192.0.2.7:40 [21/Sep/2026:14:13:20.250] web app/one 0/0/1/9/10 200 50 - - ---- 1/1/0/0/0 0/0 "GET /a HTTP/1.1""#;
    let repeated = format!("Sep 21 14:00:00 lb haproxy[1]: message repeated 3 times: [ {haproxy}]");
    let wrapped = WRAPPERS.iter().flat_map(|wrap| [wrap(FORMATS[0]), wrap(FORMATS[2])]);
    let logs = FORMATS.into_iter().chain([haproxy, &repeated]).map(str::to_owned).chain(wrapped);
    let twice: Vec<_> = logs.map(|log| format!("{log}\n{log}\n")).collect();
    let sandbox = Sandbox::new();
    survives(&twice.iter().map(String::as_str).collect::<Vec<_>>(), |log| {
        sandbox.write("log", log);
        Draft::from_logs([sandbox.path("log")])
            .policy("gcra 1/s key=ip,endpoint except.status=500")?
            .build()?
            .run()
            .map(drop)
    });
}

#[test]
fn log_format_strings() {
    let samples = FORMAT_STRINGS.map(|(format, line)| format!("{format}\n{line}\n{line}"));
    let sandbox = Sandbox::new();
    survives(&samples.each_ref().map(String::as_str), |text| {
        let (format, log) = text.split_at(text.iter().position(|byte| *byte == b'\n').unwrap_or(0));
        sandbox.write("log", log);
        sandbox.write("s.toml", scenario(&String::from_utf8_lossy(format)));
        Draft::from_file(sandbox.path("s.toml"))?
            .policy("gcra 1/s key=ip,endpoint")?
            .build()
            .map(drop)
    });
}

#[test]
fn log_joins_and_growth() {
    let sandbox = Sandbox::with("log", "time,account\n0.5,a\n0.6,\n");
    let samples = ["scale = 2.5, speed = 0.5\naccount,tier\na,free\n\"b\",paid\n"];
    survives(&samples, |text| {
        let (growth, table) =
            text.split_at(text.iter().position(|byte| *byte == b'\n').unwrap_or(0));
        let growth = String::from_utf8_lossy(growth);
        sandbox.write("plans", table);
        sandbox.write(
            "s.toml",
            format!(
                "traffic.a.arrivals = {{ kind = 'log', files = ['log'], join = 'plans', {growth} }}"
            ),
        );
        Draft::from_file(sandbox.path("s.toml"))?
            .policy("gcra 1/s key=account,tier")?
            .build()?
            .run()
            .map(drop)
    });
}
