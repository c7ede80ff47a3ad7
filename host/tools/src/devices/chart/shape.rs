//! From one field's readings to a line, steps or bars. Times are milliseconds since 1970.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::axes::{Per, Period, duration, number};

const MAX_LEVELS: usize = 8;
const MAX_BARS: usize = 200;
/// A meter that falls below this share of its count was reset. A smaller fall is a rounding error.
const RESET_BELOW: f64 = 0.9;
/// The words for off, each with its word for on.
const PAIRS: [(&str, &str); 6] = [
    ("off", "on"),
    ("false", "true"),
    ("0", "1"),
    ("closed", "open"),
    ("close", "open"),
    ("locked", "unlocked"),
];

/// A value, and how long it is known to have held.
pub struct Held<'a> {
    pub from: i64,
    pub to: i64,
    pub value: &'a Value,
}

pub enum Shape {
    /// Each stretch without a gap.
    Line(Vec<Vec<(i64, f64)>>),
    /// The lowest level comes first.
    Steps {
        levels: Vec<String>,
        stays: Vec<Stay>,
    },
    Bars {
        per: Per,
        bars: Vec<Bar>,
    },
}

pub struct Stay {
    pub from: i64,
    pub to: i64,
    pub level: usize,
}

pub struct Bar {
    pub from: i64,
    pub to: i64,
    pub amount: f64,
    /// Whether the readings cover all of its hour, day or month.
    pub is_whole: bool,
}

/// Some devices send their numbers as text.
pub fn as_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|it: &f64| it.abs() < 1e15)
}

impl Shape {
    pub fn line(readings: &[Held], period: &Period) -> Self {
        // A slope over longer than this would be a guess: the value held, and then it changed.
        let longest_slope = ((period.until - period.since) / 12).max(15 * 60_000);
        let mut lines: Vec<Vec<(i64, f64)>> = Vec::new();
        let mut end = None::<(i64, f64)>;
        for (reading, value) in readings.iter().filter_map(|it| Some((it, as_number(it.value)?))) {
            let from = reading.from.max(period.since);
            if reading.to < from || (reading.to == from && reading.from < from) {
                continue;
            }
            let goes_on = end.is_some_and(|(at, _)| at == from);
            if let Some(line) = lines.last_mut() {
                let is_long = line.last().is_some_and(|(at, _)| from - at > longest_slope);
                line.extend(end.filter(|_| !goes_on || is_long));
            }
            match lines.last_mut().filter(|_| goes_on) {
                Some(line) => line.push((from, value)),
                None => lines.push(vec![(from, value)]),
            }
            end = Some((reading.to, value));
        }
        if let Some(line) = lines.last_mut() {
            line.extend(end);
        }
        Self::Line(lines)
    }

    /// `is_contact` is for Zigbee's door sensors, whose `true` is a door that is shut.
    pub fn steps(readings: &[Held], period: &Period, is_contact: bool) -> Result<Self> {
        let word = |value: &Value| match as_number(value) {
            Some(value) => number(value),
            None if is_contact && value.is_boolean() => if value == true { "closed" } else { "open" }.into(),
            None => crate::payload::as_text(value).to_lowercase(),
        };
        let shown =
            Vec::from_iter(readings.iter().filter(|it| it.to > period.since || it.from >= period.since));
        let mut levels = Vec::new();
        for word in shown.iter().map(|it| word(it.value)) {
            if !levels.contains(&word) {
                ensure!(
                    levels.len() < MAX_LEVELS,
                    "it has over {MAX_LEVELS} different states; choose another field"
                );
                levels.push(word);
            }
        }
        match PAIRS.iter().find(|(off, on)| levels.iter().all(|it| it == off || it == on)) {
            Some((off, on)) => levels = vec![(*off).into(), (*on).into()],
            None => levels.sort_by_key(|it| !["off", "idle", "standby"].contains(&it.as_str())),
        }
        let mut stays: Vec<Stay> = Vec::new();
        for reading in shown {
            let word = word(reading.value);
            let level = levels.iter().position(|it| *it == word).unwrap_or_default();
            match stays.last_mut().filter(|it| it.level == level && it.to == reading.from) {
                Some(stay) => stay.to = reading.to,
                None => stays.push(Stay { from: reading.from.max(period.since), to: reading.to, level }),
            }
        }
        Ok(Self::Steps { levels, stays })
    }

