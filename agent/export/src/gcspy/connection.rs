//! One client's socket, with a bound on every buffer and wait.

use super::{
    requests::{MAX_MESSAGE_BYTES, take_message},
    wire::Messages,
};
use anyhow::{Error, Result, anyhow};
use socket2::{SockRef, TcpKeepalive};
use std::{
    io::{self, ErrorKind},
    time::Duration,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, timeout, timeout_at},
};

/// For the greeting, for the rest of a message, and for room to send.
const PATIENCE: Duration = Duration::from_secs(10);
/// The kernel would queue hundreds of frames, and the answer to a pause behind them.
const MAX_UNSENT_BYTES: u32 = 64 << 10;

pub struct Connection {
    socket: TcpStream,
    received: Vec<u8>,
    /// When the message that the client owes is overdue. Between messages it owes none.
    deadline: Option<Instant>,
}

impl Connection {
    pub fn new(socket: TcpStream) -> Result<Self> {
        socket.set_nodelay(true)?;
        // A paused client is sent nothing, so only this shows that its host has gone.
        let keepalive = TcpKeepalive::new().with_time(PATIENCE).with_interval(PATIENCE);
        SockRef::from(&socket).set_tcp_keepalive(&keepalive)?;
        SockRef::from(&socket).set_tcp_notsent_lowat(MAX_UNSENT_BYTES)?;
        SockRef::from(&socket).set_recv_buffer_size(16 * MAX_MESSAGE_BYTES)?;
        Ok(Self { socket, received: Vec::new(), deadline: Some(Instant::now() + PATIENCE) })
    }

    /// Nothing is lost if this is cancelled.
    pub async fn receive(&mut self) -> Result<Vec<u8>> {
        loop {
            if let Some(message) = take_message(&mut self.received)? {
                self.deadline = None;
                return Ok(message);
            }
            if !self.received.is_empty() {
                self.deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
            }
            match self.deadline {
                Some(deadline) => timeout_at(deadline, self.read())
                    .await
                    .map_err(|_| anyhow!("it sent no whole message in {PATIENCE:?}"))??,
                None => self.read().await?,
            }
        }
    }

    /// Waits for the client to leave, and keeps what it sends meanwhile.
    pub async fn failure(&mut self) -> Error {
        while self.received.len() <= MAX_MESSAGE_BYTES {
            if let Err(error) = self.read().await {
                return error.into();
            }
        }
        anyhow!("it sent more than {MAX_MESSAGE_BYTES} bytes before it was answered")
    }

    async fn read(&mut self) -> io::Result<()> {
        let mut bytes = [0; MAX_MESSAGE_BYTES];
        let count = self.socket.read(&mut bytes).await?;
        self.received.extend(&bytes[..count]);
        if count == 0 { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    pub async fn send(&mut self, messages: &Messages) -> Result<()> {
        let mut rest = messages.as_bytes();
        while !rest.is_empty() {
            timeout(PATIENCE, self.socket.write_buf(&mut rest))
                .await
                .map_err(|_| anyhow!("it is too slow: nothing could be sent for {PATIENCE:?}"))??;
        }
        Ok(())
    }

    /// To close with input unread would reset the connection, and lose what was sent last.
    pub async fn close(mut self) -> Result<()> {
        self.socket.shutdown().await?;
        let _ = timeout(PATIENCE, self.failure()).await;
        Ok(())
    }
}

/// Whether this only says that the client closed its end.
pub fn has_left(error: &Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(UnexpectedEof | ConnectionReset | BrokenPipe))
}
