//! Putting a timeline to a procedure's triggers.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::Settings;
use serde_json::{Value, json};

use super::Firing;
use super::timeline::{Happening, Timeline};
use super::walk::Walker;
use crate::devices::{Devices, fold};
use crate::sop::definition::{Admission, Condition, Definition, Source, Trigger, reads};
use crate::sop::runs::cause;
use crate::sop::triggers::latch::Latch;
use crate::sop::world::{Scope, World};

const KEPT_FIRINGS: usize = 100;
/// How many triggers and steps are tried in all.
const MAX_WORK: usize = 250_000;

/// A device's place in the timeline. The clock has none.
type Origin = Option<usize>;

pub(super) struct Replay<'a> {
    timeline: &'a Timeline,
    it: &'a Definition,
    world: World,
    /// By device and trigger, each with the last report that it heard.
    latches: BTreeMap<(usize, usize), (Latch, &'a Value)>,
    /// Their holds wait until they are back.
    unavailable: BTreeSet<usize>,
    /// The time of the last event.
    now: Timestamp,
    /// When each source's last run would have ended.
    ended: BTreeMap<Origin, Timestamp>,
    pub walker: Walker<'a>,
    pub fired: usize,
    pub latest: VecDeque<Firing>,
    pub passed_over: usize,
    pub unreadable: usize,
    pub unsure: usize,
    /// Set if it was too much work to go on.
    pub stopped_at: Option<Timestamp>,
}

impl<'a> Replay<'a> {
    pub fn through(
        timeline: &'a Timeline,
        settings: &Settings,
        devices: &Devices,
        it: &'a Definition,
    ) -> Self {
        let mut this = Self {
            timeline,
            it,
            world: World::past(settings, devices, it, timeline.span.start),
            latches: BTreeMap::new(),
            unavailable: BTreeSet::new(),
            now: Timestamp::MIN,
            ended: BTreeMap::new(),
            walker: Walker::new(it),
            fired: 0,
            latest: VecDeque::new(),
            passed_over: 0,
            unreadable: 0,
            unsure: 0,
            stopped_at: None,
        };
        for (at, happening) in &timeline.events {
            if this.walker.work > MAX_WORK {
                this.stopped_at = Some(*at);
                return this;
            }
            this.ripen(*at);
            this.now = *at;
            match happening {
                Happening::Report(device, state) => {
                    this.report(*device, state, *at);
                    this.review(Some(*device), *at);
                }
                Happening::Minute => this.review(None, *at),
                Happening::Clock(trigger) => {
                    let due = at.to_zoned_datetime(settings.timezone.clone());
                    let mut payload =
                        json!({"due": due.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string(), "late": false});
                    if let Source::Sun { event, .. } = &it.triggers[*trigger].source {
                        payload["event"] = json!(event);
                    }
                    this.go_to(None, *at);
                    // However many of its times are due together, a procedure runs once.
                    let is_new = this.latest.back().is_none_or(|it| it.at != *at || it.device.is_some());
                    if is_new && this.hear(&mut Latch::default(), *trigger, &payload, *at) {
                        this.fire(None, &payload, *at);
                    }
                }
            }
        }
        this.ripen(timeline.cut_at.unwrap_or(timeline.span.end));
        this
    }

    fn report(&mut self, device: usize, state: &'a Value, at: Timestamp) {
        let (described, triggers) = &self.timeline.devices[device];
        self.world.replay(&described.name, state.clone(), at);
        if state.is_null() {
            self.unavailable.insert(device);
            return;
        }
        self.unavailable.remove(&device);
        self.go_to(Some(device), at);
        let mut fires = false;
        for trigger in triggers {
            let mut latch = self.latches.remove(&(device, *trigger)).map(|it| it.0).unwrap_or_default();
            fires |= self.hear(&mut latch, *trigger, state, at) && !self.puts_off(&mut latch, device, at);
            self.latches.insert((device, *trigger), (latch, state));
        }
        if fires {
            self.fire(Some(device), state, at);
        }
    }

