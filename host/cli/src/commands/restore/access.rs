//! What a backup allows. The owner may have revoked any of it since, and the backup can't know.

use anyhow::Result;
use jiff::Timestamp;
use rockpool_gateway::tokens;
use rockpool_supervisor::store::Tx;

/// Withdraws all of it, and returns what the owner is to be told.
pub fn withdraw(tx: &Tx) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for token in tokens::list(tx)? {
        tokens::revoke(tx, &token.name)?;
        lines.push(format!(
            "  The token {0}: `rockpool token create {0} --scope {1}`",
            token.name, token.scope
        ));
    }
    for grant in tx.grants()? {
        tx.end_grant(grant.id, Timestamp::now())?;
        let what = format!("{} {}", grant.tool, grant.scope);
        lines.push(format!(
            "  The grant of {} to {}: answer \"always\" when next asked",
            what.trim(),
            grant.group
        ));
    }
    for name in tx.all("DELETE FROM sop_approvals RETURNING procedure", (), |row| row.get::<_, String>(0))? {
        lines.push(format!("  The approval of the procedure {name}: `rockpool sop approve {name}`"));
    }
    // One-time codes, which may have been used since.
    tx.run("DELETE FROM links", ())?;
    tx.run("DELETE FROM meta WHERE key = 'pairing tries'", ())?;
    if !lines.is_empty() {
        lines.insert(
            0,
            "These may have been revoked since the backup, so they are withdrawn. To have one again:".into(),
        );
    }
    Ok(lines)
}
