//! The `OTEL_*` variables.

use super::{
    INTERVAL, agent, log_of,
    receiver::{METRICS, PROFILES, Receiver},
    sample, send,
};
use axum::{http::StatusCode, response::IntoResponse};

const SECRET: &str = "s3cr3t-of-ours";
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";

#[test]
fn nothing_is_sent_unless_it_is_asked_for() {
    let receiver = Receiver::start();
    let mut unasked = agent();
    unasked.arg("replay").arg(sample()).args(["--listen=0", "--duration=0s"]);
    log_of(unasked.env(ENDPOINT, &receiver.url).env(INTERVAL, "not even read"));
    let log = log_of(send(&sample(), &receiver.url).env("OTEL_SDK_DISABLED", "TRUE"));
    assert!(log.contains("sends nothing") && receiver.all().is_empty());
    log_of(send(&sample(), &receiver.url).env("OTEL_METRICS_EXPORTER", "none"));
    assert_eq!(Vec::from_iter(receiver.all().into_iter().map(|it| it.path)), [PROFILES]);
}

#[test]
fn a_signals_own_variables_come_first_and_the_flag_before_the_common_endpoint() {
    let [flagged, common, own] = [(); 3].map(|()| Receiver::start());
    let mut command = send(&sample(), &format!("{}/otlp/?key=1", flagged.url));
    command.env(ENDPOINT, &common.url).env(HEADERS, "Authorization=Basic%20YTpi==, x-team=a");
    for (end, value) in [
        ("ENDPOINT", &*format!("{}/ingest", own.url)),
        ("HEADERS", "x-team=b"),
        ("COMPRESSION", "none"),
        ("PROTOCOL", "http/protobuf"),
    ] {
        command.env(format!("OTEL_EXPORTER_OTLP_PROFILES_{end}"), value);
    }
    log_of(&mut command);
    let ([metrics], [profiles]) = (&flagged.all()[..], &own.all()[..]) else { panic!("one each") };
    assert!(common.all().is_empty());
    assert_eq!([&metrics.path, &profiles.path], [&format!("/otlp{METRICS}?key=1"), "/ingest"]);
    for (name, of_metrics, of_profiles) in [
        ("authorization", Some("Basic YTpi=="), None),
        ("x-team", Some("a"), Some("b")),
        ("content-encoding", Some("gzip"), None),
    ] {
        let found =
            [metrics, profiles].map(|it| it.headers.get(name).map(|it| it.to_str().unwrap()));
        assert_eq!(found, [of_metrics, of_profiles]);
    }
}

#[test]
fn a_wrong_value_is_an_error_that_names_its_variable_and_does_not_repeat_it() {
    let receiver = Receiver::start();
    let refused = |flag: &str, variable: Option<(&str, &str)>, words: &[&str]| {
        let output = send(&sample(), flag).envs(variable).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{log}");
        assert!(words.iter().all(|it| log.contains(it)) && !log.contains(SECRET), "{log}");
    };
    for (name, value, advice) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "http/json", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd", "gzip or none"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s", "milliseconds"),
        ("OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT", SECRET, "not a URL"),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", SECRET, "a certificate and its key"),
        ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "lowmemory", "cumulative or delta"),
        ("OTEL_METRICS_EXPORTER", "prometheus", "otlp or none"),
        ("OTEL_RESOURCE_ATTRIBUTES", "a=b,c", "entry 2"),
        ("OTEL_CONFIG_FILE", "otel.yaml", "unset it"),
        (INTERVAL, "0", "from 1000"),
        (HEADERS, &format!("Authorization: Bearer {SECRET}"), "KEY=VALUE"),
        (HEADERS, &format!("a={SECRET}%0D%0Ab: c"), "no HTTP header may have"),
        (HEADERS, "Content-Length=1", "remove that"),
    ] {
        refused(&receiver.url, Some((name, value)), &[name, advice]);
    }
    let address = format!("127.0.0.1:{}", receiver.port);
    refused(&address, None, &["--otlp is not a URL"]);
    refused(&format!("grpc://{address}"), None, &["--otlp is not a URL"]);
    refused(&format!("http://me:{SECRET}@{address}"), None, &["password", HEADERS]);
    refused("env", None, &["nothing to send", ENDPOINT]);
    assert!(receiver.all().is_empty());
}

#[test]
fn no_secret_reaches_the_log_even_if_the_receiver_echoes_it() {
    for status in [StatusCode::BAD_REQUEST, StatusCode::UNAUTHORIZED] {
        let receiver = Receiver::refusing(move |request| {
            let token = request.headers["authorization"].to_str().unwrap();
            Some((status, format!("bad {token} at {}", request.path)).into_response())
        });
        let mut command = send(&sample(), &format!("{}?key=2nd-{SECRET}", receiver.url));
        command.env(HEADERS, format!("authorization=Bearer {SECRET}")).env("RUST_LOG", "trace");
        let log = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(log.contains(&format!("answers {status}")), "{log}");
        assert!(!log.contains(SECRET) && !log.contains("2nd-"), "{log}");
    }
}
