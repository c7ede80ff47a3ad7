//! A serial board: the firmware's own core behind a pseudo-terminal.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::pty::{self, PtyMaster};
use rockpool_firmware_core::{Peripheral, Pins, Pull};
use rustix::termios::{self, OptionalActions};
use serde_json::Value;
use tempfile::TempDir;

use crate::eventually;

/// A board with pins 2 to 13, plugged in at [`Board::path`]. A level is `true` when high.
pub struct Board {
    state: Arc<Mutex<State>>,
    path: PathBuf,
    _folder: TempDir,
}

impl Default for Board {
    fn default() -> Self {
        Self::start()
    }
}

impl Board {
    /// A board with our firmware.
    pub fn start() -> Self {
        Self::new(false)
    }

    /// A board with ZeroClaw's commands only: no `gpio_watch`, no events, and lines that end in CRLF.
    pub fn zeroclaw() -> Self {
        Self::new(true)
    }

    fn new(zeroclaw: bool) -> Self {
        let state = Arc::new(Mutex::new(State {
            firmware: Peripheral::start(Wiring::default(), &mut String::new()).unwrap(),
            cable: None,
            zeroclaw,
            replies_lost: false,
            delay: Duration::ZERO,
            requests: Vec::new(),
        }));
        let running = Arc::downgrade(&state);
        std::thread::spawn(move || {
            while running.upgrade().map(|state| state.lock().unwrap().serve()).is_some() {
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        let folder = tempfile::tempdir().unwrap();
        let board = Self { state, path: folder.path().join("board"), _folder: folder };
        board.replug();
        board
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The port. Like a link in `/dev/serial/by-id`, it is the same after replugging.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn level(&self, pin: u8) -> bool {
        self.state().firmware.pins.is_high(pin)
    }

    #[track_caller]
    pub fn wait_for_level(&self, pin: u8, high: bool) {
        eventually(&format!("pin {pin} to be driven to {}", u8::from(high)), || {
            self.state().firmware.pins.outputs.get(&pin) == Some(&high)
        });
    }

    /// Every level that was ever written to the pin, oldest first.
    pub fn writes(&self, pin: u8) -> Vec<bool> {
        let state = self.state();
        state.firmware.pins.writes.iter().filter(|write| write.0 == pin).map(|write| write.1).collect()
    }

    /// Every JSON line that ever arrived.
    pub fn requests(&self) -> Vec<Value> {
        self.state().requests.clone()
    }

    /// Waits until the host has asked for the pin's changes since the last reset.
    #[track_caller]
    pub fn wait_for_watch(&self, pin: u8) {
        eventually(&format!("a watch on pin {pin}"), || self.state().firmware.pins.pulls.contains_key(&pin));
    }

    /// Holds an input at a level from outside. If it is watched, every change is sent as an event.
    pub fn drive(&self, pin: u8, high: bool) {
        let mut state = self.state();
        state.firmware.pins.outside.insert(pin, high);
        let mut events = String::new();
        state.firmware.report_changes(&mut events).unwrap();
        state.send(events.as_bytes());
    }

    /// Sends these bytes to the host as they are.
    pub fn noise(&self, bytes: impl AsRef<[u8]>) {
        self.state().send(bytes.as_ref());
    }

    /// The board acts on requests, but the host never learns that it did.
    pub fn set_replies_lost(&self, lost: bool) {
        self.state().replies_lost = lost;
    }

    /// What the board sends from now on arrives this late, in order.
    pub fn set_delay(&self, delay: Duration) {
        self.state().delay = delay;
    }

    /// The reset button: outputs and watches are forgotten, and the port stays open.
    pub fn reset(&self) {
        self.state().reset();
    }

    /// The port hangs up and its path goes. The board loses power.
    pub fn unplug(&self) {
        let mut state = self.state();
        if state.cable.take().is_some() {
            std::fs::remove_file(&self.path).unwrap();
        }
        state.reset();
    }

    /// Plugs the board in afresh, as a new device.
    pub fn replug(&self) {
        self.unplug();
        let mut state = self.state();
        state.cable = Some(Cable::at(&self.path));
        state.reset();
    }
}

struct State {
    firmware: Peripheral<Wiring>,
    cable: Option<Cable>,
    zeroclaw: bool,
    replies_lost: bool,
    delay: Duration,
    requests: Vec<Value>,
}

impl State {
    fn serve(&mut self) {
        while let Some(line) = self.cable.as_mut().and_then(Cable::read_line) {
            self.requests.extend(serde_json::from_slice::<Value>(&line));
            let reply = self.answer(line);
            if !self.replies_lost {
                self.send(reply.as_bytes());
            }
        }
        if let Some(cable) = &mut self.cable {
            cable.flush();
        }
    }

    fn answer(&mut self, mut line: Vec<u8>) -> String {
        if self.zeroclaw {
            // Those boards search the line for compact text.
            let text = String::from_utf8_lossy(&line);
            line = text.replace("gpio_watch", "unknown").replace("\"cmd\": \"", "\"cmd\":\"unknown").into();
        }
        let mut reply = String::new();
        for byte in line {
            self.firmware.receive(byte, &mut reply).unwrap();
        }
        if !self.zeroclaw {
            return reply;
        }
        if let Some((start, _)) = reply.split_once("unknown command") {
            reply = format!("{start}Unknown command\"}}\n");
        }
        reply.replace(r#"\"events\":true"#, r#"\"led_pin\":13"#).replace('\n', "\r\n")
    }

    fn send(&mut self, bytes: &[u8]) {
        if let Some(cable) = &mut self.cable {
            let due = Instant::now() + self.delay;
            cable.outgoing.push_back((due, bytes.to_vec()));
        }
    }

    fn reset(&mut self) {
        let Wiring { outside, writes, .. } = std::mem::take(&mut self.firmware.pins);
        let mut ready = String::new();
        self.firmware =
            Peripheral::start(Wiring { outside, writes, ..Wiring::default() }, &mut ready).unwrap();
        if !self.zeroclaw {
            self.send(ready.as_bytes());
        }
    }
}

#[derive(Default)]
struct Wiring {
    outputs: BTreeMap<u8, bool>,
    pulls: BTreeMap<u8, Option<Pull>>,
    outside: BTreeMap<u8, bool>,
    writes: Vec<(u8, bool)>,
}

impl Pins for Wiring {
    const NUMBERS: &[u8] = &[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13];

    fn listen(&mut self, pin: u8, pull: Option<Pull>) {
        self.outputs.remove(&pin);
        self.pulls.insert(pin, pull);
    }

    fn drive(&mut self, pin: u8, high: bool) {
        self.pulls.remove(&pin);
        self.outputs.insert(pin, high);
        self.writes.push((pin, high));
    }

    fn is_high(&self, pin: u8) -> bool {
        let driven = self.outputs.get(&pin).or(self.outside.get(&pin));
        driven.copied().unwrap_or(self.pulls.get(&pin) == Some(&Some(Pull::Up)))
    }
}

struct Cable {
    board_end: PtyMaster,
    /// Held open so that the terminal stays raw while no host has it.
    host_end: File,
    incoming: Vec<u8>,
    outgoing: VecDeque<(Instant, Vec<u8>)>,
}

impl Cable {
    fn at(link: &Path) -> Self {
        let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
        let board_end = pty::posix_openpt(flags).unwrap();
        pty::grantpt(&board_end).unwrap();
        pty::unlockpt(&board_end).unwrap();
        let device = pty::ptsname_r(&board_end).unwrap();
        let host_end = File::options().read(true).custom_flags(OFlag::O_NOCTTY.bits()).open(&device).unwrap();
        let mut settings = termios::tcgetattr(&host_end).unwrap();
        settings.make_raw();
        termios::tcsetattr(&host_end, OptionalActions::Now, &settings).unwrap();
        symlink(device, link).unwrap();
        Self { board_end, host_end, incoming: Vec::new(), outgoing: VecDeque::new() }
    }

    fn read_line(&mut self) -> Option<Vec<u8>> {
        // A real port forgets a killed host's exclusive claim. A pseudo-terminal keeps it.
        termios::ioctl_tiocnxcl(&self.host_end).unwrap();
        // This ends in `WouldBlock`, and keeps what it has read.
        self.board_end.read_to_end(&mut self.incoming).ok();
        let end = self.incoming.iter().position(|&byte| byte == b'\n')?;
        Some(self.incoming.drain(..=end).collect())
    }

    fn flush(&mut self) {
        while let Some((due, bytes)) = self.outgoing.front_mut()
            && *due <= Instant::now()
            && let Ok(written) = self.board_end.write(bytes)
        {
            bytes.drain(..written);
            if bytes.is_empty() {
                self.outgoing.pop_front();
            }
        }
    }
}
