//! `events`: a JVM's news as server-sent events. Frames are gathered while a client listens.

use super::{
    Service,
    question::{Asked, NoParameters, Refusal, Subject},
};
use axum::{
    http::StatusCode,
    response::sse::{Event, KeepAlive, Sse},
    routing::{MethodRouter, get},
};
use futures_util::{StreamExt, stream};
use model::{Moment, Watch};
use serde_json::json;
use std::{sync::Arc, time::Duration};
use store::News;
use tokio::sync::{
    OwnedSemaphorePermit, Semaphore,
    broadcast::{Receiver, error::RecvError},
};

const MAX_CLIENTS: usize = 32;
/// Only a write shows that a client has left, and frees its seat and its watch.
const LONGEST_SILENCE: Duration = Duration::from_secs(1);

struct Client {
    subject: Subject,
    news: Receiver<News>,
    _watch: Watch,
    _seat: OwnedSemaphorePermit,
}

pub fn route() -> MethodRouter<Service> {
    let seats = Arc::new(Semaphore::new(MAX_CLIENTS));
    get(async move |subject: Subject, _: Asked<NoParameters>| {
        let client = Client::admit(subject, seats)?;
        let news = stream::unfold(client, async |mut client| Some((client.next().await?, client)));
        // Proxies hold the headers back until something follows them.
        let greeting = stream::iter([Ok(Event::default().comment("listening"))]);
        Ok::<_, Refusal>(
            Sse::new(greeting.chain(news)).keep_alive(KeepAlive::new().interval(LONGEST_SILENCE)),
        )
    })
}

impl Client {
    fn admit(subject: Subject, seats: Arc<Semaphore>) -> Result<Self, Refusal> {
        subject.history()?;
        let seat = seats.try_acquire_owned().map_err(|_| {
            let message = format!("{MAX_CLIENTS} clients are listening already; close one");
            Refusal(StatusCode::SERVICE_UNAVAILABLE, message)
        })?;
        let news = subject.observatory.subscribe();
        let _watch = subject.observatory.demand().of(subject.pid).watch(&Moment::ALL);
        Ok(Self { subject, news, _watch, _seat: seat })
    }

    async fn next(&mut self) -> Option<Result<Event, axum::Error>> {
        let (message, pid) = (Event::default(), self.subject.pid);
        loop {
            let news = self.news.recv().await;
            self.subject.check_viewer().ok()?;
            return Some(match news {
                Ok(News::Event(event)) if event.pid == pid => message.json_data(event),
                Ok(News::Frame(frame)) if frame.pid == pid => message.json_data(frame),
                Ok(_) => continue,
                Err(RecvError::Lagged(events)) => {
                    message.json_data(json!({"type": "skipped", "pid": pid, "events": events}))
                }
                Err(RecvError::Closed) => return None,
            });
        }
    }
}
