//! Puts probes that share a program on one process.

use super::{
    Probe,
    link::Link,
    maps::{Bytes, SharedMaps},
    programs::{Program, Programs},
    refusal::explain,
};
use agent_ebpf::{Cookie, MAX_OPERANDS, Spec, runs};
use anyhow::{Context, Result, ensure};
use bytemuck::{Zeroable, cast};
use parking_lot::Mutex;
use process::Image;

pub struct Placer<'a> {
    pub programs: &'a Mutex<Programs>,
    pub maps: &'a SharedMaps,
    pub target: u32,
    pub pid: u32,
    pub image: &'a Image,
}

impl Placer<'_> {
    /// Each probe comes with its number. They go on in order; all of them, or none.
    pub fn place(&self, probes: &[(u32, Probe)]) -> Result<Vec<Link>> {
        let Some((_, first)) = probes.first() else { return Ok(Vec::new()) };
        let failure = |error, probe: &Probe| explain(error, &format!("attach {}", probe.name));
        let places = probes
            .iter()
            .map(|(number, probe)| self.prepare(*number, probe).map_err(|it| failure(it, probe)));
        let places = places.collect::<Result<Vec<_>>>()?;
        let links = self.programs.lock().attach(
            first.program,
            self.maps,
            self.pid,
            &self.image.path(),
            &places,
        );
        links.map_err(|error| failure(error, first))
    }

    /// Stores the probe's spec, and returns its offset in the file and its cookie.
    fn prepare(&self, number: u32, probe: &Probe) -> Result<(u64, u64)> {
        let count = probe.operands.len();
        ensure!(count <= MAX_OPERANDS, "it would read {count} values; {MAX_OPERANDS} is the limit");
        let mut spec = Spec::zeroed();
        spec.count = count as u32;
        spec.ends_pause = (probe.program == Program::RecordEndOfPause).into();
        spec.operands[..count].copy_from_slice(&probe.operands);
        if matches!(probe.program, Program::Record | Program::RecordEndOfPause) {
            runs::join(&mut spec.operands[..count]);
        }
        let cookie: u64 = cast(Cookie { probe: number, target: self.target });
        self.maps.lock().specs.insert(cookie, cast::<_, Bytes<_>>(spec), 0)?;

        let offset = self.image.code_offset(probe.address);
        Ok((offset.context("it is not in the library's code")?, cookie))
    }
}
