//! The largest answers, asked for by more clients than there are places.

use super::{rig::Target, stalls::stalled};
use crate::support::{Agent, Jdk, isolated, list, number, wait_for};
use export::http::guard::MAX_CONNECTIONS;
use flate2::read::GzDecoder;
use procfs::process::Process;
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    thread,
};

const LIMIT_MIB: u64 = 128;
/// Sixteen answers of this size would not fit in the limit.
const LARGE_BYTES: usize = 16 << 20;

/// The bytes and the weight of a folded profile, which is never held whole.
fn download(url: &str, coding: &str) -> (usize, u64) {
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let body = client.get(url).header("Accept-Encoding", coding).call().unwrap().into_body();
    let text: Box<dyn Read> = match coding {
        "gzip" => Box::new(GzDecoder::new(body.into_reader())),
        _ => Box::new(body.into_reader()),
    };
    BufReader::new(text).lines().map(Result::unwrap).fold((0, 0), |(bytes, weight), line| {
        (bytes + line.len() + 1, weight + line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
    })
}

fn peak_mebibytes(agent: &Agent) -> u64 {
    Process::new(agent.process.0.id() as i32).unwrap().status().unwrap().vmhwm.unwrap() >> 10
}

#[test]
fn profiles_arrive_whole_and_no_crowd_swells_the_agent_or_shuts_out_health() {
    isolated(|| {
        let mut java = Jdk::release(17).start_main("Tangle", &["-Xmx64m"]);
        // Only so that the profile fills in seconds.
        let agent = Target::All(java.pid()).attach(&["--cpu-interval", "2ms"]);
        let url = agent.url() + &agent.route("profiles/cpu.folded");
        wait_for("the attach", || (!agent.jvm().is_null()).then_some(()));
        wait_for("a large profile", || {
            java.ask("500");
            let has_enough = number(&agent.jvm()["cpu"]["samples"]) > 600;
            (has_enough && download(&url, "identity").0 > LARGE_BYTES).then_some(())
        });
        java.exit();
        let ended = wait_for("its end", || Some(agent.jvm()).filter(|it| it["ended"].is_string()));
        let weight = ended["cpu"]["threads_ns"].as_object().unwrap().values().map(number).sum();
        let at_rest = peak_mebibytes(&agent);

        let answers = thread::scope(|scope| {
            let (url, codings) = (&url, ["identity", "identity", "identity", "gzip"].repeat(4));
            let downloads = codings.into_iter().map(|it| scope.spawn(move || download(url, it)));
            Vec::from_iter(Vec::from_iter(downloads).into_iter().map(|it| it.join().unwrap()))
        });
        assert_eq!(answers, [(answers[0].0, weight); 16]);
        let (bytes, part) = download(&format!("{url}?max_bytes=1000000"), "gzip");
        assert!((900_000..=1_000_000).contains(&bytes) && part == weight, "{bytes}, {part}");

        let address = agent.url()["http://".len()..].parse().unwrap();
        let routes = [
            "profiles/cpu.folded",
            "profiles/allocation.folded",
            "profiles/cpu.pprof",
            "sites?limit=999999999",
            "methods?limit=999999999",
            "frames?limit=999999999",
            "heap",
            "events",
        ];
        let paths = routes.map(|it| agent.route(it)).into_iter();
        let paths = paths.chain(["/metrics", "/api/v1/jvms"].map(String::from));
        let padding = "a".repeat(15 << 10);
        let requests =
            paths.map(|path| format!("GET {path} HTTP/1.1\r\nPadding: {padding}\r\n\r\n"));
        let crowd = requests.cycle().take(MAX_CONNECTIONS + 50);
        let crowd = Vec::from_iter(crowd.map(|it| stalled(address, it.as_bytes())));
        // Each newcomer pushes out one of the crowd, so none waits for their patience to run out.
        assert_eq!([agent.get("/healthz").status, agent.get("/metrics").status], [200; 2]);
        assert_eq!(list(&agent.get_json("/api/v1/jvms")["jvms"]).len(), 1);
        assert_eq!(download(&url, "identity"), answers[0]);
        drop(crowd);

        let endless = format!("GET / HTTP/1.1\r\nPadding: {}", "a".repeat(400 << 10));
        let _crowd = [(); MAX_CONNECTIONS].map(|()| {
            let mut socket = TcpStream::connect(address).unwrap();
            // It is cut off before it has sent them all.
            let _ = socket.write_all(endless.as_bytes());
            socket
        });
        assert_eq!(agent.get("/healthz").status, 200);
        let peak = peak_mebibytes(&agent);
        println!("answers of {} bytes: {at_rest} MiB at most before, {peak} after", answers[0].0);
        assert!(peak < LIMIT_MIB);
    });
}
