//! What the API server makes of the chart and of the plain manifest.

use super::{
    cluster::{Cluster, NAME, apply, get, helm, install_chart, manifest, patiently, succeeds},
    sandbox::{self, command, file, said_by},
};
use crate::support::{fails_with, list, output_of};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const STRICTLY: &str = "kubectl apply --server-side --validate=strict --warnings-as-errors";
const AWKWARD: &str = "a\"b' #c: {{ .d }}\n- --pid=1\n---\n\\ é\u{1b}";

#[test]
fn the_plain_manifest_is_the_chart_and_bad_values_are_refused() {
    sandbox::run(|| {
        let rendered = output_of(&mut helm("template", &json!({})));
        assert!(manifest().ends_with(&rendered), "run `cargo xtask manifest`");
        assert!(rendered.contains(concat!("\"gc-observatory:", env!("CARGO_PKG_VERSION"), "\"")));
        for (values, word) in [
            (json!({"exclud": []}), "exclud"),
            (json!({"include": ["colour=red"]}), "/include/0"),
            (json!({"http": {"port": 70000}}), "/http/port"),
            (json!({"http": {"expose": "no"}}), "/http/expose"),
            (json!({"expireAfter": "soon"}), "/expireAfter"),
            (json!({"incidents": {"limit": "lots"}}), "/incidents/limit"),
            (json!({"otlp": {"endpoint": "collector:4317"}}), "/otlp/endpoint"),
            (json!({"otlp": {"envSecret": "headers"}}), "without otlp.endpoint"),
            (json!({"http": {"port": 9848}}), "ports must differ"),
        ] {
            fails_with(&mut helm("template", &values), &[word]);
        }
    });
}

#[test]
fn the_api_server_accepts_the_manifest_and_the_chart() {
    sandbox::run(|| {
        let _cluster = Cluster::start();
        let plain = file("plain.yaml", manifest());
        said_by(&format!("{STRICTLY} -f {plain}"));
        the_account_may_only_watch_pods();
        let misspelt = file("misspelt.yaml", manifest().replace("hostPID", "hostPid"));
        fails_with(&mut command(&format!("{STRICTLY} -f {misspelt}")), &["hostPid"]);
        said_by(&format!("kubectl -n {NAME} delete daemonset,serviceaccount {NAME}"));
        said_by(&format!("kubectl delete clusterrole,clusterrolebinding {NAME}:{NAME}"));

        install_chart(&json!({}));
        the_account_may_only_watch_pods();
        let agent = &template()["spec"]["containers"][0];
        assert!(list(&agent["args"]).contains(&"--listen=127.0.0.1:9847".into()));
        assert_eq!(list(&agent["ports"]).len(), 1);

        define_pod_monitors();
        every_value_arrives_as_it_was_written();
        said_by(&format!("helm uninstall {NAME} --namespace={NAME}"));
        assert_eq!(succeeds(&format!("kubectl get clusterrole {NAME}:{NAME}")), None);
    });
}

fn template() -> Value {
    get(&format!("-n {NAME} daemonset {NAME}"))["spec"]["template"].take()
}

fn the_account_may_only_watch_pods() {
    let rights = |account: &str| {
        let line = format!("kubectl auth can-i --list --as=system:serviceaccount:{NAME}:{account}");
        let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        BTreeSet::from_iter(said_by(&line).lines().map(words))
    };
    let extra =
        patiently("the role", || Some(&rights(NAME) - &rights("any")).filter(|it| !it.is_empty()));
    assert_eq!(Vec::from_iter(extra), ["pods [] [] [list watch]"]);
}

