//! One Chromium with one tab, driven by the DevTools protocol: JSON messages on two pipes, each ended by a NUL.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use rockpool_ipc::text;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::{self, Receiver, Sender};
use tokio::time::{Instant, timeout, timeout_at};

use super::super::Workspace;
use super::confine;
use crate::children::Child;

/// Chromium reads descriptor 3 and writes 4. It gets a fresh home, and is the OOM killer's first choice.
const WRAPPER: &str = r#"{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
export HOME="${TMPDIR:-/tmp}/rockpool-browser"
rm -rf "$HOME"; mkdir -p "$HOME"
TMPDIR="$HOME" exec "$@" --user-data-dir="$HOME/profile" 3<&0 4>&1 </dev/null >/dev/null"#;

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1280,900",
    "--block-new-web-contents",
    "--log-level=3",
    // Its own sandbox needs privileges that ours withholds.
    "--no-sandbox",
    // Loopback too, or a page could call the proxy's own routes, which add credentials.
    "--proxy-bypass-list=<-loopback>",
    // Few processes, and no use of the small /dev/shm.
    "--no-startup-window",
    "--no-zygote",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-site-isolation-trials",
    "--renderer-process-limit=2",
    "--disk-cache-size=16000000",
    // No traffic but the page's.
    "--no-first-run",
    "--no-pings",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    // Some components are asked for even so. This address leads nowhere.
    "--component-updater=url-source=about:blank",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-component-extensions-with-background-pages",
    "--disable-field-trial-config",
    "--disable-sync",
    "--disable-features=AutofillServerCommunication,BackForwardCache,HttpsUpgrades,MediaRouter,\
     NetworkTimeServiceQuerying,OptimizationHints,Translate,WebUIOmniboxAimPopup,WebUIOmniboxPopup",
];

const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// A page that is silent for so long has finished reacting.
const QUIET: Duration = Duration::from_millis(400);
/// A page that still loads after this is read as it is.
const LOADING: Duration = Duration::from_secs(15);

pub struct Chromium {
    _child: Child,
    commands: Sender,
    answers: BufReader<Receiver>,
    stderr: Receiver,
    /// The part of a message that has come so far.
    partial: Vec<u8>,
    last_id: u64,
    /// The tab's id, which is also its main frame's.
    tab: Value,
    session: Option<Value>,
    loading: bool,
    /// It, or its tab, is of no more use.
    pub crashed: bool,
    /// What the last dialog said, until it is reported.
    pub dialog: Option<String>,
    /// The last screenshot's path, until it is shown.
    pub screenshot: Option<String>,
}

