//! All that happened in a span of time and that a procedure would have met, in order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::Store;
use serde_json::Value;

use crate::devices::{Described, Devices};
use crate::sop::definition::{Definition, Names, Source, reads};
use crate::sop::explain::Calendar;
use crate::sop::explain::words::{listed, quoted, times};

/// Past this many, only the start of the span is tried.
const MAX_EVENTS: usize = 50_000;
const MAX_DEVICES: usize = 200;
/// In one sentence.
const NAMED_DEVICES: usize = 4;
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
/// So many reports that follow another within a minute show a device whose history gets thinned.
const HASTY_REPORTS: usize = 20;

pub(super) enum Happening {
    /// By the device's place in [`Timeline::devices`]. Null says that it became unavailable.
    Report(usize, Value),
    /// The time of a cron or sun trigger, by its place among the procedure's.
    Clock(usize),
    /// For a trigger whose condition may become true as time passes.
    Minute,
}

pub(super) struct Timeline {
    pub span: Range<Timestamp>,
    /// Each with the places of the triggers that listen to it.
    pub devices: Vec<(Described, Vec<usize>)>,
    /// Each device's first may lie before the span, and tells how things stood.
    pub events: Vec<(Timestamp, Happening)>,
    /// Where the events end, if there were too many.
    pub cut_at: Option<Timestamp>,
    /// Whether any trigger can be tried.
    pub has_triggers: bool,
    /// What the history lacks, in sentences.
    pub gaps: Vec<String>,
}

impl Timeline {
    pub fn read(
        store: &Store,
        calendar: &Calendar,
        devices: &Devices,
        it: &Definition,
        span: Range<Timestamp>,
    ) -> Result<Self> {
        let (events, gaps) = (Vec::new(), Vec::new());
        let mut this = Self { span, devices: Vec::new(), events, cut_at: None, has_triggers: false, gaps };
        let mut wanted: BTreeMap<String, (Described, Vec<usize>)> = BTreeMap::new();
        for (place, trigger) in it.triggers.iter().enumerate() {
            if let Some(schedule) = trigger.schedule(calendar.location) {
                let next = |at: &Timestamp| schedule.next_after(*at, &calendar.zone);
                let end = this.cut_at.unwrap_or(this.span.end);
                let due = std::iter::successors(next(&this.span.start), next).take_while(|at| *at < end);
                this.has_triggers = true;
                this.add(due.take(MAX_EVENTS + 1).map(|at| (at, Happening::Clock(place))));
                continue;
            }
            let reporters = reads::reporters(trigger, devices, &it.group);
            let source = quoted(trigger.source.to_string());
            this.gaps.extend(match &trigger.source {
                Source::Manual => None,
                _ if reporters.is_empty() => {
                    Some(format!("No history is kept for {source}, so it is not counted."))
                }
                Source::Mqtt { topic } if topic.contains(['+', '#']) => {
                    Some(format!("Of {source}, only the topics that are devices are counted."))
                }
                _ => None,
            });
            for device in reporters {
                wanted
                    .entry(device.described.name.clone())
                    .or_insert((device.described, Vec::new()))
                    .1
                    .push(place);
            }
        }
        for device in read_by(it).devices.iter().filter_map(|name| devices.get(&it.group, name).ok()) {
            wanted.entry(device.described.name.clone()).or_insert((device.described, Vec::new()));
        }
        if wanted.len() > MAX_DEVICES {
            this.gaps.push(format!("Only {MAX_DEVICES} of its {} devices are counted.", wanted.len()));
        }
        this.devices = wanted.into_values().take(MAX_DEVICES).collect();
        this.add_histories(store, calendar, devices, it)?;
        if it.triggers.iter().any(|it| it.latches() && reads::of_trigger(it).clock) {
            // From a little earlier, so that what already held as the span began does not fire then.
            let held = it.triggers.iter().filter_map(|it| it.hold).max().unwrap_or_default().0;
            let first = this.span.start - held.min(SignedDuration::from_hours(24)) - MINUTE;
            let (first, end) = (first.round(jiff::Unit::Minute)?, this.span.end);
            let minutes = std::iter::successors(Some(first), |at| at.checked_add(MINUTE).ok());
            this.add(minutes.take_while(|at| *at < end).map(|at| (at, Happening::Minute)));
        }
        this.events.sort_by_key(|it| it.0);
        Ok(this)
    }