    /// A meter counts on while nobody hears it, so what it gained in a gap is spread over that time.
    pub fn bars(readings: &[Held], period: &Period, per: Per) -> Result<Self> {
        let edges = period.edges(per, MAX_BARS + 2)?;
        ensure!(
            edges.len() <= MAX_BARS + 1,
            "that is over {MAX_BARS} bars; choose a longer `per` or a shorter time"
        );
        let counts: Vec<_> = readings.iter().filter_map(|it| Some((it, as_number(it.value)?))).collect();
        // Each with whether it is only a share of what was gained in a gap of several bars.
        let mut amounts = vec![(0.0, false); edges.len().saturating_sub(1)];
        for (from, to, gain) in gains(&counts) {
            let first = edges.partition_point(|it| *it <= from).saturating_sub(1);
            for ((amount, is_guess), edge) in
                amounts.iter_mut().zip(edges.windows(2)).skip(first).take_while(|it| it.1[0] < to)
            {
                let overlap = to.min(edge[1]).min(period.until) - from.max(edge[0]).max(period.since);
                *amount += gain * overlap.max(0) as f64 / (to - from) as f64;
                *is_guess |= gain > 0.0 && to - from > 2 * (edge[1] - edge[0]);
            }
        }
        let known = readings.first().zip(readings.last()).map(|(first, last)| (first.from, last.to));
        let (start, end) = known.map_or((0, 0), |(from, to)| (from.max(period.since), to.min(period.until)));
        let bar = |(edge, (amount, is_guess)): (&[i64], (f64, bool))| {
            let (from, to) = (edge[0].max(start), edge[1].min(end));
            let is_whole = [from, to] == edge && !is_guess;
            (from < to).then_some(Bar { from: edge[0], to: edge[1], amount, is_whole })
        };
        Ok(Self::Bars { per, bars: edges.windows(2).zip(amounts).filter_map(bar).collect() })
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Line(lines) => lines.is_empty(),
            Self::Steps { stays, .. } => stays.is_empty(),
            Self::Bars { bars, .. } => bars.is_empty(),
        }
    }

    /// The lowest and the highest value that is drawn against a scale.
    pub fn range(&self) -> Option<(f64, f64)> {
        match self {
            Self::Line(lines) => range(lines.iter().flatten().map(|it| it.1)),
            Self::Steps { .. } => None,
            Self::Bars { bars, .. } => range(bars.iter().map(|it| it.amount).chain([0.0])),
        }
    }

    /// Its figures in words.
    pub fn summary(&self, unit: &str) -> String {
        let amount = |value: f64| format!("{} {unit}", number(value)).trim_end().to_owned();
        let extremes = |(low, high)| format!("low {}, high {}", amount(low), amount(high));
        match self {
            _ if self.is_empty() => "no readings".into(),
            Self::Line(lines) => {
                let last = lines.iter().flatten().last().map(|it| format!("last {}", amount(it.1)));
                Vec::from_iter(self.range().map(extremes).into_iter().chain(last)).join(", ")
            }
            Self::Steps { levels, stays } => {
                let of = |(level, word): (usize, &String)| {
                    let time: i64 =
                        stays.iter().filter(|it| it.level == level).map(|it| it.to - it.from).sum();
                    format!("{word} for {}", duration(time))
                };
                Vec::from_iter(levels.iter().enumerate().rev().map(of)).join(", ")
            }
            Self::Bars { per, bars } => {
                let total = format!("total {}", amount(bars.iter().map(|it| it.amount).sum()));
                match range(bars.iter().filter(|it| it.is_whole).map(|it| it.amount)) {
                    Some(range) => format!("{total}; per {}: {}", per.word(), extremes(range)),
                    None => total,
                }
            }
        }
    }
}

fn range(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.map(|it| (it, it)).reduce(|all, it| (all.0.min(it.0), all.1.max(it.1)))
}

/// What a meter gained, from when to when. Each stretch is longer than nothing.
fn gains(counts: &[(&Held, f64)]) -> Vec<(i64, i64, f64)> {
    let mut gains = Vec::new();
    let Some((mut since, mut count)) = counts.first().map(|(it, count)| (it.to, *count)) else {
        return gains;
    };
    for (index, &(&Held { from: at, to, .. }, new)) in counts.iter().enumerate().skip(1) {
        // A plug that restarts may say 0 until it has read its own memory.
        let comes_back = || {
            let next = counts[index..].iter().take(10).find(|it| it.1 != 0.0);
            next.is_some_and(|next| next.1 >= count && next.1 * RESET_BELOW < count)
        };
        if new == 0.0 && count > 0.0 && comes_back() {
            continue;
        }
        let is_reset = new < count * RESET_BELOW;
        gains.push((since.min(at - 1), at, if is_reset { new.max(0.0) } else { (new - count).max(0.0) }));
        (since, count) = (to, if is_reset { new } else { count.max(new) });
    }
    gains
}
