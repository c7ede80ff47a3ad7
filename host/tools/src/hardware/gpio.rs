//! GPIO lines, through the kernel's character devices. A line keeps its level only while it is held.
//!
//! Every level here is logical: `true` is on, which is a low voltage on an active-low line.

use std::error::Error as _;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use gpio_cdev::{Chip, EventRequestFlags, LineEventHandle, LineHandle, LineRequestFlags};
use rustix::fs::OFlags;
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::config::Pull;

/// The holder's name, as `gpioinfo` shows it.
const CONSUMER: &str = "rockpool";
/// The chips behind the header of a Raspberry Pi 5, a Pi 4, and the earlier ones.
const HEADERS: [&str; 3] = ["pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835"];
/// `GPIOHANDLE_REQUEST_BIAS_*` of linux/gpio.h, which gpio-cdev does not name.
const PULL_UP: LineRequestFlags = LineRequestFlags::from_bits_retain(1 << 5);
const PULL_DOWN: LineRequestFlags = LineRequestFlags::from_bits_retain(1 << 6);

/// A line that exists. Finding it neither claims nor changes it.
pub struct Line(gpio_cdev::Line);

impl Line {
    /// `chip` is a label, a name such as `gpiochip0` or a path; `None` is a Raspberry Pi's header.
    /// `line` is a number or a name such as `GPIO17`.
    pub fn find(chip: Option<&str>, line: &str) -> Result<Self> {
        let mut chip = find_chip(chip)?;
        let found = match line.parse() {
            Ok(number) => chip.get_line(number).ok(),
            Err(_) => named(&chip, line)?,
        };
        found.map(Self).with_context(|| {
            let (label, last) = (chip.label(), chip.num_lines().saturating_sub(1));
            format!(
                "GPIO chip {label} has no line {line}: use a number from 0 to {last}, \
                 or a name that `gpioinfo` lists"
            )
        })
    }

    /// The program or driver that holds the line, if any does.
    pub fn holder(&self) -> Result<Option<String>> {
        let info = self.0.info().with_context(|| format!("cannot inspect {self}"))?;
        Ok(info.is_kernel().then(|| info.consumer().unwrap_or("the kernel").to_owned()))
    }

    /// Holds the line as an output, which is at `level` from the first moment.
    pub fn output(&self, level: bool, active_low: bool) -> Result<Held> {
        self.hold(flags(LineRequestFlags::OUTPUT, Pull::None, active_low), level)
    }

    /// Holds the line as an input. This works on chips that have no interrupts.
    pub fn input(&self, pull: Pull, active_low: bool) -> Result<Held> {
        self.hold(flags(LineRequestFlags::INPUT, pull, active_low), false)
    }

    /// Holds the line as an input that reports its edges. It needs a Tokio runtime.
    pub fn watch(&self, pull: Pull, active_low: bool) -> Result<Watched> {
        let flags = flags(LineRequestFlags::INPUT, pull, active_low);
        let events = self.0.events(flags, EventRequestFlags::BOTH_EDGES, CONSUMER);
        let events = events.map_err(|error| self.refusal(&error, "cannot report edges"))?;
        rustix::fs::fcntl_setfl(&events, OFlags::NONBLOCK)?;
        #[expect(
            deprecated,
            reason = "its successor is unsafe; the handle keeps its descriptor, as both require"
        )]
        let events = AsyncFd::with_interest(events, Interest::READABLE)?;
        Ok(Watched(events))
    }

    fn hold(&self, flags: LineRequestFlags, level: bool) -> Result<Held> {
        let handle = self.0.request(flags, level.into(), CONSUMER);
        handle.map(Held).map_err(|error| self.refusal(&error, "cannot be set up that way"))
    }

    fn refusal(&self, error: &gpio_cdev::Error, otherwise: &str) -> anyhow::Error {
        match self.holder() {
            Ok(Some(holder)) => {
                anyhow!("{self} is busy, held by {holder}: stop that program or driver, or use another line")
            }
            _ => anyhow!("{self} {otherwise} ({error}): use another line"),
        }
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {} of GPIO chip {}", self.0.offset(), self.0.chip().label())
    }
}

/// A line that is ours until this is dropped.
pub struct Held(LineHandle);

impl Held {
    pub fn read(&self) -> Result<bool> {
        Ok(self.0.get_value().map_err(|error| lost(self.0.line(), error))? != 0)
    }

