//! Headless Chromium, driven through ChromeDriver. It can resolve no name, so it stays on loopback.

use std::path::Path;

use base64::Engine;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::served::send;
use crate::lab::{Process, clean_command, free_port, tool_from, wait_for};

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";

pub struct Chromium {
    session: String,
    // Its process group has the browser too.
    _driver: Process,
    _profile: TempDir,
}

impl Chromium {
    pub fn start() -> Chromium {
        let (port, profile) = (free_port(), TempDir::new().unwrap());
        let mut command = clean_command(tool_from("browser", "chromedriver"));
        let mut driver = Process::spawn(command.arg(format!("--port={port}")).env("TMPDIR", profile.path()));
        driver.wait_until("ChromeDriver", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
            "--window-size=1280,900",
        ];
        flags.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({ "capabilities": { "alwaysMatch": {
            "goog:chromeOptions": { "binary": tool_from("browser", "chromium"), "args": flags },
            "goog:loggingPrefs": { "browser": "ALL" },
        } } });
        let sessions = format!("http://127.0.0.1:{port}/session");
        let opened = send("POST", &sessions, &[], &wanted.to_string()).is(200).json();
        let session = format!("{sessions}/{}", opened["value"]["sessionId"].as_str().unwrap());
        Chromium { session, _driver: driver, _profile: profile }
    }

    pub fn open(&self, url: &str) {
        self.command("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.command(&format!("/element/{}/click", self.find(selector)), json!({}));
    }

    /// The browser's own Back button.
    pub fn back(&self) {
        self.command("/back", json!({}));
    }

    /// Picks the option with this value in a `select`.
    #[track_caller]
    pub fn choose(&self, select: &str, value: &str) {
        self.click(&format!("{select} option[value={}]", json!(value)));
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|how| json!({ "type": how, "value": key })));
        let actions = json!([{ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() }]);
        self.command("/actions", json!({ "actions": actions }));
    }

    /// The visible text of the first match, once there is one.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let script = format!("return document.querySelector({})?.innerText", json!(selector));
        wait_for(selector, || {
            self.try_command("/execute/sync", json!({ "script": script, "args": [] }))
                .ok()?
                .as_str()
                .map(str::to_owned)
        })
    }

    /// What a field holds now.
    #[track_caller]
    pub fn value(&self, selector: &str) -> String {
        self.find(selector);
        let value = self.evaluate(&format!("document.querySelector({}).value", json!(selector)));
        value.as_str().unwrap().to_owned()
    }

    /// Waits until an expression is true, on whichever page is there by then.
    #[track_caller]
    pub fn wait_until(&self, expression: &str) {
        let call = json!({ "script": format!("return Boolean({expression})"), "args": [] });
        wait_for(expression, || {
            self.try_command("/execute/sync", call.clone()).ok().filter(|it| *it == true)
        });
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    pub fn resize(&self, width: u32) {
        let metrics = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.command(
            "/goog/cdp/execute",
            json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": metrics }),
        );
    }

    /// The whole page, as a PNG.
    pub fn screenshot(&self, file: &Path) {
        let size =
            |side| self.evaluate(&format!("Math.max(inner{side}, document.documentElement.scroll{side})"));
        let clip = json!({ "x": 0, "y": 0, "width": size("Width"), "height": size("Height"), "scale": 1 });
        let params = json!({ "captureBeyondViewport": true, "clip": clip });
        let shot =
            self.command("/goog/cdp/execute", json!({ "cmd": "Page.captureScreenshot", "params": params }));
        let png = base64::engine::general_purpose::STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
        std::fs::write(file, png).unwrap();
    }

    /// Keeps a picture of the page for a person to look at, if `DRIFTD_TEST_PICTURES` names a folder.
    pub fn picture(&self, name: &str) {
        if let Some(folder) = std::env::var_os("DRIFTD_TEST_PICTURES") {
            self.screenshot(&Path::new(&folder).join(format!("{name}.png")));
        }
    }

    /// What the console has had since the last call: script errors, and what the policy refused.
    pub fn complaints(&self) -> Vec<String> {
        let log = self.command("/se/log", json!({ "type": "browser" }));
        let is_complaint = |entry: &&Value| entry["level"] == "SEVERE" && entry["source"] != "network";
        log.as_array()
            .unwrap()
            .iter()
            .filter(is_complaint)
            .map(|entry| entry["message"].to_string())
            .collect()
    }

    #[track_caller]
    fn find(&self, selector: &str) -> String {
        let query = json!({ "using": "css selector", "value": selector });
        let found = wait_for(selector, || self.try_command("/element", query.clone()).ok());
        found.as_object().unwrap().values().next().unwrap().as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value) -> Value {
        self.try_command(path, body).unwrap()
    }

    fn try_command(&self, path: &str, body: Value) -> Result<Value, String> {
        let reply = send("POST", &format!("{}{path}", self.session), &[], &body.to_string());
        if reply.status == 200 { Ok(reply.json()["value"].take()) } else { Err(reply.text) }
    }
}
