//! What the routes share: their parameters, their errors, and what an answer lacks.

use super::{
    Service,
    lane::{Coding, Content},
};
use crate::access::Viewer;
use axum::{
    Json,
    extract::{FromRequestParts, Path, Query, State},
    http::{StatusCode, Uri, request::Parts},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use model::{Figure, Reasons};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use std::convert::Infallible;
use store::{Coverage, History, Instant, Observatory, Uncovered};

/// Of a parameter that does not exist.
const MAX_SHOWN_CHARACTERS: usize = 64;

#[derive(Debug)]
pub struct Refusal(pub StatusCode, pub String);

pub trait Parameters: DeserializeOwned + Send + 'static {
    const NAMES: &[&str];
    /// Said of a value that cannot be understood.
    const RULE: &str;
}

#[derive(Deserialize)]
pub struct NoParameters {}

/// A request's parameters.
pub struct Asked<P>(pub P);

/// The JVM that a request is about.
pub struct Subject {
    pub observatory: Observatory,
    pub pid: u32,
    viewer: Viewer,
}

/// A report, if it can be had, and what it lacks.
#[derive(Serialize)]
pub struct Qualified<T> {
    #[serde(flatten)]
    pub report: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<Coverage>,
    pub unavailable: Reasons,
    estimated: Reasons,
}

impl Refusal {
    pub fn not_found(message: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, message.into())
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }
}

impl From<Uncovered> for Refusal {
    fn from(why: Uncovered) -> Self {
        match why {
            Uncovered::Backwards => Self::bad_request(why.to_string()),
            _ => Self::not_found(why.to_string()),
        }
    }
}

impl From<Refusal> for anyhow::Error {
    fn from(Refusal(_, message): Refusal) -> Self {
        Self::msg(message)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl Parameters for NoParameters {
    const NAMES: &[&str] = &[];
    const RULE: &str = "this route has no parameters";
}

/// One that was ignored would leave the client with the answer to another question.
pub fn parameters<P: Parameters>(uri: &Uri) -> Result<P, Refusal> {
    let unreadable = |_| Refusal::bad_request(P::RULE);
    let Query(given) = Query::<Vec<(String, String)>>::try_from_uri(uri).map_err(unreadable)?;
    for (nth, (name, value)) in given.iter().enumerate() {
        if !P::NAMES.contains(&&**name) {
            let known = if P::NAMES.is_empty() { "none".into() } else { P::NAMES.join(", ") };
            let name = String::from_iter(name.chars().take(MAX_SHOWN_CHARACTERS));
            let message = format!("there is no parameter `{name}`; this route has {known}");
            return Err(Refusal::bad_request(message));
        }
        if given[..nth].iter().any(|(earlier, _)| earlier == name) {
            return Err(Refusal::bad_request(format!("`{name}` is given twice; give it once")));
        }
        if let (true, Err(advice)) =
            (name.ends_with("since") || name.ends_with("until"), value.parse::<Instant>())
        {
            return Err(Refusal::bad_request(format!("for `{name}`, {advice}; write + as %2B")));
        }
    }
    Query::try_from_uri(uri).map(|Query(parameters)| parameters).map_err(unreadable)
}

impl<P: Parameters, S: Sync> FromRequestParts<S> for Asked<P> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        parameters(&parts.uri).map(Self)
    }
}

impl<S: Sync> FromRequestParts<S> for Viewer {
    type Rejection = Infallible;

    /// It is the guard that narrows what is shown.
    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(parts.extensions.get().copied().unwrap_or(Self::All))
    }
}

impl FromRequestParts<Service> for Subject {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Route {
            pid: u32,
        }
        let Path(Route { pid }) = Path::from_request_parts(parts, service)
            .await
            .map_err(|_| Refusal::bad_request("the pid must be a whole number"))?;
        let Ok(viewer) = Viewer::from_request_parts(parts, service).await;
        let subject = Self { observatory: service.observatory.clone(), pid, viewer };
        subject.check_viewer().map(|()| subject)
    }
}

impl Subject {
    /// Asked again at each look, as the pid may have gone to another user's JVM.
    pub fn check_viewer(&self) -> Result<(), Refusal> {
        let Self { observatory, pid, viewer } = self;
        viewer.may_see(observatory, *pid).then_some(()).ok_or_else(|| {
            let message = format!(
                "you are answered only about your own JVMs, and {pid} is not one; /api/v1/jvms \
                 lists them, and root and the user who started the agent see all"
            );
            Refusal(StatusCode::FORBIDDEN, message)
        })
    }

    pub fn history(&self) -> Result<History, Refusal> {
        let history = self.observatory.history(self.pid);
        // Only now: a new JVM's owner is set before its history comes.
        self.check_viewer()?;
        history.ok_or_else(|| Refusal::not_found("no such JVM; /api/v1/jvms lists them"))
    }
}

impl<T> Qualified<T> {
    pub fn new(report: Option<T>, history: &History, figures: &[Figure]) -> Self {
        let only = |reasons: &Reasons| {
            let mut reasons = reasons.clone();
            reasons.retain(|figure, _| figures.contains(figure));
            reasons
        };
        Self {
            report,
            window: None,
            unavailable: only(&history.vm().unavailable),
            estimated: only(&history.vm().estimated),
        }
    }

    pub fn covering(self, window: Coverage) -> Self {
        Self { window: self.report.as_ref().map(|_| window), ..self }
    }
}

/// A route that answers with JSON about one JVM.
pub fn about_jvm<P: Parameters, T: Serialize + 'static>(
    answer: fn(&History, P) -> Result<T, Refusal>,
) -> MethodRouter<Service> {
    get(
        async move |State(service): State<Service>,
                    subject: Subject,
                    asked: Asked<P>,
                    coding: Coding| {
            let pid = subject.pid;
            let prepare = move || answer(&subject.history()?, asked.0).map(Content::json);
            service.reports.answer(Some(pid), coding, prepare).await
        },
    )
}
