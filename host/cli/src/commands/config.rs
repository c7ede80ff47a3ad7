//! `rockpool config`

use anyhow::Result;

use crate::config::Config;
use crate::install::Install;
use crate::wiring;

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Command {
    /// Read config.toml as the daemon would, and say what is wrong with it
    Check,
}

pub fn run(install: &Install, Command::Check: Command) -> Result<()> {
    let config = Config::load(&install.home)?;
    wiring::routing(&install.home, &config)?;
    wiring::platforms(&install.home, &config)?;
    println!("{} is valid", config.path);
    Ok(())
}
