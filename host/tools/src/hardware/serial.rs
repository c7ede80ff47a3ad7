//! JSON lines over a serial port.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::fs::OFlags;
use rustix::termios::{QueueSelector, tcflush};
use serde_json::{Value, json};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::config::BoardConfig;
use crate::payload::as_text;

/// Of a longer line only the end is kept, since noise may run straight into a message.
const MAX_LINE: usize = 512;
/// Every command can be repeated safely, and noise may garble one.
const TRIES: u32 = 3;

pub struct Port {
    file: AsyncFd<File>,
    /// Keeps other programs out.
    _claim: Box<dyn Send + Sync>,
    path: String,
    timeout: Duration,
    last_id: u32,
    line: VecDeque<u8>,
    unread: VecDeque<Message>,
}

#[derive(Debug, PartialEq)]
pub enum Message {
    Answer { id: String, result: Answer },
    Event(Event),
}

/// A result, or the board's reason for having none.
pub type Answer = Result<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Ready,
    Level { pin: u64, high: bool },
}

impl Port {
    pub fn open(config: &BoardConfig) -> Result<Self> {
        ensure!(cfg!(feature = "hardware"), NO_SERIAL);
        let path = config.port.clone();
        // serialport lends its descriptor only to unsafe code, so the traffic has one of its own.
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
        let file = OpenOptions::new().read(true).write(true).custom_flags(flags).open(&path);
        let file = file.map_err(|error| unopened(&path, &error))?;
        ensure!(rustix::termios::isatty(&file), "{path} is not a serial port; correct `port`");
        let claim = claim(config)?;
        tcflush(&file, QueueSelector::IFlush)?;
        #[expect(
            deprecated,
            reason = "its successor is unsafe; a `File` keeps its descriptor, as both require"
        )]
        let file = AsyncFd::new(file)?;
        Ok(Self {
            file,
            _claim: claim,
            path,
            timeout: Duration::from_millis(config.timeout_ms),
            // An answer meant for an earlier connection must not fit.
            last_id: jiff::Timestamp::now().subsec_nanosecond().unsigned_abs(),
            line: VecDeque::new(),
            unread: VecDeque::new(),
        })
    }

    /// Fails if the board is lost. Events that come meanwhile go to `heard`.
    pub async fn ask(&mut self, command: &str, args: &Value, mut heard: impl FnMut(Event)) -> Result<Answer> {
        let timeout = self.timeout;
        for _ in 0..TRIES {
            self.last_id = self.last_id.wrapping_add(1);
            let asked = self.last_id.to_string();
            let exchange = async {
                self.send(&json!({"id": asked, "cmd": command, "args": args})).await?;
                loop {
                    match self.next().await? {
                        Message::Answer { id, result } if id == asked => return anyhow::Ok(result),
                        Message::Answer { .. } => {}
                        Message::Event(event) => heard(event),
                    }
                }
            };
            if let Ok(answer) = tokio::time::timeout(timeout, exchange).await {
                return answer;
            }
        }
        bail!("the board on {} does not answer; check its cable, its firmware and `baud`", self.path)
    }

    /// Cancel safe.
    pub async fn event(&mut self) -> Result<Event> {
        loop {
            if let Message::Event(event) = self.next().await? {
                return Ok(event);
            }
        }
    }

    async fn send(&self, request: &Value) -> Result<()> {
        let line = format!("{request}\n");
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            let written = self.file.async_io(Interest::WRITABLE, |mut file| file.write(rest)).await;
            rest = &rest[self.moved(written)?..];
        }
        Ok(())
    }

    async fn next(&mut self) -> Result<Message> {
        loop {
            if let Some(message) = self.unread.pop_front() {
                return Ok(message);
            }
            // A port that never falls silent must not keep the daemon's one thread.
            tokio::task::yield_now().await;
            let mut bytes = [0; 256];
            let read = self.file.async_io(Interest::READABLE, |mut file| file.read(&mut bytes)).await;
            for &byte in &bytes[..self.moved(read)?] {
                if byte == b'\n' {
                    self.unread.extend(parse(self.line.make_contiguous()));
                    self.line.clear();
                } else {
                    if self.line.len() == MAX_LINE {
                        self.line.pop_front();
                    }
                    self.line.push_back(byte);
                }
            }
        }
    }

    fn moved(&self, bytes: io::Result<usize>) -> Result<usize> {
        let moved = bytes.ok().filter(|count| *count > 0);
        moved.with_context(|| format!("the board on {} was unplugged; plug it in again", self.path))
    }
}

impl Drop for Port {
    /// Closing would wait for unsent bytes.
    fn drop(&mut self) {
        tcflush(self.file.get_ref(), QueueSelector::OFlush).ok();
    }
}

const NO_SERIAL: &str = "this build has no serial ports; build Rockpool with the Cargo feature `hardware`";

/// Locks the port, and sets it to raw bytes at the board's speed.
#[cfg(feature = "hardware")]
fn claim(BoardConfig { port, baud, .. }: &BoardConfig) -> Result<Box<dyn Send + Sync>> {
    match serialport::new(port, *baud).open_native() {
        Ok(claim) => Ok(Box::new(claim)),
        Err(error) if error.kind() == serialport::ErrorKind::NoDevice => {
            Err(unopened(port, &ErrorKind::ResourceBusy.into()))
        }
        Err(error) => bail!("cannot set {port} to {baud} baud ({error}); check `port` and `baud`"),
    }
}

#[cfg(not(feature = "hardware"))]
fn claim(_: &BoardConfig) -> Result<Box<dyn Send + Sync>> {
    bail!(NO_SERIAL)
}

pub fn unopened(path: &str, error: &io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NotFound => anyhow!("{path} does not exist; plug the board in, or correct `port`"),
        ErrorKind::ResourceBusy => anyhow!("another program holds {path}; close it"),
        ErrorKind::PermissionDenied => anyhow!(
            "no right to open {path}: join the dialout group (`sudo usermod -aG dialout $USER`; uucp on Arch) \
             and log in again"
        ),
        _ => anyhow!("cannot open {path} ({error}); check `port`"),
    }
}

/// The first message in a line, whatever noise is around it.
pub fn parse(line: &[u8]) -> Option<Message> {
    (0..line.len()).filter(|at| line[*at] == b'{').find_map(|at| {
        let object: Value = serde_json::Deserializer::from_slice(&line[at..]).into_iter().next()?.ok()?;
        Some(match object["event"].as_str() {
            Some("ready") => Message::Event(Event::Ready),
            Some("gpio") => Message::Event(Event::Level {
                pin: object["pin"].as_u64()?,
                high: object["value"].as_u64().filter(|it| *it < 2)? == 1,
            }),
            _ => {
                let result = match (object["ok"].as_bool(), &object["error"]) {
                    (Some(true), _) => Ok(as_text(&object["result"])),
                    (None, Value::Null) => return None,
                    (_, error) => Err(as_text(error)),
                };
                Message::Answer { id: as_text(object.get("id")?), result }
            }
        })
    })
}
