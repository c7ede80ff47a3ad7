//! Knowing an event that its sender has sent again.

use anyhow::Result;
use rockpool_supervisor::store::Tx;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sop::Event;

const KEPT_IDS: u32 = 10_000;
/// More than a broker leaves unacknowledged, and far fewer than the 65,535 ids that it goes through.
const KEPT_PACKETS: u32 = 100;

/// Remembers the event, and returns whether it is new.
pub(super) fn is_first(tx: &Tx, event: &Event) -> Result<bool> {
    match event {
        Event::Webhook { path, id: Some(id), .. } => first_delivery(tx, path, id),
        Event::Mqtt { topic, payload, packet: Some(packet), .. } => {
            let row = (packet.id, digest(&json!([topic, payload])));
            let known = "SELECT count(*) FROM sop_packets WHERE packet = ? AND digest = ?";
            if packet.resent && tx.value(known, row.clone())? {
                return Ok(false);
            }
            tx.run("REPLACE INTO sop_packets (packet, digest) VALUES (?, ?)", row)?;
            tx.run(
                "DELETE FROM sop_packets WHERE seq <= (SELECT max(seq) FROM sop_packets) - ?",
                [KEPT_PACKETS],
            )?;
            Ok(true)
        }
        _ => Ok(true),
    }
}

/// For a new session with the broker, in which the same ids name other messages.
pub(crate) fn forget_packets(tx: &Tx) -> Result<()> {
    tx.run("DELETE FROM sop_packets", ()).map(drop)
}

pub(crate) fn first_delivery(tx: &Tx, path: &str, id: &str) -> Result<bool> {
    let digest = digest(&json!([path.trim_end_matches('/'), id]));
    let new = tx.run("INSERT INTO sop_deliveries (digest) VALUES (?) ON CONFLICT DO NOTHING", [digest])? == 1;
    tx.run("DELETE FROM sop_deliveries WHERE seq <= (SELECT max(seq) FROM sop_deliveries) - ?", [KEPT_IDS])?;
    Ok(new)
}

fn digest(value: &Value) -> Vec<u8> {
    Sha256::digest(value.to_string()).to_vec()
}
