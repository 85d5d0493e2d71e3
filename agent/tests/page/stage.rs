//! The agent's routes over events that are the test's own.

use axum::{
    Json,
    extract::Request,
    http::StatusCode,
    middleware::{self, Next},
    response::IntoResponse,
};
use export::{http, page::report};
use jiff::Timestamp;
use model::{
    AllocationSample, CpuSample, Event, Figure, Frame, Handler, HeapFrame, Method, Moment, Space,
    Stack, ThreadRole, TileKind, Tiles, Vm, What,
};
use parking_lot::Mutex;
use serde_json::json;
use std::{fs, sync::Arc, thread, time::Duration};
use store::Observatory;
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::oneshot};

/// In the microseconds of [`Stage::send_at`].
pub const SECOND: u64 = 1_000_000;

/// Serves until it is dropped.
pub struct Stage {
    pub observatory: Observatory,
    pub url: String,
    fault: Arc<Mutex<Option<(&'static str, Fault)>>>,
    _running: oneshot::Sender<()>,
}

#[derive(Clone, Copy)]
pub enum Fault {
    /// No answer until the fault is mended.
    Slow,
    Refused(StatusCode, &'static str),
}

impl Stage {
    pub fn new(observatory: Observatory) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let fault = Arc::<Mutex<Option<(&str, Fault)>>>::default();
        let faults = fault.clone();
        let meddle = middleware::from_fn(move |request: Request, next: Next| {
            let faults = faults.clone();
            async move {
                loop {
                    let fault = faults.lock().filter(|it| request.uri().path().contains(it.0));
                    match fault {
                        None => return next.run(request).await,
                        Some((_, Fault::Slow)) => {
                            tokio::time::sleep(Duration::from_millis(20)).await
                        }
                        Some((_, Fault::Refused(status, error))) => {
                            return (status, Json(json!({ "error": error }))).into_response();
                        }
                    }
                }
            }
        });
        let router = http::router(observatory.clone(), Default::default()).layer(meddle);
        runtime.spawn(async { axum::serve(listener, router).await });
        let (_running, ended) = oneshot::channel();
        thread::spawn(move || runtime.block_on(ended));
        Self { observatory, url, fault, _running }
    }

    pub fn send(&mut self, pid: u32, what: What) {
        self.observatory.handle(&Event { pid, time: Timestamp::now(), what });
    }

    /// For JVM 1, so many microseconds into a run that is long past.
    pub fn send_at(&mut self, micros: u64, what: What) {
        self.observatory.handle(&Event { pid: 1, time: moment(micros), what });
    }

    /// The address of a report, which lasts as long as its folder.
    pub fn report(&self) -> (TempDir, String) {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("run.html");
        fs::write(&file, report::render(&self.observatory, Vec::new()).unwrap()).unwrap();
        (folder, format!("file://{}", file.display()))
    }

    /// From now on, for the paths that hold `part`.
    pub fn fail(&self, part: &'static str, fault: Fault) {
        *self.fault.lock() = Some((part, fault));
    }

    pub fn mend(&self) {
        *self.fault.lock() = None;
    }
}

pub fn moment(micros: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(1000) + Duration::from_micros(micros)
}

/// The attach to a JVM that is sampled.
pub fn attached(vm: Vm) -> What {
    let estimated = [Figure::Sites, Figure::Methods].map(|it| (it, "sampled".into())).into();
    What::Attached(Arc::new(Vm { estimated, ..vm }))
}

pub fn frame(tiles: usize, raced: bool) -> What {
    What::Heap(frame_using(tiles, raced, |_| 1 << 20))
}

pub fn frame_using(tiles: usize, raced: bool, used: fn(u32) -> u32) -> HeapFrame {
    let tiles = Arc::new(Tiles {
        name: "regions".into(),
        is_heap: true,
        tile_bytes: 1 << 20,
        raced,
        kinds: vec![TileKind::Old; tiles],
        used_bytes: Vec::from_iter((0..tiles as u32).map(used)),
        live_bytes: None,
        live_unavailable: Some("nothing has marked them".into()),
    });
    let spaces = vec![Space { placement: None, tiles }];
    HeapFrame { moment: Moment::Timer, probe_ns: 0, agent_ns: 1, spaces }
}

/// In `app.Main`.
pub fn call(name: &str, descriptor: &str) -> Arc<Frame> {
    let method = Method::new("app.Main".into(), name.into(), descriptor.into(), None, false);
    Arc::new(Frame::new(method.into(), Some(0), Some(7)))
}

/// The innermost frame comes first.
pub fn running(frames: Vec<Arc<Frame>>, weight_ns: u64) -> What {
    let sample = CpuSample { stack: Stack::new(frames), role: ThreadRole::Application, weight_ns };
    What::CpuSamples { samples: vec![sample] }
}

pub fn allocation(method: &str, thread: &str, weight_bytes: u64) -> Arc<AllocationSample> {
    Arc::new(AllocationSample {
        time: moment(0),
        stack: Stack::new(vec![call(method, "()V")]),
        class: "byte[]".into(),
        thread: thread.into(),
        size_bytes: 16,
        weight_bytes,
        is_humongous: false,
        is_remainder: false,
        variance: None,
        address: None,
    })
}
