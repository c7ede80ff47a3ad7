//! Keeps the broker's subscriptions the same as the triggers' and the devices' topics.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rockpool_supervisor::Home;
use rockpool_supervisor::jobs::Jobs;
use rumqttc::{AsyncClient, QoS, SubscribeReasonCode};
use tokio::sync::watch;

use super::devices::{MqttDevices, Wanted};
use crate::sources::{MQTT, MQTT_TOPICS, covers};

/// What the broker may hold for us, as a JSON list. It remembers that across our restarts and cannot be asked.
const HELD: &str = "mqtt-topics.v1.json";
/// Requests that are sent before any answer is waited for. Each names one filter, as some brokers take only a few.
const AT_ONCE: usize = 64;

/// When the subscriptions last changed.
pub fn changed_at(home: &Home) -> Option<Timestamp> {
    std::fs::metadata(home.data(HELD)).and_then(|it| it.modified()).ok()?.try_into().ok()
}

pub async fn follow(
    client: &AsyncClient,
    mut triggers: watch::Receiver<Vec<String>>,
    devices: &MqttDevices,
    jobs: &Jobs,
) -> Result<Infallible> {
    let file = jobs.home().data(HELD);
    let saved = std::fs::read(&file).ok().and_then(|it| serde_json::from_slice(&it).ok());
    let mut held: BTreeSet<String> = saved.unwrap_or_default();
    let (mut granted, mut needs, mut before) =
        (BTreeSet::<String>::new(), devices.wanted(), Wanted::default());
    loop {
        let (mut topics, now) = (triggers.borrow_and_update().clone(), needs.borrow_and_update().clone());
        topics.extend(now.topics.iter().map(|it| it.0.clone()));
        let wanted = widest(&[&*topics, &*now.announcements].concat());
        let either = &held | &wanted;
        save(&file, &mut held, either)?;
        // Subscribing again brings what is retained, which a new device has not had.
        let mut new: Vec<_> = now.topics.difference(&before.topics).map(|it| &it.0).collect();
        new.extend(now.announcements.iter().filter(|it| !before.announcements.contains(it)));
        granted.retain(|filter| wanted.contains(filter) && !new.iter().any(|it| covers(filter, it)));
        // A broker queues only so many messages of QoS 1, and a house may well have thousands of announcements.
        let quality = |filter: &String| {
            let is_bulk = now.announcements.contains(filter) && !topics.iter().any(|it| covers(filter, it));
            if is_bulk { QoS::AtMostOnce } else { QoS::AtLeastOnce }
        };
        for filters in Vec::from_iter(&wanted - &granted).chunks(AT_ONCE) {
            let asked = filters.iter().map(|it| Ok((it, client.try_subscribe_tracked(it, quality(it))?)));
            for (filter, answer) in asked.collect::<Result<Vec<_>>>()? {
                if !answer.wait_async().await?.return_codes.contains(&SubscribeReasonCode::Failure) {
                    granted.insert(filter.clone());
                }
            }
        }
        for filters in Vec::from_iter(&held - &wanted).chunks(AT_ONCE) {
            let asked = filters.iter().map(|it| Ok(client.try_unsubscribe_tracked(it)?));
            for answer in asked.collect::<Result<Vec<_>>>()? {
                answer.wait_async().await?;
            }
        }
        let refused = wanted.difference(&granted).next();
        jobs.health(MQTT, None);
        jobs.health(
            MQTT_TOPICS,
            refused.map(|it| format!("the broker refused {it:?}; let this user read it")),
        );
        let more = granted.len().checked_sub(21).map(|more| format!(" and {} more", more + 1));
        let first = BTreeSet::from_iter(granted.iter().take(20));
        tracing::info!("mqtt: connected, and listening to {first:?}{}", more.unwrap_or_default());
        save(&file, &mut held, wanted)?;
        devices.subscribed();
        before = now;
        tokio::select! {
            changed = triggers.changed() => changed.context("procedures have stopped")?,
            changed = needs.changed() => changed.context("devices have stopped")?,
        }
    }
}

fn save(file: &Path, held: &mut BTreeSet<String>, new: BTreeSet<String>) -> Result<()> {
    if *held != new {
        *held = new;
        let temporary = file.with_extension("new");
        std::fs::write(&temporary, serde_json::to_vec(held)?)
            .and_then(|()| std::fs::rename(&temporary, file))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

/// Leaves out each filter that another covers, as some brokers send a copy for every subscription that matches.
fn widest(filters: &[String]) -> BTreeSet<String> {
    let wide: BTreeSet<_> = filters.iter().filter(|it| it.contains(['+', '#'])).collect();
    let is_covered = |it: &String| wide.iter().any(|other| *other != it && covers(other, it));
    filters.iter().filter(|it| !is_covered(it)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_filters_that_another_covers_are_left_out() {
        for (filters, kept) in [
            ("a/b a/+ a/+ a/b/c", "a/+ a/b/c"),
            ("a a/+ a/# b", "a/# b"),
            ("# +/+ $SYS/load", "# $SYS/load"),
            ("a/+ +/b", "+/b a/+"),
        ] {
            let filters: Vec<_> = filters.split(' ').map(String::from).collect();
            assert_eq!(Vec::from_iter(widest(&filters)).join(" "), kept);
        }
    }
}
