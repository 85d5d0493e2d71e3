//! Has the agent name a real JVM's frames, while what it reads for that is damaged. fuzz/ uses it too.

use super::stopped_jvm::StoppedJvm;
use agent_ebpf::{
    sample::{Sample, record_kind},
    walk::{RawFrame, StackLayout},
};
use bytemuck::Zeroable;
use hotspot::{Jvm, Opened, Plan, Profiler, Reach, Remote, Sampling, Usdt};
use model::{Kind, Stack, What};
use probe::SampleRecord;
use process::{Image, Memory};
use std::sync::Arc;

pub struct Naming {
    vm: StoppedJvm,
    image: Image,
    profiler: Profiler,
    compiled_methods: Vec<u64>,
    runs: u32,
}

impl Naming {
    pub fn new(vm: StoppedJvm) -> Self {
        let Ok(Opened::Running(jvm)) = Jvm::open(&vm.process) else { panic!("no JVM is running") };
        let wants = |kind| kind == Kind::CpuSamples;
        let planned =
            Plan::new(&jvm, wants, Reach::Probes(Usdt::Never), Sampling::default(), |_| Ok(()));
        let profiler = planned.unwrap().profiler.unwrap();
        let compiled_methods = compiled_methods(&vm, &profiler.profile.stack);
        assert!(!compiled_methods.is_empty(), "CANNOT RUN: the JVM has compiled nothing");
        Self { vm, image: jvm.image, profiler, compiled_methods, runs: 0 }
    }

    /// `choice` picks a method, a place in it, and whether it runs compiled. Each piece of `damage`
    /// picks one of the method's structures, an offset, and the byte to put there.
    pub fn name(&mut self, choice: [u8; 4], damage: &[[u8; 4]]) -> Arc<Stack> {
        let Self { vm, image, profiler, compiled_methods, runs } = self;
        let layout = profiler.profile.stack;
        let [low, high, place, manner] = choice;
        let blob =
            compiled_methods[usize::from(u16::from_le_bytes([low, high])) % compiled_methods.len()];
        let structures @ [method, .., class_name] = structures(vm, &layout, blob);

        // With a new id and a new hash, nothing is taken from the agent's caches.
        *runs += 1;
        vm.write(blob + layout.code.compile_id, &runs.to_le_bytes());
        let hash = class_name + vm.field("Symbol::_refcount|Symbol::_hash_and_refcount") + 2;
        vm.write(hash, &runs.to_le_bytes()[..2]);

        let code = layout.code.code.find(&Remote(&vm.memory), blob, blob).unwrap() - blob;
        let damage = damage.iter().map(|&[which, low, high, byte]| {
            let offset = u64::from(low) + 256 * u64::from(high & 1);
            (structures[usize::from(which) % structures.len()].wrapping_add(offset), byte)
        });
        vm.with_damage(&Vec::from_iter(damage), || {
            let frame = if manner % 2 == 0 {
                let position = RawFrame::INEXACT | (code as u32 + u32::from(place));
                RawFrame { owner: blob, stamp: *runs, position }
            } else {
                let stamp =
                    layout.metadata.stamp_method(&Remote(&vm.memory), method).map(|it| it.stamp);
                let position = RawFrame::INTERPRETED | u32::from(place);
                RawFrame { owner: method, stamp: stamp.unwrap_or(0), position }
            };
            let mut sample = Sample::zeroed();
            (sample.header.stamp.kind, sample.header.thread) = (record_kind::TIMER, 1);
            (sample.walk.hash, sample.walk.count) = ((*runs).into(), 1);
            let record = SampleRecord::Sample(&sample, &[frame]);
            profiler.feed(
                record,
                &vm.process.memory().unwrap(),
                image,
                &vm.process,
                Default::default(),
            );
            match profiler.take_ticks() {
                Some(What::CpuSamples { samples }) => samples[0].stack.clone(),
                _ => panic!("the sample was lost"),
            }
        })
    }
}

fn compiled_methods(vm: &StoppedJvm, layout: &StackLayout) -> Vec<u64> {
    let (code, mut found) = (layout.code, Vec::new());
    let number = |address, bytes| vm.memory.number(address, bytes).unwrap_or(0);
    for heap in code.heaps.iter().filter(|heap| heap.span.length > 0) {
        let mut block = heap.span.start;
        while let segments @ 1.. = number(block + vm.field("HeapBlock::Header::_length"), 4) {
            let blob = block + code.block_header_bytes;
            if number(block + vm.field("HeapBlock::Header::_used"), 1) != 0
                && number(blob + code.header_size, 2) == code.nmethod_bytes
                && vm.follow(blob, "nmethod::_method|CompiledMethod::_method") != 0
            {
                found.push(blob);
            }
            block += segments << code.log2_segment;
        }
    }
    found
}

/// The method comes first, and its class's name last.
fn structures(vm: &StoppedJvm, layout: &StackLayout, blob: u64) -> [u64; 9] {
    let has = |name| vm.structs.field(name).is_ok();
    let number = |object, name, bytes| vm.memory.number(object + vm.field(name), bytes).unwrap();
    let method = vm.follow(blob, "nmethod::_method|CompiledMethod::_method");
    let constant = vm.word(method + layout.metadata.const_method);
    let lines =
        constant + layout.metadata.bytecode + number(constant, "ConstMethod::_code_size", 2);
    let pool = vm.word(constant + layout.metadata.constants);
    let class = vm.word(pool + layout.metadata.holder);
    let [apart, pointed] = ["nmethod::_immutable_data", "CompiledMethod::_scopes_data_begin"];
    let data = if has(apart) { vm.follow(blob, apart) } else { blob };
    let records = data + number(blob, "nmethod::_scopes_pcs_offset", 4);
    let scopes = match has(pointed) {
        true => vm.follow(blob, pointed),
        false => data + number(blob, "nmethod::_scopes_data_offset", 4),
    };
    let class_name = vm.word(class + layout.metadata.class_name);
    [method, blob, records, scopes, constant, lines, pool, class, class_name]
}
