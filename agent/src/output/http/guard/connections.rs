//! Bounds a listener's connections, so that clients cannot take the descriptors that probes need.

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use socket2::SockRef;
use std::{sync::Arc, time::Duration};
use tokio::{net::TcpListener, sync::Semaphore};

/// Further ones wait in the kernel's queue.
pub const MAX_CONNECTIONS: usize = 256;
/// For a request's headers, and so also between requests; and for room to send.
const PATIENCE: Duration = Duration::from_secs(20);
/// The kernel would queue 4 MiB for each client that does not read.
const MAX_UNSENT_BYTES: u32 = 64 << 10;

pub async fn serve(mut listener: TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    while let Ok(place) = places.clone().acquire_owned().await {
        // Unlike tokio's own, this waits out a failure.
        let (socket, _) = Listener::accept(&mut listener).await;
        // A client that stops reading would keep its place, and with a stream the JVM's heap watched.
        let options = SockRef::from(&socket);
        let _ = options.set_tcp_user_timeout(Some(PATIENCE));
        let _ = options.set_tcp_notsent_lowat(MAX_UNSENT_BYTES);
        let service = TowerToHyperService::new(router.clone());
        let connection = http.serve_connection(TokioIo::new(socket), service);
        tokio::spawn(async move {
            let _place = place;
            connection.await
        });
    }
}
