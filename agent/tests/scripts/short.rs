//! A pid with no flag, no pid at all, and the name of a program that is run from its source.

use crate::support::{AGENT, Agent, Java, Jdk, fails_with, isolated, output_of};
use std::{fs, process::Command};
use tempfile::TempDir;

fn briefly() -> Command {
    let mut command = Command::new(AGENT);
    command.envs([("AGENT_LISTEN", "0"), ("AGENT_DURATION", "1ms")]);
    command
}

#[test]
fn the_only_jvm_needs_no_pid_and_one_of_several_needs_no_flag() {
    isolated(|| {
        fails_with(&mut briefly(), &["no JVM was found", "agent run", "--help"]);
        let first = Jdk::release(17).start(&["-Xmx32m"]);
        assert!(output_of(&mut briefly()).starts_with(&format!("JVM {}, Workload", first.pid())));

        let second = Jdk::release(21).start_main("Dying", &["-Xmx32m"]);
        let pid = second.pid().to_string();
        fails_with(&mut briefly(), &["2 JVMs", "Workload", "Dying", "--all"]);
        assert!(output_of(briefly().arg(&pid)).starts_with(&format!("JVM {pid}, Dying")));
        fails_with(briefly().args([&pid, "--pid", &pid]), &["once"]);
        fails_with(briefly().args([&pid, "--all"]), &["not both"]);
        fails_with(briefly().arg("lsit"), &["lsit", "pid", "list"]);
    });
}

#[test]
fn every_example_in_the_help_is_a_command_line_that_is_understood() {
    for command in ["--help", "run --help", "report --help", "diff --help"] {
        let help = output_of(Command::new(AGENT).args(command.split(' ')));
        let (_, examples) = help.split_once("Examples:\n").expect(&help);
        for example in examples.lines().take_while(|it| !it.is_empty()) {
            let line = example.trim().trim_start_matches("sudo ").split("  ").next().unwrap();
            let words = line.split(' ').map(|word| word.trim_matches('\''));
            agent::command::line::definition().try_get_matches_from(words).expect(line);
        }
    }
}

#[test]
fn a_source_file_names_its_jvm_and_its_arguments_do_not() {
    let folder = TempDir::with_prefix("hunter2").unwrap();
    let source = r#"class Inner { public static void main(String[] a) throws Exception {
        System.err.println("> done"); System.in.read(); } }"#;
    for (feature, flags, file, name) in [
        (11, "", "Shop.java", "Shop"),
        (17, "", "a b/My Shop.java", "My Shop"),
        (25, "", "Shop.java", "Shop"),
        (11, "--source 11", "tool", "tool"),
        (25, "--source 25", "tool", "tool"),
    ] {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, source).unwrap();
        let mut java = Jdk::release(feature).tool("java");
        java.args(flags.split_whitespace()).arg(path).args(["hunter2.java", "hunter2"]);
        let java = Java::start_own(&mut java);
        let report = Agent::spawn(java.pid(), &["--json", "--duration=1ms"]).finish();
        assert_eq!(report.summary()["main"], name, "JDK {feature}");
    }
}
