//! Which users of this host may see which JVMs. docs/access.md gives the rules and their reasons.

mod peer;
mod starter;

pub use peer::{Peer, Peers};

use store::Observatory;

const ROOT: u32 = 0;

/// The rules for clients that have no token.
#[derive(Clone)]
pub struct Users {
    trusted: Vec<u32>,
    observatory: Observatory,
}

/// What a client that was let in may see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Viewer {
    All,
    /// Only the JVMs of this uid.
    Owner(u32),
}

impl Users {
    /// Root and whoever started this process see all.
    pub fn of(observatory: &Observatory) -> Self {
        let trusted = [ROOT].into_iter().chain(starter::uids()).collect();
        Self { trusted, observatory: observatory.clone() }
    }

    /// Else why not, and what to do.
    pub fn admit(&self, peer: Peer) -> Result<Viewer, String> {
        let who = match peer {
            // Whoever opened the port to the network has been warned.
            Peer::Remote(_) => return Ok(Viewer::All),
            Peer::User(uid) if self.trusted.contains(&uid) => return Ok(Viewer::All),
            Peer::User(uid) if self.observatory.has_jvm_of(uid) => return Ok(Viewer::Owner(uid)),
            Peer::User(uid) => format!("this connection is from uid {uid}"),
            Peer::Unknown => "the kernel names no user for this connection".into(),
        };
        let whom = match self.observatory.is_replay() {
            true => "root and the user who started it",
            false => "root, the user who started it and the owners of its JVMs",
        };
        Err(format!("the agent answers only {whom}, and {who}; connect as one of them"))
    }
}

impl Viewer {
    pub fn may_see(self, observatory: &Observatory, pid: u32) -> bool {
        match self {
            Self::All => true,
            Self::Owner(uid) => observatory.owner_of(pid) == Some(uid),
        }
    }
}