fn every_value_arrives_as_it_was_written() {
    let values = json!({
        "image": {"repository": "registry.example/agent", "tag": "1.10"},
        "imagePullSecrets": [{"name": "123"}],
        "include": ["namespace=shop-*", format!("annotation=note={AWKWARD}")],
        "exclude": ["name=Outer$Inner$(NODE_NAME)"],
        "allocInterval": "2m",
        "cpuInterval": "off",
        "extraArgs": ["--json"],
        "otlp": {
            "endpoint": "https://$(NODE_IP):4318",
            "env": {"OTEL_METRIC_EXPORT_INTERVAL": "15000"},
            "envSecret": "123",
            "tlsSecret": "no",
        },
        "ipv6": true,
        "metrics": {"port": 9000},
        "http": {"expose": true, "tokenSecret": {"name": "true", "key": "null"}},
        "gcspy": {"enabled": true},
        "podMonitor": {"enabled": true, "labels": {"release": "no"}},
        "serviceAccount": {"name": "007"},
        "priorityClassName": "system-node-critical",
        "podAnnotations": {"note": AWKWARD},
        "podLabels": {"tier": "1", "app.kubernetes.io/name": "other"},
    });
    let rendered = file("all.yaml", output_of(&mut helm("template", &values)));
    said_by(&format!("{STRICTLY} --dry-run=server --field-manager=helm -f {rendered}"));
    output_of(&mut helm("upgrade", &values));

    let template = template();
    let (pod, agent) = (&template["spec"], &template["spec"]["containers"][0]);
    let arguments = json!([
        "--all",
        "--kubernetes",
        "--node=$(NODE_NAME)",
        "--metrics-listen=[::]:9000",
        "--listen=[::]:9847",
        "--gcspy=127.0.0.1:3000",
        "--token-file=/etc/gc-observatory/token",
        "--otlp=https://$(NODE_IP):4318",
        "--alloc-interval=2m",
        "--cpu-interval=off",
        "--expire-after=1m",
        "--include=namespace=shop-*",
        format!("--include=annotation=note={AWKWARD}"),
        // The kubelet makes one `$` of two.
        "--exclude=name=Outer$$Inner$$(NODE_NAME)",
        "--json",
    ]);
    assert_eq!(agent["args"], arguments);
    assert_eq!(agent["image"], "registry.example/agent:1.10");
    assert_eq!(pod["serviceAccountName"], "007");
    assert_eq!(pod["imagePullSecrets"], values["imagePullSecrets"]);
    assert_eq!(pod["volumes"][0]["secret"]["secretName"], "true");
    assert_eq!(pod["volumes"][1]["secret"]["secretName"], "no");
    assert_eq!(agent["envFrom"][0]["secretRef"]["name"], "123");
    assert_eq!(agent["env"][3], json!({"name": "OTEL_METRIC_EXPORT_INTERVAL", "value": "15000"}));
    assert_eq!(template["metadata"]["annotations"], values["podAnnotations"]);

    let monitor = get(&format!("-n {NAME} podmonitor {NAME}"));
    let endpoint = &monitor["spec"]["podMetricsEndpoints"][0];
    assert_eq!(endpoint["honorLabels"], true);
    assert_eq!(endpoint["port"], agent["ports"][0]["name"]);
    assert_eq!(monitor["metadata"]["labels"]["release"], "no");
    for (label, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(&template["metadata"]["labels"][label], value);
    }
}

/// A stand-in for the Prometheus Operator's definition, with only the fields that the chart uses.
fn define_pod_monitors() {
    let object = |fields: Value| json!({"type": "object", "properties": fields});
    let array = |fields: Value| json!({"type": "array", "items": object(fields)});
    let text = json!({"type": "string"});
    let spec = object(json!({
        "selector": object(json!({"matchLabels": {"type": "object", "additionalProperties": text}})),
        "podMetricsEndpoints": array(json!({
            "port": text,
            "interval": text,
            "honorLabels": {"type": "boolean"},
            "relabelings":
                array(json!({"action": text, "regex": text})),
        })),
    }));
    let schema = json!({"openAPIV3Schema": object(json!({"spec": spec}))});
    apply(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "podmonitors.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": "PodMonitor", "plural": "podmonitors"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    patiently("the definition", || succeeds("kubectl get podmonitors"));
}
