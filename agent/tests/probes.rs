//! The plan and the kernel side, through the library.

mod support;

use agent::{
    event::Kind,
    hotspot::{Jvm, Plan, Usdt},
    probe::Kernel,
};
use agent_ebpf::{MAX_OPERANDS, Operand, runs};
use support::{Agent, Jdk, list};

fn plan_for(jvm: &Jvm, kinds: &[Kind]) -> Plan {
    Plan::new(jvm, |kind| kinds.contains(&kind), Usdt::WherePresent).unwrap()
}

#[test]
fn a_kind_with_no_handler_has_no_probe() {
    let java = Jdk::release(17).start(&["-XX:+UseG1GC"]);
    let jvm = java.open();
    let probes = |kinds| plan_for(&jvm, kinds).vm.probes.join(" ");
    assert_eq!(probes(&[Kind::Lifecycle, Kind::Pools, Kind::GcCpu]), "");
    let (pauses, allocation) = (probes(&[Kind::Pause]), probes(&[Kind::Allocation]));
    assert!(
        pauses.contains("safepoint__end")
            && !pauses.contains("AllocTracer")
            && !pauses.contains("cycle")
    );
    assert!(allocation.contains("AllocTracer") && !allocation.contains("usdt:"));
}

#[test]
fn allocation_by_threads_past_the_limit_is_counted_as_lost() {
    let mut java = Jdk::release(17).start(&[]);
    let jvm = java.open();
    let full_table: Vec<_> =
        (0..agent_ebpf::MAX_THREADS).map(|thread| (thread.into(), 0)).collect();
    let mut kernel = Kernel::load().unwrap();
    let probes = plan_for(&jvm, &[Kind::Allocation]).probes;
    let attachment = kernel.attach(java.pid(), &jvm.image, &probes, &full_table).unwrap();
    java.ask("retain 5");
    let counters = kernel.counters(&attachment).unwrap();
    assert!(counters.lost_allocations >= 5 && counters.allocated_bytes == 0, "{counters:?}");
}

#[test]
fn only_whole_words_in_a_row_are_read_together_and_every_run_fits() {
    let mut operands: [_; MAX_OPERANDS] = std::array::from_fn(|at| Operand::word(8 * at as u64));
    operands[2] = operands[2].narrow(4);
    operands[3] = Operand::register(0).load(24);
    operands[13] = Operand::constant(8 * 13);
    runs::join(&mut operands);
    let mut runs = (0..).zip(operands).filter(|(_, it)| it.loads == runs::STARTS_RUN);
    for expected in [(0, 2), (4, 8), (14, 8), (22, 8), (30, 8)] {
        assert_eq!(runs.next().map(|(at, it)| (at, it.second_offset)), Some(expected));
    }
    assert!(runs.next().is_none() && [2, 3, 12, 38, 39].iter().all(|&at| operands[at].loads == 1));
}

#[test]
fn a_collection_has_no_probe_for_each_pool_unless_symbols_are_missing() {
    let mut java = Jdk::release(17).start(&["-XX:+UseG1GC", "-XX:+SegmentedCodeCache"]);
    let agent = Agent::attach(java.pid());
    java.ask("gc");
    let names = java.ask("pools");
    let report = agent.interrupt();
    assert!(!report.summary()["probes"].to_string().contains("mem__pool"));
    let pools = list(&report.pauses("G1CollectFull")[0]["pools"]);
    let mut ours = Vec::from_iter(pools.iter().map(|pool| pool["name"].as_str().unwrap()));
    let mut truth = Vec::from_iter(names.iter().map(|line| line.split('|').next().unwrap()));
    ours.sort_unstable();
    truth.sort_unstable();
    assert_eq!(ours, truth);
}

#[test]
fn g1s_phases_have_their_pools_with_no_probe_at_every_operation() {
    for feature in [17, 25] {
        let flags = ["-XX:+UseG1GC", "-XX:+ExplicitGCInvokesConcurrent"];
        let mut java = Jdk::release(feature).start(&flags);
        let agent = Agent::attach(java.pid());
        java.ask("retain 20");
        java.ask("gc");
        let report = agent.interrupt();
        let probes = report.summary()["probes"].to_string();
        assert!(!probes.contains("vmops") && !probes.contains("evaluate"), "{probes}");
        for operation in ["G1PauseRemark", "G1PauseCleanup"] {
            let pause = report.pauses(operation)[0];
            assert!(pause["kind"] == "phase" && list(&pause["pools"]).len() >= 4, "{pause}");
        }
    }
}
