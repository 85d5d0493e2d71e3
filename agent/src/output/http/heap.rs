//! `heap`: one frame, written out in full.

use super::question::{Parameters, Qualified, Question, Refusal, look_up};
use crate::{
    analysis::{Gathering, History, News, Observatory, TileFrame},
    event::Figure,
};
use axum::{Json, extract::State};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};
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
    frame: Qualified<Arc<TileFrame>>,
    gathering: Gathering,
}

impl Parameters for Choice {
    const RULE: &str = "the pid and the frame must be whole numbers";
}

impl Heap {
    fn new(history: &History, frame: Option<&Arc<TileFrame>>) -> Self {
        let figures = [&Figure::MAPS[..], &[Figure::Sites]].concat();
        let frame = Qualified::new(frame.cloned(), history, &figures);
        Self { frame, gathering: history.frames().gathering() }
    }
}

pub async fn answer(
    State(observatory): State<Observatory>,
    Question { pid, parameters }: Question<Choice>,
) -> Result<Json<Heap>, Refusal> {
    let Some(id) = parameters.frame else {
        freshen(&observatory, pid).await?;
        return look_up(&observatory, pid, |it| Json(Heap::new(it, it.frames().latest())));
    };
    let heap = look_up(&observatory, pid, |it| Heap::new(it, it.frames().get(id)))?;
    if heap.frame.report.is_none() {
        let message = format!("frame {id} is not kept; /api/v1/jvms/{pid}/frames says which are");
        return Err(Refusal::not_found(message));
    }
    Ok(Json(heap))
}

/// Has frames gathered, and waits for one unless the latest is new or none can come.
async fn freshen(observatory: &Observatory, pid: u32) -> Result<(), Refusal> {
    let mut news = observatory.subscribe();
    let (can_come, is_new) = look_up(observatory, pid, |history| {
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
                Ok(News::Frame { pid: of, .. }) if of == pid => break,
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
