//! Headless Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{Process, eventually};

/// The pipe is descriptors 3 and 4. As root, Chromium starts only without its sandbox.
const LAUNCH: &str = r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox
    exec chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
        --disable-background-networking --disable-component-update --window-size=1280,1600 \
        --remote-debugging-pipe "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

pub struct Browser {
    process: Process,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    /// Exceptions, breaches of the content security policy, and requests that failed.
    pub complaints: Vec<String>,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args([
            "-c",
            LAUNCH,
            "sh",
            &format!("--user-data-dir={}", profile.path().display()),
        ]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (answers, complaints) = (BufReader::new(child.stdout.take().unwrap()), Vec::new());
        let mut browser =
            Self { process: Process(child), answers, session: None, complaints, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.call("Page.navigate", json!({ "url": url }));
        browser
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": parameters });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.process.0.stdin.as_ref().unwrap(), "{request}\0").expect("needs chromium");
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "chromium is not installed, or has ended");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == 1 {
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
            {
                self.complaints.push(message["params"].to_string());
            }
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let parameters =
            json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        self.call("Runtime.evaluate", parameters)["result"]["value"].take()
    }

    /// Waits until an element that is on show has this text in it.
    pub fn await_text(&mut self, selector: &str, text: &str) {
        let script = format!(
            "[...document.querySelectorAll({selector:?})]
                .some((it) => it.checkVisibility() && it.textContent.includes({text:?}))"
        );
        eventually(&format!("{selector} shows {text}"), || self.evaluate(&script) == true);
    }

    /// Presses and releases the mouse over an element.
    pub fn click(&mut self, selector: &str) {
        self.await_text(selector, "");
        let place = self.evaluate(&format!(
            "document.querySelector({selector:?}).scrollIntoView({{ block: 'nearest' }});
             document.querySelector({selector:?}).getBoundingClientRect().toJSON()"
        ));
        let [x, y] = ["x", "y"].map(|axis| place[axis].as_f64().unwrap() + 8.0);
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Types in place of a field's text, and presses Enter.
    pub fn enter(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.evaluate("document.activeElement.select()");
        self.call("Input.insertText", json!({ "text": text }));
        self.call(
            "Input.dispatchKeyEvent",
            json!({ "type": "keyDown", "key": "Enter", "text": "\r" }),
        );
    }
}
