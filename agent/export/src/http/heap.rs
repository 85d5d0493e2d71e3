//! `heap`: one frame, written out in full.

use super::{
    Service,
    lane::{Coding, Content},
    question::{Asked, Parameters, Qualified, Refusal, Subject},
};
use axum::{extract::State, response::Response};
use jiff::{SignedDuration, Timestamp};
use model::Figure;
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};
use store::{Gathering, History, KeptFrame, News, TileFrame};
use tokio::{sync::broadcast::error::RecvError, time::timeout};

/// One request has frames gathered for this long, so that a client that polls never waits.
const WATCH: Duration = Duration::from_secs(5);
const STALE: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
pub struct Choice {
    frame: Option<u64>,
}

#[derive(Serialize)]
pub struct Heap {
    #[serde(flatten)]
    frame: Qualified<TileFrame>,
    gathering: Gathering,
}

impl Parameters for Choice {
    const NAMES: &[&str] = &["frame"];
    const RULE: &str = "the frame must be a whole number";
}

impl Heap {
    fn new(history: &History, frame: Option<&Arc<KeptFrame>>) -> Self {
        let figures = [&Figure::MAPS[..], &[Figure::Sites]].concat();
        let frame = Qualified::new(frame.map(|it| it.unpack()), history, &figures);
        Self { frame, gathering: history.frames().gathering() }
    }
}

pub async fn answer(
    State(service): State<Service>,
    subject: Subject,
    Asked(Choice { frame }): Asked<Choice>,
    coding: Coding,
) -> Result<Response, Refusal> {
    if frame.is_none() {
        freshen(&subject).await?;
    }
    service
        .reports
        .answer(Some(subject.pid), coding, move || choose(&subject, frame).map(Content::json))
        .await
}

fn choose(subject: &Subject, frame: Option<u64>) -> Result<Heap, Refusal> {
    let history = subject.history()?;
    let Some(id) = frame else { return Ok(Heap::new(&history, history.frames().latest())) };
    let (heap, pid) = (Heap::new(&history, history.frames().get(id)), subject.pid);
    if heap.frame.report.is_none() {
        let message = format!("frame {id} is not kept; /api/v1/jvms/{pid}/frames says which are");
        return Err(Refusal::not_found(message));
    }
    Ok(heap)
}

/// Has frames gathered, and waits for one unless the latest is new or none can come.
async fn freshen(subject: &Subject) -> Result<(), Refusal> {
    let (observatory, pid) = (&subject.observatory, subject.pid);
    let mut news = observatory.subscribe();
    let (can_come, is_new) = subject.history().map(|history| {
        let age = history.frames().latest().map(|it| Timestamp::now().duration_since(it.time));
        (history.vm().has_map() && history.is_attached(), age.is_some_and(|age| age.abs() < STALE))
    })?;
    if observatory.is_replay() || !can_come {
        return Ok(());
    }
    observatory.demand().of(pid).watch_for(WATCH);
    let next_frame = async {
        loop {
            match news.recv().await {
                Ok(News::Frame(frame)) if frame.pid == pid => break,
                Err(RecvError::Closed) => break,
                _ => {}
            }
        }
    };
    if !is_new {
        // If none comes, the answer's `time` tells how old it is.
        let _ = timeout(LONGEST_WAIT, next_frame).await;
    }
    Ok(())
}
