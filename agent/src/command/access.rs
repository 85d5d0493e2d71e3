//! Who may read what over HTTP.

use super::values::parse_address;
use anyhow::{Result, anyhow};
use export::http::guard::{HostName, Token};
use std::{
    env,
    fs::File,
    io::Read,
    net::SocketAddr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// No flag takes the token itself, because `ps` shows flags to everyone.
pub const TOKEN_VARIABLE: &str = "AGENT_TOKEN";

#[derive(clap::Args)]
pub struct Access {
    /// Also serve /metrics, /healthz and /readyz, and nothing else, here: such as 0.0.0.0:9848
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    pub metrics_listen: Option<SocketAddr>,
    /// Answer on --listen only to those who give the token in this file, or else in AGENT_TOKEN
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// A name that browsers reach the agent by, besides addresses, localhost and the host's own
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub allow_host: Vec<HostName>,
}

impl Access {
    pub(super) fn token(&self) -> Result<Option<Token>> {
        let (token, source) = match (&self.token_file, env::var_os(TOKEN_VARIABLE)) {
            (Some(path), _) => (read_token(path), format!("--token-file {path:?}")),
            (None, Some(text)) => (Token::new(text.as_bytes()), TOKEN_VARIABLE.into()),
            (None, None) => return Ok(None),
        };
        token.map(Some).map_err(|why| {
            anyhow!("no token in {source}: {why}; put one there, as from `openssl rand -hex 32`")
        })
    }
}

fn read_token(path: &Path) -> Result<Token> {
    let mut text = Vec::new();
    File::open(path)?.take(Token::MAX_BYTES as u64 + 1).read_to_end(&mut text)?;
    Token::new(&text)
}
