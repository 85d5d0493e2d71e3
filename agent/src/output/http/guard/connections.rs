//! Bounds a listener's connections, so that clients cannot take the descriptors that probes need.

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use std::{sync::Arc, time::Duration};
use tokio::{net::TcpListener, sync::Semaphore};

/// Further ones wait in the kernel's queue.
pub const MAX_CONNECTIONS: usize = 256;
/// For a request's headers, and so also between requests.
const PATIENCE: Duration = Duration::from_secs(20);

pub async fn serve(mut listener: TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    while let Ok(place) = places.clone().acquire_owned().await {
        // Unlike tokio's own, this waits out a failure.
        let (socket, _) = Listener::accept(&mut listener).await;
        let service = TowerToHyperService::new(router.clone());
        let connection = http.serve_connection(TokioIo::new(socket), service);
        tokio::spawn(async move {
            let _place = place;
            connection.await
        });
    }
}
