//! One tab of a browser, and all that it asked for or complained of.

use super::browser::Running;
use crate::support::{list, wait_for};
use serde_json::{Value, json};
use std::rc::Rc;

/// Logs what the protocol would not: breaches of the page's policy, and answers that are errors.
const TELLTALE: &str = "() => {
    const tell = text => console.error(text);
    addEventListener('securitypolicyviolation', it => tell(`${it.violatedDirective} refused`));
    const fetch = window.fetch;
    window.fetch = (...all) => fetch(...all).then(it => (it.ok || tell(`${it.status} ${it.url}`), it));
}";

pub struct Page {
    browser: Rc<Running>,
    context: Value,
}

impl Page {
    pub(super) fn first_of(browser: Rc<Running>) -> Self {
        let blank = Self { browser, context: Value::Null };
        blank.call("script.addPreloadScript", json!({ "functionDeclaration": TELLTALE }));
        // In the tab that Firefox starts with, the address bar keeps the focus.
        let page = blank.beside("tab");
        page.resize(1440, 1100);
        page
    }

    /// Another `tab`, which hides this one, or `window` of the same browser.
    pub fn beside(&self, kind: &str) -> Self {
        let context =
            self.call("browsingContext.create", json!({ "type": kind }))["context"].take();
        let page = Self { browser: self.browser.clone(), context };
        page.activate();
        page
    }

    pub fn call(&self, method: &str, parameters: Value) -> Value {
        let result = self.browser.bidi.lock().call(method, parameters);
        result.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    /// A command about this tab.
    pub fn order(&self, method: &str, mut parameters: Value) -> Value {
        parameters["context"] = self.context.clone();
        self.call(method, parameters)
    }

    /// The parameters of the browser's events of one kind since they were last taken.
    pub fn take_events(&self, method: &str) -> Vec<Value> {
        self.call("browsingContext.getTree", json!({}));
        let events = &mut self.browser.bidi.lock().events;
        events
            .extract_if(.., |it| it["method"] == method)
            .map(|mut it| it["params"].take())
            .collect()
    }

    pub fn activate(&self) {
        self.order("browsingContext.activate", json!({}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let viewport = json!({ "viewport": { "width": width, "height": height } });
        self.order("browsingContext.setViewport", viewport);
    }

    pub fn visit(&self, url: &str) {
        self.order("browsingContext.navigate", json!({ "url": url, "wait": "complete" }));
    }

    pub fn reload(&self) {
        self.order("browsingContext.reload", json!({ "wait": "complete" }));
    }

    /// The value of an expression once the page has redrawn. `$` finds an element in it.
    pub fn value(&self, expression: &str) -> Value {
        self.evaluate(expression).unwrap_or_else(|error| panic!("{expression}: {error}"))
    }

    fn evaluate(&self, expression: &str) -> Result<Value, Value> {
        let script = format!(
            "new Promise(done => {{
                if (document.hidden) done();
                document.addEventListener('visibilitychange', done, {{ once: true }});
                requestAnimationFrame(done);
            }}).then(async () => {{
                const $ = it => document.querySelector(it);
                return JSON.stringify(({expression}) ?? null);
            }})"
        );
        let target = json!({ "context": self.context });
        let parameters = json!({ "expression": script, "target": target, "awaitPromise": true });
        let result = self.browser.bidi.lock().call("script.evaluate", parameters)?;
        let json = result["result"]["value"].as_str().ok_or_else(|| result.clone())?;
        Ok(serde_json::from_str(json).unwrap())
    }

    /// It may be in a document that is yet to be loaded.
    pub fn has(&self, selector: &str) {
        wait_for(selector, || {
            self.evaluate(&format!("!!$({selector:?})")).ok().filter(|it| it == true)
        });
    }

    pub fn until(&self, condition: &str) {
        wait_for(condition, || (self.value(condition) == true).then_some(()));
    }

    /// Only what is shown.
    pub fn text(&self, selector: &str) -> String {
        let text =
            self.value(&format!("$({selector:?})?.checkVisibility() && $({selector:?}).innerText"));
        text.as_str().unwrap_or_default().into()
    }

    pub fn shows(&self, selector: &str, part: &str) {
        wait_for(&format!("{part:?} in {selector}"), || {
            self.text(selector).contains(part).then_some(())
        });
    }

    /// By keyboard: a live page can grow between aiming the mouse and clicking.
    pub fn choose(&self, group: &str, value: &str) {
        let button = format!("#{group} [value='{value}']");
        let state = format!("$({button:?}).ariaPressed");
        self.until(&format!("$({button:?})?.checkVisibility() && {state} !== null"));
        let before = self.value(&state);
        self.focus(&button);
        self.press("Enter");
        assert_ne!(self.value(&state), before, "{button} did nothing");
    }

    pub fn focus(&self, selector: &str) {
        self.value(&format!("$({selector:?}).focus()"));
    }

    /// The id of the frame that is shown.
    pub fn frame(&self) -> u64 {
        wait_for("a frame", || self.value("Number($('#frame').dataset.id)").as_u64())
    }

    /// Presses a key, and returns the frame that it leads to.
    pub fn frame_after(&self, key: &str) -> u64 {
        let before = self.frame();
        self.press(key);
        wait_for("another frame", || Some(self.frame()).filter(|&id| id != before))
    }

    /// How many of a canvas's pixels have one of the theme's colours.
    pub fn pixels(&self, canvas: &str, colour: &str) -> u64 {
        let count = self.value(&format!(
            "(() => {{
                const probe = document.body.appendChild(document.createElement('i'));
                probe.style.color = 'var(--{colour})';
                const [r, g, b] = getComputedStyle(probe).color.match(/\\d+/g).map(Number);
                probe.remove();
                const {{ width, height }} = $('{canvas}');
                const copy = new OffscreenCanvas(width, height).getContext('2d');
                copy.drawImage($('{canvas}'), 0, 0);
                const pixels = new Int32Array(copy.getImageData(0, 0, width, height).data.buffer);
                return pixels.filter(it => it === (255 << 24 | b << 16 | g << 8 | r)).length;
            }})()"
        ));
        count.as_u64().unwrap()
    }

    pub fn picture(&self, canvas: &str) -> Value {
        self.value(&format!("$('{canvas}').toDataURL()"))
    }

    /// No error, no dialog, no element from a hostile name, and no request but to `own`.
    pub fn assert_clean(&self, own: &str) {
        assert_eq!(self.value("document.querySelectorAll('img, body script').length"), 0);
        assert_eq!(self.take_events("browsingContext.userPromptOpened"), [Value::Null; 0]);
        let logged = self.take_events("log.entryAdded");
        assert_eq!(Vec::from_iter(logged.iter().map(|it| &it["text"])), [&Value::Null; 0]);
        let requests = self.take_events("network.beforeRequestSent");
        let urls = Vec::from_iter(requests.iter().map(|it| it["request"]["url"].as_str().unwrap()));
        // Firefox reports no request for a file.
        let is_heard = own.starts_with("file:") || urls.iter().any(|url| url.starts_with(own));
        assert!(is_heard, "no request was noted");
        for url in urls {
            assert!(url.starts_with(own) || url.starts_with("data:"), "it asked for {url}");
        }
    }

    /// The texts of a column of the table.
    pub fn column(&self, at: usize) -> Vec<String> {
        let texts = self.value(&format!(
            "[...$('#table tbody')?.rows ?? []].map(row => row.cells[{at}].firstChild.textContent)"
        ));
        list(&texts).iter().map(|it| it.as_str().unwrap().into()).collect()
    }
}