    fn hear(&mut self, latch: &mut Latch, trigger: usize, payload: &Value, at: Timestamp) -> bool {
        let trigger = &self.it.triggers[trigger];
        self.world.kind = Some(cause::kind(&trigger.source.to_string()));
        self.walker.work += 1;
        if self.walker.lacks_variable(|| reads::of_trigger(trigger)) {
            self.unsure += 1;
            return false;
        }
        let heard = latch.hear(trigger, Scope { payload, outputs: &[], world: &self.world }, at);
        self.unreadable += usize::from(heard.is_err() && at >= self.timeline.span.start);
        heard.unwrap_or(false)
    }

    /// Judges again the last readings of the triggers that also go by the clock, or by the device that has `reported`.
    fn review(&mut self, reported: Origin, at: Timestamp) {
        let name = reported.map(|it| fold(&self.timeline.devices[it].0.name));
        let reads_it = |trigger: &Trigger| {
            let names = trigger.conditions().map(Condition::names);
            let mut names = names.filter(|_| trigger.latches());
            names.any(|it| {
                name.as_ref().map_or(it.clock, |name| it.devices.iter().any(|it| fold(it) == *name))
            })
        };
        if self.it.triggers.iter().any(reads_it) {
            let keys = self.latches.keys().filter(|(device, _)| !self.unavailable.contains(device));
            let keys: Vec<_> = keys.filter(|it| reads_it(&self.it.triggers[it.1])).copied().collect();
            keys.into_iter().for_each(|key| self.hear_again(key, at));
        }
    }

    /// Fires each `for` that has held by then.
    fn ripen(&mut self, until: Timestamp) {
        loop {
            let holds = self.latches.iter().filter(|(key, _)| !self.unavailable.contains(&key.0));
            let first = holds.filter_map(|(key, it)| Some((it.0.due()?, *key))).min();
            let Some((due, key)) = first.filter(|it| it.0 <= until) else { return };
            self.hear_again(key, due.max(self.now));
        }
    }

    fn hear_again(&mut self, key @ (device, trigger): (usize, usize), at: Timestamp) {
        let Some((mut latch, state)) = self.latches.remove(&key) else { return };
        self.go_to(Some(device), at);
        let unreadable = self.unreadable;
        let mut fires = self.hear(&mut latch, trigger, state, at);
        // It was counted as it came.
        let is_readable = std::mem::replace(&mut self.unreadable, unreadable) == unreadable;
        if latch.due().is_some_and(|due| due <= at) {
            latch.ripen();
            fires = is_readable;
        }
        let fires = fires && !self.puts_off(&mut latch, device, at);
        self.latches.insert(key, (latch, state));
        if fires {
            self.fire(Some(device), state, at);
        }
    }

    /// A trigger that fires once waits out a cooldown, as it does its `for`.
    fn puts_off(&self, latch: &mut Latch, device: usize, at: Timestamp) -> bool {
        let due = self.cooled_at(Some(device), at).filter(|_| *latch == Latch::Spent);
        due.map(|due| *latch = Latch::Holding(due)).is_some()
    }

    /// If the source is in its cooldown, when that ends.
    fn cooled_at(&self, origin: Origin, at: Timestamp) -> Option<Timestamp> {
        let cooldown = SignedDuration::from_secs(self.it.cooldown_secs.into());
        self.ended.get(&origin)?.checked_add(cooldown).ok().filter(|due| !cooldown.is_zero() && *due > at)
    }

    fn go_to(&mut self, origin: Origin, at: Timestamp) {
        let described = origin.map(|it| &self.timeline.devices[it].0);
        self.world.device = described.map(|it| it.name.clone());
        self.world.topic = described.and_then(|it| it.topic.clone());
        self.world.go_to(at);
    }

    fn fire(&mut self, origin: Origin, payload: &Value, at: Timestamp) {
        if at < self.timeline.span.start {
            return;
        }
        let is_cooling = self.cooled_at(origin, at).is_some();
        let is_busy = || self.ended.values().filter(|end| **end > at).count() >= self.it.at_once() as usize;
        if is_cooling || self.it.admission_policy == Admission::Drop && is_busy() {
            self.passed_over += 1;
            return;
        }
        self.fired += 1;
        if self.latest.len() == KEPT_FIRINGS {
            self.latest.pop_front();
        }
        self.latest.push_back(Firing { at, device: self.world.device.clone() });
        let waited = self.walker.walk(&mut self.world, payload, at);
        self.ended.insert(origin, at.saturating_add(waited).unwrap_or(at));
    }
}