impl Chromium {
    pub async fn start(workspace: &Workspace, program: &str) -> Result<Self> {
        let proxy = std::env::var("HTTP_PROXY").context("this sandbox has no proxy for a browser")?;
        let ((commands, stdin), (stdout, answers), (log, stderr)) =
            (pipe::pipe()?, pipe::pipe()?, pipe::pipe()?);
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WRAPPER, "sh", program]).args(FLAGS).arg(format!("--proxy-server={proxy}"));
        command.stdin(stdin.into_blocking_fd()?).stdout(stdout.into_blocking_fd()?);
        // Read only after its death, so a full pipe must not hold it up.
        command.stderr(log.into_nonblocking_fd()?);
        let mut chromium = Self {
            _child: confine::run(workspace, || Child::spawn(command))?.context("cannot start the browser")?,
            commands,
            answers: BufReader::new(answers),
            stderr,
            partial: Vec::new(),
            last_id: 0,
            tab: Value::Null,
            session: None,
            loading: false,
            crashed: false,
            dialog: None,
            screenshot: None,
        };
        chromium.call("Browser.setDownloadBehavior", json!({"behavior": "deny"})).await?;
        chromium.tab =
            chromium.call("Target.createTarget", json!({"url": "about:blank"})).await?["targetId"].take();
        let attach = json!({"targetId": chromium.tab, "flatten": true});
        chromium.session = Some(chromium.call("Target.attachToTarget", attach).await?["sessionId"].take());
        chromium.call("Page.enable", json!({})).await?;
        Ok(chromium)
    }

    /// False once it or its tab has died or hung.
    pub async fn answers(&mut self) -> bool {
        !self.crashed
            && matches!(timeout(LOADING, self.call("Page.getFrameTree", json!({}))).await, Ok(Ok(_)))
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.send(method, params).await?;
        loop {
            let mut message = self.receive().await?;
            if message["id"] == id {
                return match message["error"]["message"].as_str() {
                    Some(why) => Err(anyhow!("the browser says: {why}")),
                    None => Ok(message["result"].take()),
                };
            }
        }
    }

    /// Calls a function where the page's scripts cannot reach it. The arguments go as values, never as source.
    pub async fn script(&mut self, function: &str, arguments: &[Value]) -> Result<Value> {
        let world = json!({"frameId": self.tab, "worldName": "rockpool"});
        let world = self.call("Page.createIsolatedWorld", world).await?;
        let arguments: Vec<_> = arguments.iter().map(|value| json!({"value": value})).collect();
        let call = json!({
            "functionDeclaration": function, "arguments": arguments, "returnByValue": true, "userGesture": true,
            "executionContextId": world["executionContextId"],
        });
        let mut outcome = self.call("Runtime.callFunctionOn", call).await?;
        let thrown = &outcome["exceptionDetails"]["exception"];
        if let Some(why) = thrown["value"].as_str().or(thrown["description"].as_str()) {
            bail!("{why}");
        }
        Ok(outcome["result"]["value"].take())
    }

    /// Waits for whatever an action set off.
    pub async fn settle(&mut self) -> Result<()> {
        let end = Instant::now() + LOADING;
        while Instant::now() < end {
            let until = if self.loading { end } else { Instant::now() + QUIET };
            let Ok(event) = timeout_at(until, self.receive()).await else { break };
            event?;
        }
        self.loading = false;
        Ok(())
    }

    async fn send(&mut self, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        let sent = self.commands.write_all(format!("{message}\0").as_bytes()).await;
        sent.map(|()| self.last_id).map_err(|_| self.ended())
    }

    async fn receive(&mut self) -> Result<Value> {
        let room = MAX_MESSAGE_BYTES.saturating_sub(self.partial.len());
        (&mut self.answers).take(room as u64).read_until(0, &mut self.partial).await?;
        let bytes = std::mem::take(&mut self.partial);
        let Some(bytes) = bytes.strip_suffix(&[0]) else {
            let ended = self.ended();
            ensure!(
                bytes.len() < MAX_MESSAGE_BYTES,
                "the page made the browser send over {} MiB at once, so it was closed; open another page",
                MAX_MESSAGE_BYTES >> 20
            );
            return Err(ended);
        };
        // An event that quotes half a character of the page's is not JSON to us.
        let message: Value = serde_json::from_slice(bytes).unwrap_or_default();
        let params = &message["params"];
        let ours = params["frameId"] == self.tab;
        match message["method"].as_str().unwrap_or_default() {
            "Page.frameRequestedNavigation" if ours && params["disposition"] == "currentTab" => {
                self.loading = true
            }
            "Page.frameStartedLoading" if ours => self.loading = true,
            "Page.frameStoppedLoading" if ours => self.loading = false,
            "Page.javascriptDialogOpening" => {
                self.dialog = params["message"].as_str().map(|it| text::shorten(it, 200).into_owned());
                self.send("Page.handleJavaScriptDialog", json!({"accept": true})).await?;
            }
            "Inspector.targetCrashed" | "Target.detachedFromTarget" => self.crashed = true,
            _ => {}
        }
        ensure!(!self.crashed, "the page crashed, probably for being out of memory; use open again");
        Ok(message)
    }

    fn ended(&mut self) -> anyhow::Error {
        self.crashed = true;
        let mut log = vec![0; 64 << 10];
        let count = rustix::io::read(&self.stderr, &mut log).unwrap_or(0);
        let log = String::from_utf8_lossy(&log[..count]);
        let last = text::shorten(log.trim_end().lines().last().unwrap_or_default(), 300);
        anyhow!("the browser ended, perhaps for want of memory or processes; use open again. {last}")
    }
}
