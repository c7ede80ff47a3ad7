//! The daemon's loop for what no event announces: a hold that runs out, a sensor that falls silent, a thermostat that
//! is paused. It sleeps until the first of these can happen.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::estop;
use rockpool_supervisor::store::Tx;
use serde_json::json;

use super::latches;
use super::links::{self, Links};

use crate::schedule::wait_until;
use crate::sop::definition::{Definition, Mode, Priority, Trigger};
use crate::sop::runs::start;
use crate::sop::safety::planned;
use crate::sop::safety::regulation::Plan;
use crate::sop::safety::sensors::Watched;
use crate::sop::{Procedures, pauses};

/// Whatever wakes it may come in floods.
const PAUSE: Duration = Duration::from_millis(100);
/// While the database can't be written.
const RETRY: SignedDuration = SignedDuration::from_secs(5);

/// What other processes may change, and the watch goes by.
#[derive(Default, PartialEq)]
struct Standing {
    /// Each approved procedure's digest.
    approved: BTreeMap<String, String>,
    paused: BTreeSet<String>,
    is_stopped: bool,
    down: links::Down,
}

impl Standing {
    fn read(tx: &Tx) -> Result<Self> {
        let approved = tx.all("SELECT procedure, digest FROM sop_approvals", (), |row| row.try_into())?;
        Ok(Self {
            approved: approved.into_iter().collect(),
            paused: pauses::all(tx)?.into_keys().collect(),
            is_stopped: estop::is_stopped(tx)?,
            down: links::down(tx)?,
        })
    }
}

/// A procedure that can run and is not paused.
pub(crate) struct InForce<'a> {
    pub it: &'a Definition,
    pub digest: String,
    pub is_approved: bool,
}

impl InForce<'_> {
    /// Whether its runs start with nobody asked.
    pub fn is_unattended(&self) -> bool {
        let Definition { mode, priority, .. } = self.it;
        self.is_approved || *mode == Mode::Auto || *mode == Mode::PriorityBased && *priority >= Priority::High
    }
}

struct Watch {
    standing: Standing,
    /// `None` once something that it was made from has changed.
    plan: Option<Plan>,
    /// Each procedure's triggers that fire once. `None` until the first look.
    known: Option<BTreeSet<String>>,
    listening_since: Timestamp,
    links: Links,
    watched: Watched,
    reviewed_minute: i64,
}

impl Procedures {
    pub(crate) async fn watch(self) {
        let (mut changes, mut settings) = (self.jobs.changes(), self.jobs.reconfigured());
        let (mut catalog, mut devices) = (self.catalog.subscribe(), self.devices.changes());
        let began = self.recent().listening_since;
        let mut watch = Watch {
            standing: Standing::default(),
            plan: None,
            known: None,
            listening_since: began,
            links: Links::new(began),
            watched: Watched::default(),
            reviewed_minute: 0,
        };
        loop {
            let next = self.look(&mut watch).unwrap_or_else(|error| {
                tracing::error!("procedures: {error:#}");
                Timestamp::now().checked_add(RETRY).ok()
            });
            self.ordered.notify_one();
            tokio::time::sleep(PAUSE).await;
            let standing_changed = async {
                let is_same = |tx: &Tx| Ok(Standing::read(tx)? == watch.standing);
                while changes.changed().await.is_err() || self.jobs.store().read(is_same).unwrap_or(true) {
                    tokio::time::sleep(PAUSE).await;
                }
            };
            let is_plan_stale = tokio::select! {
                biased;
                _ = catalog.changed() => true,
                _ = settings.changed() => true,
                _ = devices.changed() => true,
                () = self.stirred.notified() => false,
                () = wait_until(next) => false,
                () = standing_changed, if !self.catalog().sound.is_empty() => true,
            };
            watch.plan.take_if(|_| is_plan_stale);
        }
    }

