//! Chromium, driven over WebDriver.

use std::process::Command;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::{
    servers::{Server, free_port},
    space::{Space, text},
    support::{pages::request, project, until, wait, write},
};

pub struct Browser {
    session: String,
    _driver: Server,
}

impl Browser {
    pub fn start(space: &Space) -> Self {
        let port = free_port();
        let driver =
            Server(Command::new("chromedriver").args([&format!("--port={port}"), "--silent"]).spawn().unwrap());
        wait("the driver listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        // The dev cluster needs root, and Chromium has no sandbox for root.
        let flags = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --hide-scrollbars";
        let profile = format!("--user-data-dir={}", space.join("browser").display());
        let options = json!({"args": Vec::from_iter(flags.split(' ').chain([profile.as_str()]))});
        let mut browser = Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let created = browser.post("", json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}}));
        browser.session += &format!("/{}", text(&created["sessionId"]));
        browser.look_like(1280, "light");
        browser
    }

    fn try_post(&self, path: &str, body: Value) -> Result<Value, String> {
        let (status, answer) = request(&(self.session.clone() + path), &["--json", &body.to_string()]);
        if status == 200 { Ok(serde_json::from_str::<Value>(&answer).unwrap()["value"].take()) } else { Err(answer) }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.try_post(path, body).unwrap()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    pub fn look_like(&self, width: u32, scheme: &str) {
        self.devtools(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": false}),
        );
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    #[track_caller]
    pub fn shows(&self, words: &[&str]) {
        wait(&format!("the page shows {words:?}"), || {
            let shown = self.try_post("/execute/sync", json!({"script": "return document.body.innerText", "args": []}));
            shown.is_ok_and(|shown| words.iter().all(|word| text(&shown).contains(word)))
        });
    }

    /// Types into an element and presses Enter. A live page may replace the element meanwhile.
    pub fn enter(&self, xpath: &str, keys: &str) {
        until(&format!("{xpath} takes keys"), || {
            let element = self.try_post("/element", json!({"using": "xpath", "value": xpath})).ok()?;
            let id = text(element.as_object()?.values().next()?);
            self.try_post(&format!("/element/{id}/value"), json!({"text": format!("{keys}\u{e007}")})).ok()
        });
    }

    /// Follows a link or presses a button, by keyboard.
    pub fn choose(&self, label: &str) {
        self.enter(&format!("(//a|//button)[. = '{label}']"), "");
    }

    /// Leaves a picture in target/screenshots.
    #[track_caller]
    pub fn photograph(&self, name: &str) {
        let picture = self.devtools("Page.captureScreenshot", json!({}));
        write(
            project(&format!("target/screenshots/{name}.png")),
            BASE64_STANDARD.decode(text(&picture["data"])).unwrap(),
        );
        assert_eq!(self.value("document.documentElement.scrollWidth <= innerWidth"), true, "{name} is too wide");
        assert_eq!(
            self.value("performance.getEntriesByType('resource').every(it => it.name.startsWith(origin))"),
            true
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        request(&self.session, &["-X", "DELETE"]);
    }
}
