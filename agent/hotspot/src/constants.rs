//! The VM's constants, from its own tables.

use crate::Jvm;
use anyhow::{Result, ensure};

impl Jvm {
    /// Older tables lack many constants. `usual` stands in there, and never in an untested release.
    pub(crate) fn constant(&self, names: &str, usual: u64) -> Result<u64> {
        let own = self.structs.constant(names);
        own.or_else(|_| self.release.vouch_for(names).map(|()| usual))
    }

    /// For constants that are built into the kernel's programs, and so cannot be taken.
    pub(crate) fn confirm(&self, built_in: &[(&str, i32)]) -> Result<()> {
        built_in.iter().try_for_each(|&(names, ours)| {
            let own = self.constant(names, ours.cast_unsigned().into())? as i32;
            ensure!(own == ours, "this JVM's {names} is {own}, and only {ours} is understood");
            Ok(())
        })
    }
}
