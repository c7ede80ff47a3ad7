//! How a value counts as a number, as text, as true or as a time, and how two compare.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::payload::as_text;

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Up to here, a float holds every whole number.
const EXACT: f64 = (1u64 << 53) as f64;

/// Text that holds a number is one, and `true` is 1.
fn as_number(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(on) => Some(f64::from(*on)),
        Value::String(text) => finite(text.trim()),
        _ => value.as_f64(),
    }
}

pub(super) fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|it: &f64| it.is_finite())
}

pub(super) fn number(value: &Value) -> Result<Value> {
    match value {
        Value::Number(_) => Ok(value.clone()),
        _ => {
            as_number(value).map(whole_if_it_is).with_context(|| format!("{} is not a number", shown(value)))
        }
    }
}

fn whole_if_it_is(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() <= EXACT { Value::from(number as i64) } else { number.into() }
}

/// Without the noise of binary fractions: 21.1 + 0.2 is 21.3, and 10 / 2 is 5.
pub(super) fn tidy(value: &Value) -> Value {
    let Some(number) = value.as_f64().filter(|_| value.is_f64()) else { return value.clone() };
    let rounded = if number.abs() < 1e4 { format!("{number:.10}") } else { format!("{number:.13e}") };
    whole_if_it_is(if number.fract() == 0.0 { number } else { finite(&rounded).unwrap_or(number) })
}

pub(super) fn text(value: &Value) -> String {
    match tidy(value) {
        // Never with an exponent.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => as_text(&other),
    }
}

/// A switch that says "OFF" must not count as true, so text has to be a word for yes or no.
pub(super) fn truth(value: &Value) -> Result<bool> {
    match (as_number(value), value.as_str().map(|it| it.trim().to_lowercase()).as_deref()) {
        (Some(number), _) => Ok(number != 0.0),
        (_, Some("true" | "on" | "yes")) => Ok(true),
        (_, Some("false" | "off" | "no")) => Ok(false),
        _ => bail!("{} is neither true nor false; compare it with something", shown(value)),
    }
}

/// Whether `or` stops at it, as in `$.name or "someone"`.
pub(super) fn is_something(value: &Value) -> bool {
    truth(value).unwrap_or_else(|_| !value.is_null() && value != "")
}

/// Seconds since midnight.
pub(super) fn clock(value: &Value) -> Result<Value> {
    let parts = value.as_str().and_then(|it| it.trim().split(':').map(|it| it.parse().ok()).collect());
    let parts: Vec<u32> = parts.unwrap_or_default();
    match parts[..] {
        [24, 0] => Ok(86_400.into()),
        [hour @ ..24, minute @ ..60] => Ok((hour * 3600 + minute * 60).into()),
        [hour @ ..24, minute @ ..60, second @ ..60] => Ok((hour * 3600 + minute * 60 + second).into()),
        _ => bail!(r#"{} is not a time of day; write one as "22:30""#, shown(value)),
    }
}

/// Its place in a week that starts on Monday. Systems differ on the days' numbers, so only names count.
pub(super) fn weekday(value: &Value) -> Result<Value> {
    let name = value.as_str().unwrap_or_default().trim().to_lowercase();
    let day = WEEKDAYS.iter().position(|it| name.len() >= 3 && it.starts_with(&name));
    day.map(Value::from).with_context(|| format!(r#"{} is not a weekday; write one as "Mon""#, shown(value)))
}

pub(super) fn date(value: &Value) -> Result<Value> {
    let date = value.as_str().and_then(|it| it.trim().parse::<jiff::civil::Date>().ok());
    let date =
        date.with_context(|| format!(r#"{} is not a date; write one as "2027-01-31""#, shown(value)))?;
    Ok(date.to_string().into())
}

/// Refuses a whole state or list where one reading is meant, which would just never be equal.
pub(super) fn single(value: &Value) -> Result<Value> {
    match value {
        Value::Object(_) | Value::Array(_) => bail!("{} is several values; name one of them", shown(value)),
        _ => Ok(value.clone()),
    }
}

pub(super) fn compare(left: &Value, sign: &str, right: &Value) -> Result<bool> {
    match as_number(right) {
        Some(right) => judge(left, sign, as_number(left).and_then(|it| it.partial_cmp(&right))),
        None => compare_text(left, sign, &as_text(right)),
    }
}

/// What is written in quotes stays text, even if it holds a number.
pub(super) fn compare_text(left: &Value, sign: &str, right: &str) -> Result<bool> {
    judge(left, sign, (left.is_string() || !ranks(sign)).then(|| as_text(left).as_str().cmp(right)))
}

fn judge(left: &Value, sign: &str, order: Option<Ordering>) -> Result<bool> {
    Ok(match (order, sign) {
        (_, "==") => order == Some(Ordering::Equal),
        (_, "!=") => order != Some(Ordering::Equal),
        (None, _) => bail!("{} can't be compared so", shown(left)),
        (Some(order), "<") => order.is_lt(),
        (Some(order), "<=") => order.is_le(),
        (Some(order), ">") => order.is_gt(),
        (Some(order), _) => order.is_ge(),
    })
}

/// Whether the sign asks which is greater.
pub(super) fn ranks(sign: &str) -> bool {
    sign.starts_with(['<', '>'])
}

pub(super) fn is_in(item: &Value, whole: &Value) -> Result<bool> {
    match whole {
        Value::Array(items) => Ok(items.iter().any(|it| compare(item, "==", it).unwrap_or(false))),
        Value::Object(fields) => Ok(fields.contains_key(&text(item))),
        Value::String(whole) => Ok(whole.contains(&text(item))),
        _ => bail!("`in` looks in a list, in keys or in text, and {} is none of them", shown(whole)),
    }
}

/// About the bytes that it takes.
pub(super) fn weight(value: &Value) -> usize {
    16 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(key, it)| key.len() + weight(it)).sum(),
        _ => 0,
    }
}

pub(super) fn shown(value: &Value) -> String {
    format!("{:.60}", value.to_string())
}
