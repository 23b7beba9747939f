//! `serve`, over HTTP.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{Running, Sandbox};

pub struct Playground {
    pub url: String,
    _server: Running,
}

pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
}

pub fn post(url: &str, body: &Value) -> Value {
    let reply = agent().post(url).content_type("application/json").send(body.to_string());
    serde_json::from_reader(reply.unwrap().into_body().into_reader()).unwrap()
}

impl Playground {
    pub fn start(sandbox: &Sandbox, input: &str) -> Self {
        let mut command = sandbox.command(&format!("serve {input} --port 0"));
        let mut server =
            Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let url = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url, _server: server }
    }

    fn run_in(&self, tab: &str, text: &str) -> Value {
        post(&format!("{}tabs/{tab}/call", self.url), &json!({ "call": "run", "text": text }))
    }

    fn run(&self, text: &str) -> Value {
        self.run_in("one", text)
    }
}

#[test]
fn each_tab_has_its_own_files_and_runs() {
    let playground = Playground::start(&Sandbox::new(), "");
    for (tab, log) in [("one", "time,ip\n0.5,a\n"), ("two", "time,ip\n0.5,a\n0.7,a\n")] {
        let url = format!("{}tabs/{tab}/files/a.csv", playground.url);
        assert_eq!(agent().post(url).send(log).unwrap().status(), 200);
    }
    let text = "expect = ['accepted > 0']\npolicy.p.limits = []\ntraffic.a.arrivals = { kind = 'log', files = ['a.csv'] }";
    let [one, two, three] = std::thread::scope(|scope| {
        let runs = ["one", "two", "three"].map(|tab| scope.spawn(|| playground.run_in(tab, text)));
        runs.map(|run| run.join().unwrap())
    });
    assert_eq!([one, two].map(|reply| reply["outcome"]["figures"][0]["value"].clone()), ["1", "2"]);
    assert!(three["error"]["message"].as_str().unwrap().contains("drop it on the page"));
}

#[test]
fn it_answers_only_its_own_page() {
    let playground = Playground::start(&Sandbox::new(), "");
    assert!(playground.url.starts_with("http://127.0.0.1:"));
    let status = |name: &str, value: &str| {
        agent().get(&playground.url).header(name, value).call().unwrap().status()
    };
    assert_eq!(status("Origin", playground.url.trim_end_matches('/')), 200);
    assert_eq!(status("Origin", "http://other.example"), 403);
    assert_eq!(status("Host", "other.example"), 403);
    assert_eq!(status("Host", "localhost.other.example:80"), 403);
}

#[test]
fn it_reads_only_the_files_that_it_was_started_with() {
    let sandbox = Sandbox::with("given.csv", "time,ip\n0.5,a\n");
    sandbox.write("private.csv", "time,ip\n0.5,hidden\n");
    let playground = Playground::start(&sandbox, "given.csv");
    let replay = |file: &str, policy: &str| {
        playground.run(&format!(
            "traffic.a.arrivals = {{ kind = 'log', files = ['{file}'] }}\npolicy.p.{policy}"
        ))
    };
    assert!(replay("given.csv", "limits = []")["outcome"].is_object());
    for answer in
        [replay("private.csv", "limits = []"), replay("given.csv", "nginx = 'private.csv'")]
    {
        assert!(answer["error"].is_object() && !answer.to_string().contains("hidden"), "{answer}");
    }
}

#[test]
fn it_caps_a_requests_size_and_a_runs_work() {
    let playground = Playground::start(&Sandbox::new(), "");
    let huge = "duration = '1d'\npolicy.p.limits = []\ntraffic.a.arrivals = { kind = 'steady', rate = '9000/s' }";
    assert!(playground.run(huge)["error"]["message"].as_str().unwrap().contains("allowed here"));
    assert!(
        playground.run(&"#".repeat(270_000))["error"]["message"]
            .as_str()
            .unwrap()
            .contains("256 kB")
    );
}
