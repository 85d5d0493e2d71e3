//! Who is answered over HTTP: programs, and real Chromium on pages of two origins.

use crate::gcspy::client as gcspy;
mod origins;
mod requests;
mod rules;
mod users;

use crate::support::{AGENT, Agent, Jdk, fails_with, wait_for};
use base64::{Engine, prelude::BASE64_STANDARD};
use export::http::guard::MAX_CONNECTIONS;
use std::{
    fs,
    io::Read,
    net::{TcpListener, TcpStream},
    process::Command,
    time::Duration,
};
use tempfile::NamedTempFile;
use ureq::{Body, http::Response};

const TOKEN: &str = "s3cr:et";
const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recording/samples/v3.gcr");
const GUARDED: [&str; 6] = ["/", "/page/main.js", "/metrics", "/api/v1", "/api/v1/jvms", "/none"];

fn replay() -> Command {
    let mut command = Command::new(AGENT);
    command.args(["replay", RECORDING, "--listen", "0"]);
    command
}

fn file_with(text: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn get(url: &str, headers: &[(&str, &str)]) -> Response<Body> {
    let client = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
    let request = client.new_agent().get(url);
    headers.iter().fold(request, |it, &(name, value)| it.header(name, value)).call().unwrap()
}

fn assert_guarded(agent: &Agent) {
    let basic = |pair: &str| format!("Basic {}", BASE64_STANDARD.encode(pair));
    let right =
        [format!("Bearer {TOKEN}"), format!("bearer  {TOKEN}"), basic(&format!("a:{TOKEN}"))];
    let wrong = [format!("Bearer {TOKEN}x"), "Bearer s3cr".into(), TOKEN.into(), basic(TOKEN)];
    for path in GUARDED {
        let url = agent.url() + path;
        let status = |given: &String| get(&url, &[("Authorization", given)]).status().as_u16();
        assert_eq!(agent.get(path).status, 401, "{path}");
        assert_eq!(wrong.each_ref().map(status), [401; 4], "{path}");
        assert_eq!(right.each_ref().map(status), [if path == "/none" { 404 } else { 200 }; 3]);
    }
    assert_eq!([agent.get("/healthz").status, agent.get("/readyz").status], [200; 2]);
    assert!(!agent.stderr().contains(TOKEN));
    let headers = get(&agent.url(), &[("Origin", "http://other.test")]).headers().clone();
    assert_eq!(headers["x-frame-options"], "DENY");
    assert!(!headers.contains_key("access-control-allow-origin"));
}

#[test]
fn a_token_guards_all_but_health_and_the_metrics_port_has_nothing_else() {
    let (java, file) = (Jdk::release(17).start(&[]), file_with(TOKEN));
    let flags = ["--token-file", file.path().to_str().unwrap(), "--metrics-listen", "0"];
    let agent = Agent::spawn(java.pid(), &flags).ready();
    assert_guarded(&agent);

    let url = agent.logged_after("serving metrics on ");
    wait_for("the JVM's series", || {
        let answer = get(&format!("{url}/metrics"), &[("Host", "node.example:9848")]);
        answer.into_body().read_to_string().unwrap().contains("agent_jvm_info{").then_some(())
    });
    let bearer = format!("Bearer {TOKEN}");
    let status = |path| get(&format!("{url}{path}"), &[("Authorization", &bearer)]).status();
    assert_eq!(["/healthz", "/readyz"].map(status), [200; 2]);
    let heap = agent.route("heap");
    let others = ["/", "/page/main.js", "/api/v1/jvms", "/metrics/../api/v1/jvms", &heap];
    assert_eq!(others.map(status), [404; 5]);
}

#[test]
fn a_token_comes_from_a_file_as_editors_save_it_or_else_from_the_environment() {
    let file = file_with(format!("\u{feff}\r\n{TOKEN} \r\n\r\n"));
    let mut both = replay();
    assert_guarded(&Agent::run(
        both.arg("--token-file").arg(file.path()).env("AGENT_TOKEN", "x"),
        0,
    ));
    assert_guarded(&Agent::run(replay().env("AGENT_TOKEN", format!("{TOKEN}\n")), 0));
}

#[test]
fn unusable_settings_are_refused_with_the_cause() {
    let briefly = || {
        let mut command = replay();
        command.args(["--duration", "0s"]);
        command
    };
    let texts: [(&[u8], _); 4] = [
        (b"\xef\xbb\xbf\r\n", "empty"),
        (b"one\ntwo\n", "one word"),
        (b"\xff\xfea\0b\0", "ASCII"),
        (&[b'a'; 5000], "longer than 4096"),
    ];
    for (text, cause) in texts {
        let file = file_with(text);
        fails_with(briefly().arg("--token-file").arg(file.path()), &["--token-file", cause]);
    }
    fails_with(briefly().args(["--token-file", "/no/such"]), &["/no/such", "No such file"]);
    fails_with(briefly().env("AGENT_TOKEN", ""), &["AGENT_TOKEN", "empty"]);
    for name in ["", "*.example.com", "https://gc.example.com"] {
        fails_with(briefly().args(["--allow-host", name]), &["--allow-host", "whole name"]);
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    fails_with(briefly().args(["--metrics-listen", &address]), &["in use", "--metrics-listen"]);
}

#[test]
fn on_loopback_only_metrics_and_health_answer_to_an_unknown_name() {
    let agent = Agent::run(replay().args(["--allow-host", "a.example,B.example"]), 0);
    let status = |path, host| get(&(agent.url() + path), &[("Host", host)]).status();
    let own = rustix::system::uname().nodename().to_str().unwrap().to_owned();
    for host in ["localhost:8080", "[::1]:1", "192.0.2.1", "a.example:443", "b.EXAMPLE.", &own] {
        assert_eq!(status("/api/v1/jvms", host), 200, "{host}");
    }
    for host in ["c.example", "localhost.example", "127.0.0.1.example", "x.a.example"] {
        let paths = ["/", "/api/v1/jvms", "/metrics", "/healthz", "/readyz"];
        assert_eq!(paths.map(|path| status(path, host)), [403, 403, 200, 200, 200], "{host}");
    }
}

#[test]
fn what_leaves_loopback_unguarded_is_warned_of() {
    let warnings = |flags: &[&str], environment: &[(&str, &str)]| {
        // In a network of its own, where nobody can take up the offer.
        let mut command = Command::new("unshare");
        command.args(["--net", AGENT, "replay", RECORDING, "--duration", "0s"]).args(flags);
        let output = command.envs(environment.iter().copied()).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        ["can read the page", "can watch the heap"].map(|warning| said.contains(warning))
    };
    let open = ["--listen", "0.0.0.0:0", "--gcspy", "0.0.0.0:0"];
    assert_eq!(warnings(&open, &[]), [true, true]);
    assert_eq!(warnings(&open, &[("AGENT_TOKEN", TOKEN)]), [false, true]);
    let usual = ["--listen", "0", "--gcspy", "0", "--metrics-listen", "0.0.0.0:0"];
    assert_eq!(warnings(&usual, &[]), [false, false]);
}

#[test]
fn silent_clients_are_bounded_in_number_and_dropped() {
    let agent = Agent::run(replay().args(["--metrics-listen", "0"]), 0);
    let address = agent.logged_after("serving metrics on http://");
    let descriptors =
        || fs::read_dir(format!("/proc/{}/fd", agent.process.0.id())).unwrap().count();
    let limit = descriptors() + MAX_CONNECTIONS;
    let clients =
        Vec::from_iter((0..MAX_CONNECTIONS + 50).map(|_| TcpStream::connect(&address).unwrap()));
    assert_eq!(agent.get("/healthz").status, 200);
    clients[0].set_read_timeout(Some(Duration::from_millis(100))).unwrap();
    wait_for("the first to be dropped", || {
        // One more is that of /healthz, and another is accepted before the oldest makes room.
        assert!(descriptors() <= limit + 2);
        (&clients[0]).read(&mut [0]).ok()
    });
    assert_eq!(get(&format!("http://{address}/metrics"), &[]).status(), 200);
}
