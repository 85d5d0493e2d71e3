//! What the published definitions make of the requests. None of the agent's code has a part in it.

use super::receiver::{METRICS, PROFILES, Receiver};
use crate::support::{output_of, setting};
use serde_json::Value;
use std::{collections::BTreeMap, fs, process::Command};
use tempfile::TempDir;

/// Prints each file as JSON, and fails on a field that the definitions do not have.
const DECODER: &str = "
import importlib, pathlib, sys
from google.protobuf.json_format import MessageToJson
module = importlib.import_module('opentelemetry.proto.collector.' + sys.argv[1])
for body in (pathlib.Path(path).read_bytes() for path in sys.argv[3:]):
    request = getattr(module, sys.argv[2]).FromString(body)
    request.DiscardUnknownFields()
    assert request.ByteSize() == len(body), 'it has unknown fields'
    print(MessageToJson(request, indent=None))
";

pub type Attributes = BTreeMap<String, String>;

/// One request of metrics.
pub struct Export {
    pub resource: Attributes,
    pub time: u64,
    pub metrics: Vec<Value>,
}

pub struct Profile {
    pub resource: Attributes,
    /// Such as `cpu/nanoseconds`.
    pub kind: String,
    pub id: String,
    pub since: u64,
    pub until: u64,
    pub samples: Vec<Sample>,
}

pub struct Sample {
    /// `pkg.Class.method:line`, the innermost first.
    pub frames: Vec<String>,
    pub attributes: Attributes,
    pub value: u64,
}

impl Receiver {
    fn decoded(&self, path: &str, module: &str, message: &str) -> Vec<Value> {
        let folder = TempDir::new().unwrap();
        let mut python = Command::new(setting("TEST_PYTHON"));
        python.env("PYTHONPATH", setting("TEST_OTLP_DEFINITIONS"));
        python.args(["-B", "-c", DECODER, module, message]);
        for (number, request) in self.at(path).iter().enumerate() {
            let file = folder.path().join(number.to_string());
            fs::write(&file, &request.body).unwrap();
            python.arg(file);
        }
        output_of(&mut python).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn exports(&self) -> Vec<Export> {
        let (module, message) = ("metrics.v1.metrics_service_pb2", "ExportMetricsServiceRequest");
        let exports = self.decoded(METRICS, module, message).into_iter().map(|request| {
            let all = &request["resourceMetrics"][0];
            let metrics = items(&all["scopeMetrics"][0]["metrics"]).to_vec();
            let time = whole(&points(&metrics[0])[0]["timeUnixNano"]);
            Export { resource: attributes(&all["resource"]), time, metrics }
        });
        exports.collect()
    }

    pub fn exports_of(&self, pid: u32) -> Vec<Export> {
        let is_its = |it: &Export| it.resource["process.pid"] == pid.to_string();
        self.exports().into_iter().filter(is_its).collect()
    }

    pub fn profiles(&self) -> Vec<Profile> {
        let module = "profiles.v1development.profiles_service_pb2";
        let requests = self.decoded(PROFILES, module, "ExportProfilesServiceRequest");
        requests.iter().flat_map(profiles).collect()
    }
}

impl Export {
    pub fn metric(&self, name: &str) -> Option<&Value> {
        self.metrics.iter().find(|it| it["name"] == name)
    }

    /// Of the points that have these attributes: their values, or a histogram's counts.
    pub fn sum(&self, name: &str, having: &[(&str, &str)]) -> Option<f64> {
        let chosen = points(self.metric(name)?).iter().filter(|point| {
            let all = attributes(point);
            having.iter().all(|&(key, value)| all.get(key).is_some_and(|it| it == value))
        });
        chosen.map(value).reduce(|sum, more| sum + more)
    }
}

fn profiles(request: &Value) -> Vec<Profile> {
    let tables = &request["dictionary"];
    for name in ["mapping", "location", "function", "link", "attribute", "stack"] {
        assert_eq!(tables[format!("{name}Table")][0].to_string(), "{}", "{name} 0 is not empty");
    }
    assert_eq!(tables["stringTable"][0], "");
    let entry = |table: &str, index: &Value| &items(&tables[table])[whole(index) as usize];
    let text = |index: &Value| entry("stringTable", index).as_str().unwrap().to_owned();
    let frame = |index: &Value| {
        let line = &entry("locationTable", index)["lines"][0];
        let name = text(&entry("functionTable", &line["functionIndex"])["nameStrindex"]);
        format!("{name}:{}", whole(&line["line"]))
    };
    let sample = |sample: &Value| {
        let stack = entry("stackTable", &sample["stackIndex"]);
        let pairs = items(&sample["attributeIndices"]).iter().map(|it| entry("attributeTable", it));
        Sample {
            frames: items(&stack["locationIndices"]).iter().map(frame).collect(),
            attributes: pairs.map(|it| (text(&it["keyStrindex"]), shown(&it["value"]))).collect(),
            value: items(&sample["values"]).iter().map(whole).sum(),
        }
    };
    let all = &request["resourceProfiles"][0];
    let profiles = items(&all["scopeProfiles"][0]["profiles"]).iter().map(|it| {
        // Pyroscope needs both.
        assert!(whole(&it["period"]) > 0 && !text(&it["periodType"]["typeStrindex"]).is_empty());
        let (kind, since) = (&it["sampleType"], whole(&it["timeUnixNano"]));
        Profile {
            resource: attributes(&all["resource"]),
            kind: format!("{}/{}", text(&kind["typeStrindex"]), text(&kind["unitStrindex"])),
            id: it["profileId"].as_str().unwrap().into(),
            since,
            until: since + whole(&it["durationNano"]),
            samples: items(&it["samples"]).iter().map(sample).collect(),
        }
    });
    profiles.collect()
}

pub fn points(metric: &Value) -> &[Value] {
    ["sum", "gauge", "histogram"].iter().find_map(|it| metric[it]["dataPoints"].as_array()).unwrap()
}

pub fn value(point: &Value) -> f64 {
    let number = point.get("asInt").unwrap_or(&point["count"]);
    point["asDouble"].as_f64().unwrap_or_else(|| whole(number) as f64)
}

pub fn attributes(owner: &Value) -> Attributes {
    let pairs = items(&owner["attributes"]).iter();
    pairs.map(|it| (it["key"].as_str().unwrap().into(), shown(&it["value"]))).collect()
}

fn shown(any: &Value) -> String {
    any.get("intValue").unwrap_or(&any["stringValue"]).as_str().unwrap().into()
}

/// The JSON leaves out what is 0 or empty, and has long numbers as text.
pub fn whole(number: &Value) -> u64 {
    number.as_str().map_or(number.as_u64().unwrap_or(0), |it| it.parse().unwrap())
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