    /// Returns when to look again.
    fn look(&self, watch: &mut Watch) -> Result<Option<Timestamp>> {
        let (now, standing) = (self.now()?, self.jobs.store().read(Standing::read)?);
        let listening_since = self.recent().listening_since;
        if listening_since != watch.listening_since {
            (watch.links, watch.watched) = (Links::new(listening_since), Watched::default());
            watch.listening_since = listening_since;
        }
        watch.links.update(standing.down, now);
        let kept = watch.plan.take().filter(|_| standing == watch.standing);
        let has_changed = kept.is_none();
        if watch.known.is_none() {
            self.rearm_for_pins()?;
        }
        if standing.is_stopped != watch.standing.is_stopped {
            self.follow_emergency_stop(standing.is_stopped)?;
        }
        watch.standing = standing;
        let plan = kept.map_or_else(|| self.follow_procedures(watch, now), Ok)?;
        let reliances = &watch.plan.insert(plan).reliances;

        let flood = self.release_floods(now)?;
        // Nothing may run or be switched meanwhile, so a failure is acted on once that is over.
        if watch.standing.is_stopped {
            return Ok(flood);
        }
        let failure = self.judge_sensors(reliances, &mut watch.watched, now)?;
        let minute = self.review_all(watch, has_changed, now)?;
        let hold = self.ripen_holds(&watch.links, now)?;
        Ok([flood, failure, minute, hold].into_iter().flatten().min())
    }

    /// Brings the rows into line with the procedures that are in force.
    fn follow_procedures(&self, watch: &mut Watch, now: Timestamp) -> Result<Plan> {
        let (catalog, settings, Standing { approved, paused, .. }) =
            (self.catalog(), self.jobs.settings(), &watch.standing);
        let in_force = catalog
            .sound
            .iter()
            .filter(|it| !paused.contains(&it.name) && start::defect(&settings, it).is_none());
        let in_force: Vec<_> = in_force
            .map(|it| {
                let digest = it.digest();
                InForce { it, is_approved: approved.get(&it.name) == Some(&digest), digest }
            })
            .collect();
        let plan = Plan::of(&in_force, &self.devices);
        let deaf = in_force.iter().filter_map(|InForce { it, .. }| {
            let error = it
                .triggers
                .iter()
                .try_for_each(|trigger| trigger.check_devices(&self.devices, &it.group))
                .err()?;
            Some(format!("sops/{}: {error:#}", it.name))
        });
        self.jobs.health("triggers", deaf.reduce(|all, one| format!("{all}\n{one}")));
        let is_current = |procedure: &str, test: &str| {
            let has_test = |it: &Definition| it.triggers.iter().any(|it| latches::test_of(it) == test);
            !paused.contains(procedure)
                && (catalog.is_broken(procedure) || catalog.find(procedure).is_some_and(has_test))
        };
        let is_put_away =
            |name: &str| paused.contains(name) || catalog.find(name).is_none() && !catalog.is_broken(name);
        self.jobs.commit(|tx| {
            latches::retain(tx, is_current)?;
            planned::record(tx, &plan, &in_force, is_put_away)
        })?;
        self.recent().retain(&catalog, |key| is_current(&key.procedure, &key.test));

        // A door may be open already when its procedure is approved, or resumed.
        let ready = in_force.iter().filter(|it| it.is_approved || it.it.mode != Mode::Deterministic);
        let mut known = BTreeSet::new();
        for (it, trigger) in ready.flat_map(|it| latching(it.it)) {
            let id = json!([it.name, trigger]).to_string();
            if watch.known.as_ref().is_some_and(|known| !known.contains(&id)) {
                self.review(it, trigger, true, now)?;
            }
            known.insert(id);
        }
        watch.known = Some(known);
        Ok(plan)
    }

    /// Returns the next minute, if any trigger's condition can change with the time alone.
    fn review_all(&self, watch: &mut Watch, has_changed: bool, now: Timestamp) -> Result<Option<Timestamp>> {
        let (catalog, minute) = (self.catalog(), now.as_second().div_euclid(60));
        // Just after a start, the last readings are about to be overtaken.
        if let Some(settled) = watch.links.settled_at(None).filter(|it| *it > now) {
            return Ok(Some(settled));
        }
        let is_new_minute = std::mem::replace(&mut watch.reviewed_minute, minute) != minute;
        let mut next = None;
        for (it, trigger) in catalog.sound.iter().flat_map(latching) {
            if has_changed || is_new_minute && trigger.reads_surroundings() {
                self.review(it, trigger, false, now)?;
            }
            if trigger.reads_surroundings() {
                next = Timestamp::from_second((minute + 1) * 60).ok();
            }
        }
        Ok(next)
    }

    fn release_floods(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        let released = self.recent().floods.release(Instant::now());
        self.hear_withheld(released, now)?;
        Ok(self.recent().floods.next_release(Instant::now()).and_then(|wait| now.checked_add(wait).ok()))
    }
}

fn latching(it: &Definition) -> impl Iterator<Item = (&Definition, &Trigger)> {
    it.triggers.iter().filter(|it| it.latches()).map(move |trigger| (it, trigger))
}
