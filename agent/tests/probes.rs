//! The plan and the kernel side, through the library.

use crate::support::{
    Agent, Java, Jdk,
    cells::{Cell, check_each},
    list,
};
use agent_ebpf::{MAX_OPERANDS, Operand, runs};
use hotspot::{Jvm, Plan, Reach, Sampling, Usdt};
use model::Kind;
use probe::{Kernel, Probe, Program, is_emulated};
use std::{collections::BTreeSet, fs};

fn plan_for(jvm: &Jvm, kinds: &[Kind]) -> Plan {
    Plan::new(
        jvm,
        |kind| kinds.contains(&kind),
        Reach::Probes(Usdt::WherePresent),
        Sampling::default(),
        |_| Ok(()),
    )
    .unwrap()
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
    let attachment = kernel.attach(java.pid(), &jvm.image, &probes, &full_table, None).unwrap();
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

/// Has the JVM run out of memory under these probes. Returns the names of those that were hit,
/// and the mappings that the kernel has left.
fn aftermath(java: &mut Java, jvm: &Jvm, probes: &[Probe]) -> (BTreeSet<String>, Vec<String>) {
    // What the kernel does with an instruction does not depend on the program.
    let recording = |it: &Probe| Probe { program: Program::Record, operands: vec![], ..it.clone() };
    let probes = Vec::from_iter(probes.iter().map(recording));
    let mut kernel = Kernel::load().unwrap();
    let attachment = kernel.attach(java.pid(), &jvm.image, &probes, &[], None).unwrap();
    java.ask("overflow");
    let mut hit = BTreeSet::new();
    kernel.drain(|it| _ = hit.insert(probes[it.header.cookie.probe as usize].name.clone()));
    drop(attachment);
    let maps = fs::read_to_string(format!("/proc/{}/maps", java.pid())).unwrap();
    (hit, maps.lines().filter(|line| line.contains("[uprobes")).map(Into::into).collect())
}

/// Every probe that the agent would use, with `--no-usdt` or without.
fn all_probes(jvm: &Jvm) -> Vec<Probe> {
    let plans = [Usdt::WherePresent, Usdt::Never].map(|usdt| {
        Plan::new(jvm, |_| true, Reach::Probes(usdt), Sampling::default(), |_| Ok(())).unwrap()
    });
    for Plan { vm, .. } in &plans {
        let gaps = format!("{:?} {:?}", vm.unavailable, vm.estimated);
        assert!(!gaps.contains("no place for"), "{gaps}");
    }
    let with_errors = |plan: Plan| [plan.probes, plan.errors.unwrap().probes].concat();
    let mut probes = plans.map(with_errors).concat();
    probes.sort_by_key(|probe| probe.address);
    probes.dedup_by_key(|probe| probe.address);
    probes
}

#[test]
fn no_probe_leaves_a_mapping_in_the_jvm() {
    let collectors = [
        "-XX:+UseSerialGC",
        "-XX:+UseParallelGC",
        "-XX:+UseG1GC",
        "-XX:+UseZGC",
        "-XX:+UseZGC -XX:+ZGenerational",
        "-XX:+UseShenandoahGC",
    ];
    let cell = |jdk, collector: &'static str| {
        let flags = ["-XX:+UnlockExperimentalVMOptions", "-Xmx48m"].into_iter();
        Cell { jdk, flags: flags.chain(collector.split(' ')).collect() }
    };
    let cells = Jdk::all().iter().flat_map(|jdk| collectors.map(|it| cell(jdk, it)));
    let cells = cells.filter(|Cell { jdk, flags }| {
        (jdk.feature == 21 || !flags.contains(&"-XX:+ZGenerational")) && jdk.accepts(flags)
    });
    check_each(cells, |Cell { jdk, flags }| {
        let mut java = jdk.start_main("Brink", flags);
        let jvm = java.open();
        let probes = all_probes(&jvm);
        // This holds those too that no run is sure to hit: `push`, `nop`, a jump or a call.
        for Probe { name, address, .. } in &probes {
            let code = jvm.image.code(*address..address + 2).unwrap();
            let is_emulated = matches!(
                code[..],
                [0x50..=0x57 | 0x70..=0x7f | 0x90 | 0xe8 | 0xe9 | 0xeb, _]
                    | [0x41, 0x50..=0x57] | [0x67, 0xe8]
                    | [0x0f, 0x80..=0x8f]
            );
            assert!(is_emulated, "{name} is at {code:x?}");
        }
        let (hit, mappings) = aftermath(&mut java, &jvm, &probes);
        assert!(mappings.is_empty(), "{mappings:?}");
        let was_hit = |part| hit.iter().any(|name| name.contains(part));
        let everywhere = ["gc_end", "in_new_tlab", "report_java_out_of_memory", "FillInStackTrace"];
        assert!(everywhere.into_iter().all(was_hit), "{hit:?}");
        assert_eq!(was_hit("abandon_gc_alloc_regions"), flags.contains(&"-XX:+UseG1GC"));
        let missed = probes.iter().map(|it| &it.name).filter(|&name| !hit.contains(name));
        format!("{} probes; never hit: {:?}", probes.len(), BTreeSet::from_iter(missed))
    });
}

#[test]
fn a_probe_that_is_stepped_would_leave_one() {
    let mut java = Jdk::release(17).start_main("Brink", &["-XX:+UseSerialGC", "-Xmx48m"]);
    let jvm = java.open();
    let mut probes = plan_for(&jvm, &[Kind::Pause]).probes;
    probes.retain(|probe| probe.name.ends_with("gc_end"));
    // From `push rbp` to `mov rbp, rsp`.
    let start = probes[0].address;
    assert_eq!(jvm.image.code(start..start + 2).unwrap()[0], 0x55);
    probes[0].address += 1;
    assert!(!is_emulated(&jvm.image, start + 1));
    assert_eq!(aftermath(&mut java, &jvm, &probes).1.len(), 1);
}
