//! Sunrise and sunset. They are instants, so time zones and daylight saving have no part in them.

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::Location;
use serde::{Deserialize, Serialize};
use solar_positioning::time::JulianDate;
use solar_positioning::{Horizon, SolarEvents, SolarPositions};

use super::Recurring;

const DAY_SECONDS: i64 = 86_400;
/// 1970-01-01 as a Julian date.
const EPOCH: f64 = 2_440_587.5;
/// How far the Earth's turning lags behind atomic time, in seconds. A minute more moves a sunset by under a second.
const DELTA_T: f64 = 69.0;
/// Even at a pole the sun rises and sets within a year.
const SEARCHED_DAYS: i64 = 370;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Crossing {
    Sunrise,
    Sunset,
}

/// Each sunrise or sunset at a place, moved by `offset`. A polar day or night has none.
pub struct Sun {
    pub location: Location,
    pub crossing: Crossing,
    pub offset: SignedDuration,
}

pub fn located(location: Option<Location>) -> Result<Location> {
    location.context("the sun's times depend on the place; set `latitude` and `longitude` under [assistant] in config.toml")
}

/// From sunrise to sunset.
pub fn is_up(location: Location, at: Timestamp) -> bool {
    let position = JulianDate::new(julian(at.as_second()), DELTA_T)
        .and_then(|time| SolarPositions::new().at_from_julian(time, on_earth(location), 0.0, None));
    position.is_ok_and(|it| it.elevation_angle() > Horizon::SunriseSunset.elevation_angle())
}

impl Recurring for Sun {
    fn next_after(&self, after: Timestamp, _: &TimeZone) -> Option<Timestamp> {
        // Whole days are searched, so that one crossing comes out as the same second whenever it is asked for.
        let first = after.checked_sub(self.offset).ok()?.as_second().div_euclid(DAY_SECONDS) - 1;
        let crossings = (first..first + SEARCHED_DAYS).flat_map(|day| self.crossings_on(day));
        crossings.filter_map(|at| at.checked_add(self.offset).ok()).find(|at| *at > after)
    }
}

impl Sun {
    /// `day` counts from 1970 in UTC, and may hold two.
    fn crossings_on(&self, day: i64) -> impl Iterator<Item = Timestamp> {
        let (events, end) = (SolarEvents::new(), julian((day + 1) * DAY_SECONDS));
        let (location, crossing, horizon) = (on_earth(self.location), self.crossing, Horizon::SunriseSunset);
        let following = move |from: f64| match crossing {
            Crossing::Sunrise => events.next_rise_from_julian(from, end, location, DELTA_T, horizon).ok()?,
            Crossing::Sunset => events.next_set_from_julian(from, end, location, DELTA_T, horizon).ok()?,
        };
        let first = following(julian(day * DAY_SECONDS));
        std::iter::successors(first, move |last| following(last + 1.0 / 24.0)).filter_map(|date| {
            Timestamp::from_second(((date - EPOCH) * DAY_SECONDS as f64).round() as i64).ok()
        })
    }
}

fn julian(second: i64) -> f64 {
    EPOCH + second as f64 / DAY_SECONDS as f64
}

fn on_earth(Location { latitude, longitude }: Location) -> solar_positioning::Location {
    solar_positioning::Location { latitude, longitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(
        location: Location,
        crossing: Crossing,
        minutes: i64,
        from: &str,
    ) -> impl Iterator<Item = Timestamp> {
        let sun = Sun { location, crossing, offset: SignedDuration::from_mins(minutes) };
        std::iter::successors(from.parse().ok(), move |at| sun.next_after(*at, &TimeZone::UTC)).skip(1)
    }

    #[test]
    fn the_sun_sets_once_a_day_through_a_change_of_the_clocks() {
        let berlin = Location { latitude: 52.52, longitude: 13.405 };
        let zone = TimeZone::get("Europe/Berlin").unwrap();
        let sunsets: Vec<_> = times(berlin, Crossing::Sunset, 0, "2027-03-27T00:00Z").take(2).collect();
        let hours: Vec<_> = sunsets.iter().map(|it| it.to_zoned_datetime(zone.clone()).hour()).collect();
        assert_eq!(hours, [18, 19]);
        assert_eq!(sunsets[1].duration_since(sunsets[0]).as_mins(), 24 * 60 + 1);
        let minute = SignedDuration::from_mins(1);
        assert!(is_up(berlin, sunsets[0] - minute) && !is_up(berlin, sunsets[0] + minute));

        // An offset may reach into another day.
        let late = times(berlin, Crossing::Sunset, 600, "2027-03-28T00:00Z").next();
        assert_eq!(late, Some(sunsets[0] + minute * 600));
        let early = times(berlin, Crossing::Sunset, -15, &(sunsets[0] - minute).to_string()).next();
        assert_eq!(early, Some(sunsets[1] - minute * 15));
    }

    #[test]
    fn a_polar_day_has_no_sunset_and_a_polar_night_no_sunrise() {
        let tromso = Location { latitude: 69.65, longitude: 18.96 };
        let month =
            |crossing, from| times(tromso, crossing, 0, from).next().unwrap().strftime("%Y-%m").to_string();
        assert_eq!(month(Crossing::Sunset, "2027-06-01T00:00Z"), "2027-07");
        assert_eq!(month(Crossing::Sunrise, "2027-12-01T00:00Z"), "2028-01");
        assert!(is_up(tromso, "2027-06-21T23:00Z".parse().unwrap()));
        assert!(!is_up(tromso, "2027-12-21T11:00Z".parse().unwrap()));
    }
}
