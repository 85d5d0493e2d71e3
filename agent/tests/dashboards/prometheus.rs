//! A real Prometheus, with the shipped configuration and rules.

use super::ROOT;
use crate::support::{Owned, list, output_of, setting, wait_for};
use regex::Regex;
use rustix::process::Signal;
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::Path,
    process::Command,
    time::UNIX_EPOCH,
};
use tempfile::TempDir;

pub struct Prometheus {
    process: Owned,
    url: String,
    client: ureq::Agent,
    folder: TempDir,
}

pub struct Series {
    pub labels: BTreeMap<String, String>,
    /// The last that is a number.
    pub value: f64,
}

pub fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

/// Only the targets and the pace differ from what is shipped.
fn configure(folder: &Path, targets: &[&str]) {
    let shipped = fs::read_to_string(format!("{ROOT}/deploy/prometheus/prometheus.yml")).unwrap();
    let own = shipped.replace(r#"["agent:9848"]"#, &format!("{targets:?}")).replace("15s", "2s");
    assert!(own.contains(targets[0]), "the shipped target has changed");
    fs::write(folder.join("prometheus.yml"), own).unwrap();
}

impl Prometheus {
    pub fn scraping(target: &str) -> Self {
        let folder = TempDir::new().unwrap();
        output_of(
            Command::new("cp")
                .arg("-R")
                .arg(format!("{ROOT}/deploy/prometheus/."))
                .arg(folder.path()),
        );
        configure(folder.path(), &[target]);
        let log = folder.path().join("log");
        let mut command =
            Command::new(Path::new(&setting("TEST_PROMTOOL")).with_file_name("prometheus"));
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg("--web.listen-address=127.0.0.1:0").current_dir(&folder);
        let mut process = Owned::spawn(command.stderr(File::create(&log).unwrap()));
        let ready = Regex::new(r#"(?s)"Listening on".*?address=(\S+)"#).unwrap();
        let url = wait_for("Prometheus", || {
            let said = fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "Prometheus ended: {said}");
            let address = ready.captures(&said).filter(|_| said.contains("Server is ready"))?;
            Some(format!("http://{}/api/v1", &address[1]))
        });
        let client = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self { process, url, client: client.build().new_agent(), folder }
    }

    pub fn scrape(&self, targets: &[&str]) {
        configure(self.folder.path(), targets);
        self.process.signal(Signal::HUP);
    }

    fn ask(&self, route: &str, parameters: &[(&str, &str)]) -> Value {
        let request = self.client.get(format!("{}/{route}", self.url));
        let body = request.query_pairs(parameters.iter().copied()).call().unwrap().into_body();
        let mut answer: Value = serde_json::from_reader(body.into_reader()).unwrap();
        assert_eq!(answer["status"], "success", "{parameters:?}: {answer}");
        answer["data"].take()
    }

    pub fn rules(&self) -> Vec<Value> {
        let groups = self.ask("rules", &[]);
        list(&groups["groups"]).iter().flat_map(|it| list(&it["rules"])).cloned().collect()
    }

    pub fn at(&self, query: &str, time: f64) -> Vec<Series> {
        series(&self.ask("query", &[("query", query), ("time", &format!("{time:.3}"))]))
    }

    pub fn over_last_minute(&self, query: &str) -> Vec<Series> {
        let [start, end] = [now() - 60.0, now()].map(|time| time.to_string());
        let parameters = [("query", query), ("start", &start), ("end", &end), ("step", "4s")];
        series(&self.ask("query_range", &parameters))
    }

    /// Waits until there is one.
    pub fn first(&self, query: &str) -> Series {
        wait_for(query, || self.at(query, now()).into_iter().next())
    }
}

/// NaN is no data.
fn series(data: &Value) -> Vec<Series> {
    let one = |it: &Value| {
        let points = it.get("values").map_or(std::slice::from_ref(&it["value"]), list);
        let mut values = points.iter().map(|point| point[1].as_str().unwrap().parse().unwrap());
        let labels = serde_json::from_value(it["metric"].clone()).unwrap();
        Some(Series { labels, value: values.rfind(|value: &f64| value.is_finite())? })
    };
    list(&data["result"]).iter().filter_map(one).collect()
}
