//! One tab of a real Chromium, and all that it asked for or complained of.

use crate::support::{setting, wait_for};
use headless_chrome::{
    Browser, LaunchOptions, Tab,
    protocol::cdp::{
        Log::LogEntryLevel, Network, Runtime::ConsoleAPICalledEventTypeOption as ConsoleCall,
        types::Event,
    },
};
use parking_lot::Mutex;
use serde_json::Value;
use std::{ffi::OsStr, sync::Arc, time::Duration};

pub struct Page {
    pub tab: Arc<Tab>,
    seen: Arc<Mutex<Seen>>,
    _browser: Browser,
}

#[derive(Default)]
struct Seen {
    requests: Vec<String>,
    errors: Vec<String>,
}

impl Seen {
    fn note(&mut self, event: &Event) {
        match event {
            Event::NetworkRequestWillBeSent(it) => {
                self.requests.push(it.params.request.url.clone())
            }
            Event::LogEntryAdded(it) if it.params.entry.level == LogEntryLevel::Error => {
                self.errors.push(it.params.entry.text.clone())
            }
            Event::RuntimeConsoleAPICalled(it) if it.params.Type != ConsoleCall::Debug => {
                self.errors.push(format!("{:?}", it.params.args))
            }
            Event::RuntimeExceptionThrown(_) | Event::PageJavascriptDialogOpening(_) => {
                self.errors.push(format!("{event:?}"))
            }
            _ => {}
        }
    }
}

impl Page {
    pub fn open(url: &str) -> Self {
        let loopback_only =
            "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
        let options = LaunchOptions {
            path: Some(setting("TEST_CHROMIUM").into()),
            // Its sandbox does not run as root.
            sandbox: !rustix::process::geteuid().is_root(),
            window_size: Some((1440, 1100)),
            idle_browser_timeout: Duration::from_secs(300),
            args: [loopback_only, "--no-proxy-server", "--disable-component-update"]
                .map(OsStr::new)
                .into(),
            ..LaunchOptions::default()
        };
        let browser = Browser::new(options).expect("CANNOT RUN Chromium");
        let (tab, seen) = (browser.new_tab().unwrap(), Arc::<Mutex<Seen>>::default());
        let noted = seen.clone();
        tab.add_event_listener(Arc::new(move |event: &Event| noted.lock().note(event))).unwrap();
        tab.set_default_timeout(Duration::from_secs(120));
        tab.enable_log().unwrap().enable_runtime().unwrap();
        tab.call_method(serde_json::from_str::<Network::Enable>("{}").unwrap()).unwrap();
        tab.navigate_to(url).unwrap().wait_until_navigated().unwrap();
        Self { tab, seen, _browser: browser }
    }

    pub fn reload(&self) {
        self.value("window.isOld = true");
        self.tab.reload(false, None).unwrap();
        let is_new = "!window.isOld && document.readyState === 'complete'";
        wait_for("the reload", || {
            self.tab.evaluate(is_new, false).ok()?.value.filter(|it| it == true)
        });
    }

    /// The value of an expression once the page has redrawn. `$` finds an element in it.
    pub fn value(&self, expression: &str) -> Value {
        let script = format!(
            "new Promise(done => document.hidden ? done() : requestAnimationFrame(done)).then(async () => {{
                const $ = it => document.querySelector(it);
                return JSON.stringify(({expression}) ?? null);
            }})"
        );
        let result = self.tab.evaluate(&script, true).unwrap();
        let json = result.value.as_ref().and_then(Value::as_str);
        serde_json::from_str(json.unwrap_or_else(|| panic!("{expression}: {result:?}"))).unwrap()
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

    /// With the mouse, in its middle.
    pub fn click(&self, selector: &str) {
        self.tab.wait_for_element(selector).unwrap().click().unwrap();
    }

    /// By keyboard: a live page can grow between aiming the mouse and clicking.
    pub fn choose(&self, group: &str, value: &str) {
        let button = format!("#{group} [value='{value}']");
        let state = format!("$({button:?}).ariaPressed");
        let before = self.value(&state);
        self.focus(&button);
        self.press("Enter");
        assert_ne!(self.value(&state), before, "{button} did nothing");
    }

    pub fn focus(&self, selector: &str) {
        self.value(&format!("$({selector:?}).focus()"));
    }

    pub fn press(&self, key: &str) {
        self.tab.press_key(key).unwrap();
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

    /// The timeline's tooltip, with the pointer at a share of its width.
    pub fn tip_at(&self, share: f64) -> String {
        self.value(&format!(
            "(() => {{
                const [{{ x, y, width }}, gutter] = [$('#scrubber').getBoundingClientRect(), 104];
                const at = {{ clientX: x + gutter + {share} * (width - gutter), clientY: y + 120 }};
                $('#scrubber').dispatchEvent(new PointerEvent('pointermove', at));
            }})()"
        ));
        self.text("#tip")
    }

    pub fn picture(&self, canvas: &str) -> Value {
        self.value(&format!("$('{canvas}').toDataURL()"))
    }

    /// No error, no dialog, no element from a hostile name, and no request but to `own`.
    pub fn assert_clean(&self, own: &str) {
        assert_eq!(self.value("document.querySelectorAll('img, body script').length"), 0);
        let seen = self.seen.lock();
        assert_eq!(seen.errors, [""; 0]);
        assert!(seen.requests.iter().any(|url| url.starts_with(own)), "no request was noted");
        for url in &seen.requests {
            assert!(url.starts_with(own) || url.starts_with("data:"), "it asked for {url}");
        }
    }
}
