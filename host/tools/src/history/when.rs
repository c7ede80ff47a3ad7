//! Times in the past, as people and models write them.

use std::ops::Range;

use anyhow::{Context, Result};
use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Span, Timestamp, ToSpan, ZonedDateTime};

use crate::dates;

const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
/// The hours at which each begins and ends.
const PARTS_OF_DAY: [(&str, i64, i64); 5] =
    [("morning", 0, 12), ("afternoon", 12, 18), ("evening", 17, 24), ("tonight", 17, 24), ("night", 17, 30)];

/// All that `text` covers: a whole day for "yesterday", a minute for "17:00", a moment for "2h".
pub(crate) fn period(text: &str, now: &ZonedDateTime) -> Result<Range<Timestamp>> {
    if let Ok(exact) = text.parse::<ZonedDateTime>().map(|it| it.timestamp()).or_else(|_| text.parse()) {
        return lasting(exact, 1);
    }
    let lower = text.to_lowercase().replace(',', " ");
    let words =
        lower.split_whitespace().filter(|it| !["at", "on", "in", "the", "of", "since", "until"].contains(it));
    // The T of 2027-03-05T17:00.
    let is_day = |it: &(&str, &str)| it.0.parse::<Date>().is_ok();
    let words: Vec<_> = words
        .flat_map(|it| <[_; 2]>::from(it.split_once('t').filter(is_day).unwrap_or((it, ""))))
        .filter(|it| !it.is_empty())
        .collect();
    if words == ["now"] {
        return lasting(now.timestamp(), 1);
    }
    if let Some(length) = ago(&words) {
        return lasting(now.checked_sub(length.abs())?.timestamp(), 0);
    }
    let part = PARTS_OF_DAY.iter().find(|it| words.last() == Some(&it.0));
    let clock = [2, 1].into_iter().find_map(|count| {
        let (day, time) = words.split_at_checked(words.len().checked_sub(count)?)?;
        // The first of two words is the time's only before "am" or "pm".
        (count == 1 || matches!(time, [_, "am" | "pm"])).then_some((day, clock(&time.concat())?))
    });
    let at = |day: Date, time: Time| now.time_zone().to_timestamp(day.to_datetime(time));
    let first_day =
        |words: &[&str]| -> Result<Date> { Ok(now.time_zone().to_datetime(days(words, now)?.start).date()) };
    let found = match (part, clock) {
        (Some((_, from, to)), _) => {
            let day = match words.split_last().map_or(&[][..], |(_, day)| day) {
                [] | ["this"] => now.date(),
                ["last"] => now.date().yesterday()?,
                day => first_day(day)?,
            };
            let hour =
                |hour: &i64| now.time_zone().to_timestamp(day.at(0, 0, 0, 0).checked_add(hour.hours())?);
            Ok(hour(from)?..hour(to)?)
        }
        (None, Some(([], (time, seconds)))) => {
            lasting(at(if time > now.time() { now.date().yesterday()? } else { now.date() }, time)?, seconds)
        }
        (None, Some((day, (time, seconds)))) => lasting(at(first_day(day)?, time)?, seconds),
        (None, None) => days(&words, now),
    };
    found.context("write a time like \"2h\", \"yesterday 17:00\" or \"2027-03-05\"")
}

fn lasting(start: Timestamp, seconds: i64) -> Result<Range<Timestamp>> {
    Ok(start..start.checked_add(SignedDuration::from_secs(seconds))?)
}

/// "2h", "3 days ago", "an hour ago", "last 10 minutes", "past week".
fn ago(words: &[&str]) -> Option<Span> {
    let words = match words {
        ["past", unit] | ["last", unit @ ("hour" | "day")] => &["1", *unit],
        ["last" | "past", rest @ ..] | [rest @ .., "ago"] | rest => rest,
    };
    let numbers = "one two three four five six seven eight nine ten";
    let counted = words.iter().map(|word| match (*word, numbers.split(' ').position(|it| it == *word)) {
        ("a" | "an", _) => "1".into(),
        (_, Some(index)) => (index + 1).to_string(),
        (word, None) => word.to_owned(),
    });
    // With a colon it is a time of day, though it could be read as a length.
    Some(Vec::from_iter(counted).join(" ")).filter(|it| !it.contains(':'))?.parse().ok()
}

