//! Makes a window of a recording look like a run of its own.

use super::totals::{Resumption, Totals};
use jiff::Timestamp;
use model::{Event, Gap, Handler, What};
use std::ops::Range;

pub struct Clip<'a, H> {
    handler: &'a mut H,
    window: Range<Timestamp>,
    /// The run up to the window.
    before: Option<Resumption>,
    /// Its totals, once the window has begun.
    earlier: Option<Totals>,
    gaps: u64,
}

impl<'a, H: Handler> Clip<'a, H> {
    pub fn new(handler: &'a mut H, window: Range<Timestamp>) -> Self {
        Self { handler, window, before: None, earlier: None, gaps: 0 }
    }

    pub fn has_begun(&self) -> bool {
        self.earlier.is_some()
    }

    /// `None` if no part of it is in the window.
    fn clipped(&self, event: &Event) -> Option<Event> {
        let Range { start, end } = self.window;
        let What::Gap(gap) = event.what else {
            return self.window.contains(&event.time).then(|| event.clone());
        };
        let (since, until) = (gap.since.max(start), gap.until.map(|until| until.min(end)));
        let pauses = gap.pauses.filter(|_| (since, until) == (gap.since, gap.until));
        let what = What::Gap(Gap { since, until, pauses });
        (since < end && until.is_none_or(|it| it >= since)).then_some(Event {
            time: since,
            what,
            ..*event
        })
    }
}

impl<H: Handler> Handler for Clip<'_, H> {
    fn handle(&mut self, event: &Event) {
        let is_attach = matches!(event.what, What::Attached(_));
        let clipped = self.clipped(event);
        if !self.has_begun() && (is_attach || clipped.is_none()) {
            Resumption::follow(&mut self.before, event);
        }
        let (Some(mut event), Some(before)) = (clipped, &self.before) else { return };
        let earlier = self.earlier.get_or_insert_with(|| {
            let time = before.attached_at.max(self.window.start);
            self.handler.handle(&Event { time, what: What::Attached(before.vm.clone()), ..event });
            before.totals.clone()
        });
        earlier.subtract_from(&mut event.what);
        match &mut event.what {
            What::Attached(_) => return,
            What::Gap(_) => self.gaps += 1,
            What::Loss(loss) => loss.gaps = self.gaps,
            _ => {}
        }
        self.handler.handle(&event);
    }
}
