//! Makes answers, one at a time for each JVM, away from the thread that serves connections, and streams them.

use super::{
    backlog::{BLOCK_BYTES, Backlog, Writer},
    question::Refusal,
};
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use std::{
    collections::HashMap,
    convert::Infallible,
    io::{self, BufWriter, Write},
    sync::{Arc, Weak},
    thread,
};
use tokio::sync::{Mutex, Semaphore, oneshot};

/// Each answer that is being made holds a copy of its figures.
const AT_ONCE: usize = 4;

type Turn = Mutex<()>;

/// A request that waits for its turn holds nothing.
#[derive(Clone)]
pub struct Lane {
    /// By pid; `None` is for questions about all. So no JVM's answers wait for another's.
    turns: Arc<parking_lot::Mutex<HashMap<Option<u32>, Weak<Turn>>>>,
    places: Arc<Semaphore>,
    backlog: Arc<Backlog>,
}

type Encode = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()>>;

/// An answer that is yet to be encoded.
pub struct Content {
    kind: &'static str,
    pub headers: HeaderMap,
    encode: Encode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coding {
    Identity,
    Gzip,
}

impl Content {
    pub fn new(
        kind: &'static str,
        encode: impl FnOnce(&mut dyn Write) -> io::Result<()> + 'static,
    ) -> Self {
        Self { kind, headers: HeaderMap::new(), encode: Box::new(encode) }
    }

    pub fn json(value: impl Serialize + 'static) -> Self {
        Self::new("application/json", move |out| Ok(serde_json::to_writer(out, &value)?))
    }

    fn write(self, coding: Coding, mut out: Writer) -> io::Result<()> {
        match coding {
            Coding::Identity => (self.encode)(&mut out)?,
            Coding::Gzip => {
                let zipper = GzEncoder::new(&mut out, Compression::fast());
                let mut buffer = BufWriter::with_capacity(BLOCK_BYTES, zipper);
                (self.encode)(&mut buffer)?;
                buffer.into_inner()?.finish()?;
            }
        }
        out.finish()
    }
}

impl Lane {
    /// What its clients have not read yet may take `backlog_bytes`.
    pub fn new(backlog_bytes: usize) -> Self {
        Self {
            turns: Arc::default(),
            places: Semaphore::new(AT_ONCE).into(),
            backlog: Backlog::new(backlog_bytes),
        }
    }

    fn turn(&self, pid: Option<u32>) -> Arc<Turn> {
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&pid).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(pid, Arc::downgrade(&turn));
        turn
    }

    pub async fn answer(
        &self,
        pid: Option<u32>,
        coding: Coding,
        prepare: impl FnOnce() -> Result<Content, Refusal> + Send + 'static,
    ) -> Result<Response, Refusal> {
        let turn = (self.turn(pid).lock_owned().await, self.places.clone().acquire_owned().await);
        let backlog = self.backlog.clone();
        let (begun, response) = oneshot::channel();
        let work = move || {
            let _turn = turn;
            let content = match prepare() {
                Ok(content) => content,
                Err(refusal) => return drop(begun.send(Err(refusal))),
            };
            let (out, body) = backlog.open();
            let headers = [(header::CONTENT_TYPE, content.kind), (header::VARY, "accept-encoding")];
            let zipped = (coding == Coding::Gzip).then_some([(header::CONTENT_ENCODING, "gzip")]);
            if begun
                .send(Ok((headers, zipped, content.headers.clone(), body).into_response()))
                .is_ok()
            {
                // The client has left, or sees its answer cut off.
                let _ = content.write(coding, out);
            }
        };
        thread::Builder::new().name("answer".into()).spawn(work).map_err(|why| {
            Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("no thread can be started: {why}"))
        })?;
        let fault = "the agent has a fault; see its log";
        response.await.map_err(|_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, fault.into()))?
    }
}

impl Coding {
    fn among(accepted: &str) -> Self {
        let is_gzip = |choice: &str| {
            let (name, weight) = choice.split_once(';').unwrap_or((choice, "q=1"));
            let weight = weight.split_once('=').and_then(|(_, it)| it.trim().parse::<f32>().ok());
            name.trim().eq_ignore_ascii_case("gzip") && weight > Some(0.0)
        };
        if accepted.split(',').any(is_gzip) { Self::Gzip } else { Self::Identity }
    }
}

impl<S: Sync> FromRequestParts<S> for Coding {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let accepted = parts.headers.get(header::ACCEPT_ENCODING).and_then(|it| it.to_str().ok());
        Ok(accepted.map_or(Self::Identity, Self::among))
    }
}

#[cfg(test)]
mod tests {
    use super::Coding;

    #[test]
    fn gzip_is_used_only_if_it_is_accepted() {
        for accepted in ["gzip", "br, GZIP, zstd", "deflate;q=1, gzip ; q=0.5"] {
            assert_eq!(Coding::among(accepted), Coding::Gzip, "{accepted}");
        }
        for accepted in ["", "identity", "gzip;q=0", "br, gzip;q=0.000", "gzipped", "gzip;"] {
            assert_eq!(Coding::among(accepted), Coding::Identity, "{accepted}");
        }
    }
}