    fn add_histories(
        &mut self,
        store: &Store,
        calendar: &Calendar,
        devices: &Devices,
        it: &Definition,
    ) -> Result<()> {
        let [mut missing, mut short, mut thinned, mut failed] = [const { Vec::new() }; 4];
        for place in 0..self.devices.len() {
            let (Described { name, max_age, .. }, triggers) = &self.devices[place];
            let history = devices.history(store, name, self.span.start, self.span.end)?;
            let name = quoted(name.as_str());
            let own_limit = triggers.iter().filter_map(|place| it.triggers[*place].max_age).min();
            let failures = failures(&history, own_limit.map(|it| it.0.unsigned_abs()).or(*max_age));
            failed.extend((failures > 0).then(|| format!("{name} {}", times(failures))));
            match history.first() {
                None => missing.push(name.clone()),
                Some((at, _)) if *at > self.span.start => {
                    short.push(format!("{name} since {}", calendar.near(*at)))
                }
                Some(_) => {}
            }
            if history.windows(2).filter(|it| it[0].0.duration_until(it[1].0) < MINUTE).count()
                >= HASTY_REPORTS
            {
                thinned.push(name);
            }
            self.has_triggers |= !triggers.is_empty() && !history.is_empty();
            self.add(history.into_iter().map(|(at, state)| (at, Happening::Report(place, state))));
        }
        let gaps = [
            few(failed).map(|it| format!("Unavailable, or silent past its max_age: {it}.")),
            few(missing).map(|it| format!("There is no history of {it} yet.")),
            few(short).map(|it| format!("The history is short: it has {it}.")),
            few(thinned).map(|it| {
                format!("Of reports as frequent as those of {it}, only switchings and peaks are kept, so counts may be off.")
            }),
        ];
        self.gaps.extend(gaps.into_iter().flatten());
        Ok(())
    }

    fn add(&mut self, events: impl Iterator<Item = (Timestamp, Happening)>) {
        let cut_at = self.cut_at;
        self.events.extend(events.filter(|(at, _)| cut_at.is_none_or(|end| *at < end)));
        if self.events.len() > MAX_EVENTS {
            self.events.sort_by_key(|it| it.0);
            self.cut_at = Some(self.events[MAX_EVENTS].0);
            self.events.truncate(MAX_EVENTS);
        }
    }
}

fn failures(history: &[(Timestamp, Value)], max_age: Option<Duration>) -> usize {
    let fails = |pair: &&[(Timestamp, Value)]| {
        let silence = pair[0].0.duration_until(pair[1].0).unsigned_abs();
        !pair[0].1.is_null() && (pair[1].1.is_null() || max_age.is_some_and(|limit| silence > limit))
    };
    history.windows(2).filter(fails).count()
}

fn read_by(it: &Definition) -> Names {
    let mut names = Names::default();
    it.triggers.iter().for_each(|trigger| names.add(&reads::of_trigger(trigger)));
    for step in &it.steps {
        names.add(&step.names().unwrap_or_default());
        names.devices.extend(step.call.as_ref().and_then(reads::sensor).map(String::from));
    }
    names
}

fn few(mut items: Vec<String>) -> Option<String> {
    if items.len() > NAMED_DEVICES {
        let more = items.split_off(NAMED_DEVICES - 1).len();
        items.push(format!("{more} more"));
    }
    (!items.is_empty()).then(|| listed(items, "and"))
}
