//! Sends a few written-out requests through a configuration.

use crate::sandbox::{Ran, Sandbox, column};

/// A configuration in a folder of its own, and the flags that read it.
pub struct Proxy {
    pub sandbox: Sandbox,
    flags: String,
}

impl Proxy {
    pub fn new(program: &str, file: &str, text: &str) -> Self {
        Self { sandbox: Sandbox::with(file, text), flags: format!("--{program} {file}") }
    }

    pub fn of_policy(line: &str) -> Self {
        Self { sandbox: Sandbox::new(), flags: format!("--policy '{line}'") }
    }

    /// Requests are separated by `;`. Each is a time in seconds, and then `column=value` wherever
    /// it differs from a GET of / from 192.0.2.1.
    fn write_log(&self, requests: &str) {
        let usual = [("ip", "192.0.2.1"), ("method", "GET"), ("endpoint", "/")];
        let mut lines = String::new();
        for request in requests.split(';') {
            let mut words = request.split_whitespace();
            let time = 1_790_000_000.000_5 + words.next().unwrap().parse::<f64>().unwrap();
            let cells = usual.into_iter().chain(words.map(|word| word.split_once('=').unwrap()));
            let mut record: serde_json::Map<_, _> =
                cells.map(|(name, value)| (name.to_owned(), value.into())).collect();
            record.insert("time".to_owned(), format!("{time:.4}").into());
            lines += &format!("{}\n", serde_json::Value::from(record));
        }
        self.sandbox.write("log.jsonl", lines);
    }

    /// The status of each request, with `+` for one that passes.
    #[track_caller]
    pub fn answers(&self, flags: &str, requests: &str) -> String {
        self.write_log(requests);
        let mut events = self.sandbox.events(&format!("run log.jsonl {} {flags}", self.flags));
        events.sort_by_key(|event| event["request"].parse::<u32>().unwrap());
        column(&events, "status").join(" ").replace("200", "+")
    }

    pub fn run(&self, command: &str, requests: &str) -> Ran {
        self.write_log(requests);
        self.sandbox.run(&format!("{command} log.jsonl {} --no-files", self.flags))
    }
}
