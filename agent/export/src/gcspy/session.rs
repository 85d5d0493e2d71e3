//! One client, from its greeting to the end.

use super::{
    connection::Connection,
    info,
    playback::Playback,
    requests::{self, Request},
    spaces::Layout,
    wire::{GREETING, Messages, command, saturated},
};
use crate::{access::Viewer, format};
use anyhow::{Context, Result};
use model::{Figure, MAX_SPACES, Moment, Tiles};
use std::{mem, sync::Arc};
use store::{History, KeptFrame, Observatory};
use tokio::{
    net::TcpStream,
    sync::Semaphore,
    task::{spawn_blocking, yield_now},
    time::sleep_until,
};

struct Session {
    connection: Connection,
    jvm: Jvm,
    playback: Playback,
    layouts: Vec<Layout>,
}

/// The one that a client is shown.
struct Jvm {
    observatory: Observatory,
    viewer: Viewer,
    pid: u32,
}

pub async fn run(socket: TcpStream, observatory: Observatory, viewer: Viewer) -> Result<()> {
    let mut connection = Connection::new(socket)?;
    let starts_paused = requests::greeting(&connection.receive().await?)?;
    // The frames that a live history holds already can be hours old.
    let cursor = |pid| Some(observatory.history(pid)?.frames().gathering().frames);
    let (pid, cursor) = match choose(&observatory, viewer) {
        Some(pid) => (pid, cursor(pid).filter(|_| !observatory.is_replay()).unwrap_or(0)),
        None => {
            // So that the JVM that comes has frames from its first moment. This watches them all.
            let _watch = (viewer == Viewer::All).then(|| observatory.demand().watch(&Moment::ALL));
            tokio::select! {
                pid = wait_for(&observatory, || choose(&observatory, viewer)) => (pid, 0),
                error = connection.failure() => return Err(error),
            }
        }
    };
    let playback = Playback::new(cursor, observatory.is_replay());
    let jvm = Jvm { observatory, viewer, pid };
    let mut session = Session { connection, jvm, playback, layouts: Vec::new() };
    session.serve(starts_paused).await?;
    session.signal(command::SHUTDOWN).await?;
    session.connection.close().await
}

/// The protocol has no errors, so the reason stands where a heap would.
pub async fn refuse(socket: TcpStream, why: &str) -> Result<()> {
    let mut connection = Connection::new(socket)?;
    requests::greeting(&connection.receive().await?)?;
    let spaces = [Arc::new(no_tiles(&format!("Refused: {why}")))];
    greet(&mut connection, "Refused", why, &spaces).await?;
    connection.send(Messages::default().command(command::SHUTDOWN, |out| out)).await?;
    connection.close().await
}

async fn greet(
    connection: &mut Connection,
    name: &str,
    info: &str,
    spaces: &[Arc<Tiles>],
) -> Result<Vec<Layout>> {
    let (mut out, mut layouts) = (Messages::default(), Vec::new());
    out.message(|out| out.raw(GREETING).text(name));
    out.message(|out| {
        out.short(spaces.len()).text(info);
        out.short(Moment::ALL.len()).texts(Moment::ALL.map(Moment::name))
    });
    connection.send(&out).await?;
    for (id, tiles) in (0..).zip(spaces) {
        let (layout, mut out) = (Layout::new(id, tiles), Messages::default());
        connection.send(out.message(|out| layout.describe(out, tiles))).await?;
        layouts.push(layout);
    }
    Ok(layouts)
}

impl Session {
    async fn serve(&mut self, starts_paused: bool) -> Result<()> {
        let demand = self.jvm.observatory.demand().of(self.jvm.pid);
        let mut _watch = demand.watch(&self.playback.enabled_moments());
        self.introduce().await?;
        // The protocol has no way to ask for one.
        let lacks_census =
            |history: &History| history.is_attached() && history.censuses().latest().is_none();
        if !self.jvm.observatory.is_replay() && self.jvm.look(lacks_census) == Some(true) {
            demand.orders().ask(self.jvm.pid);
        }
        if starts_paused {
            self.pause().await?;
        }
        loop {
            tokio::select! {
                biased;
                message = self.connection.receive() => {
                    for request in requests::commands(&message?)? {
                        match request {
                            Request::Pause => self.pause().await?,
                            Request::Restart => self.playback.restart(),
                            Request::PlayOne => self.playback.play_one(),
                            Request::Shutdown => return Ok(()),
                            Request::Filters(filters) => self.playback.filters = filters,
                        }
                    }
                    _watch = demand.watch(&self.playback.enabled_moments());
                }
                frame = self.jvm.next_frame(&self.playback) => match frame {
                    Some(frame) => self.play(frame).await?,
                    None => return Ok(()),
                },
            }
            // All clients share one thread.
            yield_now().await;
        }
    }