    pub fn write(&self, level: bool) -> Result<()> {
        self.0.set_value(level.into()).map_err(|error| lost(self.0.line(), error))
    }
}

/// An input that is ours, and whose edges the kernel queues, until this is dropped.
pub struct Watched(AsyncFd<LineEventHandle>);

impl Watched {
    pub fn read(&self) -> Result<bool> {
        let events = self.0.get_ref();
        Ok(events.get_value().map_err(|error| lost(events.line(), error))? != 0)
    }

    /// Waits for the next edge, bounces included, and returns the level after it. Cancel safe.
    pub async fn edge(&self) -> Result<bool> {
        // `struct gpioevent_data`: a 64-bit time, then the kind, of which 1 is rising. An i386
        // kernel leaves out the padding at its end.
        let mut event = [0; 16];
        let read = self.0.async_io(Interest::READABLE, |events| events.file().read(&mut event));
        read.await.map_err(|error| lost(self.0.get_ref().line(), error))?;
        Ok(event[8..12] == 1_u32.to_ne_bytes())
    }
}

fn lost(line: &gpio_cdev::Line, error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{} failed ({error}): check that the chip is still attached", Line(line.clone()))
}

fn flags(mut flags: LineRequestFlags, pull: Pull, active_low: bool) -> LineRequestFlags {
    flags.set(LineRequestFlags::ACTIVE_LOW, active_low);
    flags.set(PULL_UP, pull == Pull::Up);
    flags.set(PULL_DOWN, pull == Pull::Down);
    flags
}

fn named(chip: &Chip, name: &str) -> Result<Option<gpio_cdev::Line>> {
    let is_it = |it: &str| it.eq_ignore_ascii_case(name);
    let mut lines = chip.lines().filter(|it| it.info().is_ok_and(|it| it.name().is_some_and(is_it)));
    let first = lines.next();
    let label = chip.label();
    ensure!(lines.next().is_none(), "GPIO chip {label} has several lines {name}: use its number");
    Ok(first)
}

fn find_chip(wanted: Option<&str>) -> Result<Chip> {
    if let Some(path) = wanted.map(Path::new).filter(|it| it.is_absolute() && it.exists()) {
        return open(path);
    }
    let (mut chips, mut closed) = (Vec::new(), None);
    for path in devices()? {
        match open(&path) {
            Ok(chip) => chips.push(chip),
            Err(error) => closed = closed.or(Some(error)),
        }
    }
    let all = listed(&chips);
    chips.retain(|chip| match wanted {
        Some(wanted) => chip.label().eq_ignore_ascii_case(wanted) || chip.name() == wanted,
        None => HEADERS.contains(&chip.label()),
    });
    ensure!(chips.len() < 2, "several GPIO chips fit: set `chip` to the path of one of {}", listed(&chips));
    match (chips.pop(), closed, wanted) {
        (Some(chip), ..) => Ok(chip),
        // The chip that did not open may be the one.
        (None, Some(error), _) => Err(error),
        _ if all.is_empty() => {
            bail!("this machine has no GPIO chip (/dev/gpiochip*): attach the hardware and load its driver")
        }
        (.., Some(wanted)) => bail!("there is no GPIO chip {wanted}: set `chip` to one of {all}"),
        (.., None) => bail!("there is no Raspberry Pi header here: set `chip` to one of {all}"),
    }
}

/// Leaves out links: Raspberry Pi OS keeps `gpiochip4` as a second name of `gpiochip0`.
fn devices() -> Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = (std::fs::read_dir("/dev").context("cannot list /dev")?.flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("gpiochip"))
        .map(|entry| entry.path())
        .filter(|path| !path.is_symlink())
        .collect();
    paths.sort();
    Ok(paths)
}

fn listed(chips: &[Chip]) -> String {
    let each = chips.iter().map(|chip| format!("{} ({})", chip.label(), chip.path().display()));
    each.collect::<Vec<_>>().join(", ")
}

fn open(path: &Path) -> Result<Chip> {
    Chip::new(path).map_err(|error| {
        let path = path.display();
        let cause = error.source().and_then(|it| it.downcast_ref::<io::Error>());
        match cause.and_then(Errno::from_io_error) {
            Some(Errno::ACCESS | Errno::PERM) => anyhow!(
                "no right to open {path}: join the gpio group (`sudo usermod -aG gpio $USER`) \
                 and log in again; the device must belong to that group"
            ),
            _ => anyhow!("cannot open {path} as a GPIO chip ({error}): `gpiodetect` lists the chips"),
        }
    })
}
