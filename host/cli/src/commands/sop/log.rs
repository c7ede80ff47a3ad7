//! `rockpool sop runs` and `cancel`

use anyhow::{Result, ensure};
use rockpool_daemon::Control;
use rockpool_daemon::install::Install;
use rockpool_tools::sop::definition;
use rockpool_tools::sop::managing::trace;
use rockpool_tools::sop::runs;

use crate::output::{Format, ZONE};

#[derive(clap::Args)]
pub struct Args {
    /// Only this procedure's
    name: Option<String>,
    /// How many of the newest
    #[arg(short = 'n', long, default_value_t = 20)]
    count: u32,
    /// Show the payload, and each step's time, outcome, try and branch
    #[arg(long)]
    steps: bool,
    #[command(flatten)]
    format: Format,
}

/// What the database calls a procedure. Its folder may be gone or broken.
pub(super) fn stored_name(install: &Install, name: String) -> String {
    definition::load(&install.home, &name).map_or(name, |it| it.name)
}

pub fn list(install: &Install, Args { name, count, steps, format }: Args) -> Result<()> {
    let name = name.map(|name| stored_name(install, name));
    let runs = install.store()?.read(|tx| runs::list(tx, name.as_deref(), count))?;
    if let Some(name) = name.filter(|_| runs.is_empty()) {
        definition::load(&install.home, &name)?;
    }
    let describe = if steps { trace::whole } else { trace::brief };
    format.list(&runs, "Nothing has run yet.", |run| describe(run, &ZONE))
}

pub fn cancel(install: &Install, id: i64) -> Result<()> {
    let cancelled = Control::new(install).cancel_procedure_run(id)?;
    ensure!(cancelled, "run {id} is not under way; see `rockpool sop runs`");
    println!("Run {id} is cancelled. What its steps have done stays done.");
    Ok(())
}
