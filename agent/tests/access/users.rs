//! Other users of the host, each with a real uid.

use super::{GUARDED, TOKEN, gcspy, get, replay};
use crate::support::{AGENT, Agent, Java, Jdk, Owned, isolated, list, number, output_of, wait_for};
use rustix::{
    process::{Signal, Uid},
    thread::{move_into_link_name_space, set_thread_res_uid},
};
use serde_json::Value;
use socket2::{Domain, Socket, Type};
use std::{
    fs::{self, File},
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    os::{fd::AsFd, unix::process::CommandExt},
    process::Command,
    thread,
    time::Duration,
};

const ALICE: u32 = 61_001;
const BOB: u32 = 61_002;
const STRANGER: u32 = 61_003;
const OF_A_JVM: [&str; 11] = [
    "census?take=no",
    "pauses",
    "sites",
    "methods",
    "findings",
    "heap",
    "frames",
    "timeline",
    "events",
    "profiles/cpu.folded",
    "profiles/allocation.pprof",
];

/// To the kernel, each thread has a user of its own.
fn as_user<T: Send>(uid: u32, work: impl FnOnce() -> T + Send) -> T {
    let become_user = || {
        let uid = Uid::from_raw(uid);
        set_thread_res_uid(uid, uid, uid).expect("CANNOT RUN: being another user needs root");
        work()
    };
    thread::scope(|scope| scope.spawn(become_user).join().unwrap())
}

fn status(uid: u32, url: &str) -> u16 {
    as_user(uid, || get(url, &[]).status().as_u16())
}

fn text(uid: u32, url: &str) -> String {
    as_user(uid, || get(url, &[]).into_body().read_to_string().unwrap())
}

fn jvm_of(uid: u32, main: &str) -> Java {
    // The class path is added to the arguments.
    let script = format!(r#"exec "$0" -Xmx64m -XX:+PerfDisableSharedMem "$1" "$2" {main}"#);
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).arg(Jdk::release(17).home.join("bin/java"));
    Java::start(shell.uid(uid).gid(uid).current_dir("/"))
}

fn visualiser(uid: u32, agent: &Agent) -> gcspy::Client {
    let address = agent.logged_after("serving GCspy on ").parse().unwrap();
    as_user(uid, || gcspy::Client::connect(address, false))
}

fn assert_is_refused_by_gcspy(uid: u32, agent: &Agent) {
    let mut client = visualiser(uid, agent);
    let said = &client.spaces[0].name;
    assert!(said.starts_with("Refused: ") && said.contains(&format!("uid {uid}")), "{said}");
    assert_eq!(client.next(), gcspy::Said::Shutdown);
}

#[test]
fn a_stranger_gets_only_metrics_and_health_and_sets_the_jvm_no_work() {
    let java = jvm_of(ALICE, "Workload");
    let agent = Agent::spawn(java.pid(), &["--gcspy", "0"]).ready();
    let url = |path: &str| agent.url() + path;
    for path in ["/metrics", "/healthz", "/readyz"] {
        assert_eq!(status(STRANGER, &url(path)), 200, "{path}");
    }
    let routes = OF_A_JVM.map(|route| agent.route(route));
    let others = GUARDED.into_iter().filter(|&path| path != "/metrics");
    for path in others.chain(routes.iter().map(String::as_str)) {
        assert_eq!(status(STRANGER, &url(path)), 403, "{path}");
    }
    let said = text(STRANGER, &url("/"));
    assert!(said.contains(&format!("uid {STRANGER}")) && said.contains("--token-file"), "{said}");
    assert_is_refused_by_gcspy(STRANGER, &agent);

    // By the time that these are accepted, the kernel calls their sockets root's.
    let address: SocketAddr = agent.url()["http://".len()..].parse().unwrap();
    let request = format!("GET {} HTTP/1.1\r\nHost: localhost\r\n\r\n", agent.route("heap"));
    agent.process.signal(Signal::STOP);
    for linger in [None, Some(Duration::ZERO)] {
        let mut socket = Socket::from(as_user(STRANGER, || TcpStream::connect(address).unwrap()));
        socket.set_linger(linger).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
    }
    agent.process.signal(Signal::CONT);
    let since = number(&agent.jvm()["observed_ns"]);
    let jvm = wait_for("two more seconds", || {
        Some(agent.jvm()).filter(|jvm| number(&jvm["observed_ns"]) > since + 2_000_000_000)
    });
    assert_eq!(jvm["gathering"]["frames"], 0);

    for path in ["/", "/api/v1/jvms"].into_iter().chain(routes.iter().map(String::as_str)) {
        assert_eq!([ALICE, 0].map(|uid| status(uid, &url(path))), [200; 2], "{path}");
    }
    assert!(visualiser(ALICE, &agent).name.starts_with(&format!("JVM {}", java.pid())));
}

