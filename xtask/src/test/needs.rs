//! What each module of agent/tests needs, and the variable that tells it where that is.

use crate::{arm64, compose, conda, debian, jdks, kubernetes, package::trial, peers, pprof};
use anyhow::Result;
use std::{env, process::Command, thread};

/// Fetches for the usual tests while they are built.
pub fn fetch_while<T>(build: impl FnOnce() -> Result<T>) -> Result<T> {
    if !jdks::are_fetched() {
        conda::fetcher()?;
    }
    let usual = ["::dashboards", "::page"].map(String::from);
    thread::scope(|scope| {
        let fetching = scope.spawn(|| provide(&usual, true, &mut Command::new("true")));
        let built = build();
        fetching.join().expect("it does not panic").and(built)
    })
}

pub fn provide(tests: &[String], needs_root: bool, run: &mut Command) -> Result<()> {
    let modules =
        Vec::from_iter(tests.iter().filter_map(|it| it.strip_prefix("::")?.split(':').next()));
    let any_of = |names: &[&str]| modules.iter().any(|it| names.contains(it));
    if !modules.is_empty() {
        run.env("TEST_JDKS", env::join_paths(jdks::for_tests()?)?);
        run.env("TEST_STRIPPED_JDK", jdks::stripped()?);
        run.env("TEST_CLASSES", jdks::test_classes()?);
    }
    if needs_root && !modules.is_empty() {
        run.env("TEST_PROMTOOL", debian::promtool()?);
        run.env("TEST_PPROF", pprof::reader()?);
    }
    if any_of(&["access", "page"]) {
        run.env("TEST_CHROMIUM", debian::program("chromium")?);
        run.env("TEST_CHROMEDRIVER", debian::program_from("chromedriver", "chromium-driver")?);
        run.env("TEST_FIREFOX", debian::program("firefox-esr")?);
    }
    if any_of(&["dashboards"]) {
        run.env("TEST_COMPOSE", compose::program()?);
    }
    if tests.iter().any(|it| it.starts_with("::census::peers")) {
        run.env("TEST_JARS", peers::jars()?).env("TEST_HPROF_ANALYZER", peers::hprof_analyzer()?);
    }
    if any_of(&["otlp"]) {
        debian::program("openssl")?;
        run.env("TEST_PYTHON", crate::otlp::python()?);
        run.env("TEST_OTLP_DEFINITIONS", crate::otlp::definitions()?);
    }
    if any_of(&["aarch64"]) {
        run.env("TEST_ARM64", arm64::for_tests()?);
    }
    if any_of(&["kubernetes"]) {
        run.env("TEST_KUBERNETES", kubernetes::programs()?);
    }
    let (image, packages) = (any_of(&["image", "kubernetes"]), any_of(&["install"]));
    if image || packages {
        run.env("TEST_PACKAGES", trial::prepare(image, packages)?);
    }
    Ok(())
}
