//! Decides which requests reach the routes. docs/access.md gives the rules and their reasons.

mod connections;
mod hosts;
mod origins;
mod token;

pub use connections::MAX_CONNECTIONS;
pub use hosts::HostName;
pub use token::Token;

use super::question::Refusal;
use crate::access::{Peer, Users, Viewer};
use axum::{
    Router,
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use std::sync::Arc;
use token::Scheme;
use tokio::net::TcpListener;

const ON_EVERY_ANSWER: [(&str, &str); 5] = [
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Where a browser sends no Sec-Fetch-Site, the page's requests are known by their Referer.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// The rules of one listener.
pub struct Guard {
    users: Users,
    token: Option<Token>,
    allowed: Vec<HostName>,
    is_on_network: bool,
    is_metrics_only: bool,
}

impl Guard {
    pub fn new(users: Users) -> Self {
        Self {
            users,
            token: None,
            allowed: Vec::new(),
            is_on_network: false,
            is_metrics_only: false,
        }
    }

    pub fn allowing(self, names: &[HostName]) -> Self {
        Self { allowed: names.into(), ..self }
    }

    pub fn requiring(self, token: Option<Token>) -> Self {
        Self { token, ..self }
    }

    /// Whether other hosts can reach the listener.
    pub fn on_network(self, is_on_network: bool) -> Self {
        Self { is_on_network, ..self }
    }

    pub fn metrics_only(self) -> Self {
        Self { is_metrics_only: true, ..self }
    }

    pub async fn serve(self, listener: TcpListener, router: Router) {
        connections::serve(listener, self.around(router)).await
    }

    fn around(self, router: Router) -> Router {
        let guard = Arc::new(self);
        router.layer(middleware::from_fn(move |mut request: Request, next: Next| {
            let peer = request.extensions().get().copied().unwrap_or(Peer::Unknown);
            let verdict = guard.admit(request.uri().path(), request.headers(), peer);
            async move {
                let mut response = match verdict {
                    Ok(viewer) => {
                        request.extensions_mut().insert(viewer);
                        next.run(request).await
                    }
                    Err(refusal) => challenging(refusal),
                };
                for (name, value) in ON_EVERY_ANSWER {
                    response.headers_mut().insert(name, HeaderValue::from_static(value));
                }
                response
            }
        }))
    }

    /// What the request may be shown.
    pub fn admit(&self, path: &str, headers: &HeaderMap, peer: Peer) -> Result<Viewer, Refusal> {
        self.check_headers(path, headers)?;
        if self.token.is_some() || matches!(path, "/healthz" | "/readyz" | "/metrics") {
            return Ok(Viewer::All);
        }
        self.users.admit(peer).map_err(|why| {
            let advice = "or have the agent started with --token-file, and give the token";
            Refusal(StatusCode::FORBIDDEN, format!("{why}, {advice}"))
        })
    }

    fn check_headers(&self, path: &str, headers: &HeaderMap) -> Result<(), Refusal> {
        if matches!(path, "/healthz" | "/readyz") {
            return Ok(());
        }
        if self.is_metrics_only && path != "/metrics" {
            return Err(Refusal::not_found("this port has only /metrics, /healthz and /readyz"));
        }
        let forbidden = |message: &str| Refusal(StatusCode::FORBIDDEN, message.into());
        let given = self.token.as_ref().map(|token| token.given_in(headers));
        // A browser adds Basic credentials to any site's request by itself, but never these.
        if given == Some(Some(Scheme::Bearer)) {
            return Ok(());
        }
        origins::check(path, headers, &self.allowed).map_err(forbidden)?;
        match given {
            // A browser keeps credentials by name, so a rebound name has none.
            Some(Some(_)) => Ok(()),
            Some(None) => Err(Refusal(
                StatusCode::UNAUTHORIZED,
                "give the agent's token: as `Authorization: Bearer TOKEN`, or as the password of \
                 any user"
                    .into(),
            )),
            None if (self.is_on_network || path == "/metrics") && !may_be_browser(headers) => {
                Ok(())
            }
            None => hosts::check(headers, &self.allowed).map_err(forbidden),
        }
    }
}

/// So that a browser asks for the token.
fn challenging(refusal: Refusal) -> Response {
    let challenge = (refusal.0 == StatusCode::UNAUTHORIZED)
        .then_some([(header::WWW_AUTHENTICATE, r#"Basic realm="GC Observatory""#)]);
    (challenge, refusal).into_response()
}

/// A script may reword these headers for its own origin, but cannot take Accept-Language away.
fn may_be_browser(headers: &HeaderMap) -> bool {
    headers.contains_key(header::ACCEPT_LANGUAGE) || says_it_is_browser(headers)
}

fn says_it_is_browser(headers: &HeaderMap) -> bool {
    text(headers, "user-agent").is_some_and(|name| name.starts_with("Mozilla/"))
}

/// A header that is not text is there all the same, and matches nothing.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
