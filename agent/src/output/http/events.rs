//! `events`: a JVM's news as server-sent events. Frames are gathered while a client listens.

use super::question::{NoParameters, Question, Refusal, look_up};
use crate::{
    analysis::{News, Observatory, TileFrame},
    event::{Moment, Watch},
};
use axum::{
    extract::State,
    http::StatusCode,
    response::sse::{Event, KeepAlive, Sse},
    routing::{MethodRouter, get},
};
use futures_util::{StreamExt, stream};
use serde_json::json;
use std::sync::Arc;
use tokio::sync::{
    OwnedSemaphorePermit, Semaphore,
    broadcast::{Receiver, error::RecvError},
};

const MAX_CLIENTS: usize = 32;

struct Client {
    pid: u32,
    news: Receiver<News>,
    _watch: Watch,
    _seat: OwnedSemaphorePermit,
}

pub fn route() -> MethodRouter<Observatory> {
    let seats = Arc::new(Semaphore::new(MAX_CLIENTS));
    get(async move |State(observatory): State<Observatory>, question: Question<NoParameters>| {
        let client = Client::admit(&observatory, question.pid, seats)?;
        let news = stream::unfold(client, async |mut client| Some((client.next().await?, client)));
        // Proxies hold the headers back until something follows them.
        let greeting = stream::iter([Ok(Event::default().comment("listening"))]);
        Ok::<_, Refusal>(Sse::new(greeting.chain(news)).keep_alive(KeepAlive::default()))
    })
}

impl Client {
    fn admit(observatory: &Observatory, pid: u32, seats: Arc<Semaphore>) -> Result<Self, Refusal> {
        look_up(observatory, pid, |_| ())?;
        let seat = seats.try_acquire_owned().map_err(|_| {
            let message = format!("{MAX_CLIENTS} clients are listening already; close one");
            Refusal(StatusCode::SERVICE_UNAVAILABLE, message)
        })?;
        let news = observatory.subscribe();
        Ok(Self {
            pid,
            news,
            _watch: observatory.demand().of(pid).watch(&Moment::ALL),
            _seat: seat,
        })
    }

    async fn next(&mut self) -> Option<Result<Event, axum::Error>> {
        let message = Event::default();
        loop {
            return Some(match self.news.recv().await {
                Ok(News::Event(event)) if event.pid == self.pid => message.json_data(event),
                Ok(News::Frame { pid, frame }) if pid == self.pid => {
                    let &TileFrame { id, time, moment, raced, .. } = &*frame;
                    message.json_data(json!({
                        "type": "frame", "pid": pid, "time": time,
                        "id": id, "moment": moment, "raced": raced,
                    }))
                }
                Ok(_) => continue,
                Err(RecvError::Lagged(events)) => {
                    message.json_data(json!({"type": "skipped", "pid": self.pid, "events": events}))
                }
                Err(RecvError::Closed) => return None,
            });
        }
    }
}
