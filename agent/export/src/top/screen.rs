//! The terminal, for as long as it is ours.

use log::LevelFilter;
use ratatui::{DefaultTerminal, Frame};
use std::{
    io::{self, IsTerminal},
    mem::ManuallyDrop,
};

pub struct Screen {
    /// Its own `drop` panics if the terminal has hung up.
    terminal: ManuallyDrop<DefaultTerminal>,
    log_level: LevelFilter,
}

impl Screen {
    pub fn take() -> io::Result<Self> {
        let terminal = ratatui::try_init().inspect_err(|_| drop(ratatui::try_restore()))?;
        let screen = Self { terminal: ManuallyDrop::new(terminal), log_level: log::max_level() };
        if io::stderr().is_terminal() {
            log::set_max_level(LevelFilter::Off);
        }
        Ok(screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.terminal.draw(draw).map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // These fail only if there is no terminal left to restore.
        let _ = self.terminal.show_cursor();
        let _ = ratatui::try_restore();
        log::set_max_level(self.log_level);
    }
}
