//! `census`: what fills the heap and who holds it. Asking for one can have one taken.

use super::{
    Service,
    lane::{Coding, Content},
    question::{Asked, NoParameters, Parameters, Refusal, Subject},
};
use axum::{extract::State, http::StatusCode, response::Response};
use jiff::{SignedDuration, Timestamp};
use model::{Order, census::Trigger};
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};
use store::{
    History,
    census::{Changes, Kept, ObjectTiles},
};
use tokio::time::{Instant, sleep};

/// A census that is younger is given again.
const FRESH: SignedDuration = SignedDuration::from_mins(1);
const POLL: Duration = Duration::from_millis(50);
/// How long an order may take to reach the JVM's observer, or a census to reach its history.
const HANDOVER: Duration = Duration::from_secs(5);

#[derive(Default, Deserialize)]
pub struct Choice {
    id: Option<u64>,
    base: Option<u64>,
    #[serde(default)]
    take: Take,
    wait: Option<bool>,
    #[serde(default)]
    tiles: bool,
    #[serde(default)]
    brief: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Take {
    #[default]
    IfOld,
    Now,
    No,
}

#[derive(Serialize)]
pub struct Answer {
    pid: u32,
    #[serde(flatten)]
    census: Option<Arc<Kept>>,
    changes: Option<Changes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tiles: Option<Vec<ObjectTiles>>,
    kept: Vec<Listed>,
    #[serde(flatten)]
    order: Order,
}

#[derive(Serialize)]
struct Listed {
    id: u64,
    time: Timestamp,
    trigger: Trigger,
    bytes: u64,
}

impl Parameters for Choice {
    const NAMES: &[&str] = &["id", "base", "take", "wait", "tiles", "brief"];
    const RULE: &str = "id and base must be whole numbers; take if_old, now or no; and wait, tiles and brief true or false";
}

impl Choice {
    pub fn with_tiles() -> Self {
        Self { tiles: true, ..Self::default() }
    }
}

pub(super) async fn answer(
    State(service): State<Service>,
    subject: Subject,
    Asked(choice): Asked<Choice>,
    coding: Coding,
) -> Result<Response, Refusal> {
    if choice.id.is_none() && choice.take != Take::No && !subject.observatory.is_replay() {
        take(&subject, &choice).await?;
    }
    let pid = subject.pid;
    let prepare = move || {
        census(&subject.history()?, subject.observatory.demand().orders().get(pid), &choice)
            .map(Content::json)
    };
    service.reports.answer(Some(pid), coding, prepare).await
}

pub async fn cancel(subject: Subject, _: Asked<NoParameters>) -> Result<StatusCode, Refusal> {
    subject.history()?;
    subject.observatory.demand().orders().cancel(subject.pid);
    Ok(StatusCode::NO_CONTENT)
}

pub fn census(history: &History, mut order: Order, choice: &Choice) -> Result<Answer, Refusal> {
    let censuses = history.censuses();
    let get = |id| {
        censuses.get(id).ok_or_else(|| {
            Refusal::not_found(format!("census {id} is not kept; `kept` lists those that are"))
        })
    };
    let census = choice.id.map(get).transpose()?.or(censuses.latest()).filter(|_| !choice.brief);
    let before = |census: &Arc<Kept>| censuses.all().iter().rfind(|it| it.id < census.id);
    let base = choice.base.map(get).transpose()?.or(census.and_then(before));
    let frame = history.frames().latest().filter(|_| choice.tiles).map(|it| it.unpack());
    order.progress = order.progress.or(order.is_asked.then(Default::default));
    let listed = |it: &Arc<Kept>| Listed {
        id: it.id,
        time: it.time,
        trigger: it.census.trigger,
        bytes: it.census.bytes,
    };
    Ok(Answer {
        pid: history.pid(),
        census: census.cloned(),
        changes: base.zip(census).map(|(base, census)| Changes::of(base, census)),
        tiles: frame.zip(census).map(|(frame, census)| {
            frame.spaces.iter().filter_map(|it| census.on_tiles(it)).collect()
        }),
        kept: censuses.all().iter().map(listed).collect(),
        order,
    })
}

async fn take(subject: &Subject, choice: &Choice) -> Result<(), Refusal> {
    let (orders, pid) = (subject.observatory.demand().orders(), subject.pid);
    let look = || {
        subject
            .history()
            .map(|it| (it.is_attached(), it.censuses().latest().map(|it| (it.id, it.time))))
    };
    let (is_attached, latest) = look()?;
    let is_fresh = latest.is_some_and(|(_, time)| Timestamp::now().duration_since(time) < FRESH);
    if !is_attached || is_fresh && choice.take == Take::IfOld {
        return Ok(());
    }
    orders.ask(pid);
    let mut last_progress = Instant::now();
    while choice.wait != Some(false)
        && look()? == (true, latest)
        && last_progress.elapsed() < HANDOVER
    {
        match orders.get(pid) {
            Order { error: Some(why), .. } => {
                return Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, why));
            }
            Order { progress: Some(_), .. } => last_progress = Instant::now(),
            _ => {}
        }
        sleep(POLL).await;
    }
    Ok(())
}
