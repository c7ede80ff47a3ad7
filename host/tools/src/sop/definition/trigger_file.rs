//! A `[[triggers]]` table of SOP.toml.

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::{Condition, DeviceNames, Source, Trigger};
use crate::schedule::Length;
use crate::schedule::sun::Crossing;

const LONGEST_OFFSET: SignedDuration = SignedDuration::from_hours(12);

type Field = Option<Spanned<String>>;
/// Of any type, so that a bare number is told how to write a time.
type Time = Option<Spanned<toml::Value>>;
/// A key of a trigger that only ZeroClaw has.
type Foreign = Option<Spanned<IgnoredAny>>;

/// Every kind of trigger in one, so that each value keeps its line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    #[serde(rename = "type")]
    kind: Spanned<String>,
    expression: Field,
    event: Field,
    offset: Time,
    path: Field,
    topic: Field,
    board: Field,
    signal: Field,
    name: Option<Spanned<DeviceNames>>,
    condition: Field,
    #[serde(rename = "for")]
    hold: Time,
    edge: Option<Spanned<bool>>,
    after: Field,
    max_age: Time,
    events: Foreign,
    calendar_source: Foreign,
    calendar_ids: Foreign,
    channel: Foreign,
    alias: Foreign,
    routing_key: Foreign,
}

/// Takes values out of a [`Written`], so that what is left over can be refused.
struct Reader<'a> {
    kind: String,
    at: &'a mut usize,
}

/// Moves `at` to each value as it is read.
pub(super) fn read(mut written: Written, at: &mut usize) -> Result<Trigger> {
    *at = written.kind.span().start;
    let mut reader = Reader { kind: written.kind.get_ref().trim().to_lowercase(), at };
    let mut trigger = Trigger::from(reader.source(&mut written)?);
    if trigger.source.is_foreign() {
        return Ok(trigger);
    }
    trigger.condition = reader.condition(&mut written.condition)?;
    if !matches!(trigger.source, Source::Manual | Source::Cron { .. } | Source::Sun { .. }) {
        trigger.hold = reader.length(&mut written.hold, "for")?;
        trigger.edge = reader.take(&mut written.edge).unwrap_or_default();
        trigger.after = reader.condition(&mut written.after)?;
        ensure!(
            trigger.condition.is_some() || !trigger.latches(),
            "`for`, `edge` and `after` need a `condition`, as in \"$.contact == false\""
        );
    }
    if matches!(trigger.source, Source::Device { .. } | Source::Mqtt { .. }) {
        trigger.max_age = reader.length(&mut written.max_age, "max_age")?;
    }
    if let Some(stray) = written.left_over() {
        *reader.at = stray;
        bail!("a {} trigger has no use for this key; is a [[triggers]] line missing?", reader.kind);
    }
    Ok(trigger)
}

impl Written {
    fn left_over(&self) -> Option<usize> {
        fn start<T>(field: &Option<Spanned<T>>) -> Option<usize> {
            field.as_ref().map(|it| it.span().start)
        }
        let texts =
            [&self.expression, &self.event, &self.path, &self.topic, &self.board, &self.signal, &self.after];
        let times = [&self.offset, &self.hold, &self.max_age];
        let foreign = [
            &self.events,
            &self.calendar_source,
            &self.calendar_ids,
            &self.channel,
            &self.alias,
            &self.routing_key,
        ];
        let others = [start(&self.name), start(&self.edge)];
        [&texts.map(start)[..], &times.map(start), &foreign.map(start), &others]
            .concat()
            .into_iter()
            .flatten()
            .min()
    }
}

impl Reader<'_> {
    fn source(&mut self, written: &mut Written) -> Result<Source> {
        Ok(match self.kind.as_str() {
            "manual" => Source::Manual,
            "cron" => Source::cron(&self.needed(&mut written.expression, "expression")?)?,
            "sun" => self.sun(written)?,
            "webhook" => Source::webhook(&self.needed(&mut written.path, "path")?)?,
            "mqtt" => Source::mqtt(&self.needed(&mut written.topic, "topic")?)?,
            "peripheral" => Source::Peripheral {
                board: self.needed(&mut written.board, "board")?,
                signal: self.needed(&mut written.signal, "signal")?,
            },
            "device" => {
                let names = self.take(&mut written.name).unwrap_or(DeviceNames::Several(Vec::new()));
                Source::Device { name: names.checked()? }
            }
            "filesystem" => Source::Filesystem,
            "calendar" => Source::Calendar,
            "channel" => Source::Channel,
            "amqp" => Source::Amqp,
            kind => bail!(
                "{kind:?} is no type of trigger; use manual, cron, sun, device, webhook, mqtt or peripheral"
            ),
        })
    }

    fn sun(&mut self, written: &mut Written) -> Result<Source> {
        let event = match self.needed(&mut written.event, "event")?.to_lowercase().as_str() {
            "sunrise" => Crossing::Sunrise,
            "sunset" => Crossing::Sunset,
            other => bail!("{other:?} is no `event` of the sun; use sunrise or sunset"),
        };
        let offset = self.time(&mut written.offset)?.unwrap_or_default();
        ensure!(
            offset.0.abs() <= LONGEST_OFFSET && offset.0.subsec_nanos() == 0,
            "`offset` may be up to 12 hours either way, in whole seconds, as in \"-15m\""
        );
        Ok(Source::Sun { event, offset })
    }

    fn condition(&mut self, field: &mut Field) -> Result<Option<Condition>> {
        let condition = self.text(field).map(|it| it.parse::<Condition>()).transpose()?;
        ensure!(
            condition.iter().flat_map(Condition::steps).next().is_none(),
            "no step has run when a trigger fires; move this condition to a step's `if`"
        );
        Ok(condition)
    }

    fn length(&mut self, field: &mut Time, key: &str) -> Result<Option<Length>> {
        self.time(field)?.map(|it| it.positive(key)).transpose()
    }

    fn time(&mut self, field: &mut Time) -> Result<Option<Length>> {
        self.take(field)
            .map(|it| it.as_str().map_or_else(|| it.to_string(), String::from).parse())
            .transpose()
    }

    fn needed(&mut self, field: &mut Field, key: &str) -> Result<String> {
        self.text(field).with_context(|| format!("a {} trigger needs `{key}`", self.kind))
    }

    fn text(&mut self, field: &mut Field) -> Option<String> {
        self.take(field).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
    }

    fn take<T>(&mut self, field: &mut Option<Spanned<T>>) -> Option<T> {
        field.take().inspect(|it| *self.at = it.span().start).map(Spanned::into_inner)
    }
}
