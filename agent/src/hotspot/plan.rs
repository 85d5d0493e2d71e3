//! Chooses where to probe one JVM, and names whatever that leaves unseen.

use super::{
    Assembler, Decoder, Jvm, collector::Collector, heap, java_threads, memory::Memory, names,
    signal::Point, snapshot::SnapshotLayout,
};
use crate::{
    event::{Figure, Kind, Vm},
    probe::{Probe, Program, registers::argument},
};
use agent_ebpf::Operand;
use anyhow::{Context, Result, anyhow, bail};

/// A compiler copies a USDT probe wherever it inlines the code; a handful of times in practice.
const MAX_SITES: usize = 16;

/// Stands where a hit's layout has room for a value that this JVM does not keep. It never reads.
const ABSENT: Operand = Operand::constant(0).load(0);

#[derive(Clone, Copy, PartialEq)]
pub enum Usdt {
    WherePresent,
    Never,
}

pub struct Plan {
    pub vm: Vm,
    /// To be attached in this order.
    pub probes: Vec<Probe>,
    pub decoder: Decoder,
    pub assembler: Assembler,
}

impl Plan {
    /// Only the kinds of event that someone `wants` get probes.
    pub fn new(jvm: &Jvm, wants: impl Fn(Kind) -> bool, usdt: Usdt) -> Result<Self> {
        let vm = Vm {
            main: jvm.main(),
            jdk: jvm.version.clone(),
            collector: jvm.collector.name().into(),
            max_heap_bytes: jvm.flags.bytes("MaxHeapSize"),
            ..Vm::default()
        };
        let mut planner =
            Planner { jvm, usdt, vm, probes: Vec::new(), decoder: Decoder::default() };
        planner.pools();
        if wants(Kind::Allocation) {
            planner.optional(Figure::Allocation, Planner::allocation);
        }
        let wants_pauses = wants(Kind::Pause) || wants(Kind::Promotion);
        if wants(Kind::Cycle) && jvm.collector == Collector::G1 {
            planner.optional(Figure::Cycles, Planner::g1_marking);
        }
        if wants_pauses || wants(Kind::Cycle) {
            planner.collections(wants_pauses);
        }
        if wants_pauses {
            planner
                .safepoints()
                .context("libjvm has no USDT notes, and no symbols to probe instead")?;
        }

        let Planner { mut vm, probes, decoder, .. } = planner;
        vm.probes = probes.iter().rev().map(|probe| probe.name.clone()).collect();
        vm.probes.dedup();
        Ok(Self { vm, probes, decoder, assembler: Assembler::new(jvm.collector) })
    }
}

struct Planner<'a> {
    jvm: &'a Jvm,
    usdt: Usdt,
    vm: Vm,
    probes: Vec<Probe>,
    decoder: Decoder,
}

