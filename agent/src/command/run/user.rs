//! Makes a command run as the user who called `sudo`, and not as root.
#![allow(unsafe_code)]

use anyhow::{Context, Result};
use rustix::{
    process::{Gid, Uid, geteuid},
    thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid},
};
use std::{
    env,
    ffi::OsStr,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};
use uzers::os::unix::UserExt;

/// With these, the command would take itself for root's.
const SUDO_VARIABLES: [&str; 5] =
    ["SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_HOME", "SUDO_COMMAND"];

pub fn become_caller(command: &mut Command) -> Result<()> {
    if !geteuid().is_root() || env::var_os("SUDO_UID").is_none() {
        return Ok(());
    }
    let (uid, gid) = (id("SUDO_UID")?, id("SUDO_GID")?);
    // The static binary knows only the users in /etc/passwd.
    let known = uzers::get_user_by_uid(uid);
    let name = known.as_ref().map(|it| it.name().to_owned()).or(env::var_os("SUDO_USER"));
    let home = known.map(|it| it.home_dir().into()).or(env::var_os("SUDO_HOME"));
    for (variable, value) in [("HOME", &home), ("USER", &name), ("LOGNAME", &name)] {
        match value {
            Some(value) => command.env(variable, value),
            None => command.env_remove(variable),
        };
    }
    SUDO_VARIABLES.iter().for_each(|variable| _ = command.env_remove(variable));

    let (user, group) = (Uid::from_raw(uid), Gid::from_raw(gid));
    let groups = name.and_then(|name| groups_of(&name)).unwrap_or_else(|| {
        log::warn!("the groups of user {uid} are not known, so the command has only group {gid}");
        vec![group]
    });
    let change = move || {
        set_thread_groups(&groups)?;
        set_thread_res_gid(group, group, group)?;
        Ok(set_thread_res_uid(user, user, user)?)
    };
    // SAFETY: after the fork it makes three system calls, and neither allocates nor locks. The child
    // has one thread, so they change the whole process.
    unsafe { command.pre_exec(change) };
    Ok(())
}

fn id(variable: &str) -> Result<u32> {
    env::var(variable)
        .ok()
        .and_then(|it| it.parse().ok())
        .filter(|&it| it != u32::MAX)
        .with_context(|| {
            format!(
                "{variable} is not an id; run this through sudo, or unset SUDO_UID to stay root"
            )
        })
}

/// `id` asks LDAP and the like, whose modules would crash the static binary.
fn groups_of(name: &OsStr) -> Option<Vec<Gid>> {
    let mut id = Command::new("/usr/bin/id");
    let output = id.args(["-G", "--"]).arg(name).stdin(Stdio::null()).output().ok()?;
    let words = str::from_utf8(&output.stdout).ok().filter(|_| output.status.success())?;
    let group = |word: &str| word.parse().ok().filter(|&it| it != u32::MAX).map(Gid::from_raw);
    words.split_whitespace().map(group).collect()
}
