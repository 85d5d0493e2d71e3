//! `--include` and `--exclude`. Rules about pods are tested beside a real API server.

use super::{SMALL, attached, collects, entry, observe_all, of_jvm, start_attached, unobserved};
use crate::support::{AGENT, Cgroup, Jdk, fails_with, isolated, patched_bytes, wait_for};
use std::process::Command;

#[test]
fn a_jvm_that_is_left_out_by_name_is_never_probed() {
    isolated(|| {
        let jdk = Jdk::release(17);
        let [wanted, banned, other] =
            ["Workload", "Sites", "Troubles"].map(|main| jdk.start_main(main, SMALL));
        let agent = observe_all(&["--include", "name=work*,name=Sites", "--exclude", "name=S*"]);
        attached(&agent, wanted.pid());
        assert!(patched_bytes(jdk, &wanted) > 0);
        for (java, words) in [(banned, "--exclude name=S*"), (other, "no --include")] {
            assert!(unobserved(&agent, java.pid(), "excluded").contains(words));
            assert_eq!(patched_bytes(jdk, &java), 0);
            assert!(!agent.get("/metrics").body.contains(&format!("pid=\"{}\"", java.pid())));
        }
    });
}

#[test]
fn the_rules_follow_a_jvm_from_one_cgroup_to_another() {
    isolated(|| {
        let id = "0123456789abcdef".repeat(4);
        let (batch, container) = (Cgroup::new("batch"), Cgroup::new(&format!("docker-{id}.scope")));
        let agent = observe_all(&["--exclude", "cgroup=*/batch"]);
        let mut java = start_attached(&agent, 17);
        let pid = java.pid();
        batch.take_in(pid);
        unobserved(&agent, pid, "excluded");
        wait_for("the probes to go", || {
            (patched_bytes(Jdk::release(17), &java) == 0).then_some(())
        });
        assert_eq!(
            (entry(&agent, "jvms", pid), of_jvm(&agent, "agent_jvm_info", pid, &[])),
            (None, None)
        );

        container.take_in(pid);
        assert_eq!(attached(&agent, pid)["labels"]["container"], id[..12]);
        collects(&agent, &mut java, pid, 1);
        java.exit();
        wait_for("its end", || entry(&agent, "jvms", pid).filter(|it| !it["ended"].is_null()));
        assert!(of_jvm(&agent, "agent_jvm_info", pid, &[r#"container="0123456789ab""#]).is_some());
    });
}

#[test]
fn flags_that_cannot_work_are_refused_with_the_fix() {
    isolated(|| {
        for (arguments, words) in [
            ("--all --include shop", &["--include", "namespace=shop-*"][..]),
            ("--all --exclude namespace=shop", &["namespace=shop", "add --kubernetes"]),
            ("--all --expire-after 5", &["--expire-after", "unit"]),
            ("--all --record /no/such/run.gcr", &["--record", "can be written"]),
            ("--all --record /tmp", &["--record", "names a folder"]),
            ("--all --pid 1", &["either --pid or --all"]),
            ("--pid 1 --exclude name=x", &["--exclude goes with --all"]),
            ("--json", &["--pid PID", "--all"]),
        ] {
            fails_with(
                Command::new(AGENT).args(["--listen", "0"]).args(arguments.split(' ')),
                words,
            );
        }
    });
}
