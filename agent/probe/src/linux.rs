//! Which Linux this is, and what is safe on it. What it can do is asked for in `features`.

use super::btf;
use anyhow::{Context, Result, ensure};
use object::{
    LittleEndian as LE,
    elf::FileHeader64,
    read::elf::{FileHeader, ProgramHeader},
};
use procfs::{
    KernelVersion,
    process::{MMapPath, Process},
};
use std::{fmt, os::unix::fs::FileExt, sync::LazyLock};

/// By its upstream release.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Linux {
    series: (u8, u8),
    patch: u16,
}

impl Linux {
    pub fn running() -> Result<Self> {
        let named =
            KernelVersion::current().context("cannot tell which Linux this is; mount /proc")?;
        Ok(Self::of(named, built_from()))
    }

    /// Debian, Ubuntu and their relatives name every release of a series as its first: `6.1.0-37`.
    /// Where the true one is not known the first is assumed, which has the fewest fixes.
    fn of(named: KernelVersion, built_from: Option<KernelVersion>) -> Self {
        let series = (named.major, named.minor);
        let hidden = built_from.filter(|it| named.patch == 0 && (it.major, it.minor) == series);
        Self { series, patch: hidden.unwrap_or(named).patch }
    }

    /// From 5.19 until "mm: Fix copy_from_user_nofault()", a read of a process's memory could take
    /// `vmap_area_lock`. A timer that interrupts the lock's holder then waits for ever, and in the
    /// end so does every processor. A uprobe interrupts no kernel code, and is safe.
    ///
    /// No kernel can be asked about that, so this goes by its release.
    pub fn allows_timer(self) -> Result<()> {
        static IS_DOUBTFUL: LazyLock<bool> =
            LazyLock::new(|| btf::of_kernel().is_ok_and(|it| has_doubtful_backports(&it)));
        if self.series < (5, 19) {
            ensure!(
                !*IS_DOUBTFUL,
                "{self} has parts of later releases that can freeze when a timer reads a process's \
                 memory, and may lack the fix; upgrade it (RHEL: to 9.4 or later)"
            );
            return Ok(());
        }
        let is_fixed = match self.series {
            (6, 1) => self.patch >= 36,
            (6, 3) => self.patch >= 10,
            series => series >= (6, 4),
        };
        ensure!(
            is_fixed,
            "{self} can freeze when a timer reads a process's memory; \
             upgrade to 6.1.36 or a later 6.1, or to 6.3.10 or later"
        );
        Ok(())
    }
}

impl fmt::Display for Linux {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Linux {}.{}.{}", self.series.0, self.series.1, self.patch)
    }
}

/// The fault came with the work on folios. Its fix came with the eBPF of Linux 6.4, and so is taken
/// to be in a kernel that has the links of 6.6.
fn has_doubtful_backports(types: &[u8]) -> bool {
    let has = |name| btf::size(types, name).is_some();
    has("folio") && !has("bpf_uprobe_multi_link")
}

/// `LINUX_VERSION_CODE`, which the kernel notes in the vDSO whatever a distribution calls it.
fn built_from() -> Option<KernelVersion> {
    let own = Process::myself().ok()?;
    let (start, end) = own.maps().ok()?.iter().find(|it| it.pathname == MMapPath::Vdso)?.address;
    let mut vdso = vec![0; end.checked_sub(start)? as usize];
    own.mem().ok()?.read_exact_at(&mut vdso, start).ok()?;
    let segments = FileHeader64::<LE>::parse(&*vdso).ok()?.program_headers(LE, &*vdso).ok()?;
    let notes = segments.iter().filter_map(|segment| segment.notes(LE, &*vdso).ok()?);
    let note = notes.flatten().flatten().find(|it| it.name() == b"Linux" && it.n_type(LE) == 0)?;
    let &[patch, minor, major, _] = note.desc() else { return None };
    Some(KernelVersion::new(major, minor, patch.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linux(name: &str, built_from: Option<&str>) -> Linux {
        Linux::of(name.parse().unwrap(), built_from.map(|it| it.parse().unwrap()))
    }

    #[test]
    fn the_timer_runs_only_where_the_fix_is_known_to_be() {
        for (name, built_from, is_safe) in [
            ("5.19.0", None, false),
            ("6.0.19", None, false),
            ("6.1.35", None, false),
            ("6.1.36", None, true),
            ("6.2.16", None, false),
            ("6.3.9-arch1-1", None, false),
            ("6.3.10", None, true),
            ("6.4.0", None, true),
            ("7.0.0", None, true),
            ("6.1.25-37.47.amzn2023.x86_64", Some("6.1.25"), false),
            ("6.1.0-9-amd64", Some("6.1.27"), false),
            ("6.1.0-10-amd64", Some("6.1.37"), true),
            ("6.1.0-10-amd64", None, false),
            ("6.1.0-10-amd64", Some("6.12.40"), false),
            ("6.2.0-26-generic", Some("6.2.13"), false),
        ] {
            let verdict = linux(name, built_from).allows_timer();
            assert_eq!(verdict.is_ok(), is_safe, "{name}, built from {built_from:?}");
        }
    }

    /// The BTF of a kernel that has these structs.
    fn types(structs: &[&str]) -> Vec<u8> {
        let length = 12 * structs.len() as u32;
        let (mut words, mut names) = (vec![0, 24, 0, length, length, 0], vec![0]);
        for name in structs {
            words.extend([names.len() as u32, 4 << 24, 8]);
            names.extend(name.bytes().chain([0]));
        }
        [bytemuck::cast_slice(&words), &names[..]].concat()
    }

    #[test]
    fn an_old_release_is_doubted_while_its_backports_may_have_the_fault_without_the_fix() {
        assert!(!has_doubtful_backports(&types(&["page"])));
        assert!(has_doubtful_backports(&types(&["page", "folio"])));
        assert!(!has_doubtful_backports(&types(&["page", "folio", "bpf_uprobe_multi_link"])));
    }

    #[test]
    fn the_vdso_tells_the_release() {
        let (named, built_from) = (KernelVersion::current().unwrap(), built_from().unwrap());
        assert_eq!((built_from.major, built_from.minor), (named.major, named.minor));
        assert!(built_from.patch >= named.patch.min(255), "{built_from:?}");
    }
}
