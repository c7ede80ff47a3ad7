//! Cron lines.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, ensure};
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;

const LONGEST: usize = 400;
const FIELDS: [&str; 6] = [
    "second (0-59)",
    "minute (0-59)",
    "hour (0-23)",
    "day of the month (1-31)",
    "month (1-12 or JAN-DEC)",
    "weekday (0-7 or SUN-SAT)",
];

/// Five fields, six with seconds first, or a name such as `@daily`. Both 0 and 7 are Sunday.
#[derive(Clone, Debug, PartialEq)]
pub struct Cron {
    text: String,
    parsed: Box<croner::Cron>,
}

impl Cron {
    /// In English.
    pub fn describe(&self) -> String {
        self.parsed.describe()
    }

    /// The first match that is strictly later. A time that the clocks skip falls just after the gap, and one that
    /// they repeat counts once. A line with `*` in its time of day follows elapsed time instead.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let after = Timestamp::from_second(after.as_second()).ok()?.to_zoned_datetime(zone.clone());
        Some(self.parsed.find_next_occurrence(&after, false).ok()?.timestamp())
    }
}

fn parse(text: &str) -> Result<croner::Cron, croner::errors::CronError> {
    CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text)
}

/// The first field that is wrong even with `*` in all the others.
fn blame(fields: &[&str]) -> Option<String> {
    fields.iter().enumerate().find_map(|(index, field)| {
        let place = index + FIELDS.len().checked_sub(fields.len())?;
        let mut alone = ["*"; 6];
        alone[place] = field;
        parse(&alone.join(" ")).is_err().then(|| format!("{field:?} is not a valid {}", FIELDS[place]))
    })
}

impl FromStr for Cron {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        ensure!(line.len() <= LONGEST, "a cron line can have at most {LONGEST} characters");
        let fields: Vec<_> = line.split_whitespace().collect();
        let text = fields.join(" ");
        let named = fields.len() == 1 && text.starts_with('@');
        ensure!(
            named || matches!(fields.len(), 5 | 6),
            "the cron line {text:?} needs 5 fields, not {}: minute, hour, day, month and weekday, as in \
             \"0 7 * * 1-5\"",
            fields.len()
        );
        let parsed = parse(&text).map_err(|error| {
            let cause = match named {
                true => "the names are @hourly, @daily, @weekly, @monthly and @yearly".into(),
                false => blame(&fields).unwrap_or_else(|| error.to_string()),
            };
            anyhow!("in the cron line {text:?}, {cause}")
        })?;
        let cron = Self { text, parsed: Box::new(parsed) };
        ensure!(
            cron.next_after(Timestamp::UNIX_EPOCH, &TimeZone::UTC).is_some(),
            "the cron line {:?} names a date that never comes; check its day and month",
            cron.text
        );
        Ok(cron)
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_match_real_dates_across_daylight_saving() {
        let berlin = TimeZone::get("Europe/Berlin").unwrap();
        for (line, after, expected) in [
            ("30 2 * * *", "2027-03-27T12:00Z", "Sun 28 03:00+02, Mon 29 02:30+02"),
            ("30 2,14 * * *", "2027-10-30T20:00Z", "Sun 31 02:30+02, Sun 31 14:30+01"),
            ("30 2 * * *", "2027-10-30T12:00Z", "Sun 31 02:30+02, Mon 01 02:30+01"),
            ("30 2 * * *", "2027-10-31T01:10Z", "Mon 01 02:30+01"),
            ("30 * * * *", "2027-10-31T00:00Z", "Sun 31 02:30+02, Sun 31 02:30+01, Sun 31 03:30+01"),
            ("0 8 * * *", "2027-03-27T06:59:59.9Z", "Sat 27 08:00+01, Sun 28 08:00+02"),
            ("0 9 * * 1-5", "2027-01-07T12:00Z", "Fri 08 09:00+01, Mon 11 09:00+01"),
            ("0 9 * * 5-7", "2027-01-08T12:00Z", "Sat 09 09:00+01, Sun 10 09:00+01, Fri 15 09:00+01"),
            ("0 9 * * 0", "2027-01-04T12:00Z", "Sun 10 09:00+01"),
            ("0 9 * * 7", "2027-01-04T12:00Z", "Sun 10 09:00+01"),
            (" 0 0/30 9 * * mon\r\n", "2027-01-04T08:00Z", "Mon 04 09:30+01, Mon 11 09:00+01"),
            ("@daily", "2027-01-04T12:00Z", "Tue 05 00:00+01"),
        ] {
            let (cron, mut at) = (line.parse::<Cron>().unwrap(), after.parse().unwrap());
            for expected in expected.split(", ") {
                at = cron.next_after(at, &berlin).unwrap();
                let shown = at.to_zoned_datetime(berlin.clone()).strftime("%a %d %H:%M%:::z").to_string();
                assert_eq!((shown.as_str(), at.subsec_nanosecond()), (expected, 0), "{line}");
            }
        }
    }

    #[test]
    fn a_bad_line_is_refused_by_its_field() {
        for (line, expected) in [
            ("", "needs 5 fields, not 0"),
            ("0 7 * *", "needs 5 fields, not 4"),
            ("0 25 * * *", "\"25\" is not a valid hour"),
            ("*/0 * * * *", "\"*/0\" is not a valid minute"),
            ("61 0 7 * * *", "\"61\" is not a valid second"),
            ("0 7 * * möndag", "not a valid weekday"),
            ("0 7 30 2 *", "never comes"),
            ("@reboot", "@hourly"),
        ] {
            let error = line.parse::<Cron>().unwrap_err().to_string();
            assert!(error.contains(expected), "{line}: {error}");
        }
    }
}
