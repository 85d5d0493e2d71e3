//! Says in the file itself what it lacks, as its readers never see the agent's own output.

use super::{Entry, Format, time};
use crate::format;
use model::{Figure, Loss, Vm, What};

const OF_COLLECTIONS: [Figure; 5] =
    [Figure::Pauses, Figure::TimeToSafepoint, Figure::Cause, Figure::Cycles, Figure::HeapPools];
const OF_SAMPLES: [Figure; 2] = [Figure::Sites, Figure::Methods];

pub struct Notes {
    format: Format,
    told: Loss,
}

impl Notes {
    pub fn new(format: Format) -> Self {
        Self { format, told: Loss::default() }
    }

    /// Passes the entry on, and then the notes on it.
    pub fn pass(&mut self, entry: Entry, to: &mut dyn FnMut(Entry)) {
        to(entry);
        let Entry::Other(event) = entry else { return };
        let notes = match &event.what {
            What::Attached(vm) => self.shortfalls(vm),
            What::Loss(loss) => Vec::from_iter(self.news(loss)),
            What::Gap(gap) => vec![gap.to_string()],
            _ => Vec::new(),
        };
        notes.iter().for_each(|note| to(Entry::Note(time(event.time), note)));
    }

    fn shortfalls(&self, vm: &Vm) -> Vec<String> {
        let mut vm = vm.clone();
        for reasons in [&mut vm.unavailable, &mut vm.estimated] {
            reasons.retain(|it, _| {
                OF_COLLECTIONS.contains(it) || self.format == Format::Jfr && OF_SAMPLES.contains(it)
            });
        }
        format::shortfalls(&vm)
    }

    fn news(&mut self, loss: &Loss) -> Option<String> {
        let mut own = Loss { pauses: loss.pauses, records: loss.records, ..Loss::default() };
        own.samples = if self.format == Format::Jfr { loss.samples } else { 0 };
        // What a recording has dropped is missing from all that is made of it.
        let handlers = [self.format.name(), store::recording::Recorder::NAME];
        own.handlers.extend(loss.handlers.iter().filter(|it| handlers.contains(it.0) && *it.1 > 0));
        let before = std::mem::replace(&mut self.told, own);
        let lost = format::loss(&self.told).filter(|_| before != self.told)?;
        Some(format!("lost so far: {lost}"))
    }
}
