//! A server for the original GCspy visualiser. docs/gcspy.md has the wire format.

mod connection;
mod info;
mod objects;
mod playback;
pub mod requests;
mod session;
mod spaces;
mod wire;

use crate::access::{Peers, Users};
use std::{sync::Arc, time::Duration};
use store::Observatory;
use tokio::{net::TcpListener, sync::Semaphore, time::sleep};

pub const MAX_CLIENTS: usize = 16;
/// So many strangers at a time are told why they are refused. They take no client's place.
const MAX_STRANGERS: usize = 4;
/// Accepting fails while the agent has no file descriptor to spare.
const ACCEPT_RETRY: Duration = Duration::from_secs(1);

pub async fn serve(listener: TcpListener, observatory: Observatory) {
    let (peers, users) = (Peers::of(&listener), Users::of(&observatory));
    let [places, strangers] = [MAX_CLIENTS, MAX_STRANGERS].map(|it| Arc::new(Semaphore::new(it)));
    loop {
        let (socket, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                log::warn!("cannot accept a GCspy client: {error}");
                sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        let viewer = match users.admit(peers.at(&socket)) {
            Ok(viewer) => viewer,
            Err(why) => {
                if let Ok(place) = strangers.clone().try_acquire_owned() {
                    log::warn!("GCspy client {peer} refused: {why}");
                    tokio::spawn(async move { (session::refuse(socket, &why).await, drop(place)) });
                }
                continue;
            }
        };
        let Ok(place) = places.clone().try_acquire_owned() else {
            log::warn!("GCspy client {peer} refused: {MAX_CLIENTS} are connected; close one first");
            continue;
        };
        let observatory = observatory.clone();
        tokio::spawn(async move {
            let outcome = session::run(socket, observatory, viewer).await;
            drop(place);
            match outcome {
                Err(error) if !connection::has_left(&error) => {
                    log::warn!("GCspy client {peer} dropped: {error:#}")
                }
                _ => log::info!("GCspy client {peer} left"),
            }
        });
    }
}
