//! An owner's standing approval of a procedure. It names one digest, so any edit withdraws it.

use anyhow::Result;
use rockpool_supervisor::store::Tx;

/// Replaces the approval of any other version.
pub fn grant(tx: &Tx, name: &str, digest: &str) -> Result<()> {
    tx.run("REPLACE INTO sop_approvals VALUES (?, ?)", (name, digest)).map(drop)
}

pub fn is_granted(tx: &Tx, name: &str, digest: &str) -> Result<bool> {
    tx.value("SELECT count(*) FROM sop_approvals WHERE procedure = ? AND digest = ?", (name, digest))
}

/// Whether another version was approved, and this one was not.
pub(super) fn is_outdated(tx: &Tx, name: &str, digest: &str) -> Result<bool> {
    tx.value("SELECT count(*) FROM sop_approvals WHERE procedure = ? AND digest != ?", (name, digest))
}

/// Returns whether any version was approved.
pub fn revoke(tx: &Tx, name: &str) -> Result<bool> {
    Ok(tx.run("DELETE FROM sop_approvals WHERE procedure = ?", [name])? == 1)
}

/// Differs whenever any procedure is approved in another version.
pub(super) fn stamp(tx: &Tx) -> Result<String> {
    tx.value("SELECT coalesce(group_concat(procedure || digest), '') FROM sop_approvals", ())
}
