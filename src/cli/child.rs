//! A limiter in a child process, which reads one JSON request a line and answers each with a line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ratesim::{Error, ErrorKind, TestAnswer, TestRequest};

use super::process_group;

/// A running limiter. Dropping it ends the process, and any that it started.
pub struct ChildLimiter {
    name: String,
    child: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
    /// The end of its standard error, and the thread that collects it.
    errors: (Arc<Mutex<Vec<u8>>>, JoinHandle<()>),
    timeout: Duration,
    last_sent: String,
}

const LONGEST_LINE: u64 = 1 << 16;
const ERROR_BYTES_KEPT: usize = 2_000;
const CHARACTERS_SHOWN: usize = 200;
/// How long a process gets to finish once its input is closed.
const GRACE: Duration = Duration::from_millis(500);
const FLUSH: &str = "flush standard output after each answer: in Python, print(..., flush=True); in Go, Flush a bufio.Writer; in C, fflush(stdout)";
const ONLY_ANSWERS: &str = "answer each request with one line, {\"accept\": true} or {\"accept\": false}, and print everything else to standard error";

impl ChildLimiter {
    pub fn start(command: &[String], timeout: Duration) -> Result<Self, Error> {
        let name = command[0].clone();
        let mut builder = Command::new(&name);
        builder
            .args(&command[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = process_group::spawn(&mut builder).map_err(|cause| {
            let cure = match cause.kind() {
                io::ErrorKind::NotFound if name.contains(' ') => "give the program and each argument as separate words, without quotes around them all",
                io::ErrorKind::NotFound => "check its name and your PATH; a file in this folder needs `./` or its interpreter in front, as in `-- python3 limiter.py`",
                _ => "make it executable, or put its interpreter in front, as in `-- python3 limiter.py`",
            };
            Error::of(ErrorKind::Io, format!("cannot start `{name}`: {cause}")).help(cure)
        })?;
        let (output, mut errors) =
            (child.stdout.take().expect("it is piped"), child.stderr.take().expect("it is piped"));
        let (sender, lines) = mpsc::sync_channel(16);
        thread::spawn(move || {
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while output
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)
                .is_ok_and(|read| read > 0)
                && sender.send(String::from_utf8_lossy(&line).into_owned()).is_ok()
            {
                line.clear();
            }
        });
        let kept = Arc::new(Mutex::new(Vec::new()));
        let tail = Arc::clone(&kept);
        let collector = thread::spawn(move || {
            let mut block = [0; 4_096];
            while let Ok(read @ 1..) = errors.read(&mut block) {
                let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
                tail.extend_from_slice(&block[..read]);
                let excess = tail.len().saturating_sub(ERROR_BYTES_KEPT);
                tail.drain(..excess);
            }
        });
        Ok(Self {
            name,
            input: child.stdin.take(),
            child,
            lines,
            errors: (kept, collector),
            timeout,
            last_sent: String::new(),
        })
    }

    pub fn ask(&mut self, request: &TestRequest) -> Result<TestAnswer, Error> {
        if !self.last_sent.is_empty()
            && let Ok(extra) = self.lines.try_recv()
        {
            return Err(self.failure(
                &format!("printed a second line for one request: {}", shown(&extra)),
                ONLY_ANSWERS,
            ));
        }
        self.last_sent = serde_json::to_string(request).expect("a request is plain data") + "\n";
        if let Some(input) = &mut self.input {
            // If the process has gone, the end of its output says so below.
            let _ = input.write_all(self.last_sent.as_bytes());
        }
        match self.lines.recv_timeout(self.timeout) {
            Ok(line) => serde_json::from_str(&line).map_err(|cause| {
                let cause =
                    if cause.is_data() { cause.to_string() } else { "it is not JSON".to_owned() };
                self.failure(
                    &format!("printed something that is not an answer ({cause}): {}", shown(&line)),
                    ONLY_ANSWERS,
                )
            }),
            Err(RecvTimeoutError::Timeout) => Err(self.silence()),
            Err(RecvTimeoutError::Disconnected) => Err(self.early_end()),
        }
    }

    /// Closing the input shows whether an answer was held in a buffer.
    fn silence(&mut self) -> Error {
        self.input = None;
        let waited = self.timeout;
        match self.lines.recv_timeout(2 * GRACE) {
            Ok(line) if line.ends_with('\n') => {
                self.failure(&format!("gave no answer in {waited:?}, and answered only when its input was closed"), &format!("{FLUSH}. Read one line at a time, and not the whole input"))
            }
            Ok(_) => self.failure("did not end its answer with a newline", "print a newline after each answer, and flush standard output"),
            Err(_) => self.failure(
                &format!("gave no answer in {waited:?}"),
                &format!("the limiter must answer at once, and never sleep; {FLUSH}. If it is slow to start, raise --timeout"),
            ),
        }
    }

    fn early_end(&mut self) -> Error {
        self.input = None;
        wait_until(|| !matches!(self.child.try_wait(), Ok(None)));
        match self.child.try_wait() {
            Ok(Some(status)) if status.success() => self.failure(
                "ended without answering",
                "keep reading and answering lines until standard input ends",
            ),
            Ok(Some(status)) => self.failure(
                &format!("failed ({status})"),
                "run the command yourself, and paste in the line that was sent",
            ),
            _ => self.failure("closed its standard output without answering", ONLY_ANSWERS),
        }
    }

    fn failure(&mut self, what: &str, cure: &str) -> Error {
        process_group::kill(&mut self.child);
        wait_until(|| self.errors.1.is_finished());
        let errors = self.errors.0.lock().unwrap_or_else(PoisonError::into_inner);
        let errors = match String::from_utf8_lossy(&errors).trim_end() {
            "" => " is empty".to_owned(),
            text => format!(" ends with:\n{}", text.replace('\t', "    ")),
        };
        let message = format!(
            "`{}` {what}\nthe last line sent was {}its standard error{errors}",
            self.name, self.last_sent
        );
        Error::of(ErrorKind::Io, message).help(cure)
    }
}

impl Drop for ChildLimiter {
    fn drop(&mut self) {
        // The end of its input lets it tidy up, as a coverage tool or a container must.
        self.input = None;
        wait_until(|| !matches!(self.child.try_wait(), Ok(None)));
        process_group::kill(&mut self.child);
    }
}

fn wait_until(mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + GRACE;
    while !is_done() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(1));
    }
}

fn shown(line: &str) -> String {
    format!("`{}`", line.trim_end().chars().take(CHARACTERS_SHOWN).collect::<String>())
}
