//! One request to the receiver, and what its answer means. The answer is untrusted.

use super::tls;
use crate::settings::{Destination, Signal};
use anyhow::{Result, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RETRY_AFTER, USER_AGENT},
};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use model::text::printable;
use opentelemetry_proto::tonic::collector::{
    metrics::v1::ExportMetricsServiceResponse,
    profiles::v1development::ExportProfilesServiceResponse,
};
use prost::Message;
use std::{cmp::Reverse, time::Duration};

const PROTOBUF: &str = "application/x-protobuf";
const AGENT: &str = concat!("gc-observatory/", env!("CARGO_PKG_VERSION"));
const MAX_ANSWER_BYTES: usize = 64 << 10;
const MAX_SHOWN_CHARACTERS: usize = 300;
/// To hide a shorter word, such as a tenant's number, would garble the message.
const SHORTEST_SECRET: usize = 4;

pub struct Receiver {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    destination: Destination,
    pub shown: String,
}

pub struct Failure {
    /// `None` if there was no answer.
    pub status: Option<StatusCode>,
    /// They follow the receiver's URL, and are fit for the log.
    pub words: String,
    pub retry_after: Option<Duration>,
}

/// The part of `google.rpc.Status` that is shown.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

impl Failure {
    /// As OTLP has it.
    pub fn may_pass(&self) -> bool {
        self.status.is_none_or(|it| matches!(it.as_u16(), 429 | 502 | 503 | 504))
    }
}

impl Receiver {
    pub fn new(mut destination: Destination) -> Result<Self> {
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls::config(&destination)?);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build(connector.https_or_http().enable_http1().build());
        destination.headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
        Ok(Self { client, shown: destination.shown(), destination })
    }

    pub async fn post(&self, body: Bytes) -> Result<(), Failure> {
        let timeout = self.destination.timeout;
        let answer = tokio::time::timeout(timeout, self.exchange(body)).await;
        let answer = answer.unwrap_or_else(|_| Err(anyhow!("no answer in {timeout:?}")));
        let answer = answer.map_err(|why| {
            let words = format!("cannot be reached: {}", self.fit(&why.root_cause().to_string()));
            Failure { status: None, words, retry_after: None }
        })?;
        let (status, headers, body) = (answer.status(), answer.headers(), &answer.body()[..]);
        let is_protobuf = header(headers, CONTENT_TYPE).is_some_and(|it| it.contains("protobuf"));
        let (verdict, reason) = if status.is_success() {
            match self.rejection(body).filter(|(count, _)| is_protobuf && *count > 0) {
                Some((count, reason)) => (format!("has rejected {count} items"), reason),
                None => return Ok(()),
            }
        } else {
            let reason = match status.as_u16() {
                // These are apt to quote the credentials, in whatever form.
                401 | 403 => String::new(),
                _ if is_protobuf => Status::decode(body).unwrap_or_default().message,
                _ => String::from_utf8_lossy(body).into(),
            };
            (format!("answers {status}"), reason)
        };
        let words = match self.fit(&reason) {
            reason if reason.is_empty() => verdict,
            reason => format!("{verdict} ({reason})"),
        };
        let seconds = header(headers, RETRY_AFTER).and_then(|it| it.parse().ok());
        Err(Failure { status: Some(status), words, retry_after: seconds.map(Duration::from_secs) })
    }

    async fn exchange(&self, body: Bytes) -> Result<Response<Bytes>> {
        let Destination { url, headers, is_gzipped, .. } = &self.destination;
        let mut request = Request::builder().method(Method::POST).uri(url).body(body.into())?;
        let all = request.headers_mut();
        all.clone_from(headers);
        all.insert(CONTENT_TYPE, HeaderValue::from_static(PROTOBUF));
        all.extend(is_gzipped.then_some((CONTENT_ENCODING, HeaderValue::from_static("gzip"))));
        let (head, body) = self.client.request(request).await?.into_parts();
        // The status says enough, if the rest is too long or is cut off.
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
        Ok(Response::from_parts(head, body.map(|it| it.to_bytes()).unwrap_or_default()))
    }

    /// Of a request that was taken: how many data points or profiles were not, and why.
    fn rejection(&self, body: &[u8]) -> Option<(i64, String)> {
        match self.destination.signal {
            Signal::Metrics => (ExportMetricsServiceResponse::decode(body).ok()?.partial_success)
                .map(|it| (it.rejected_data_points, it.error_message)),
            Signal::Profiles => (ExportProfilesServiceResponse::decode(body).ok()?.partial_success)
                .map(|it| (it.rejected_profiles, it.error_message)),
        }
    }

    /// One short line, without any word of the user's headers or query that the receiver has echoed.
    fn fit(&self, text: &str) -> String {
        let Destination { url, headers, .. } = &self.destination;
        let values = headers.values().filter(|it| it.is_sensitive());
        let values = Vec::from_iter(values.map(|it| String::from_utf8_lossy(it.as_bytes())));
        let query = url.query().into_iter().flat_map(|it| it.split(['&', '=']));
        let secrets = values.iter().flat_map(|it| it.split_whitespace()).chain(query);
        let mut secrets = Vec::from_iter(secrets.filter(|it| it.len() >= SHORTEST_SECRET));
        secrets.sort_by_key(|it| Reverse(it.len()));
        let text = secrets.iter().fold(text.to_owned(), |text, it| text.replace(it, "…"));
        let line = Vec::from_iter(text.split_whitespace()).join(" ");
        printable(line.as_bytes()).chars().take(MAX_SHOWN_CHARACTERS).collect()
    }
}

fn header(headers: &HeaderMap, name: hyper::header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