    /// The protocol fixes the spaces at the start, so this waits for a frame to show them.
    async fn introduce(&mut self) -> Result<()> {
        let (pid, cursor, is_replay) =
            (self.jvm.pid, self.playback.cursor, self.jvm.observatory.is_replay());
        let first = self.jvm.wait(|history| {
            let frame = history.frames().after(cursor).next().cloned();
            let is_settled =
                frame.is_some() || is_over(history, is_replay) || !history.vm().has_map();
            is_settled.then(|| (history.vm().clone(), frame))
        });
        let (vm, frame) = tokio::select! {
            first = first => first.context("its JVM is no longer observed")?,
            error = self.connection.failure() => return Err(error),
        };
        let frame = frame.map(|frame| frame.unpack());
        let spaces = frame.iter().flat_map(|frame| &frame.spaces).take(MAX_SPACES);
        let mut spaces = Vec::from_iter(spaces.map(|space| space.tiles.clone()));
        if spaces.is_empty() {
            let why =
                vm.unavailable.get(&Figure::HeapTiles).map_or("no frame was gathered", |it| it);
            spaces.push(Arc::new(no_tiles(&format!("Heap map unavailable: {why}"))));
        }
        let name = format!("JVM {pid}, {}", format::title(&vm));
        let info = info::general(pid, &vm, is_replay);
        self.layouts = greet(&mut self.connection, &name, &info, &spaces).await?;
        Ok(())
    }

    async fn play(&mut self, frame: Arc<KeptFrame>) -> Result<()> {
        let Some(timers) = self.playback.advance(&frame) else { return Ok(()) };
        let lost = self.jvm.look(|history| history.lost().clone()).unwrap_or_default();
        let before = |history: &History| {
            history.censuses().all().iter().rfind(|it| it.time <= frame.time).cloned()
        };
        let census = self.jvm.look(before).flatten();
        let (mut layouts, missed, kept) =
            (mem::take(&mut self.layouts), self.playback.missed, frame.clone());
        let encode = move || {
            let frame = kept.unpack();
            let common = info::frame(&frame, missed, &lost);
            let updates = layouts.iter_mut().zip(&frame.spaces).map(|(layout, space)| {
                layout.update(
                    space,
                    census.as_deref(),
                    &format!("{common}{}\n", info::space(space)),
                )
            });
            (Vec::from_iter(updates), layouts)
        };
        // A whole heap takes too long for the thread that serves all connections.
        static ENCODING: Semaphore = Semaphore::const_new(1);
        let (turn, updates) = (ENCODING.acquire().await?, spawn_blocking(encode).await?);
        drop(turn);
        self.layouts = updates.1;
        for update in updates.0 {
            self.connection.send(&update).await?;
        }
        let mut out = Messages::default();
        let counts = self.playback.counts.map(saturated);
        out.command(command::EVENT_COUNT, |out| out.int_array(&counts));
        out.command(command::EVENT, |out| {
            out.raw(&[frame.moment as u8]);
            out.int(saturated(timers.elapsed_ms)).int(saturated(timers.compensation_ms))
        });
        self.connection.send(&out).await?;
        if self.playback.filters[frame.moment as usize].pauses {
            self.pause().await?;
        }
        Ok(())
    }

    async fn pause(&mut self) -> Result<()> {
        self.playback.pause();
        self.signal(command::PAUSE).await
    }

    async fn signal(&mut self, number: u8) -> Result<()> {
        self.connection.send(Messages::default().command(number, |out| out)).await
    }
}

impl Jvm {
    /// `None` once it has expired, even if its pid has gone to another user's.
    fn look<T>(&self, ask: impl FnOnce(&History) -> T) -> Option<T> {
        let history = self.observatory.history(self.pid);
        history.as_ref().filter(|_| self.viewer.may_see(&self.observatory, self.pid)).map(ask)
    }

    /// `None` once it has expired.
    async fn wait<T>(&self, ask: impl Fn(&History) -> Option<T>) -> Option<T> {
        wait_for(&self.observatory, || self.look(&ask).map_or(Some(None), |it| it.map(Some))).await
    }

    /// The frame after the cursor, once it is due. `None` if there will be no more.
    async fn next_frame(&self, playback: &Playback) -> Option<Arc<KeptFrame>> {
        if playback.is_held() {
            // No frame comes of this, but the session ends with its JVM, and so does its watch.
            return self.wait(|_| None).await;
        }
        let frame = self.wait(|history| {
            let frame = history.frames().after(playback.cursor).next().cloned();
            (frame.is_some() || is_over(history, self.observatory.is_replay())).then_some(frame)
        });
        let frame = frame.await??;
        if let Some(due) = playback.due(&frame) {
            sleep_until(due).await;
        }
        Some(frame)
    }
}

/// The protocol has no way to name a JVM. Of those that are attached to, the lowest pid is served.
fn choose(observatory: &Observatory, viewer: Viewer) -> Option<u32> {
    let visible = observatory.histories().filter(|it| viewer.may_see(observatory, it.pid()));
    visible.min_by_key(|history| !history.is_attached()).map(|history| history.pid())
}

/// Asks each time that there is news, until there is an answer.
async fn wait_for<T>(observatory: &Observatory, ask: impl Fn() -> Option<T>) -> T {
    let mut news = observatory.subscribe();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        let _ = news.recv().await;
    }
}

/// A recording is loaded before it is served, and one that was cut short has no ending.
fn is_over(history: &History, is_replay: bool) -> bool {
    is_replay || !history.is_attached()
}

/// The visualiser needs a space. This one has no tiles, and the reason for a name.
fn no_tiles(why: &str) -> Tiles {
    Tiles {
        name: why.into(),
        is_heap: true,
        tile_bytes: 0,
        raced: false,
        kinds: Vec::new(),
        used_bytes: Vec::new(),
        live_bytes: None,
        live_unavailable: None,
    }
}
