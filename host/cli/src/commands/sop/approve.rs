//! `rockpool sop approve` and `revoke`

use anyhow::{Result, ensure};
use rockpool_daemon::install::Install;
use rockpool_tools::sop::approval;
use rockpool_tools::sop::definition::{self, Files};

use super::files::{Finding, examine_all};
use super::log::stored_name;
use crate::screen::plain;

pub fn approve(install: &Install, name: &str, anyway: bool) -> Result<()> {
    let definition = definition::load(&install.home, name)?;
    definition.runnable()?;
    let mut found = examine_all(install, vec![(name.into(), Ok(definition.clone()))])?;
    let Finding { faults, notes, .. } = found.remove(0);
    ensure!(
        anyway || faults.is_empty(),
        "{name} is not approved. Mend these, or add --anyway:\n- {}",
        faults.join("\n- ")
    );
    faults.iter().chain(&notes).for_each(|it| eprintln!("note: {}", plain(it)));
    let shown = Files::of(&definition)?.to_string();
    install.store()?.write_durably(|tx| approval::grant(tx, &definition.name, &definition.digest()))?;
    install.wake_daemon();
    println!(
        "{}",
        plain(&format!("{shown}\n{} is approved as shown. Any edit withdraws that.", definition.name))
    );
    Ok(())
}

pub fn revoke(install: &Install, name: String) -> Result<()> {
    let name = stored_name(install, name);
    let revoked = install.store()?.write_durably(|tx| approval::revoke(tx, &name))?;
    ensure!(revoked, "{name:?} has no approval; see `rockpool sop list`");
    println!("{name} is no longer approved.");
    Ok(())
}
