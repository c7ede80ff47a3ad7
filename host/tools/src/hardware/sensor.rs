//! Sensors that the kernel shows as files: 1-Wire, hwmon and IIO.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};

use super::config::SensorConfig;
use super::fault::Fault;
use super::{Hub, Kind, Orders};
use crate::sop::Event;

const MAX_BYTES: usize = 4096;
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(10);

/// A reading that was asked for is no event, or a procedure that reads its own sensor would start itself for ever.
pub(super) async fn serve(name: String, config: SensorConfig, mut orders: Orders, hub: Hub) {
    let mut fault = Fault::new(&hub.jobs, Kind::Sensor, &name);
    let (every, mut due) = (Duration::from_secs(config.probe_seconds), Instant::now());
    loop {
        let order = tokio::select! {
            biased;
            () = sleep_until(due) => None,
            Some(order) = orders.recv() => Some(order),
        };
        let reading = read(&config).await;
        fault.set(reading.as_ref().err());
        if order.is_none() {
            due = Instant::now() + every;
        }
        match &reading {
            Ok(state) => {
                let reported = hub.devices.report(&name, state.clone(), Timestamp::now());
                if order.is_none()
                    && hub.procedures.listens()
                    && let Err(error) = hub.procedures.fire(&Event::Device(reported))
                {
                    tracing::error!("a reading of {name} started nothing: {error:#}");
                }
            }
            Err(error) => {
                hub.devices.set_unavailable(&name, &format!("{error:#}"));
                due = due.min(Instant::now() + RETRY);
            }
        }
        if let Some((_, reply)) = order {
            reply.send(reading).ok();
        }
    }
}

pub async fn read(config: &SensorConfig) -> Result<Value> {
    let owned = config.clone();
    // A 1-Wire conversion blocks for most of a second, and a long wire garbles one now and then.
    let tries = move || measure(&owned).or_else(|_| measure(&owned)).or_else(|_| measure(&owned));
    let late = || format!("{} gave no reading in {PATIENCE:?}; check its wiring", config.path.display());
    let value = timeout(PATIENCE, tokio::task::spawn_blocking(tries)).await.ok().with_context(late)???;
    let is_whole = value.fract() == 0.0 && value.abs() < 1e15;
    let mut reading = json!({"value": if is_whole { json!(value as i64) } else { json!(value) }});
    if let Some(unit) = &config.unit {
        reading["unit"] = json!(unit);
    }
    Ok(reading)
}

fn measure(config: &SensorConfig) -> Result<f64> {
    let path = locate(config)?;
    let (name, text) = (path.file_name().unwrap_or_default().to_string_lossy(), text(&path)?);
    let is_one_wire = name == "w1_slave" || name == "temperature" || text.contains("crc=");
    let raw = if is_one_wire { one_wire(&text) } else { number(&text) };
    let mut value = raw.with_context(|| path.display().to_string())?;
    if let Some(channel) = name.strip_suffix("_raw") {
        value += calibration(&path, channel, "offset")?.unwrap_or(0.0);
        value *= calibration(&path, channel, "scale")?.unwrap_or(1.0);
    }
    let is_channel = name.ends_with("_input") || name.ends_with("_raw");
    let is_climate = is_channel && (name.contains("temp") || name.contains("humidity"));
    let usual = if is_one_wire || is_climate || name == "temp" { 0.001 } else { 1.0 };
    // Twelve digits drop the error of binary fractions, so that 4100 × 0.001 equals 4.1.
    number(&format!("{:.11e}", value * config.scale.unwrap_or(usual) + config.offset))
}

/// Fills in the `*`.
fn locate(SensorConfig { path, device, .. }: &SensorConfig) -> Result<PathBuf> {
    let Some(wild) = path.ancestors().find(|it| it.ends_with("*")) else { return Ok(path.clone()) };
    let rest = path.strip_prefix(wild)?;
    let is_named = |folder: &PathBuf| {
        device.as_ref().is_none_or(|device| text(&folder.join("name")).is_ok_and(|it| it.trim() == device))
    };
    let folders = wild.parent().and_then(|it| fs::read_dir(it).ok()).into_iter().flatten().flatten();
    let mut found =
        folders.map(|it| it.path()).filter(is_named).map(|it| it.join(rest)).filter(|it| it.exists());
    let (path, named) =
        (path.display(), device.as_ref().map(|it| format!(" named {it}")).unwrap_or_default());
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => bail!("no device{named} has {path}; check its wiring and driver, `path` and `device`"),
        _ => bail!("several devices{named} have {path}; set `device`, or write the folder in place of `*`"),
    }
}

fn text(path: &Path) -> Result<String> {
    let (shown, mut bytes) = (path.display(), Vec::new());
    // Opening a pipe would never return.
    ensure!(path.is_file() || !path.exists(), "{shown} is not a file; correct `path`");
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("{shown} does not exist; check the wiring, the driver and `path`"),
        ErrorKind::PermissionDenied => {
            anyhow!("no right to read {shown}; join its group, or add a udev rule")
        }
        _ => anyhow!("cannot read {shown} ({error}); check the sensor's wiring"),
    })?;
    ensure!(
        bytes.len() <= MAX_BYTES,
        "{shown} is over {MAX_BYTES} bytes, so it is no sensor; correct `path`"
    );
    Ok(rockpool_ipc::text::decode(&bytes, None)
        .map_err(|why| anyhow!("{shown} is no sensor, as {why}; correct `path`"))?
        .into())
}

/// The text is never quoted: a mistyped path may lead to anything.
fn number(text: &str) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|it: &f64| it.is_finite());
    number.context("it does not hold one number, such as 4500 or -3.5; check the sensor and `path`")
}

/// Thousandths of a degree, from `w1_slave`'s two lines or `temperature`'s number.
fn one_wire(text: &str) -> Result<f64> {
    const GARBLED: &str = "the reading failed its CRC; check the wiring and the pull-up resistor";
    let text = text.trim();
    ensure!(!text.is_empty(), GARBLED);
    let value = match text.split_once("crc=") {
        Some((bytes, rest)) => {
            ensure!(rest.split_whitespace().nth(1).is_some_and(|it| it == "YES"), GARBLED);
            // A bus that is stuck low passes the CRC.
            ensure!(bytes.contains(|it: char| !"0: ".contains(it)), "it sent only zeros; check the wiring");
            number(rest.rsplit_once("t=").map_or("", |(_, value)| value))?
        }
        None => number(text)?,
    };
    ensure!(value != 85_000.0, "it gave its power-on value, 85 °C, and no reading; check its power supply");
    Ok(value)
}

/// IIO keeps these for a channel, as in `in_voltage0_scale`, or for all of a type, as in `in_voltage_scale`.
fn calibration(raw: &Path, channel: &str, what: &str) -> Result<Option<f64>> {
    let kind: Vec<_> = channel.split(|it: char| !it.is_ascii_alphabetic()).take(2).collect();
    let mut files =
        [channel, &kind.join("_")].map(|it| raw.with_file_name(format!("{it}_{what}"))).into_iter();
    let read = |file: PathBuf| number(&text(&file)?).with_context(|| file.display().to_string());
    files.find(|it| it.exists()).map(read).transpose()
}
