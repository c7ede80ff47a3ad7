//! Telling the owner, once, of a broker, a device or a procedure that stays out of order.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::store::Tx;
use tokio::sync::watch;

use super::definition::Definition;
use super::runs::start;
use super::safety::sensors;
use super::{Procedures, approval, notices, pauses};
use crate::sources::{HARDWARE, HOME_ASSISTANT, Listeners, MQTT, MQTT_TOPICS};

/// Time for a broker to restart, a cable to be moved or an edit to be finished.
const GRACE: Duration = Duration::from_secs(30);
/// What works for less than this has not come back.
const STEADY: Duration = Duration::from_secs(5);
const LOOK_AT_MOST_EVERY: Duration = Duration::from_secs(1);

/// What is wrong, in words, by subject.
type Troubles = BTreeMap<String, String>;

struct Outage {
    since: Instant,
    last_seen: Instant,
}

impl Procedures {
    pub(super) async fn report_outages(self, listeners: watch::Receiver<Listeners>) {
        let (mut changes, mut settings) = (self.jobs.changes(), self.jobs.reconfigured());
        let (mut catalog, mut devices) = (self.catalog.subscribe(), self.devices.changes());
        catalog.mark_changed();
        let (began, mut looked) = (Instant::now(), Instant::now());
        let (mut defects, mut digests, mut outages) = (Troubles::new(), Vec::new(), BTreeMap::new());
        while changes.changed().await.is_ok() {
            if looked.elapsed() < LOOK_AT_MOST_EVERY {
                continue;
            }
            looked = Instant::now();
            if [catalog.has_changed(), settings.has_changed(), devices.has_changed()]
                .into_iter()
                .any(|it| it.unwrap_or(false))
            {
                devices.mark_unchanged();
                settings.mark_unchanged();
                digests = catalog
                    .borrow_and_update()
                    .sound
                    .iter()
                    .map(|it| (it.name.clone(), it.digest()))
                    .collect();
                defects = self.defects(&listeners.borrow());
            }
            let troubles = self.jobs.store().read(|tx| stored_troubles(tx, &digests));
            let reported = troubles.and_then(|mut troubles| {
                troubles.extend(defects.clone());
                if !defects.is_empty() {
                    for name in self.jobs.store().read(pauses::all)?.keys() {
                        troubles.remove(&format!("procedure {name}"));
                    }
                }
                // Just after a start, a device may not have been tried yet.
                self.report(&troubles, &mut outages, began.elapsed() > GRACE)
            });
            if let Err(error) = reported.and(notices::sum_up(&self.jobs)) {
                tracing::error!("procedures: {error:#}");
            }
        }
    }

    /// What `sop check` would find.
    fn defects(&self, listeners: &Listeners) -> Troubles {
        let (catalog, settings) = (self.catalog.borrow(), self.jobs.settings());
        let tools = self.jobs.tools();
        let defect = |it: &Definition| {
            let checked = || {
                it.check_calls(self.jobs.home(), &settings, &tools)?;
                it.triggers.iter().try_for_each(|trigger| {
                    listeners.check(trigger)?;
                    trigger.check_devices(&self.devices, &it.group)
                })
            };
            start::defect(&settings, it).or_else(|| checked().err().map(|error| format!("{error:#}")))
        };
        let defects = catalog.sound.iter().filter_map(|it| Some((it.name.clone(), defect(it)?)));
        let all = catalog.broken.iter().cloned().chain(defects);
        all.map(|(name, why)| {
            (format!("procedure {name}"), format!("The procedure {name} can't work: {why}"))
        })
        .collect()
    }

    fn report(
        &self,
        troubles: &Troubles,
        outages: &mut BTreeMap<String, Outage>,
        knows_all: bool,
    ) -> Result<()> {
        let now = Instant::now();
        for subject in troubles.keys() {
            outages.entry(subject.clone()).or_insert(Outage { since: now, last_seen: now }).last_seen = now;
        }
        outages.retain(|_, it| now - it.last_seen < STEADY);
        let told =
            self.jobs.store().read(|tx| tx.all("SELECT subject FROM sop_outages", (), |row| row.get(0)))?;
        let told = BTreeSet::<String>::from_iter(told);
        let over: Vec<_> = told.iter().filter(|it| knows_all && !outages.contains_key(*it)).collect();
        let untold_for = |time: Duration| {
            let lasts = |subject: &String| outages.get(subject).is_some_and(|it| now - it.since >= time);
            troubles
                .iter()
                .filter(|(subject, _)| !told.contains(*subject) && lasts(subject))
                .collect::<Vec<_>>()
        };
        // What failed together, such as a board and its pins, is one message.
        let news = if untold_for(GRACE).is_empty() { Vec::new() } else { untold_for(GRACE - STEADY) };
        if over.is_empty() && news.is_empty() {
            return Ok(());
        }
        self.jobs.commit(|tx| {
            for subject in over {
                tx.run("DELETE FROM sop_outages WHERE subject = ?", [subject])?;
            }
            for (subject, _) in &news {
                tx.run("INSERT INTO sop_outages VALUES (?)", [subject])?;
            }
            let lines: Vec<_> = news.iter().map(|(_, text)| shorten(text, 600)).collect();
            if lines.is_empty() { Ok(()) } else { self.jobs.alert(tx, &lines.join("\n\n")) }
        })
    }
}

/// `digests` has each procedure's name and digest.
fn stored_troubles(tx: &Tx, digests: &[(String, String)]) -> Result<Troubles> {
    let mut troubles = Troubles::new();
    let faults = tx.faults()?;
    let told = if faults.is_empty() { Vec::new() } else { sensors::told_of(tx)? };
    let is_told = |source: &str| {
        told.iter().any(|name| source.starts_with(HARDWARE) && source.ends_with(&format!(" {name}")))
    };
    for fault in faults.into_iter().filter(|it| !is_told(&it.source)) {
        if [MQTT, MQTT_TOPICS, HOME_ASSISTANT].contains(&fault.source.as_str())
            || fault.source.starts_with(HARDWARE)
        {
            troubles.insert(fault.source.clone(), format!("{}: {}", fault.source, fault.detail));
        }
    }
    for (name, digest) in digests {
        if approval::is_outdated(tx, name, digest)? {
            let text = format!(
                "The procedure {name} was edited, so its approval no longer holds. Run `rockpool sop approve {name}`."
            );
            troubles.insert(format!("approval {name}"), text);
        }
    }
    Ok(troubles)
}
