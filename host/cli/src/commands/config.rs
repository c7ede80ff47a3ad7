//! `rockpool config`

use anyhow::Result;
use rockpool_supervisor::Home;

use crate::config::{self, Config};
use crate::install::Install;
use crate::wiring;

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Command {
    /// Read config.toml as the daemon would, and say what is wrong with it
    Check,
    /// Print a JSON Schema of config.toml, with each key's meaning and default
    Schema,
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Check => report(&Install::open()?),
        Command::Schema => super::print_exactly(format!("{:#}\n", config::schema().as_value()).as_bytes()),
    }
}

fn report(install: &Install) -> Result<()> {
    let config = Config::load(&install.home)?;
    check(&install.home, &config)?;
    println!("{} is valid", config.path);
    Ok(())
}

/// What a daemon would find wrong beyond what loading does.
pub fn check(home: &Home, config: &Config) -> Result<()> {
    wiring::routing(home, config)?;
    wiring::check_platforms(home, config, &[])?;
    config.gateway.iter().try_for_each(|it| it.checked_address().map(drop))
}
