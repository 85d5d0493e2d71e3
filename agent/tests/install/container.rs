//! Containers under runc, in a pid namespace that holds nothing else.
#![allow(dead_code)] // Each test binary uses a part.

use super::main_job::{java_flags, jdk};
use crate::support::{Java, output_of, workload_classes};
use serde_json::{Value, json};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

/// A bundle. Its container is deleted when it is dropped.
pub struct Container {
    pub config: Value,
    folder: TempDir,
    classes: TempDir,
}

impl Container {
    /// `fill` makes a bundle in the folder that it is given, which does not exist yet.
    pub fn new(fill: impl FnOnce(&Path)) -> Self {
        let folder = TempDir::with_prefix("gc-observatory-test-").unwrap();
        let bundle = folder.path().join("bundle");
        fill(&bundle);
        let mut config: Value =
            serde_json::from_slice(&fs::read(bundle.join("config.json")).unwrap()).unwrap();
        config["process"]["terminal"] = false.into();
        config["process"]["rlimits"] = json!([{"type": "RLIMIT_MEMLOCK", "soft": 0, "hard": 0}]);
        Self { config, folder, classes: workload_classes() }
    }

    /// With a JDK, the tests' classes, and this machine's libraries under `usr`'s files.
    pub fn with_java(usr: &Path) -> Self {
        let mut container = Self::new(|bundle| {
            let root = bundle.join("rootfs");
            fs::create_dir_all(&root).unwrap();
            fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
            for name in ["bin", "lib", "lib64", "sbin"] {
                std::os::unix::fs::symlink(format!("usr/{name}"), root.join(name)).unwrap();
            }
            output_of(Command::new("runc").arg("spec").current_dir(bundle));
        });
        container.overlay("/usr", [usr, Path::new("/usr")]);
        // Through an overlay, as an image's files are.
        let classes = container.classes.path().to_owned();
        container.overlay("/app", [&classes, &jdk().home]);
        container
    }

    fn overlay(&mut self, destination: &str, layers: [&Path; 2]) {
        let layers = format!("lowerdir={}:{}", layers[0].display(), layers[1].display());
        self.mount(destination, "overlay", Path::new("overlay"), &[&layers]);
    }

    pub fn mount(&mut self, destination: &str, kind: &str, source: &Path, options: &[&str]) {
        let mounts = self.config["mounts"].as_array_mut().unwrap();
        mounts.retain(|mount| mount["destination"] != destination);
        mounts.push(
            json!({"destination": destination, "type": kind, "source": source, "options": options}),
        );
    }

    /// Takes the test's own namespace of this kind instead of a new one.
    pub fn share(&mut self, kind: &str) {
        self.config["linux"]["namespaces"].as_array_mut().unwrap().retain(|it| it["type"] != kind);
    }

    pub fn grant(&mut self, capabilities: &[impl AsRef<str>]) {
        let set = Vec::from_iter(capabilities.iter().map(|name| format!("CAP_{}", name.as_ref())));
        self.config["process"]["capabilities"] =
            json!({"bounding": set, "effective": set, "permitted": set});
    }

    pub fn run(&self) -> Command {
        let bundle = self.folder.path().join("bundle");
        fs::write(bundle.join("config.json"), self.config.to_string()).unwrap();
        let mut runc = self.runc("run");
        runc.arg("--bundle").arg(bundle).arg(self.id());
        runc
    }

    pub fn runc(&self, subcommand: &str) -> Command {
        let mut runc = Command::new("runc");
        runc.arg("--root").arg(self.folder.path().join("state")).arg(subcommand);
        runc
    }

    pub fn id(&self) -> PathBuf {
        self.folder.path().file_name().unwrap().into()
    }

    /// Of its first process, as the test sees it.
    pub fn pid(&self) -> u32 {
        let state = output_of(self.runc("state").arg(self.id()));
        serde_json::from_str::<Value>(&state).unwrap()["pid"].as_u64().unwrap() as u32
    }
}

/// The command that starts the workload in a container with Java.
pub fn java_arguments() -> Vec<&'static str> {
    [&["/app/bin/java"], &java_flags()[..], &["-cp", "/app", "Workload"]].concat()
}

/// `runc` names the whole command, so the arguments that `Java` adds are dropped.
pub fn start_java(runc: &Command) -> Java {
    let count = runc.get_args().len();
    let mut shell = Command::new("bash");
    Java::start(
        shell.args(["-c", &format!(r#"exec runc "${{@:1:{count}}}""#), "-"]).args(runc.get_args()),
    )
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = self.runc("delete").arg("--force").arg(self.id()).output();
    }
}
