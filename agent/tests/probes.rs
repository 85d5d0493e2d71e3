//! The plan and the kernel side, through the library.

mod support;

use agent::{
    discover::Process,
    event::Kind,
    hotspot::{Jvm, Opened, Plan, Usdt},
    probe::Kernel,
};
use support::{Java, Jdk};

fn open(java: &Java) -> Jvm {
    match Jvm::open(&Process::open(java.pid()).unwrap()).unwrap() {
        Opened::Running(jvm) => *jvm,
        Opened::Starting => panic!("the JVM has answered, so it has started"),
    }
}

fn plan_for(jvm: &Jvm, kinds: &[Kind]) -> Plan {
    Plan::new(jvm, |kind| kinds.contains(&kind), Usdt::WherePresent).unwrap()
}

#[test]
fn a_kind_with_no_handler_has_no_probe() {
    let java = Jdk::release(17).start(&["-XX:+UseG1GC"]);
    let jvm = open(&java);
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
    let jvm = open(&java);
    let full_table: Vec<_> =
        (0..agent_ebpf::MAX_THREADS).map(|thread| (thread.into(), 0)).collect();
    let mut kernel = Kernel::load().unwrap();
    let probes = plan_for(&jvm, &[Kind::Allocation]).probes;
    let attachment = kernel.attach(java.pid(), &jvm.image, &probes, &full_table).unwrap();
    java.ask("retain 5");
    let counters = kernel.counters(&attachment).unwrap();
    assert!(counters.lost_allocations >= 5 && counters.allocated_bytes == 0, "{counters:?}");
}
