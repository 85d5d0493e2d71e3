//! Docker Compose, which the tests read the compose file with. That needs no engine.

use crate::conda::Package;
use anyhow::Result;
use std::path::PathBuf;

const COMPOSE: Package = Package {
    platform: "linux-64",
    name: "docker-compose-5.5.1-hfc2019e_0",
    sha256: "3e0d851dd1a79de75ae7b07d4821179dac2724d870a76b207a6832670bec1bc0",
};

pub fn program() -> Result<PathBuf> {
    Ok(COMPOSE.unpacked()?.join("bin/docker-compose"))
}
