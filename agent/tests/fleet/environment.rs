//! Flags from the environment.

use super::{SMALL, attached, ready, unobserved};
use crate::support::{AGENT, Agent, Jdk, fails_with, isolated, output_of};
use std::process::Command;

fn with_variables(variables: &[(&str, &str)]) -> Command {
    let mut command = Command::new(AGENT);
    command.env("AGENT_LISTEN", "0").envs(variables.iter().copied());
    command
}

#[test]
fn variables_stand_in_for_flags_as_they_come_from_any_editor() {
    isolated(|| {
        let [wanted, banned] =
            ["Workload", "Sites"].map(|it| Jdk::release(17).start_main(it, SMALL));
        let mut command = with_variables(&[
            ("AGENT_ALL", "TRUE\r"),
            ("AGENT_JSON", "0"),
            ("AGENT_NO_USDT", "yes"),
            ("AGENT_EXCLUDE", "name=Other, name=Sites\r"),
            ("AGENT_INCLUDE", ""),
            ("AGENT_NODE", "n7\r"),
            ("AGENT_LISTEN", " 0\r"),
            ("AGENT_CPU_INTERVAL", "Off "),
            ("AGENT_EXPIRE_AFTER", "2m\r"),
        ]);
        let agent = ready(Agent::run(&mut command, 0));
        let jvm = attached(&agent, wanted.pid());
        assert!(
            jvm["labels"]["node"] == "n7" && jvm["unavailable"]["methods"].is_string(),
            "{jvm}"
        );
        assert!(!jvm["probes"].to_string().contains("usdt:"));
        unobserved(&agent, banned.pid(), "excluded");
        assert_eq!(agent.stdout(), "");
    });
}

#[test]
fn what_is_typed_comes_first_and_other_commands_are_left_alone() {
    isolated(|| {
        let java = Jdk::release(17).start(SMALL);
        let variables =
            [("AGENT_ALL", "true"), ("AGENT_EXCLUDE", "name=*"), ("AGENT_DURATION", "often")];
        let typed = ["--pid", &java.pid().to_string(), "--duration", "100ms"];
        assert!(output_of(with_variables(&variables).args(typed)).contains("Workload: JDK 17"));
        assert!(output_of(with_variables(&variables).arg("list")).contains("Workload"));
        fails_with(&mut with_variables(&variables), &["often", "AGENT_DURATION"]);
    });
}
