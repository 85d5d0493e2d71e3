//! The listeners that a live JVM and a replay share.

use super::{access::Access, values::parse_address};
use anyhow::{Result, anyhow};
use export::{
    access::Users,
    gcspy,
    http::{self, guard::Guard},
};
use prometheus::Registry;
use std::{
    io::{self, ErrorKind},
    net::{Ipv4Addr, SocketAddr},
};
use store::Observatory;
use tokio::net::TcpListener;

const DEFAULT_PORT: u16 = 9847;

#[derive(clap::Args)]
pub struct Listeners {
    /// Where to serve the page, metrics and API: HOST:PORT, or a port on loopback [default: 9847]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    pub listen: Option<SocketAddr>,
    /// Where to speak the GCspy protocol: HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    pub gcspy: Option<SocketAddr>,
}

impl Listeners {
    /// They serve for as long as the runtime runs.
    pub async fn start(
        &self,
        access: &Access,
        observatory: &Observatory,
        registry: &Registry,
    ) -> Result<()> {
        let token = access.token()?;
        let router = http::router(observatory.clone(), registry.clone());
        let guard = |address| {
            Guard::new(Users::of(observatory))
                .allowing(&access.allow_host)
                .on_network(is_on_network(address))
        };

        let listener = bind_http(self.listen).await?;
        let address = listener.local_addr()?;
        log::info!("serving http://{address}");
        if is_on_network(address) && token.is_none() {
            log::warn!(
                "anyone who can reach {address} can read the page and the API; require a token \
                 with --token-file, or open only the metrics with --metrics-listen"
            );
        }
        tokio::spawn(guard(address).requiring(token).serve(listener, router.clone()));

        if let Some(address) = access.metrics_listen {
            let listener = bind(address, "--metrics-listen").await?;
            log::info!("serving metrics on http://{}", listener.local_addr()?);
            tokio::spawn(guard(address).metrics_only().serve(listener, router));
        }
        if let Some(address) = self.gcspy {
            let listener = bind(address, "--gcspy").await?;
            let address = listener.local_addr()?;
            log::info!("serving GCspy on {address}");
            if is_on_network(address) {
                log::warn!(
                    "anyone who can reach {address} can watch the heap, as GCspy has no token; \
                     give --gcspy a port on loopback, and reach it through a tunnel"
                );
            }
            tokio::spawn(gcspy::serve(listener, observatory.clone()));
        }
        Ok(())
    }
}

fn is_on_network(address: SocketAddr) -> bool {
    !address.ip().to_canonical().is_loopback()
}

async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(refusal(address, flag))
}

async fn bind_http(chosen: Option<SocketAddr>) -> Result<TcpListener> {
    let address = chosen.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    match TcpListener::bind(address).await {
        // Nobody asked for this port, so another agent on it is no reason to fail.
        Err(error) if error.kind() == ErrorKind::AddrInUse && chosen.is_none() => {
            log::warn!(
                "port {DEFAULT_PORT} is in use, so a free one is taken; --listen chooses it"
            );
            Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?)
        }
        bound => bound.map_err(refusal(address, "--listen")),
    }
}

fn refusal(address: SocketAddr, flag: &str) -> impl Fn(io::Error) -> anyhow::Error {
    move |error| {
        anyhow!("cannot listen on {address}: {error}; give {flag} another, or 0 for any free port")
    }
}
