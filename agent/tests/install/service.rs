//! The package's unit, under a real systemd that is the first process of a container.

use super::{
    Installed, SETTINGS, UNIT,
    container::{Container, java_arguments, start_java},
    main_job,
};
use crate::support::{Agent, Owned, isolated, output_of, wait_for};
use rustix::thread::CapabilitySet;
use serde_json::json;
use std::{
    fs,
    os::unix::fs::symlink,
    path::Path,
    process::{Command, Stdio},
};

/// Those that systemd needs to confine a service, and those that the unit keeps.
const FOR_SYSTEMD: &[&str] = &[
    "CHOWN",
    "DAC_OVERRIDE",
    "DAC_READ_SEARCH",
    "KILL",
    "MKNOD",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_ADMIN",
    "SYS_CHROOT",
    "SYS_PTRACE",
];

/// It knows of no unit but the agent's, so it starts nothing else.
fn with_systemd(root: &Installed) -> Container {
    let write = |path: &str, text: &str| {
        fs::create_dir_all(root.path(path).parent().unwrap()).unwrap();
        fs::write(root.path(path), text).unwrap();
    };
    write("etc/units/sysinit.target", "[Unit]\n");
    write(
        "etc/units/gc-observatory.service.d/log.conf",
        "[Service]\nStandardOutput=append:/var/log/agent\n",
    );
    write("var/log/agent", "");
    // The container gets the policy of a server, whatever this machine's is.
    fs::create_dir(root.path("usr/sbin")).unwrap();
    symlink("/usr/bin/true", root.path("usr/sbin/policy-rc.d")).unwrap();
    write(SETTINGS, "AGENT_LISTEN=0\nAGENT_INCIDENT_DIR=/var/lib/gc-observatory\n");
    fs::copy(root.path("usr").join(UNIT), root.path("etc/units/gc-observatory.service")).unwrap();

    let mut container = Container::with_java(&root.path("usr"));
    container.mount("/etc", "bind", &root.path("etc"), &["bind"]);
    container.mount("/var", "bind", &root.path("var"), &["bind"]);
    for folder in ["/run", "/tmp", "/var/tmp"] {
        container.mount(folder, "tmpfs", Path::new("tmpfs"), &[]);
    }
    container.mount("/sys/fs/cgroup", "cgroup", Path::new("cgroup"), &["rw"]);
    container.share("network");
    container.grant(FOR_SYSTEMD);
    let config = &mut container.config;
    config["linux"]["namespaces"].as_array_mut().unwrap().push(json!({"type": "cgroup"}));
    config["process"]["noNewPrivileges"] = false.into();
    config["process"]["args"] = json!(["/lib/systemd/systemd", "--unit=gc-observatory.service"]);
    config["process"]["env"] =
        json!(["container=runc", "SYSTEMD_UNIT_PATH=/etc/units", "PATH=/usr/bin"]);
    container
}

#[test]
fn it_observes_another_users_jvm_from_inside_its_confinement() {
    isolated(|| {
        let root = Installed::new();
        let container = with_systemd(&root);
        let _systemd = Owned::spawn(container.run().stdin(Stdio::null()));
        let log = root.path("var/log/agent");
        wait_for("the service to start", || (log.metadata().unwrap().len() > 0).then_some(()));
        let exec = |user: &str, arguments: &[&str]| {
            let mut runc = container.runc("exec");
            runc.args(["--user", user]).arg(container.id()).args(arguments);
            runc
        };

        let mut java = start_java(&exec("1000:1000", &java_arguments()));
        // The service's messages, which give its address.
        let mut messages = Command::new("sh");
        messages.args(["-c", r#"exec tail --follow --lines=+1 "$0" >&2"#]).arg(&log);
        main_job::check(&Agent::run(&mut messages, 0), &mut java);
        // An unknown command ends it badly.
        java.send("crash");
        let incident = || fs::read_dir(root.path("var/lib/gc-observatory")).unwrap().nth(1);
        wait_for("an incident's two files", incident).unwrap();

        let systemctl = |action: &[&str]| {
            output_of(exec("0", &["systemctl"]).args(action).arg("gc-observatory"))
                .trim()
                .to_owned()
        };
        let pid = systemctl(&["show", "--value", "--property=MainPID"]);
        let status = output_of(&mut exec("0", &["cat", &format!("/proc/{pid}/status")]));
        let kept =
            CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_PTRACE | CapabilitySet::DAC_READ_SEARCH;
        for line in [&format!("CapEff:\t{:016x}", kept.bits()), "NoNewPrivs:\t1", "Seccomp:\t2"] {
            assert!(status.contains(line), "no {line:?} in {status}");
        }

        // As dpkg runs them at an upgrade and a removal.
        let maintain = |script: &str, action: &str| {
            let script = format!("/var/lib/dpkg/info/gc-observatory.{script}");
            output_of(&mut exec("0", &[&script, action]));
            systemctl(&["show", "--value", "--property=MainPID"])
        };
        assert_eq!(maintain("prerm", "upgrade"), pid);
        assert!(![&*pid, "0"].contains(&&*maintain("postinst", "configure")), "no restart");
        assert_eq!(maintain("prerm", "remove"), "0");
        assert_eq!(systemctl(&["show", "--value", "--property=Result"]), "success");
        assert_eq!(maintain("postinst", "configure"), "0", "installing started it");

        let unit = format!("/usr/{UNIT}");
        let verified =
            exec("0", &["systemd-analyze", "verify", "--man=no", &unit]).output().unwrap();
        assert!(verified.status.success() && verified.stderr.is_empty(), "{verified:?}");
    });
}
