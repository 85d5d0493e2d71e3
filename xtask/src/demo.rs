//! `cargo xtask demo`.

use crate::{
    jdks,
    run::{Run, as_root, cargo, step, workspace},
    scratch_dir, target_dir,
};
use anyhow::Result;
use std::{
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

pub fn run(agent_arguments: &[String]) -> Result<()> {
    cargo("build").args(["--package=agent", "--profile=demo", "--no-default-features"]).run()?;
    let agent = target_dir().join("demo/agent");
    let jdk = jdks::any()?;
    let classes = scratch_dir("demo-classes")?;
    let source = workspace().join("demo/OrderService.java");
    Command::new(jdk.join("bin/javac")).arg("-d").arg(&classes).arg(source).run()?;

    step("Starting the sample service, with no JVM flags");
    // The service ends when its input closes, so it cannot outlive this process.
    let mut service = Command::new(jdk.join("bin/java"))
        .arg("-cp")
        .arg(classes)
        .arg("OrderService")
        .stdin(Stdio::piped())
        .process_group(0)
        .spawn()?;

    step("Attaching; Ctrl-C prints the summary");
    // Ctrl-C is for the agent; stay until it has finished.
    ctrlc::set_handler(|| ())?;
    let outcome =
        as_root(agent).args(["--pid", &service.id().to_string()]).args(agent_arguments).run();
    service.wait()?;
    outcome
}
