//! A plan in the making.

use super::{Reach, Usdt};
use crate::{Decoder, Jvm, names, signal::Point};
use agent_ebpf::{MAX_OPERANDS, Operand};
use anyhow::{Context, Result, bail, ensure};
use model::{Figure, Vm};
use probe::{Function, Probe, Program, is_emulated, usdt};
use process::Arch;

/// A compiler copies a USDT probe wherever it inlines the code; a handful of times in practice.
const MAX_SITES: usize = 16;

/// The end of a function with no symbol is not known. Taking in its neighbours can only rule more places out.
const UNNAMED_BYTES: u64 = 8192;

pub struct Planner<'a> {
    pub jvm: &'a Jvm,
    pub reach: Reach<'a>,
    pub vm: Vm,
    pub probes: Vec<Probe>,
    pub decoder: Decoder,
}

/// What becomes of a probe's hits.
#[derive(Clone, Copy)]
pub enum Action {
    Record(Point),
    Count(Program),
}

impl From<Point> for Action {
    fn from(point: Point) -> Self {
        Self::Record(point)
    }
}

impl Planner<'_> {
    pub fn can_probe(&self) -> Result<()> {
        match self.reach {
            Reach::Probes(_) => Ok(()),
            Reach::Nothing(why) => bail!("{why}"),
        }
    }

    /// Keeps all of a step's probes, or none.
    pub fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.probes.len();
        step(self).inspect_err(|_| {
            self.probes.truncate(before);
            self.decoder.points.truncate(before);
        })
    }

    /// Takes the probes from this one on out of the plan, to be attached apart.
    pub fn split_off(&mut self, first: usize) -> Vec<Probe> {
        self.decoder.points.truncate(first);
        self.probes.split_off(first)
    }

    /// A step without which only `figure` is missing.
    pub fn optional<T>(
        &mut self,
        figure: Figure,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<T> {
        self.attempt(step).map_err(|error| self.unavailable(figure, &error)).ok()
    }

    pub fn unavailable(&mut self, figure: Figure, why: &anyhow::Error) {
        self.vm.unavailable.entry(figure).or_insert_with(|| format!("{why:#}"));
    }

    pub fn estimated(&mut self, figure: Figure, why: &str) {
        self.vm.estimated.insert(figure, why.into());
    }

    pub fn with_heap_state(&self, arguments: &[Operand]) -> Vec<Operand> {
        [arguments, self.decoder.heap_state.usual_words()].concat()
    }

    /// With the code cache's pools too, as far as a probe has room for them.
    pub fn with_all_pools(&self, arguments: &[Operand]) -> Vec<Operand> {
        let mut operands = [arguments, self.decoder.heap_state.words()].concat();
        operands.truncate(MAX_OPERANDS.max(self.with_heap_state(arguments).len()));
        operands
    }

    /// A uprobe on a method, such as `Class::method`, whatever its parameters. Of several names
    /// joined by `|` the first found is taken. A name may end in `(` and mangled parameters.
    /// `Class::new` is a constructor.
    pub fn at_method(
        &mut self,
        names: &str,
        action: impl Into<Action>,
        operands: Vec<Operand>,
    ) -> Result<()> {
        let (method, address) = self.find(names)?;
        self.add(format!("uprobe:{method}"), address, action.into(), operands)
    }

    /// A uprobe on a plain function, by the start of its symbol. `name` is for people.
    pub fn at_function(
        &mut self,
        name: &str,
        symbol: &str,
        action: impl Into<Action>,
        operands: Vec<Operand>,
    ) -> Result<()> {
        self.add(format!("uprobe:{name}"), self.jvm.symbol(symbol)?, action.into(), operands)
    }

    /// A uprobe on a function that has no symbol, and that the VM itself calls at `address`.
    pub fn at_entry(
        &mut self,
        name: &str,
        address: u64,
        action: Action,
        operands: Vec<Operand>,
    ) -> Result<()> {
        let code = self.jvm.image.code(address..address.saturating_add(UNNAMED_BYTES))?;
        let function = Function { arch: self.jvm.image.arch(), start: address, code: &code };
        let site = function
            .probe_site(address, &operands)
            .with_context(|| format!("no place in {name}"))?;
        self.add(format!("uprobe:{name}"), site, action, operands)
    }

    /// As [`at_method`](Self::at_method), but if the method has no place for a probe, at its one
    /// call in the first of `callers` that has one. No other caller may matter.
    pub fn at_method_or_call(
        &mut self,
        names: &str,
        callers: &[&str],
        action: impl Into<Action> + Copy,
        operands: Vec<Operand>,
    ) -> Result<()> {
        self.at_method(names, action, operands.clone()).or_else(|why| {
            let (method, callee) = self.find(names)?;
            let call = callers.iter().find_map(|caller| {
                let calls = self.in_function(self.find(caller).ok()?.1, |it| it.calls(callee));
                <[u64; 1]>::try_from(calls.ok()?).ok()
            });
            let [call] = call.ok_or(why)?;
            self.add(format!("uprobe:{method}"), call, action.into(), operands)
        })
    }

    fn find<'n>(&self, names: &'n str) -> Result<(&'n str, u64)> {
        self.can_probe()?;
        let find = |name: &'n str| {
            let (method, parameters) = name.split_once('(').unwrap_or((name, ""));
            anyhow::Ok((method, self.jvm.symbol(&names::method_symbols(method, parameters))?))
        };
        names.split('|').map(find).reduce(|first, next| first.or(next)).context("no name")?
    }

    /// `pick` makes the probe's operands from the arguments that its note gives.
    pub fn at_usdt(
        &mut self,
        name: &str,
        action: impl Into<Action> + Copy,
        pick: impl Fn(&[Operand]) -> Option<Vec<Operand>>,
    ) -> Result<()> {
        let sites: Vec<_> =
            self.jvm.symbols.notes.iter().filter(|note| note.name == name).collect();
        ensure!(
            !matches!(self.reach, Reach::Probes(Usdt::Never))
                && (1..=MAX_SITES).contains(&sites.len()),
            "no USDT probe {name}"
        );
        for site in sites {
            let arguments = usdt::parse_arguments(self.jvm.image.arch(), &site.arguments);
            let operands = arguments.as_deref().and_then(&pick).context("unusable arguments")?;
            self.add(format!("usdt:{name}"), site.address, action.into(), operands)?;
        }
        Ok(())
    }

    /// Every probe is added here, and so is on an instruction that leaves nothing behind.
    fn add(
        &mut self,
        name: String,
        place: u64,
        action: Action,
        operands: Vec<Operand>,
    ) -> Result<()> {
        self.can_probe()?;
        let address =
            self.probe_site(place, &operands).with_context(|| format!("no place for {name}"))?;
        let (program, point) = match action {
            Action::Record(point @ Point::SafepointEnd) => (Program::RecordEndOfPause, Some(point)),
            Action::Record(point) => (Program::Record, Some(point)),
            Action::Count(program) => (program, None),
        };
        self.probes.push(Probe { name, address, program, operands });
        self.decoder.points.push(point);
        Ok(())
    }

    fn probe_site(&self, place: u64, operands: &[Operand]) -> Result<u64> {
        if is_emulated(&self.jvm.image, place) {
            return Ok(place);
        }
        let site = self.in_function(place, |function| function.probe_site(place, operands));
        if self.jvm.image.arch() == Arch::Aarch64 {
            // So little is emulated there that the rule would cost the pauses themselves.
            return Ok(site.ok().flatten().unwrap_or(place));
        }
        site?.context("the kernel would single-step it, and leave a page mapped in the JVM")
    }

    fn in_function<T>(&self, address: u64, look: impl FnOnce(Function) -> T) -> Result<T> {
        let Jvm { image, symbols, .. } = self.jvm;
        let addresses = symbols.function_at(address).context("it is in no known function")?;
        let (start, code) = (addresses.start, image.code(addresses)?);
        Ok(look(Function { arch: image.arch(), start, code: &code }))
    }
}
