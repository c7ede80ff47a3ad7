//! `rockpool secret`

use std::io::{IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;

use crate::args::Format;
use crate::install::Install;
use crate::secrets::{MAX_VALUE_BYTES, SecretStore, check_name};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a value, read from a hidden prompt or standard input; config.toml names it as "secret:NAME"
    Set { name: String },
    /// Show the names, never the values
    List(Format),
    /// Forget a secret
    Remove { name: String },
}

pub fn run(install: &Install, command: Command) -> Result<()> {
    let home = &install.home;
    match command {
        Command::Set { name } => {
            check_name(&name)?;
            SecretStore::set(home, &name, &read_value(&name)?)?;
            println!("Stored. In config.toml, write \"secret:{name}\".");
        }
        Command::List(format) => {
            let store = SecretStore::open(home)?;
            format.print(&store.names(), |names| names.iter().map(ToString::to_string).collect())?;
        }
        Command::Remove { name } => {
            SecretStore::remove(home, &name)?;
            println!("Removed.");
        }
    }
    Ok(())
}

/// Never from an argument, which other users and the shell's history would see.
fn read_value(name: &str) -> Result<SecretString> {
    let value = if std::io::stdin().is_terminal() {
        rpassword::prompt_password(format!("Value of {name} (hidden): "))?
    } else {
        let mut bytes = Vec::new();
        std::io::stdin().take(MAX_VALUE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= MAX_VALUE_BYTES, "a secret holds at most {MAX_VALUE_BYTES} bytes");
        String::from_utf8(bytes).ok().context("the value is not UTF-8 text; save it as UTF-8")?
    };
    Ok(value.trim_start_matches('\u{feff}').trim().into())
}