impl Planner<'_> {
    fn pools(&mut self) {
        let jvm = self.jvm;
        let heap = self.optional(Figure::HeapPools, |_| heap::heap(jvm));
        let metaspace = self.optional(Figure::NonHeapPools, |_| heap::metaspace(jvm));
        let code_cache = self.optional(Figure::NonHeapPools, |_| heap::code_cache(jvm));
        if jvm.collector == Collector::Parallel && jvm.flags.is_on("UseNUMA") {
            self.estimated(Figure::HeapPools, "with UseNUMA, eden's figure includes unused gaps");
        }
        let promoted = self.optional(Figure::Promotion, |_| heap::promotion_gauge(jvm));
        if jvm.collector == Collector::G1 {
            self.estimated(
                Figure::Promotion,
                "counted in whole regions, and too low in mixed collections",
            );
        }
        // Collections do not touch the code cache, so pauses are spared reading it.
        let at_events: Vec<_> = [heap, metaspace].into_iter().flatten().flatten().collect();
        self.decoder.sampled_pools =
            at_events.iter().cloned().chain(code_cache.into_iter().flatten()).collect();
        let cause = jvm.perfdata.address("sun.gc.cause");
        self.decoder.snapshot = SnapshotLayout::new(at_events, cause, promoted.flatten());
    }

    fn allocation(&mut self) -> Result<()> {
        let jvm = self.jvm;
        if jvm.flags.is_on("DTraceAllocProbes") {
            let size = |arguments: &[Operand]| Some(vec![*arguments.get(3)?]);
            if self
                .attempt(|p| p.usdt("object__alloc", Program::ObjectAllocated, None, size))
                .is_ok()
            {
                return Ok(());
            }
        }
        // Whole signatures: before 8u262 these functions were not given the thread.
        let in_new_tlab = "_ZN11AllocTracer27send_allocation_in_new_tlabE|\
            _ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP8HeapWordmmP6Thread";
        let outside_tlab = "_ZN11AllocTracer28send_allocation_outside_tlabE|\
            _ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWordmP6Thread";
        for (name, symbol, thread, program) in [
            (
                "ThreadService::remove_thread",
                "_ZN13ThreadService13remove_threadE",
                0,
                Program::ThreadEnds,
            ),
            (
                "AllocTracer::send_allocation_outside_tlab",
                outside_tlab,
                3,
                Program::ThreadAllocates,
            ),
            ("AllocTracer::send_allocation_in_new_tlab", in_new_tlab, 4, Program::ThreadAllocates),
        ] {
            let (address, operands) =
                (jvm.symbol(symbol)?, java_threads::operands(jvm, argument(thread))?);
            self.add(Probe { name: format!("uprobe:{name}"), address, program, operands }, None);
        }
        Ok(())
    }

    fn g1_marking(&mut self) -> Result<()> {
        let end = "_ZN16G1ConcurrentMark20concurrent_cycle_endE|_ZN15G1CollectedHeap29register_concurrent_cycle_endE";
        let begin = "_ZN16G1ConcurrentMark22concurrent_cycle_startE|_ZN15G1CollectedHeap31register_concurrent_cycle_startE";
        self.at_symbol("G1ConcurrentMark::concurrent_cycle_end", end, Point::MarkEnd, vec![])?;
        self.at_symbol("G1ConcurrentMark::concurrent_cycle_start", begin, Point::MarkBegin, vec![])
    }

    fn collections(&mut self, wants_pauses: bool) {
        let managers = self.attempt(Self::managers);
        if wants_pauses {
            let has_managers = managers.is_ok();
            let has_usdt = self.attempt(|planner| planner.usdt_collections(has_managers)).is_ok();
            if let (Err(error), false) = (&managers, has_usdt) {
                self.unavailable(Figure::HeapPools, error);
            }
            if self.jvm.collector == Collector::G1 {
                if let Err(error) = self.attempt(Self::g1_retired_regions) {
                    let why = format!(
                        "eden before a pause lacks the regions still being filled: {error}"
                    );
                    self.estimated(Figure::HeapPools, &why);
                }
            }
        }
        let causes = match (&managers, self.jvm.collector) {
            (Err(error), Collector::Z { .. } | Collector::Shenandoah) => {
                self.unavailable(Figure::Cycles, error);
                managers.and_then(|()| names::causes(self.jvm))
            }
            (_, Collector::Cms) => {
                self.unavailable(Figure::Cycles, &anyhow!("the cycles of CMS are not followed"));
                managers.and_then(|()| names::causes(self.jvm))
            }
            _ => managers.and_then(|()| names::causes(self.jvm)),
        };
        // Generational ZGC does not put its causes in the performance counters.
        let has_text = self.decoder.snapshot.has_cause()
            && self.jvm.collector != (Collector::Z { generational: true });
        match causes {
            Ok(causes) => self.decoder.causes = causes,
            Err(error) if !has_text => self.unavailable(Figure::Cause, &error),
            Err(_) => {}
        }
    }

    /// No USDT probe gives a cause, or the bounds of a concurrent cycle. These two do.
    fn managers(&mut self) -> Result<()> {
        self.decoder.managers = names::managers(self.jvm)?;
        let end = "_ZN15GCMemoryManager6gc_endEbbbbN7GCCause5CauseE";
        let says_pools = self.jvm.symbol(&format!("{end}b")).is_ok();
        let all_pools = if says_pools { argument(6).narrow(1) } else { ABSENT };
        let operands = self.with_snapshot(&[argument(0), argument(5).narrow(4), all_pools]);
        self.at_symbol("GCMemoryManager::gc_end", end, Point::ManagerEnd, operands)?;
        let operands = self.with_snapshot(&[argument(0)]);
        self.at_symbol(
            "GCMemoryManager::gc_begin",
            "_ZN15GCMemoryManager8gc_beginE",
            Point::ManagerBegin,
            operands,
        )
    }

    fn usdt_collections(&mut self, has_managers: bool) -> Result<()> {
        let snapshot = if has_managers { vec![] } else { self.with_snapshot(&[]) };
        let pool = |arguments: &[Operand]| {
            let &[manager, _, pool, _, _, used, committed, _] = arguments else { return None };
            Some([&[manager, pool, used, committed], &snapshot[..]].concat())
        };
        self.at_usdt("mem__pool__gc__end", Point::PoolAfter, pool)?;
        self.at_usdt("mem__pool__gc__begin", Point::PoolBefore, pool)?;
        self.at_usdt("gc__end", Point::GcEnd, |_| Some(vec![]))?;
        self.at_usdt("gc__begin", Point::GcBegin, |_| Some(vec![]))
    }

    /// G1's pools leave out the regions that threads are still filling, but its log does not.
    /// Young and full collections each call one of these just after retiring those regions.
    fn g1_retired_regions(&mut self) -> Result<()> {
        for method in ["init_gc_alloc_regions", "abandon_gc_alloc_regions"] {
            let mangled = format!("{}{method}E", method.len());
            let symbol = format!("_ZN11G1Allocator{mangled}|_ZN18G1DefaultAllocator{mangled}");
            self.at_symbol(
                &format!("G1Allocator::{method}"),
                &symbol,
                Point::RegionsRetired,
                self.with_snapshot(&[]),
            )?;
        }
        Ok(())
    }

    fn safepoints(&mut self) -> Result<()> {
        let jvm = self.jvm;
        let word = |address| Operand::constant(address).load(0);
        let counter = |name| jvm.perfdata.address(name);
        let sync_total = counter("sun.rt.safepointSyncTime");
        let frequency = counter("sun.os.hrt.frequency").and_then(|at| jvm.memory.word(at).ok());
        self.decoder.ticks_per_second = frequency.unwrap_or(0);
        // From JDK 13 on, these are the very times that the VM logs.
        let own_times: Result<Vec<_>> =
            ["29_last_safepoint_begin", "28_last_safepoint_sync", "27_last_safepoint_end"]
                .iter()
                .map(|time| jvm.symbol(&format!("_ZN16SafepointTracing{time}_time_nsE")).map(word))
                .collect();
        if sync_total.is_none() && own_times.is_err() {
            self.optional(Figure::TimeToSafepoint, |planner| {
                let symbol = "_ZN14RuntimeService29record_safepoint_synchronizedE";
                planner.at_symbol(
                    "RuntimeService::record_safepoint_synchronized",
                    symbol,
                    Point::Synchronized,
                    vec![],
                )
            });
        }
        let begin = vec![sync_total.map_or(ABSENT, word)];
        let end = [begin.clone(), own_times.unwrap_or_default()].concat();
        let snapshot = self.with_snapshot(&[]);

        // The begin goes on last, so that any pause whose begin is seen is seen whole.
        let by_usdt = self.attempt(|planner| {
            planner.at_usdt("vmops__end", Point::OperationEnd, |_| Some(snapshot.clone()))?;
            planner.at_usdt("vmops__begin", Point::OperationBegin, |a| {
                Some([a.get(..1)?, &snapshot].concat())
            })?;
            planner.at_usdt("safepoint__end", Point::SafepointEnd, |_| Some(end.clone()))?;
            planner.at_usdt("safepoint__begin", Point::SafepointBegin, |_| Some(begin.clone()))
        });
        if by_usdt.is_ok() {
            return Ok(());
        }
        self.decoder.names = names::operations(jvm)?;
        let operation = self.with_snapshot(&[argument(0).load(0)]);
        self.at_symbol(
            "SafepointSynchronize::end",
            "_ZN20SafepointSynchronize3endEv",
            Point::OperationEnd,
            snapshot,
        )?;
        self.at_symbol(
            "VM_Operation::evaluate",
            "_ZN12VM_Operation8evaluateEv",
            Point::OperationBegin,
            operation,
        )?;
        self.at_symbol(
            "RuntimeService::record_safepoint_end",
            "_ZN14RuntimeService20record_safepoint_endE",
            Point::SafepointEnd,
            end,
        )?;
        self.at_symbol(
            "RuntimeService::record_safepoint_begin",
            "_ZN14RuntimeService22record_safepoint_beginE",
            Point::SafepointBegin,
            begin,
        )
    }

    fn with_snapshot(&self, arguments: &[Operand]) -> Vec<Operand> {
        [arguments, self.decoder.snapshot.words()].concat()
    }

    fn estimated(&mut self, figure: Figure, why: &str) {
        self.vm.estimated.insert(figure, why.into());
    }

    fn unavailable(&mut self, figure: Figure, why: &anyhow::Error) {
        self.vm.unavailable.entry(figure).or_insert_with(|| format!("{why:#}"));
    }

    /// A step without which only `figure` is missing.
    fn optional<T>(
        &mut self,
        figure: Figure,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<T> {
        self.attempt(step).map_err(|error| self.unavailable(figure, &error)).ok()
    }

    /// Keeps all of a step's probes, or none.
    fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.probes.len();
        step(self).inspect_err(|_| {
            self.probes.truncate(before);
            self.decoder.points.truncate(before);
        })
    }

    fn at_symbol(
        &mut self,
        name: &str,
        symbol: &str,
        point: Point,
        operands: Vec<Operand>,
    ) -> Result<()> {
        let (name, address) = (format!("uprobe:{name}"), self.jvm.symbol(symbol)?);
        self.add(Probe { name, address, program: program_for(point), operands }, Some(point));
        Ok(())
    }

    fn at_usdt(
        &mut self,
        name: &str,
        point: Point,
        pick: impl Fn(&[Operand]) -> Option<Vec<Operand>>,
    ) -> Result<()> {
        self.usdt(name, program_for(point), Some(point), pick)
    }

    fn usdt(
        &mut self,
        name: &str,
        program: Program,
        point: Option<Point>,
        pick: impl Fn(&[Operand]) -> Option<Vec<Operand>>,
    ) -> Result<()> {
        let sites: Vec<_> =
            self.jvm.symbols.notes.iter().filter(|note| note.name == name).collect();
        if self.usdt == Usdt::Never || !(1..=MAX_SITES).contains(&sites.len()) {
            bail!("no USDT probe {name}");
        }
        for site in sites {
            let operands =
                site.arguments.as_deref().and_then(&pick).context("unusable arguments")?;
            self.add(
                Probe { name: format!("usdt:{name}"), address: site.address, program, operands },
                point,
            );
        }
        Ok(())
    }

    fn add(&mut self, probe: Probe, point: Option<Point>) {
        self.probes.push(probe);
        self.decoder.points.push(point);
    }
}

fn program_for(point: Point) -> Program {
    if point == Point::SafepointEnd { Program::RecordEndOfPause } else { Program::Record }
}
