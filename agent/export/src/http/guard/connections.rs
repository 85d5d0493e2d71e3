//! Bounds a listener's connections, so that clients can take neither the descriptors that probes
//! need nor a newcomer's place.

use crate::access::{Peer, Peers};
use axum::{Router, serve::Listener};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use parking_lot::Mutex;
use socket2::SockRef;
use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{JoinHandle, yield_now},
};

/// A further one takes the place of an old one.
pub const MAX_CONNECTIONS: usize = 256;
/// For a request's headers, and so also between requests; and for room to send.
const PATIENCE: Duration = Duration::from_secs(20);
/// A request's line and headers. So much is also buffered in each direction.
const MAX_HEAD_BYTES: usize = 16 << 10;
/// The kernel would queue 4 MiB for each client that does not read.
const MAX_UNSENT_BYTES: u32 = 32 << 10;

struct Place {
    peer: Peer,
    /// When it connected, or sent its latest request.
    asked: Arc<Mutex<Instant>>,
    task: JoinHandle<()>,
}

/// Each request gets its [`Peer`] as an extension.
pub async fn serve(mut listener: TcpListener, router: Router) {
    let (peers, mut places) = (Peers::of(&listener), Vec::<Place>::new());
    // Its connections inherit this. The kernel would take in megabytes of requests for each.
    let _ = SockRef::from(&listener).set_recv_buffer_size(MAX_HEAD_BYTES);
    loop {
        // Unlike tokio's own, this waits out a failure.
        let (socket, _) = Listener::accept(&mut listener).await;
        places.retain(|place| !place.task.is_finished());
        if places.len() >= MAX_CONNECTIONS {
            let task = places.swap_remove(least_deserving(&places)).task;
            task.abort();
            let _ = task.await;
        }
        places.push(Place::new(peers.at(&socket), socket, router.clone()));
        // So that it is heard before a crowd behind it can push it out.
        yield_now().await;
    }
}

/// Of the user or host that has the most, the connection that has gone longest without a request.
fn least_deserving(places: &[Place]) -> usize {
    let mut counts = HashMap::<Peer, usize>::new();
    places.iter().for_each(|place| *counts.entry(place.peer).or_default() += 1);
    let rank = |place: &Place| (counts[&place.peer], Reverse(*place.asked.lock()));
    (0..places.len()).max_by_key(|&index| rank(&places[index])).unwrap_or_default()
}

impl Place {
    fn new(peer: Peer, socket: TcpStream, router: Router) -> Self {
        // A client that stops reading would keep its place, and with a stream the JVM's heap watched.
        let options = SockRef::from(&socket);
        let _ = options.set_tcp_user_timeout(Some(PATIENCE));
        let _ = options.set_tcp_notsent_lowat(MAX_UNSENT_BYTES);
        // An answer goes out in several writes, and the last is small.
        let _ = options.set_tcp_nodelay(true);

        let asked = Arc::new(Mutex::new(Instant::now()));
        let (routes, latest) = (TowerToHyperService::new(router), asked.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            *latest.lock() = Instant::now();
            request.extensions_mut().insert(peer);
            routes.call(request)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
        // Such as `nc -N` end their side once they have asked.
        http.half_close(true);
        let connection = http.serve_connection(TokioIo::new(socket), service);
        Self { peer, asked, task: tokio::spawn(async { _ = connection.await }) }
    }
}
