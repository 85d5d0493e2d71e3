//! Says what the figures are of, by OpenTelemetry's semantic conventions. The command line is
//! never among it, as it can hold secrets.

use crate::Whereabouts;
use jiff::Timestamp;
use model::{Labels, Vm};
use opentelemetry_proto::tonic::{
    common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value::Value},
    resource::v1::Resource,
};
use std::{collections::BTreeMap, process};

const PRODUCT: &str = "gc-observatory";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Jvm<'a> {
    pub pid: u32,
    pub vm: &'a Vm,
    pub attached_at: Timestamp,
    pub labels: &'a Labels,
    pub place: &'a Whereabouts,
}

impl Jvm<'_> {
    pub fn resource(&self, given: &BTreeMap<String, String>, is_one_of_all: bool) -> Resource {
        let Self { pid, vm, attached_at, labels, place } = *self;
        let [container, pod, namespace, node] =
            [&labels.container, &labels.pod, &labels.namespace, &labels.node].map(Option::as_deref);
        // The label is the start of the container's id until its name is known.
        let is_id = |it: &&str| it.len() == 12 && it.bytes().all(|it| it.is_ascii_hexdigit());
        let (short_id, container) = (container.filter(is_id), container.filter(|it| !is_id(it)));
        let main = vm.main.as_deref().map(|it| it.strip_suffix(".jar").unwrap_or(it));
        let instance = match &vm.instance {
            Some(instance) => format!("{pid}-{instance}"),
            None => format!("{pid}-{}", attached_at.as_second()),
        };
        let description = format!("HotSpot {} with {}", vm.jdk, vm.collector);
        let defaults = [
            ("service.name", container.or(main).or(Some("unknown_service:java"))),
            ("service.namespace", namespace),
            ("service.instance.id", Some(&*instance)),
            ("host.name", node.or(place.host.as_deref())),
            ("process.runtime.name", Some("HotSpot")),
            ("process.runtime.version", Some(&*vm.jdk)),
            ("process.runtime.description", Some(&*description)),
        ];
        // What is given for these may have been meant for the agent's own pod.
        let observed = [
            ("service.instance.id", is_one_of_all.then_some(&*instance)),
            ("container.id", place.container_id.as_deref().or(short_id)),
            ("k8s.container.name", container),
            ("k8s.pod.name", pod),
            ("k8s.pod.uid", place.pod_uid.as_deref()),
            ("k8s.namespace.name", namespace),
            ("k8s.node.name", pod.and(node)),
        ];
        merged(pid, &defaults, given, &observed)
    }
}

pub fn of_agent(host: &str, started: Timestamp, given: &BTreeMap<String, String>) -> Resource {
    let instance = format!("{host}-{}-{}", process::id(), started.as_second());
    let own = [
        ("service.name", Some(PRODUCT)),
        ("service.version", Some(VERSION)),
        ("service.instance.id", Some(&*instance)),
    ];
    merged(process::id(), &[("host.name", Some(host))], given, &own)
}

type Known<'a> = [(&'a str, Option<&'a str>)];

/// Of one key's values, the last holds.
fn merged(pid: u32, first: &Known, given: &BTreeMap<String, String>, last: &Known) -> Resource {
    let given = given.iter().map(|(key, value)| (&**key, Some(&**value)));
    let all = first.iter().copied().chain(given).chain(last.iter().copied());
    let mut values = BTreeMap::new();
    values.extend(all.filter_map(|(key, value)| Some((key, text(value?)))));
    values.insert("process.pid", AnyValue { value: Some(Value::IntValue(pid.into())) });
    let attributes = values.into_iter().map(|(key, value)| attribute(key, value)).collect();
    Resource { attributes, ..Resource::default() }
}

pub fn scope() -> InstrumentationScope {
    InstrumentationScope { name: PRODUCT.into(), version: VERSION.into(), ..Default::default() }
}

pub fn attribute(key: &str, value: AnyValue) -> KeyValue {
    KeyValue { key: key.into(), value: Some(value), ..KeyValue::default() }
}

pub fn text(text: &str) -> AnyValue {
    AnyValue { value: Some(Value::StringValue(text.into())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attributes(labels: &Labels, given: &[(&str, &str)]) -> BTreeMap<String, String> {
        let vm = Vm { main: Some("shop.jar".into()), instance: Some("ab".into()), ..Vm::default() };
        let (place, attached_at) = (&Whereabouts::default(), Timestamp::UNIX_EPOCH);
        let given = given.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let resource = Jvm { pid: 7, vm: &vm, attached_at, labels, place }.resource(&given, true);
        let texts = resource.attributes.into_iter().filter_map(|it| match it.value?.value? {
            Value::StringValue(text) => Some((it.key, text)),
            _ => None,
        });
        texts.collect()
    }

    #[test]
    fn a_pod_is_named_as_observed_whatever_the_agents_own_is_called() {
        let [container, pod, namespace, node] =
            ["app", "app-1", "shop", "n1"].map(|it| Some(it.into()));
        let given = [("k8s.pod.name", "agent-x"), ("service.instance.id", "x"), ("team", "a")];
        let found = attributes(&Labels { container, pod, namespace, node }, &given);
        for (key, value) in [
            ("service.name", "app"),
            ("service.namespace", "shop"),
            ("service.instance.id", "7-ab"),
            ("k8s.container.name", "app"),
            ("k8s.pod.name", "app-1"),
            ("k8s.namespace.name", "shop"),
            ("k8s.node.name", "n1"),
            ("team", "a"),
        ] {
            assert_eq!(found[key], value);
        }
    }

    #[test]
    fn a_containers_id_is_not_taken_for_its_name() {
        let labels = Labels { container: Some("0123456789ab".into()), ..Labels::default() };
        let found = attributes(&labels, &[]);
        assert_eq!([&found["service.name"], &found["container.id"]], ["shop", "0123456789ab"]);
        assert!(!found.keys().any(|key| key.starts_with("k8s.")));
    }
}
