//! A device's past states: which are worth keeping, and their stored form.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde_json::{Map, Value};

/// The first byte of packed samples. The rest is zlib, with a line for each: its time, a space and its JSON.
const FORMAT: u8 = 1;
/// A window with no more samples than this is kept whole.
pub(super) const FEW: usize = 16;
/// In one window.
pub(super) const MAX_STEPS: usize = 500;
const MAX_SAMPLE_BYTES: usize = 2048;
/// Whose peaks are kept.
const MAX_FIELDS: usize = 16;
/// These tell of the radio, and their peaks would crowd the history.
const NOISE: [&str; 5] = ["linkquality", "rssi", "last_seen", "elapsed", "uptime"];

/// As text, which takes a sixth of the memory. `null` says that the device became unavailable.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sample {
    /// In milliseconds.
    pub at: i64,
    json: Box<str>,
}

impl Sample {
    /// Of a large state, only the short fields are kept.
    pub fn new(at: i64, state: &Value) -> Self {
        let mut json = state.to_string();
        if json.len() > MAX_SAMPLE_BYTES {
            let (mut kept, mut room) = (Map::new(), MAX_SAMPLE_BYTES);
            for (key, value) in state.as_object().into_iter().flatten() {
                let size = key.len() + value.to_string().len() + 4;
                if size <= room.min(MAX_SAMPLE_BYTES / 8) {
                    room -= size;
                    kept.insert(key.clone(), value.clone());
                }
            }
            json = Value::Object(kept).to_string();
        }
        Self { at, json: json.into() }
    }

    pub fn state(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

/// Whether something was switched, as a door or a mode is, and not just measured anew.
pub(super) fn is_step(old: &Value, new: &Value) -> bool {
    // A time or a number in quotes.
    let is_figure = |text: &str| text.starts_with(|it: char| it.is_ascii_digit() || it == '-');
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => new.iter().any(|(key, new)| match old.get(key) {
            Some(old) => is_step(old, new),
            None => new.is_boolean() || new.as_str().is_some_and(|it| !is_figure(it)),
        }),
        (Value::Array(old), Value::Array(new)) => old.iter().zip(new).any(|(old, new)| is_step(old, new)),
        (Value::Number(old), Value::Number(new)) => {
            matches!((old.as_u64(), new.as_u64()), (Some(0), Some(1)) | (Some(1), Some(0)))
        }
        (Value::String(old), Value::String(new)) => old != new && !(is_figure(old) && is_figure(new)),
        _ => old != new,
    }
}

/// A number, also one in quotes.
pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok().filter(|it: &f64| it.is_finite()))
}

/// Calls `visit` with each value that is no object, and its path, such as `color.x`.
pub(super) fn fields<'a>(path: &str, state: &'a Value, visit: &mut impl FnMut(&str, &'a Value)) {
    let Value::Object(members) = state else { return visit(path, state) };
    for (key, value) in members {
        if path.is_empty() {
            fields(key, value, visit)
        } else {
            fields(&format!("{path}.{key}"), value, visit)
        }
    }
}

/// Keeps of one window the first and last sample, each step, and each number's lowest and highest.
/// Returns whether there were more steps than are kept.
pub(super) fn thin(window: &mut Vec<Sample>) -> bool {
    if window.len() <= FEW {
        return false;
    }
    let mut keep = vec![false; window.len()];
    let mut peaks: BTreeMap<String, [(f64, usize); 2]> = BTreeMap::new();
    let (mut before, mut steps) = (None, 0);
    for (index, sample) in window.iter().enumerate() {
        let state = sample.state();
        if before.as_ref().is_none_or(|before| is_step(before, &state)) {
            steps += 1;
            keep[index] = steps <= MAX_STEPS;
        }
        fields("", &state, &mut |path, value| {
            let Some(here) = number(value).map(|it| (it, index)) else { return };
            if let Some([low, high]) = peaks.get_mut(path) {
                *low = if here.0 < low.0 { here } else { *low };
                *high = if here.0 > high.0 { here } else { *high };
            } else if peaks.len() < MAX_FIELDS && !NOISE.contains(&path) {
                peaks.insert(path.into(), [here; 2]);
            }
        });
        before = Some(state);
    }
    peaks.values().flatten().map(|it| it.1).chain([window.len() - 1]).for_each(|index| keep[index] = true);
    let mut keep = keep.into_iter();
    window.retain(|_| keep.next() == Some(true));
    steps > MAX_STEPS
}

/// Thins each stretch of `millis` by itself.
pub(super) fn thin_by(samples: &[Sample], millis: i64) -> Vec<Sample> {
    let thinned = |window: &[Sample]| {
        let mut window = window.to_vec();
        thin(&mut window);
        window
    };
    samples.chunk_by(|a, b| a.at / millis == b.at / millis).flat_map(thinned).collect()
}

pub(super) fn pack(samples: &[Sample]) -> Result<Vec<u8>> {
    if samples.is_empty() {
        return Ok(Vec::new());
    }
    let text: String = samples.iter().map(|it| format!("{} {}\n", it.at, it.json)).collect();
    let mut packed = ZlibEncoder::new(vec![FORMAT], Compression::default());
    packed.write_all(text.as_bytes())?;
    Ok(packed.finish()?)
}

/// Damaged ones are lost, and take no others along.
pub(super) fn unpack(packed: &[u8]) -> Vec<Sample> {
    let Some((format, packed)) = packed.split_first() else { return Vec::new() };
    let read = || {
        ensure!(*format == FORMAT, "its format is {format}");
        let mut text = String::new();
        ZlibDecoder::new(packed).read_to_string(&mut text)?;
        let sample = |line: &str| {
            let (at, json) = line.split_once(' ').context("a line has no time")?;
            Ok(Sample { at: at.parse()?, json: json.into() })
        };
        text.lines().map(sample).collect::<Result<_>>()
    };
    read()
        .inspect_err(|error| tracing::error!("a piece of a device's history is damaged: {error:#}"))
        .unwrap_or_default()
}
