//! `rockpool sop explain`, `dry-run`, `pause`, `resume`, `delete` and `restore`

use anyhow::Result;
use rockpool_daemon::Control;
use rockpool_daemon::install::Install;
use rockpool_tools::sop::managing::{Change, Explanation};

use crate::output::Format;

#[derive(clap::Args)]
pub struct Args {
    /// The procedure's name
    name: String,
    #[command(flatten)]
    format: Format,
}

pub fn explain(install: &Install, Args { name, format }: &Args) -> Result<()> {
    let control = Control::new(install);
    format.print(&control.explain_procedure(&control.procedure(name)?)?, Explanation::lines)
}

pub async fn dry_run(install: &Install, Args { name, format }: &Args) -> Result<()> {
    let control = Control::new(install);
    let procedure = control.procedure(name)?;
    format.print(&control.dry_run(&control.current_devices().await?, &procedure)?, |it| it.said.clone())
}

pub fn change(install: &Install, Args { name, format }: &Args, change: Change) -> Result<()> {
    format.print(&Control::new(install).change_procedure(name, change)?, |it| vec![it.said.clone()])
}

pub fn restore(install: &Install, Args { name, format }: &Args) -> Result<()> {
    format.print(&Control::new(install).restore_procedure(name)?, |it| vec![it.said.clone()])
}
