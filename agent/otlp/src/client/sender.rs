//! Sends one queue's requests in their order, tries again where that can help, and says what fails.

use super::{
    accounts::Outcome,
    http::{Failure, Receiver},
    queue::Queue,
};
use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use hyper::StatusCode;
use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::time::sleep;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(15);
/// After this long, a request makes way for the next.
const TRYING_TIME: Duration = Duration::from_secs(300);
/// A receiver that comes and goes gets into the log no more often.
const QUIET_TIME: Duration = Duration::from_secs(60);

struct Sender {
    queue: Arc<Queue>,
    receiver: Receiver,
    /// The failures that the log has, by their status; and when it got the last.
    told: HashSet<Option<StatusCode>>,
    told_at: Instant,
}

pub async fn run(queue: Arc<Queue>, receiver: Receiver) {
    let mut sender = Sender { queue, receiver, told: HashSet::new(), told_at: Instant::now() };
    loop {
        let body = sender.queue.next().await;
        match sender.deliver(body).await {
            Some(outcome) => sender.queue.settle(outcome),
            None => return sender.queue.abandon(),
        }
    }
}

impl Sender {
    /// `None` if the agent is ending, and the receiver is not worth waiting for.
    async fn deliver(&mut self, body: Bytes) -> Option<Outcome> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY)
            .with_max_delay(LONGEST_DELAY)
            .with_jitter()
            .without_max_times();
        let (began, mut is_last_try) = (Instant::now(), false);
        for delay in backoff.build() {
            let Err(failure) = self.receiver.post(body.clone()).await else {
                self.note_success();
                return Some(Outcome::Sent);
            };
            self.note(&failure);
            match failure.status {
                _ if is_last_try && failure.may_pass() => return None,
                _ if failure.may_pass() => {}
                Some(StatusCode::NOT_FOUND | StatusCode::NOT_IMPLEMENTED) => {
                    return Some(Outcome::NotFound);
                }
                _ => return Some(Outcome::Refused),
            }
            let delay = delay.max(failure.retry_after.unwrap_or_default()).min(TRYING_TIME);
            tokio::select! {
                () = sleep(delay) => {}
                () = self.queue.hurried() => is_last_try = true,
            }
            if began.elapsed() >= TRYING_TIME {
                break;
            }
        }
        Some(Outcome::Expired)
    }

    fn note(&mut self, failure: &Failure) {
        if !self.told.insert(failure.status) {
            return;
        }
        self.told_at = Instant::now();
        let signal = self.queue.signal.name();
        let word = signal.to_uppercase();
        let advice = match failure.status.map(|it| it.as_u16()) {
            None => {
                "check the URL, and that its port is for HTTP and not gRPC; trying again".into()
            }
            _ if failure.may_pass() => "trying again".into(),
            Some(401 | 403) => "check OTEL_EXPORTER_OTLP_HEADERS".into(),
            Some(404 | 501) => format!(
                "it does not take {signal} there, so set OTEL_EXPORTER_OTLP_{word}_ENDPOINT to one \
                 that does, or OTEL_{word}_EXPORTER=none"
            ),
            Some(300..=399) => "give the URL that it redirects to".into(),
            Some(_) => "such requests count as lost".into(),
        };
        log::warn!("OTLP {signal}: {} {}; {advice}", self.receiver.shown, failure.words);
    }

    fn note_success(&mut self) {
        if !self.told.is_empty() && self.told_at.elapsed() >= QUIET_TIME {
            self.told.clear();
            log::info!(
                "OTLP {}: {} takes them again",
                self.queue.signal.name(),
                self.receiver.shown
            );
        }
    }
}
