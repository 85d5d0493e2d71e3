//! Who may read what over HTTP.

use super::values::parse_address;
use std::{net::SocketAddr, path::PathBuf};

#[derive(clap::Args, Default)]
pub struct Access {
    /// Also serve /metrics, /healthz and /readyz, and nothing else, here: such as 0.0.0.0:9848
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    pub metrics_listen: Option<SocketAddr>,
    /// Answer on --listen only to those who give the token in this file
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}
