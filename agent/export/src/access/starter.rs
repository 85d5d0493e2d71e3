//! Who started the agent.

use std::{env, fs};

/// The user that it runs as, and the person behind `sudo`, `pkexec`, `doas` or `su`.
/// Only whoever starts a process chooses its environment.
pub fn uids() -> impl Iterator<Item = u32> {
    let named = ["SUDO_UID", "PKEXEC_UID"].map(|name| env::var(name).ok());
    let logged_in = fs::read_to_string("/proc/self/loginuid").ok();
    let people = named.into_iter().chain([logged_in]).filter_map(|uid| uid?.trim().parse().ok());
    // A service's login is that of uid -1, which nobody can have.
    people.chain([rustix::process::getuid().as_raw()])
}
