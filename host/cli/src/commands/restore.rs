//! `rockpool restore`

mod unfinished;
mod unpack;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rockpool_supervisor::{Home, receipts};

use super::backup::archive::Needs;
use super::backup::passphrase::Source;
use super::local;
use crate::install::Install;
use crate::snapshot::Scratch;

/// Inside the home, which may be a disk of its own.
const STAGE: &str = ".restoring";

#[derive(clap::Args)]
pub struct Args {
    /// What `rockpool backup` wrote
    file: PathBuf,
    /// Do the work that was waiting in the backup. Use it only if the original has not run since
    #[arg(long)]
    carry_on: bool,
    #[command(flatten)]
    source: Source,
}

pub fn run(install: &Install, args: &Args) -> Result<()> {
    let home = install.home.root();
    let lock = File::open(home)?;
    ensure!(lock.try_lock().is_ok(), "another restore into {} is under way", home.display());
    // Opening the home made this. It stays if anything is in it.
    fs::remove_dir(home.join("data")).ok();
    let lines = restore(home, args).with_context(|| format!("{} was not restored", args.file.display()))?;
    super::print_lines(&lines)
}

fn restore(home: &Path, args: &Args) -> Result<Vec<String>> {
    let mut held = fs::read_dir(home)?.flatten().map(|it| it.file_name());
    if let Some(name) = held.find(|name| name != STAGE && name != "lost+found") {
        bail!(
            "{} is not empty (it holds {name:?}); move it aside, or set ROCKPOOL_HOME to a new folder",
            home.display()
        );
    }
    let stage = Scratch::new(home.join(STAGE))?;
    let manifest = unpack::unpack(&args.file, &args.source, &stage.0)?;
    let staged = Install { home: Home::open(&stage.0)? };
    let whole = staged.home.config().is_file() && staged.database().is_file();
    ensure!(whole, "it lacks the config or the database; use another copy");

    let store = staged.store()?;
    let found = receipts::verify(&staged.home, &store)?;
    let mut lines = vec![match found.faults {
        0 => format!("Its {} receipts verify.", found.receipts),
        _ => "Its receipts had faults when it was taken; see `rockpool receipts verify`.".into(),
    }];
    if !args.carry_on {
        lines.extend(store.write_durably(unfinished::hold)?);
    }
    drop(store);
    lines.extend(to_give_again(&manifest.needs));
    lines
        .push("Stop the original if it still runs. Then `rockpool config check`, and `rockpool run`.".into());
    move_in(&stage.0, home)?;
    // Only now does the home hold the config that names the zone.
    lines.insert(0, format!("Restored the backup of {} into {}.", local(manifest.taken_at), home.display()));
    Ok(lines)
}

/// config.toml goes last, as no daemon starts without it.
fn move_in(stage: &Path, home: &Path) -> Result<()> {
    fs::set_permissions(home, Permissions::from_mode(0o700))?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(File::open(stage)?)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    let mut names = fs::read_dir(stage)?.map(|it| Ok(it?.file_name())).collect::<Result<Vec<_>>>()?;
    names.sort_by_key(|name| name == "config.toml");
    for (done, name) in names.iter().enumerate() {
        if let Err(error) = fs::rename(stage.join(name), home.join(name)) {
            names[..done].iter().try_for_each(|name| fs::rename(home.join(name), stage.join(name)))?;
            return Err(error)
                .context(format!("cannot move {name:?} into the home; is a Rockpool using it?"));
        }
    }
    Ok(File::open(home)?.sync_all()?)
}

fn to_give_again(needs: &Needs) -> Vec<String> {
    let secrets = needs.secrets.iter().map(|name| format!("  rockpool secret set {name}"));
    let logins = needs.logins.iter().map(|name| format!("  rockpool whatsapp link --channel {name}"));
    let mut lines: Vec<_> =
        secrets.chain(logins).chain(needs.totp.then(|| "  rockpool totp enroll".into())).collect();
    if !lines.is_empty() {
        lines.insert(0, "It was taken without a passphrase, so set these again:".into());
    }
    if !needs.variables.is_empty() {
        let names = Vec::from_iter(needs.variables.iter().map(String::as_str)).join(", ");
        lines.push(format!("config.toml also needs these in the environment: {names}."));
    }
    lines
}
