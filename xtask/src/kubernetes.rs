//! The parts of a cluster that the tests start, and the tasks for the Helm chart.

use crate::{
    cargo_command::cache_dir,
    conda::Package,
    debian,
    run::{Run, workspace},
};
use anyhow::{Context, Result, ensure};
use std::{env, ffi::OsString, fs, process::Command};

const fn linux(name: &'static str, sha256: &'static str) -> Package {
    Package { platform: "linux-64", name, sha256 }
}

const HELM: Package = linux(
    "kubernetes-helm-4.2.0-h519d9b9_0",
    "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
);
const CLUSTER: [Package; 5] = [
    HELM,
    linux(
        "kubernetes-client-1.34.3-h6950dcc_0",
        "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    ),
    linux(
        "kubernetes-node-1.34.3-h6950dcc_0",
        "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    ),
    linux(
        "kubernetes-server-1.34.3-h6950dcc_0",
        "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    ),
    linux(
        "cni-plugins-1.3.0-ha8f183a_0",
        "0bc7985c802700112d0e6de90bebf300518a7bf68d2767b5654ce7f90bc98245",
    ),
];

const CHART: &str = "deploy/helm/gc-observatory";
const MANIFEST_HEAD: &str = "\
# The Helm chart with its default values. `cargo xtask manifest` writes this file.
# Before you apply it, change `image` to where you have pushed yours.
---
apiVersion: v1
kind: Namespace
metadata:
  name: gc-observatory
  labels:
    pod-security.kubernetes.io/enforce: privileged
";

/// The folders of the cluster's programs, joined as in `PATH`.
pub fn programs() -> Result<OsString> {
    let mut folders = Vec::new();
    for package in CLUSTER {
        folders.push(package.unpacked()?.join("bin"));
    }
    for package in ["containerd", "etcd-server"] {
        let root = cache_dir().join(package);
        if !root.join("usr/bin").exists() {
            debian::unpack(package, &root)?;
        }
        folders.push(root.join("usr/bin"));
    }
    for (program, package) in [("runc", "runc"), ("openssl", "openssl"), ("ip", "iproute2")] {
        if which::which(program).is_err() {
            debian::install(package)?;
        }
    }
    Ok(env::join_paths(folders)?)
}

fn helm() -> Result<Command> {
    let mut helm = Command::new(HELM.unpacked()?.join("bin/helm"));
    helm.current_dir(workspace());
    Ok(helm)
}

pub fn lint() -> Result<()> {
    helm()?.args(["lint", "--strict", "--quiet", CHART]).run()
}

pub fn write_manifest() -> Result<()> {
    let mut template = helm()?;
    template.args(["template", "gc-observatory", CHART, "--namespace=gc-observatory"]);
    let rendered = template.output().context("cannot start helm")?;
    ensure!(rendered.status.success(), "{}", String::from_utf8_lossy(&rendered.stderr));
    let manifest = [MANIFEST_HEAD.as_bytes(), &rendered.stdout].concat();
    Ok(fs::write(workspace().join("deploy/daemonset.yaml"), manifest)?)
}
