//! Real browsers, which reach nothing but loopback.

use super::{bidi::Bidi, tab::Page};
use crate::support::{Owned, setting, wait_for};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::Path,
    process::Command,
    rc::Rc,
};
use tempfile::TempDir;

/// Makes a test for each browser of each of these functions, which take a [`Browser`].
macro_rules! in_each_browser {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn chromium() {
                super::$name(super::Browser::Chromium)
            }

            #[test]
            fn firefox() {
                super::$name(super::Browser::Firefox)
            }
        }
    )+};
}
pub(super) use in_each_browser;

const FIREFOX_SETTINGS: &str = r#"
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.connectivity-service.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
// It starts sooner with fewer processes.
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("fission.autostart", false);
user_pref("extensions.webextensions.remote", false);
"#;

#[derive(Clone, Copy, Debug)]
pub enum Browser {
    Chromium,
    Firefox,
}

/// A browser, which ends when this is dropped.
pub struct Running {
    pub bidi: Mutex<Bidi>,
    _group: Group,
    _home: TempDir,
}

/// The leader of a process group.
struct Group(Owned);

impl Browser {
    pub fn open(self, url: &str) -> Page {
        let page = Page::first_of(Rc::new(self.start()));
        page.visit(url);
        page
    }

    fn start(self) -> Running {
        let home = TempDir::new().unwrap();
        let (mut command, before_port, capabilities) = match self {
            Self::Chromium => chromium(),
            Self::Firefox => firefox(home.path()),
        };
        let path = home.path().join("log");
        let log = File::create(&path).unwrap();
        command.env("HOME", home.path()).env("TMPDIR", home.path()).process_group(0);
        let mut group = Group(Owned::spawn(command.stdout(log.try_clone().unwrap()).stderr(log)));
        let port = wait_for("the browser to listen", || {
            let has_ended = group.0.0.try_wait().unwrap().is_some();
            let log = fs::read_to_string(&path).unwrap();
            // ChromeDriver takes a free port for IPv6, and needs the same one for IPv4.
            if log.contains("bind() failed: Address already in use") {
                return Some(None);
            }
            assert!(!has_ended, "CANNOT RUN {self:?}: {log}");
            let port = log.split_once(before_port)?.1.split_once('\n')?.0;
            port.trim_end_matches('.').parse().ok().map(Some)
        });
        let Some(port) = port else { return self.start() };
        let mut bidi = Bidi::connect(port);
        bidi.call("session.new", json!({ "capabilities": { "alwaysMatch": capabilities } }))
            .unwrap_or_else(|error| panic!("CANNOT RUN {self:?}: {error}"));
        let events =
            ["log.entryAdded", "network.beforeRequestSent", "browsingContext.userPromptOpened"];
        bidi.call("session.subscribe", json!({ "events": events })).unwrap();
        Running { bidi: bidi.into(), _group: group, _home: home }
    }
}

/// A command, what it prints before its port, and what to ask of it.
type Launch = (Command, &'static str, Value);

/// It does not outlive a test that is killed.
fn program(variable: &str) -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL"]).arg(setting(variable));
    command
}

fn chromium() -> Launch {
    let mut arguments = vec![
        "--headless",
        "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
        "--disable-component-update",
        "--disable-dev-shm-usage",
        "--disable-gpu",
        // So it ends with its driver.
        "--remote-debugging-pipe",
    ];
    // Its sandbox does not run as root.
    arguments.extend(geteuid().is_root().then_some("--no-sandbox"));
    let mut driver = program("TEST_CHROMEDRIVER");
    driver.arg("--port=0");
    let binary = setting("TEST_CHROMIUM").into_string().unwrap();
    let options = json!({ "goog:chromeOptions": { "binary": binary, "args": arguments } });
    (driver, "started successfully on port ", options)
}

fn firefox(home: &Path) -> Launch {
    let profile = home.join("profile");
    fs::create_dir(&profile).unwrap();
    fs::write(profile.join("user.js"), FIREFOX_SETTINGS).unwrap();
    let mut firefox = program("TEST_FIREFOX");
    firefox.args(["--headless", "--no-remote", "--remote-debugging-port=0", "--profile"]);
    // It refuses to run as root with another user's files.
    firefox.arg(profile).env_remove("XAUTHORITY").env_remove("XDG_RUNTIME_DIR");
    (firefox, "listening on ws://127.0.0.1:", json!({}))
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0.0), Signal::KILL);
    }
}
