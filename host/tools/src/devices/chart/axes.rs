//! Where the marks on an axis go, and what they say.

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, Unit, ZonedDateTime};
use serde::Deserialize;

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;
/// As many labels as fit across a phone.
const MAX_TIME_MARKS: i64 = 8;

/// The stretch of time that a chart shows, in milliseconds since 1970.
#[derive(Clone)]
pub struct Period {
    pub since: i64,
    pub until: i64,
    pub zone: TimeZone,
}

/// What one bar stands for.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Per {
    Hour,
    Day,
    Month,
}

impl Per {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
        }
    }

    fn unit(self) -> Unit {
        match self {
            Self::Hour => Unit::Hour,
            Self::Day => Unit::Day,
            Self::Month => Unit::Month,
        }
    }
}

impl Period {
    pub fn usual_bar(&self) -> Per {
        match (self.until - self.since) / DAY_MS {
            0..=2 => Per::Hour,
            3..=92 => Per::Day,
            _ => Per::Month,
        }
    }

    /// The starts of the local hours, days or months that it touches, and the end of the last. At most `limit`.
    pub fn edges(&self, per: Per, limit: usize) -> Result<Vec<i64>> {
        let starts = self.starts(per.unit(), limit)?;
        Ok(starts.iter().map(|it| it.timestamp().as_millisecond()).collect())
    }

    /// Each mark's time and label. With `bars` of a day or a month, a label stands under its bar's middle.
    pub fn marks(&self, bars: Option<Per>) -> Result<Vec<(i64, String)>> {
        let length = self.until - self.since;
        let every = |unit: i64, choices: &[i64]| {
            choices.iter().copied().find(|it| length < it * unit * MAX_TIME_MARKS).map(|it| it as usize)
        };
        let by_clock = bars.is_none_or(|it| it == Per::Hour);
        let (unit, step) = match (every(60_000, &[1, 5, 10, 15, 30]), every(HOUR_MS, &[1, 2, 3, 4, 6, 12])) {
            (Some(step), _) if by_clock => (Unit::Minute, step),
            (_, Some(step)) if by_clock => (Unit::Hour, step),
            _ => match every(DAY_MS, &[1, 2, 3, 5, 7, 14]).filter(|_| bars != Some(Per::Month)) {
                Some(step) => (Unit::Day, step),
                None => (Unit::Month, (length / (30 * DAY_MS * MAX_TIME_MARKS) + 1) as usize),
            },
        };
        let starts = self.starts(unit, usize::MAX)?;
        let mut marks = Vec::new();
        for (index, pair) in starts.windows(2).enumerate() {
            let (start, [from, to]) = (&pair[0], [0, 1].map(|it| pair[it].timestamp().as_millisecond()));
            let (count, format) = match unit {
                Unit::Minute => (start.minute() as usize, "%H:%M"),
                Unit::Hour => (start.hour() as usize, if start.hour() == 0 { "%a %-d" } else { "%H:%M" }),
                Unit::Day => (index, if step == 1 { "%a %-d" } else { "%-d %b" }),
                _ => (index, "%b"),
            };
            let at = match bars {
                Some(per) if !by_clock && per.unit() == unit => {
                    from.max(self.since).midpoint(to.min(self.until))
                }
                _ => from,
            };
            if count % step == 0 && at >= self.since {
                marks.push((at, start.strftime(format).to_string()));
            }
        }
        Ok(marks)
    }

    pub fn in_words(&self) -> Result<String> {
        let (since, until) = (self.local(self.since)?, self.local(self.until)?);
        let format = if self.until - self.since > 60 * DAY_MS { "%-d %b %Y" } else { "%a %-d %b %H:%M" };
        let end = if since.date() == until.date() { "%H:%M" } else { format };
        Ok(format!("{} – {}", since.strftime(format), until.strftime(end)))
    }

    fn local(&self, at: i64) -> Result<ZonedDateTime> {
        Ok(Timestamp::from_millisecond(at)?.to_zoned_datetime(self.zone.clone()))
    }

    fn starts(&self, unit: Unit, limit: usize) -> Result<Vec<ZonedDateTime>> {
        let since = self.local(self.since)?;
        let cut = jiff::ZonedDateTimeRound::new().smallest(unit).mode(jiff::RoundMode::Trunc);
        let mut at = match unit {
            Unit::Month => since.first_of_month()?.start_of_day()?,
            Unit::Day => since.start_of_day()?,
            _ => since.round(cut)?,
        };
        let mut starts = vec![at.clone()];
        while at.timestamp().as_millisecond() < self.until && starts.len() < limit {
            at = match unit {
                Unit::Month => at.checked_add(1.month())?.start_of_day()?,
                Unit::Day => at.tomorrow()?.start_of_day()?,
                Unit::Hour => at.checked_add(1.hour())?,
                _ => at.checked_add(1.minute())?,
            };
            starts.push(at.clone());
        }
        Ok(starts)
    }
}

/// Round numbers, evenly apart, from at most `low` to at least `high`. There are two or more.
pub fn value_marks(low: f64, high: f64) -> Vec<f64> {
    // A flat line gets room around it, as does one whose wiggle is below what a number can show.
    let margin = if high - low > high.abs() * 1e-6 + 1e-9 { 0.0 } else { (high.abs() * 0.05).max(1.0) };
    let (low, high) = (if low == 0.0 { low } else { low - margin }, high + margin);
    let rough = (high - low) / 5.0;
    let power = 10_f64.powf(rough.log10().floor());
    let step = power * [1.0, 2.0, 5.0].into_iter().find(|it| it * power >= rough).unwrap_or(10.0);
    let (first, last) = ((low / step + 1e-9).floor() as i64, (high / step - 1e-9).ceil() as i64);
    (first..=last.max(first + 1)).map(|it| it as f64 * step).collect()
}

/// With as many decimals as a mark `step` away from the next needs.
pub fn mark_label(value: f64, step: f64) -> String {
    format!("{value:.*}", (-step.log10() - 1e-6).ceil().max(0.0) as usize)
}

/// To three or four digits, with no zeros at the end.
pub fn number(value: f64) -> String {
    let decimals = match value.abs() {
        1000.0.. => return format!("{value:.0}"),
        10.0.. => 1,
        0.1.. => 2,
        _ => 4,
    };
    match format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.') {
        "-0" => "0".into(),
        text => text.into(),
    }
}

pub fn duration(milliseconds: i64) -> String {
    let seconds = (milliseconds + 500) / 1000;
    let minutes = (seconds + 30) / 60;
    match (seconds, minutes / 60, minutes % 60) {
        (..60, ..) => format!("{seconds} s"),
        (_, 0, minutes) => format!("{minutes} min"),
        (_, hours, 0) | (_, hours @ 100.., _) => format!("{hours} h"),
        (_, hours, minutes) => format!("{hours} h {minutes} min"),
    }
}
