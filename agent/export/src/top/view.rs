//! What the user has chosen, and how the screen is divided.

use super::{
    cells::Stream,
    map,
    panels::{self, Lines},
};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use model::Figure;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect, Size},
    style::Stylize,
    text::Line,
    widgets::{Block, Borders, Paragraph, Wrap},
};
use store::{History, Summary, TileFrame, TileSpace};

const SMALLEST: Size = Size::new(40, 16);
/// A title and two rows for pauses, and as many for sites.
const MIN_TABLES_HEIGHT: u16 = 6;
const MAX_FINDINGS: usize = 3;

pub struct Snapshot {
    summary: Summary,
    frame: Option<TileFrame>,
}

#[derive(Default)]
pub struct View {
    pub is_frozen: bool,
    stream: Stream,
    /// An index into [`Snapshot::choices`].
    choice: usize,
    /// While the details are open: how far they are scrolled.
    details: Option<usize>,
}

impl Snapshot {
    pub fn of(history: &History) -> Self {
        Self { summary: history.summary(), frame: history.frames().latest().map(|it| it.unpack()) }
    }

    /// The whole heap if it has several spaces, and then each space alone.
    fn choices(&self) -> Vec<Vec<&TileSpace>> {
        let spaces = self.frame.iter().flat_map(|frame| &frame.spaces);
        let heap = Vec::from_iter(spaces.clone().filter(|space| space.tiles.is_heap));
        (heap.len() > 1).then_some(heap).into_iter().chain(spaces.map(|it| vec![it])).collect()
    }
}

pub fn quits(key: KeyEvent) -> bool {
    key.code.is_char('q') || key.code.is_char('c') && key.modifiers.contains(KeyModifiers::CONTROL)
}

impl View {
    pub fn press(&mut self, key: KeyCode, snapshot: &Snapshot) {
        let choices = snapshot.choices().len().max(1);
        match key {
            KeyCode::Char(' ') => self.is_frozen ^= true,
            KeyCode::Char('s') => {
                self.stream = Stream::ALL[(self.stream as usize + 1) % Stream::ALL.len()]
            }
            KeyCode::Tab => self.choice = (self.choice + 1) % choices,
            KeyCode::BackTab => self.choice = (self.choice + choices - 1) % choices,
            KeyCode::Char('d') => self.details = self.details.xor(Some(0)),
            KeyCode::Esc => self.details = None,
            KeyCode::Down => self.details = self.details.map(|lines| lines + 1),
            KeyCode::Up => self.details = self.details.map(|lines| lines.saturating_sub(1)),
            _ => {}
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, snapshot: &Snapshot) {
        let (area, summary) = (frame.area(), &snapshot.summary);
        if area.width < SMALLEST.width || area.height < SMALLEST.height {
            let advice = format!("Too small: enlarge to {SMALLEST}, or q to quit.");
            return frame.render_widget(wrapped(vec![advice.into()]), area);
        }
        let rows = [Constraint::Length(4), Constraint::Fill(1), Constraint::Length(1)];
        let [header, body, keys] = area.layout(&Layout::vertical(rows));
        frame.render_widget(Paragraph::new(panels::header(summary, area.width)), header);
        frame.render_widget(self.keys(), keys);
        if let Some(scrolled) = &mut self.details {
            let mut lines = panels::details(summary);
            *scrolled = (*scrolled).min(lines.len() - 1);
            frame.render_widget(wrapped(lines.split_off(*scrolled)).block(titled("Details")), body);
        } else {
            self.draw_overview(frame, body, snapshot);
        }
    }

    fn draw_overview(&self, frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
        let summary = &snapshot.summary;
        let mut findings = panels::findings(summary);
        let findings_title = format!("Findings: {}", summary.findings.findings.len());
        findings.truncate(MAX_FINDINGS.min(usize::from(area.height) / 10));
        let findings_height = 1 + findings.len() as u16;
        let shared_height = area.height - findings_height - 1;
        let (map_title, map) = self.map(snapshot, Size::new(area.width, shared_height / 2));
        let map_height = (1 + map.len().max(2) as u16).min(shared_height - MIN_TABLES_HEIGHT);
        let pauses = panels::pauses(summary);
        let pauses_height = (1 + pauses.len().max(2) as u16).min((shared_height - map_height) / 2);
        let sites_height = shared_height - map_height - pauses_height;
        let heights = [map_height, pauses_height, sites_height, findings_height, 1];
        let [map_area, pauses_area, sites_area, findings_area, shortfalls] =
            area.layout(&Layout::vertical(heights));

        let map = if map.len() == 1 { wrapped(map) } else { Paragraph::new(map) };
        frame.render_widget(map.block(titled(&map_title)), map_area);
        for (title, lines, area) in [
            ("Pauses, and their total time by cause", pauses, pauses_area),
            ("Top allocation sites (estimates)", panels::sites(summary), sites_area),
            (&findings_title, findings, findings_area),
        ] {
            frame.render_widget(Paragraph::new(lines).block(titled(title)), area);
        }
        frame.render_widget(panels::shortfalls(summary), shortfalls);
    }

    /// Its title, and its lines or the one line that says why there are none.
    fn map(&self, snapshot: &Snapshot, room: Size) -> (String, Lines) {
        let choices = snapshot.choices();
        let Some(spaces) = choices.get(self.choice) else {
            let why = panels::unavailable(&snapshot.summary, Figure::HeapTiles);
            return ("Map".into(), vec![why.unwrap_or("Waiting for a frame.".into()).into()]);
        };
        let title = format!("Map {} of {}: {}", self.choice + 1, choices.len(), self.stream.name());
        (title, map::lines(spaces, self.stream, room))
    }

    fn keys(&self) -> Line<'static> {
        let freeze = if self.is_frozen { "resume" } else { "freeze" };
        let keys = match self.details {
            Some(_) => vec![("q", "quit"), ("space", freeze), ("↑↓", "scroll"), ("d", "back")],
            None => vec![
                ("q", "quit"),
                ("space", freeze),
                ("s", "stream"),
                ("tab", "next map"),
                ("d", "details"),
            ],
        };
        let keys =
            keys.into_iter().flat_map(|(key, what)| [key.bold(), format!(" {what}  ").into()]);
        let frozen = self.is_frozen.then(|| [" FROZEN ".reversed(), " ".into()]);
        frozen.into_iter().flatten().chain(keys).collect()
    }
}

fn titled(title: &str) -> Block<'static> {
    Block::new()
        .borders(Borders::TOP)
        .title(Line::from(vec!["─ ".into(), format!("{title} ").bold()]))
}

fn wrapped(lines: Lines) -> Paragraph<'static> {
    Paragraph::new(lines).wrap(Wrap { trim: false })
}
