//! The keyboard and the mouse.

use super::tab::Page;
use serde_json::{Value, json};

/// Heights on the timeline, in pixels from its top.
pub const HEAP_LANE: f64 = 40.0;
pub const PAUSE_LANE: f64 = 120.0;
pub const HISTORY_LANE: f64 = 200.0;

/// The room for labels, left of the timeline.
const GUTTER: u32 = 104;

/// WebDriver's characters for the keys that have none.
fn character(key: &str) -> &str {
    match key {
        "Backspace" => "\u{e003}",
        "Tab" => "\u{e004}",
        "Enter" => "\u{e006}",
        "Shift" => "\u{e008}",
        "Control" => "\u{e009}",
        "Escape" => "\u{e00c}",
        "End" => "\u{e010}",
        "Home" => "\u{e011}",
        "ArrowLeft" => "\u{e012}",
        "ArrowRight" => "\u{e014}",
        "ArrowDown" => "\u{e015}",
        _ => key,
    }
}

fn stroke(kind: &str, key: &str) -> Value {
    json!({ "type": kind, "value": character(key) })
}

impl Page {
    fn perform(&self, device: &str, actions: impl IntoIterator<Item = Value>) {
        let source = json!({ "type": device, "id": device, "actions": Value::from_iter(actions) });
        self.order("input.performActions", json!({ "actions": [source] }));
    }

    pub fn press(&self, key: &str) {
        self.perform("key", [stroke("keyDown", key), stroke("keyUp", key)]);
    }

    pub fn write(&self, text: &str) {
        text.chars().for_each(|key| self.press(&key.to_string()));
    }

    pub fn holding(&self, key: &str, act: impl FnOnce()) {
        self.perform("key", [stroke("keyDown", key)]);
        act();
        self.perform("key", [stroke("keyUp", key)]);
    }

    /// Presses the button at the first point, and lets go at the last.
    fn trace(&self, points: &[Value]) {
        let mut actions = Vec::from_iter(points.iter().cloned().map(move_to));
        actions.insert(1, json!({ "type": "pointerDown", "button": 0 }));
        actions.push(json!({ "type": "pointerUp", "button": 0 }));
        self.perform("pointer", actions);
    }

    /// `x` and `y` are expressions of the element's `box`.
    fn point(&self, selector: &str, x: &str, y: &str) -> Value {
        self.has(selector);
        self.value(&format!(
            "(it => {{
                it.scrollIntoView({{ block: 'nearest' }});
                const box = it.getBoundingClientRect();
                return [box.x + {x}, box.y + {y}].map(Math.round);
            }})($({selector:?}))"
        ))
    }

    fn middle(&self, selector: &str) -> Value {
        self.point(selector, "box.width / 2", "box.height / 2")
    }

    fn on_timeline(&self, share: f64, lane: f64) -> Value {
        let x = format!("{GUTTER} + {share} * (box.width - {GUTTER})");
        self.point("#scrubber", &x, &lane.to_string())
    }

    pub fn click(&self, selector: &str) {
        self.trace(&[self.middle(selector)]);
    }

    /// At a share of the time shown.
    pub fn click_at(&self, share: f64, lane: f64) {
        self.trace(&[self.on_timeline(share, lane)]);
    }

    pub fn drag(&self, from: f64, to: f64, lane: f64) {
        self.trace(&[from, (from + to) / 2.0, to].map(|share| self.on_timeline(share, lane)));
    }

    /// By its knob.
    pub fn drag_edge(&self, selector: &str, to: f64) {
        self.trace(&[self.point(selector, "1", "32"), self.on_timeline(to, HEAP_LANE)]);
    }

    /// The tooltip, with the pointer on an element.
    pub fn tip_of(&self, selector: &str) -> String {
        self.perform("pointer", [move_to(self.middle(selector))]);
        self.text("#tip")
    }

    /// The timeline's tooltip, with the pointer at a share of the time shown.
    pub fn tip_at(&self, share: f64) -> String {
        // A pointer that stays where it is makes no event.
        let points = [HEAP_LANE, PAUSE_LANE].map(|lane| self.on_timeline(share, lane));
        self.perform("pointer", points.map(move_to));
        self.text("#tip")
    }
}

fn move_to(point: Value) -> Value {
    json!({ "type": "pointerMove", "x": point[0], "y": point[1] })
}
