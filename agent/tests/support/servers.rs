//! The agent's further listeners, and servers of the tests' own.

use super::{Agent, wait_for};
use axum::Router;
use std::thread;
use tokio::{net::TcpListener, runtime::Builder};

impl Agent {
    /// The rest of the line of the log that has these words.
    pub fn logged_after(&self, words: &str) -> String {
        wait_for(words, || Some(self.stderr().split_once(words)?.1.split_once('\n')?.0.into()))
    }
}

/// On loopback, until the tests end. Returns the port.
pub fn serve(router: Router) -> u16 {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
    port
}
