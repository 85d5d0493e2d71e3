//! A receiver on loopback, which keeps what it takes.

use crate::support::servers::serve;
use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::{HeaderMap, Uri},
    response::Response,
};
use flate2::read::GzDecoder;
use parking_lot::Mutex;
use std::{io::Read, sync::Arc};

pub const METRICS: &str = "/v1/metrics";
pub const PROFILES: &str = "/v1development/profiles";

#[derive(Clone)]
pub struct Request {
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    /// Unpacked.
    pub body: Vec<u8>,
}

pub struct Receiver {
    pub port: u16,
    pub url: String,
    taken: Arc<Mutex<Vec<Request>>>,
}

impl Receiver {
    pub fn start() -> Self {
        Self::refusing(|_| None)
    }

    /// It takes the requests for which `refusal` has no answer.
    pub fn refusing(
        refusal: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let taken = Arc::<Mutex<Vec<_>>>::default();
        let (kept, refusal) = (taken.clone(), Arc::new(refusal));
        let answer = async move |uri: Uri, headers: HeaderMap, sent: Bytes| {
            assert_eq!(headers["content-type"], "application/x-protobuf");
            let mut body = Vec::new();
            match headers.get("content-encoding").is_some_and(|it| it == "gzip") {
                true => _ = GzDecoder::new(&sent[..]).read_to_end(&mut body).unwrap(),
                false => body = sent.into(),
            }
            let request = Request { path: uri.to_string(), headers, body };
            refusal(&request).unwrap_or_else(|| {
                kept.lock().push(request);
                Response::default()
            })
        };
        let port = serve(Router::new().fallback(answer).layer(DefaultBodyLimit::disable()));
        Self { port, url: format!("http://127.0.0.1:{port}"), taken }
    }

    pub fn all(&self) -> Vec<Request> {
        self.taken.lock().clone()
    }

    pub fn at(&self, path: &str) -> Vec<Request> {
        self.all().into_iter().filter(|it| it.path == path).collect()
    }
}
