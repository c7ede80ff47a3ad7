//! `rockpool receipts`

use anyhow::{Result, bail};
use jiff::Timestamp;
use rockpool_daemon::install::Install;
use rockpool_supervisor::receipts::{self, Receipt};

use crate::output::{Format, local, preview};

#[derive(Clone, clap::Subcommand)]
pub enum Command {
    /// List the newest tool calls
    List {
        /// Only this group's
        #[arg(long)]
        group: Option<String>,
        /// How many
        #[arg(short = 'n', default_value_t = 20)]
        count: u32,
        #[command(flatten)]
        format: Format,
    },
    /// Check that no receipt was edited, removed or moved
    Verify(Format),
}

pub fn run(install: &Install, command: Command) -> Result<()> {
    let store = install.store()?;
    match command {
        Command::List { group, count, format } => {
            let group = group.map(|group| group.to_lowercase());
            format.list(&store.read(|tx| receipts::list(tx, group.as_deref(), count))?, "No receipts.", line)
        }
        Command::Verify(format) => {
            let found = receipts::verify(&install.home, &store)?;
            format.print(&found, |found| {
                let mut lines = vec![format!("Receipts: {}. Faults: {}.", found.receipts, found.faults)];
                if let Some(oldest) = found.oldest.filter(|_| found.pruned > 0) {
                    lines.push(format!(
                        "Retention has pruned {} more. The oldest kept is entry {oldest}.",
                        found.pruned
                    ));
                }
                if found.faults == 0 && found.unanchored > 0 {
                    lines.push(format!("The chain's head does not cover the last {} yet.", found.unanchored));
                }
                lines
            })?;
            let Some(fault) = found.first_fault else { return Ok(()) };
            let place = fault.seq.map(|seq| format!("the first bad entry is {seq}: ")).unwrap_or_default();
            bail!("{place}{}", fault.with_remedy())
        }
    }
}

fn line(receipt: &Receipt) -> String {
    let Receipt { seq, id, group, tool, outcome, executor, input, erasure, grounds, .. } = receipt;
    let time = local(Timestamp::from_millisecond(receipt.time).unwrap_or_default());
    let missing = if erasure.is_empty() { "(arguments not kept)" } else { "(arguments erased)" };
    let call = preview(&format!("{tool} {}", input.as_deref().unwrap_or(missing)));
    let grounds = if grounds.is_empty() { String::new() } else { format!("\n       {grounds}") };
    format!("{seq:<6} {id}  {time}  {group}  {outcome:<7} {executor:<6}  {call}{grounds}")
}