/// With the seconds that it covers.
fn clock(text: &str) -> Option<(Time, i64)> {
    let text = match text {
        "noon" | "midday" => "12:00",
        "midnight" => "0:00",
        other => other,
    };
    let formats = [("%I:%M%p", 60), ("%I%p", 60), ("%H:%M", 60), ("%H:%M:%S%.f", 1)];
    formats.into_iter().find_map(|(format, seconds)| Some((Time::strptime(format, text).ok()?, seconds)))
}

/// Whole days. A weekday, or a date with no year, is the latest that has begun.
fn days(words: &[&str], now: &ZonedDateTime) -> Result<Range<Timestamp>> {
    let weekday = |word: &str| WEEKDAYS.split(' ').position(|it| word.len() >= 3 && it.starts_with(word));
    let today = now.date();
    let into_week = i64::from(today.weekday().to_monday_zero_offset());
    let (is_last, rest) = match words {
        [first @ ("this" | "last"), rest @ ..] => (*first == "last", rest),
        _ => (false, words),
    };
    let back = |first: Date, length: Span| {
        Ok::<_, jiff::Error>((if is_last { first.checked_sub(length)? } else { first }, length))
    };
    let (first, length) = match (rest, rest.first().and_then(|it| weekday(it))) {
        (["week"], _) => back(today.checked_sub(into_week.days())?, 7.days())?,
        (["weekend"], _) => (
            today.checked_sub(((into_week + 2) % 7 + if is_last && into_week > 4 { 7 } else { 0 }).days())?,
            2.days(),
        ),
        (["month"], _) => back(today.first_of_month(), 1.month())?,
        (["year"], _) => back(today.first_of_year(), 1.year())?,
        ([_], Some(day)) => {
            let passed = (into_week - i64::try_from(day)?).rem_euclid(7);
            (today.checked_sub(if is_last && passed == 0 { 7 } else { passed }.days())?, 1.day())
        }
        (_, day) => {
            let date = rest.get(usize::from(day.is_some())..).unwrap_or_default().join(" ");
            let in_year = |year| dates::span(&format!("{date} {year}"), now).ok();
            let is_named = date.contains(char::is_alphabetic);
            let latest = [today.year(), today.year() - 1]
                .into_iter()
                .filter(|_| is_named)
                .filter_map(in_year)
                .find(|it| it.start <= now.timestamp());
            return latest.map_or_else(|| dates::span(&date, now), Ok);
        }
    };
    let start = |day: Date| now.time_zone().to_timestamp(day.at(0, 0, 0, 0));
    Ok(start(first)?..start(first.checked_add(length)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_backwards_from_now_in_the_zone() {
        // A Friday.
        let now: ZonedDateTime = "2027-03-05T09:00[Asia/Ho_Chi_Minh]".parse().unwrap();
        let shown = |it: Timestamp| now.time_zone().to_datetime(it).strftime("%y-%m-%d %H:%M").to_string();
        for (texts, start, end) in [
            (
                "2h|2 hours ago|-2h|the last 2 hours|two hours ago|120m|PT2H|2027-03-05T00:00:00Z",
                "27-03-05 07:00",
                "27-03-05 07:00",
            ),
            ("an hour ago|last hour", "27-03-05 08:00", "27-03-05 08:00"),
            (
                "Yesterday|thursday|last Thu|4 March|March 4th|2027-03-04|Thu 2027-03-04",
                "27-03-04 00:00",
                "27-03-05 00:00",
            ),
            (
                "17:00|5pm|yesterday at 5 PM|Thursday 17:00|2027-03-04T17:00|Thu 2027-03-04 17:00",
                "27-03-04 17:00",
                "27-03-04 17:01",
            ),
            ("8:30|today 8:30am", "27-03-05 08:30", "27-03-05 08:31"),
            ("this morning", "27-03-05 00:00", "27-03-05 12:00"),
            ("last night", "27-03-04 17:00", "27-03-05 06:00"),
            ("last friday", "27-02-26 00:00", "27-02-27 00:00"),
            ("last week", "27-02-22 00:00", "27-03-01 00:00"),
            ("the weekend|last weekend", "27-02-27 00:00", "27-03-01 00:00"),
            ("May|may 2026", "26-05-01 00:00", "26-06-01 00:00"),
        ] {
            for text in texts.split('|') {
                let period = period(text, &now).expect(text);
                assert_eq!([period.start, period.end].map(shown), [start, end], "{text}");
            }
        }
        for text in ["15", "03/04/2026", "3/4", "25:00", "a while ago", "last", "99999999d"] {
            assert!(period(text, &now).is_err(), "{text}");
        }
    }
}