#[test]
fn under_all_an_owner_sees_only_their_own_jvms() {
    isolated(|| {
        let jvms = [ALICE, BOB].map(|uid| (uid, jvm_of(uid, "Workload"), jvm_of(uid, "Endure")));
        let mut command = Command::new(AGENT);
        command.args(["--all", "--listen", "0", "--gcspy", "0", "--include", "name=Workload"]);
        let agent = Agent::run(command.args(["--expire-after", "0s"]), 0);
        let listed = |uid| {
            let answer = text(uid, &(agent.url() + "/api/v1/jvms"));
            let answer: Value = serde_json::from_str(&answer).unwrap();
            let pids =
                |key| list(&answer[key]).iter().map(|it| number(&it["pid"]) as u32).collect();
            ["jvms", "unobserved"].map::<_, Vec<u32>>(pids)
        };
        wait_for("all four", || (listed(0).map(|pids| pids.len()) == [2, 2]).then_some(()));

        for (own, other) in [(&jvms[0], &jvms[1]), (&jvms[1], &jvms[0])] {
            let (uid, observed, excluded) = own;
            assert_eq!(listed(*uid), [[observed.pid()], [excluded.pid()]]);
            for route in OF_A_JVM {
                let about =
                    |pid| status(*uid, &format!("{}/api/v1/jvms/{pid}/{route}", agent.url()));
                // Whether there is such a JVM is not told either.
                assert_eq!([observed.pid(), other.1.pid(), 99_999].map(about), [200, 403, 403]);
            }
            assert!(visualiser(*uid, &agent).name.starts_with(&format!("JVM {},", observed.pid())));
        }
        let [alices, _bobs] = jvms;
        drop(alices);
        wait_for("her JVMs to expire", || (status(ALICE, &agent.url()) == 403).then_some(()));
        assert_eq!(status(BOB, &agent.url()), 200);
    });
}

#[test]
fn a_replay_answers_whoever_started_it_or_has_its_token() {
    let answers = |agent: &Agent| [0, ALICE, BOB].map(|uid| status(uid, &agent.url()));
    let under_sudo =
        Agent::run(replay().args(["--gcspy", "0"]).env("SUDO_UID", ALICE.to_string()), 0);
    assert_eq!(answers(&under_sudo), [200, 200, 403]);
    assert!(visualiser(ALICE, &under_sudo).name.starts_with("JVM "));
    assert_is_refused_by_gcspy(BOB, &under_sudo);

    // The binary and the recording may be where he cannot look.
    let (mut as_bob, usual) = (Command::new("setpriv"), replay());
    as_bob.arg(format!("--reuid={BOB}"));
    as_bob.args(["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search", AGENT]);
    assert_eq!(answers(&Agent::run(as_bob.args(usual.get_args()), 0)), [200, 403, 200]);

    let agent = Agent::run(replay().env("AGENT_TOKEN", TOKEN), 0);
    let (url, bearer) = (agent.url(), format!("Bearer {TOKEN}"));
    assert_eq!(answers(&agent), [401; 3]);
    assert_eq!(as_user(BOB, || get(&url, &[("Authorization", &bearer)]).status()), 200);
}

#[test]
fn a_local_client_is_known_by_whichever_address_it_comes() {
    // In a network of its own, where nobody else can reach a listener on every address.
    let holder = Owned::spawn(Command::new("unshare").args(["--net", "sleep", "600"]));
    let network = format!("/proc/{}/ns/net", holder.0.id());
    let own = fs::read_link("/proc/thread-self/ns/net").unwrap();
    wait_for("the network", || (fs::read_link(&network).unwrap() != own).then_some(()));
    thread::spawn(|| {
        move_into_link_name_space(File::open(network).unwrap().as_fd(), None).unwrap();
        let ip = |words: &str| output_of(Command::new("ip").args(words.split(' ')));
        ip("link set lo up");
        ip("address add 10.9.8.7/32 dev lo");
        for (listen, hosts) in [
            ("[::1]:0", &["[::1]"][..]),
            ("0.0.0.0:0", &["127.0.0.1", "127.3.2.1", "[::ffff:127.0.0.1]", "10.9.8.7"]),
            ("[::]:0", &["[::1]", "127.0.0.1", "[::ffff:127.0.0.1]", "10.9.8.7"]),
        ] {
            let mut command = Command::new(AGENT);
            let agent =
                Agent::run(command.args(["replay", super::RECORDING, "--listen", listen]), 0);
            let port = agent.url().rsplit(':').next().unwrap().to_owned();
            for host in hosts {
                let url = format!("http://{host}:{port}/api/v1/jvms");
                assert_eq!(
                    [0, STRANGER].map(|uid| status(uid, &url)),
                    [200, 403],
                    "{listen} {url}"
                );
            }
            // The kernel does not find a socket that is tied to a device.
            let address: SocketAddr = format!("{}:{port}", hosts[hosts.len() - 1]).parse().unwrap();
            let mut socket = as_user(STRANGER, || {
                Socket::new(Domain::for_address(address), Type::STREAM, None).unwrap()
            });
            socket.bind_device(Some(b"lo")).and_then(|()| socket.connect(&address.into())).unwrap();
            socket.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
            let mut answer = String::new();
            socket.read_to_string(&mut answer).unwrap();
            assert!(answer.starts_with("HTTP/1.0 403"), "{listen}: {answer}");
        }
    })
    .join()
    .unwrap();
}

#[test]
fn a_strangers_crowd_pushes_out_only_the_strangers_own_connections() {
    let agent = Agent::run(&mut replay(), 0);
    let address = agent.url()["http://".len()..].to_owned();
    let connect = || TcpStream::connect(&address).unwrap();
    let mut oldest = connect();
    let crowd = as_user(STRANGER, || [(); super::MAX_CONNECTIONS + 50].map(|()| connect()));
    assert_eq!(status(STRANGER, &(agent.url() + "/healthz")), 200);
    // The patience that would also end it has not run out, or the older one would be gone too.
    assert_eq!((&crowd[0]).read(&mut [0]).unwrap(), 0);
    oldest.write_all(b"GET /api/v1 HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = String::new();
    oldest.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.0 200"), "{answer}");
}
