use super::{Owned, isolation::assert_root, wait_for};
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::Value;
use std::{fs, process::Command, thread, time::Duration};
use tempfile::NamedTempFile;

pub const AGENT: &str = env!("CARGO_BIN_EXE_agent");

/// For a test that counts on every hit, or on thousands of samples.
pub const NO_BUDGET: &str = "--overhead-budget=off";

pub struct Agent {
    pub process: Owned,
    pid: u32,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

pub struct Response {
    pub status: u16,
    pub body: String,
}

/// The lines of `--json`.
pub struct Report(pub Vec<Value>);

impl Agent {
    /// Does not wait for the probes.
    pub fn spawn(pid: u32, arguments: &[&str]) -> Self {
        assert_root();
        let mut command = Command::new(AGENT);
        Self::run(command.args(["--pid", &pid.to_string(), "--listen", "0"]).args(arguments), pid)
    }

    /// Any command that becomes an agent, and serves the JVM `pid`.
    pub fn run(command: &mut Command, pid: u32) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { process: Owned::spawn(command), pid, stdout, stderr }
    }

    /// With `--json`.
    pub fn attach(pid: u32) -> Self {
        Self::spawn(pid, &["--json"]).ready()
    }

    pub fn ready(mut self) -> Self {
        wait_for("the agent to attach", || {
            assert!(
                self.process.0.try_wait().unwrap().is_none(),
                "the agent ended: {}",
                self.stderr()
            );
            (!self.stdout().is_empty()).then_some(())
        });
        wait_for("/readyz", || (self.get("/readyz").status == 200).then_some(()));
        self
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.stdout.path()).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.stderr.path()).unwrap()
    }

    pub fn url(&self) -> String {
        wait_for("the agent's address", || {
            Some(self.stderr().split_once("serving ")?.1.split_once('\n')?.0.into())
        })
    }

    pub fn get(&self, path: &str) -> Response {
        let (status, body) = self.get_bytes(path);
        Response { status, body: String::from_utf8(body).unwrap() }
    }

    pub fn get_bytes(&self, path: &str) -> (u16, Vec<u8>) {
        let client = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .new_agent();
        let response = client.get(self.url() + path).call().unwrap();
        (response.status().as_u16(), response.into_body().with_config().read_to_vec().unwrap())
    }

    pub fn get_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path).body).unwrap()
    }

    /// The path of one of the JVM's routes.
    pub fn route(&self, below: &str) -> String {
        format!("/api/v1/jvms/{}/{below}", self.pid)
    }

    /// Asks one of the JVM's routes until its answer is ready.
    pub fn until(&self, below: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
        wait_for(below, || {
            thread::sleep(Duration::from_millis(100));
            Some(self.get_json(&self.route(below))).filter(&is_ready)
        })
    }

    /// The JVM's entry in the API; null if there is none.
    pub fn jvm(&self) -> Value {
        self.get_json("/api/v1/jvms")["jvms"][0].clone()
    }

    /// Waits until the samples so far have their names, which only a living JVM can give.
    /// Each second's pools are read after a drain. Needs `--json`.
    pub fn catch_up(&self) {
        let now = Timestamp::now();
        wait_for("the agent to catch up", || {
            let printed = self.stdout();
            let mut lines = printed.lines().rev().flat_map(serde_json::from_str::<Value>);
            let pools = lines.find(|line| line["type"] == "pools")?;
            (pools["time"].as_str()?.parse::<Timestamp>().unwrap() > now).then_some(())
        })
    }

    /// Waits for the agent to end by itself, and returns its output.
    pub fn finish_text(mut self) -> String {
        assert!(self.process.wait().success(), "the agent failed: {}", self.stderr());
        self.stdout()
    }

    pub fn finish(self) -> Report {
        Report(self.finish_text().lines().map(|line| serde_json::from_str(line).unwrap()).collect())
    }

    /// Ctrl-C.
    pub fn interrupt(self) -> Report {
        self.process.signal(Signal::INT);
        self.finish()
    }
}

impl Report {
    pub fn of_type(&self, name: &str) -> Vec<&Value> {
        self.0.iter().filter(|line| line["type"] == name).collect()
    }

    pub fn pauses(&self, operation: &str) -> Vec<&Value> {
        self.of_type("pause").into_iter().filter(|pause| pause["operation"] == operation).collect()
    }

    pub fn summary(&self) -> &Value {
        self.0
            .last()
            .filter(|line| line["type"] == "summary")
            .expect("the last line is the summary")
    }
}

/// Asserts that a run fails, without a panic, and says each of `words`.
pub fn fails_with(command: &mut Command, words: &[&str]) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{}: {said}", output.status);
    for word in words {
        assert!(said.contains(word), "expected {word:?} in: {said}");
    }
}
