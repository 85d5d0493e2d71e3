//! Tries the stack walker's layout on threads that wait, before any sample rests on it.

use crate::{Jvm, Remote, threads::ThreadList};
use agent_ebpf::{
    Peek,
    walk::{MAX_STEPS, RawFrame, StackLayout, Walk},
};
use anyhow::{Result, ensure};
use bytemuck::Zeroable;
use process::PageCache;

/// From each end of the list. The VM's first threads hardly ever run, and so stay interpreted.
const THREADS: usize = 4;

/// No table says where a frame has its bytecode pointer, but that has to point into its method.
pub fn interpreted_frames(jvm: &Jvm, layout: &StackLayout) -> Result<()> {
    if jvm.release.rewrites_bytecode_pointers() {
        return Ok(());
    }
    let code_size = jvm.structs.field("ConstMethod::_code_size")?;
    let threads = ThreadList::new(jvm)?.read(&jvm.memory).unwrap_or_default();
    let (pages, mut fits) = (PageCache::new(&jvm.memory), Vec::new());
    let memory = Remote(&pages);
    for &thread in threads.iter().take(THREADS).chain(threads.iter().rev().take(THREADS)) {
        let mut walk = Box::new(Walk::zeroed());
        walk.begin_at_anchor(layout, &memory, thread);
        for _ in 0..MAX_STEPS {
            if !walk.is_over() {
                walk.step(layout, &memory, &mut Default::default());
            }
        }
        let frames = walk.frames.iter().take(walk.count as usize);
        let interpreted = frames.filter(|it| it.position & RawFrame::INTERPRETED != 0);
        fits.extend(interpreted.filter_map(|frame| {
            let method = memory.at(frame.owner, layout.metadata.const_method)?;
            // A native method has no code.
            let size = memory.at::<u16>(method, code_size).filter(|&it| it > 0)?;
            Some(frame.position & RawFrame::NOWHERE < size.into())
        }));
    }
    // A thread that runs can leave a stray frame or two.
    ensure!(
        fits.len() < THREADS || fits.contains(&true),
        "this build lays out the interpreter's frames in a way that is not known"
    );
    Ok(())
}
