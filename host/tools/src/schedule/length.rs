//! A length of time as a procedure's files give it, such as "10m" or "-1h 30m".

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use jiff::{SignedDuration, SpanRelativeTo};
use serde::{Deserialize, Serialize};

use super::when;

const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 366);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Length(pub SignedDuration);

impl Length {
    /// `key` is what the file calls it.
    pub fn positive(self, key: &str) -> Result<Self> {
        ensure!(self.0.is_positive(), "`{key}` must be longer than nothing, as in \"10m\"");
        Ok(self)
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_zero()
    }
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let span = when::length(&text.to_lowercase()).or_else(|| when::length(text));
        let length = span.and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
        let length = length.with_context(|| {
            format!(
                "\"{text:.40}\" is not a length of time; write one as \"30s\", \"10m\", \"1h 30m\" or \"2d\""
            )
        })?;
        ensure!(length.abs() <= LONGEST, "\"{text:.40}\" is too long; the most is 366 days");
        Ok(Self(length))
    }
}

impl TryFrom<String> for Length {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|error| format!("{error:#}"))
    }
}

impl From<Length> for String {
    fn from(length: Length) -> Self {
        length.to_string()
    }
}

/// Approvals cover this form, so it must not change.
impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:#}", if self.0.is_negative() { "-" } else { "" }, self.0.abs())
    }
}
