//! What the events add up to. Nothing here knows of eBPF or of HotSpot.

mod allocations;
mod call_stacks;
mod leaks;
mod methods;
mod pauses;
mod profile;
mod ranking;
mod rate;
mod site;
mod summary;
mod survival;

pub use allocations::{NamedVolume, SizeVolume, Volume};
pub use call_stacks::{CallStacks, StackTotal};
pub use leaks::Suspect;
pub use methods::{HotMethods, MethodOrder, MethodReport, MethodRow};
pub use pauses::{Group, Percentiles, RECENT_PAUSES};
pub use profile::{Measure, Profile, SiteReport, SiteRow};
pub(crate) use ranking::{largest, share};
pub use rate::{Rate, Total};
pub use site::Site;
pub use summary::{History, Summary};
pub use survival::{AgeAtDeath, Lifetime, Survival};

use crate::event::{Event, Handler, What};
use parking_lot::{Mutex, MutexGuard};
use std::{collections::BTreeMap, sync::Arc};

/// The history of each JVM by pid, shared between the bus and the outputs that answer questions.
#[derive(Clone, Default)]
pub struct Observatory(Arc<Mutex<BTreeMap<u32, History>>>);

impl Observatory {
    /// Hold it briefly: events wait meanwhile.
    pub fn jvms(&self) -> MutexGuard<'_, BTreeMap<u32, History>> {
        self.0.lock()
    }
}

impl Handler for Observatory {
    fn handle(&mut self, event: &Event) {
        let mut jvms = self.jvms();
        if let What::Attached(vm) = &event.what {
            jvms.insert(event.pid, History::new(event.pid, vm.clone(), event.time));
        } else if let Some(history) = jvms.get_mut(&event.pid) {
            history.add(event);
        }
    }
}
