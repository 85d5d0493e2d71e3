//! The real server over frames that a test makes, for what no JVM does on request.

use export::gcspy;
use jiff::Timestamp;
use model::{Event, Handler, HeapFrame, Moment, Space, TileKind, Tiles, Vm, What};
use std::net::SocketAddr;
use store::Observatory;
use tokio::{net::TcpListener, runtime::Builder, sync::oneshot};

pub struct Bench {
    pub address: SocketAddr,
    pub observatory: Observatory,
    _serving: oneshot::Sender<()>,
}

/// Old tiles of 1 MiB, each half full.
pub fn tiles(count: usize) -> Tiles {
    Tiles {
        name: "heap".into(),
        is_heap: true,
        tile_bytes: 1 << 20,
        raced: false,
        kinds: vec![TileKind::Old; count],
        used_bytes: vec![1 << 19; count],
        live_bytes: None,
        live_unavailable: Some("not marked yet".into()),
    }
}

impl Bench {
    pub fn new(observatory: Observatory) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, (_serving, dropped)) = (listener.local_addr().unwrap(), oneshot::channel());
        runtime.spawn(gcspy::serve(listener, observatory.clone()));
        std::thread::spawn(move || runtime.block_on(dropped));
        Self { address, observatory, _serving }
    }

    pub fn attached(observatory: Observatory) -> Self {
        let mut bench = Self::new(observatory);
        bench.publish(0, What::Attached(Vm::default().into()));
        bench
    }

    pub fn publish(&mut self, millisecond: i64, what: What) {
        let time = Timestamp::from_millisecond(millisecond).unwrap();
        self.observatory.handle(&Event { pid: 7, time, what });
    }

    /// Each takes 0.6 ms to gather.
    pub fn frame(&mut self, millisecond: i64, moment: Moment, tiles: Tiles) {
        let spaces = vec![Space { placement: None, tiles: tiles.into() }];
        let frame = HeapFrame { moment, probe_ns: 100_000, agent_ns: 500_000, spaces };
        self.publish(millisecond, What::Heap(frame));
    }

    pub fn await_demand(&self, wanted: [bool; 3]) {
        let demand = || Moment::ALL.map(|moment| self.observatory.demand().wants(moment));
        crate::support::wait_for("the demand to change", || (demand() == wanted).then_some(()));
    }
}
