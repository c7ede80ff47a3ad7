//! The daemon: start it, follow config.toml, and stop it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use rockpool_channels::terminal::Terminal;
use rockpool_proxy::Proxy;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::{
    Adapter, ChannelSettings, ConfigEditor, Home, Parts, Settings, Store, Supervisor, editors,
    older_database, retention,
};
use rockpool_tools::feature::Startup;
use rockpool_tools::sop::Procedures;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

use crate::config::{self, Config, Stamp, TERMINAL};
use crate::control::{Control, InDaemon};
use crate::install::{self, Install};
use crate::live_config::LiveConfig;
use crate::wiring::{self, Channels};
use crate::{log, pairing, restore};

const RELOAD_EVERY: Duration = Duration::from_secs(1);

/// How much a daemon serves.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    AllChannels,
    /// A chat that runs on its own leaves the platforms' messages with the platforms.
    TerminalOnly,
    /// As `TerminalOnly`, and it ends too soon to start any task, or any procedure that it is not asked for.
    OneMessage,
}

pub struct Daemon {
    pub control: Control,
    pub channels: Channels,
    pub procedures: Procedures,
    /// Aborted when the daemon stops.
    pub background: JoinSet<()>,
    /// The configured channels that this daemon does not serve.
    off: Vec<String>,
    proxy: Proxy,
    supervisor: Supervisor,
    config: Arc<LiveConfig>,
    /// Of the files, when they were last read.
    stamp: Stamp,
    fixed_at_start: String,
    refreshes: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    _lock: File,
}

impl Daemon {
    /// `lock` is from [`Install::try_lock`]. `listen_for_editors` makes the channel through which editors talk.
    pub fn start<E: Adapter + 'static>(
        install: &Install,
        lock: File,
        config: Config,
        mode: Mode,
        listen_for_editors: impl FnOnce(&Home, Store) -> Result<E>,
    ) -> Result<Self> {
        let home = &install.home;
        log::configure(&config);
        fs::set_permissions(home.root(), fs::Permissions::from_mode(0o700))?;
        home.global()?;
        config.settings.groups.keys().try_for_each(|group| home.group(group).map(drop))?;
        let store = install.checked_store()?;
        // The database that this one was copied from may have finished the work that waits in it.
        older_database::catch_up(home, &store, |tx| restore::hold(tx).map(drop))?;
        let proxy = Proxy::new(wiring::routing(home, &config)?, store.connection());
        let (mut channels, mistakes) = platforms(home, &config, mode)?;
        let (refresh, refreshes) = mpsc::unbounded_channel();
        channels.insert(TERMINAL.into(), Arc::new(Terminal::listen(home, refresh)?));
        channels.insert(editors::CHANNEL.into(), Arc::new(listen_for_editors(home, store.clone())?));
        let off: Vec<_> = config.channels.keys().filter(|it| !channels.contains_key(*it)).cloned().collect();
        let unowned = |(name, it): (_, &ChannelSettings)| it.lacks_owner() && !off.contains(name);
        if config.settings.channels.iter().any(unowned) {
            eprintln!("{}", pairing::invitation(&store, pairing::SECONDS)?);
        }
        warn_of_yolo(&config.settings);
        let config = Arc::new(config);
        let live = Arc::new(LiveConfig::new(&config));
        let editor = config_editor(home.clone(), off.clone(), Arc::downgrade(&live));
        let supervisor = Supervisor::start(Parts {
            home: home.clone(),
            store,
            editor,
            take_private: rockpool_tools::Features::take_private,
            procedures: rockpool_tools::sop::managing::obey,
            reminders: Some(Box::new(live.features.reminders.clone())),
            settings: live.apply(Arc::clone(&config))?,
            tools: live.tools.clone(),
            lasting: mode != Mode::OneMessage,
            max_live: config.sandbox.live_limit(),
            sandboxes: install::sandboxes(home, config.sandbox.clone())?,
            proxy: proxy.clone(),
            channels: channels.clone(),
        })?;
        for (name, mistake) in mistakes {
            let cause = format!("{name} is off until this is mended and Rockpool restarted: {mistake:#}");
            supervisor.jobs().inbox(&name).alert(&cause);
        }
        let (jobs, mut background) = (supervisor.jobs(), JoinSet::new());
        let startup =
            Startup { jobs: jobs.clone(), proxy: proxy.clone(), is_brief: mode == Mode::OneMessage };
        live.features.all.iter().try_for_each(|feature| feature.start(&startup, &mut background))?;
        if !startup.is_brief {
            background.spawn(retention::serve(jobs.clone(), live.retention.subscribe()));
        }
        let inside = InDaemon {
            store: jobs.store().clone(),
            terminal: jobs.inbox(TERMINAL),
            devices: live.features.devices.clone(),
            config: live.current.subscribe(),
            fixed_at_start: config.fixed_at_start.clone(),
        };
        Ok(Self {
            control: Control { install: install.clone(), daemon: Some(inside) },
            channels,
            procedures: live.features.procedures.started()?,
            background,
            off,
            proxy,
            supervisor,
            config: live,
            stamp: config.stamp.clone(),
            fixed_at_start: config.fixed_at_start.clone(),
            refreshes,
            _lock: lock,
        })
    }

    pub fn jobs(&self) -> Jobs {
        self.supervisor.jobs()
    }

    /// Returns only if the database is damaged, and the daemon must exit.
    pub fn watch_database(&self) -> impl Future<Output = anyhow::Error> + use<> {
        self.supervisor.watch_database()
    }

    /// Never returns. A bad config leaves the last good one in force.
    pub async fn follow_config(&mut self) {
        // It keeps in step with the supervisor's tick, so that an idle daemon wakes once for both.
        let mut tick = tokio::time::interval(RELOAD_EVERY);
        tick.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let waiting = tokio::select! {
                _ = tick.tick() => None,
                Some(waiting) = self.refreshes.recv() => Some(waiting),
            };
            let stamp = config::stamp(&self.control.install.home);
            if stamp != self.stamp {
                self.stamp = stamp;
                let settings = self.reload().context("the last good settings stay");
                self.supervisor.configure(settings);
            }
            // It may be `rockpool device`, which is about to read them.
            if waiting.is_some() {
                self.config.features.devices.save_states(self.supervisor.jobs().store());
            }
        }
    }

    fn reload(&mut self) -> Result<Settings> {
        let home = &self.control.install.home;
        let new = Config::load(home)?;
        // A mistake in a channel's keys would otherwise show only when the next start fails.
        wiring::check_platforms(home, &new, &self.off)?;
        self.proxy.configure(wiring::routing(home, &new)?);
        log::configure(&new);
        let restart = "restart Rockpool for the change to [sandbox], [gateway] or a channel's connection";
        let is_due = new.fixed_at_start != self.fixed_at_start;
        self.supervisor.jobs().health("restart", is_due.then(|| restart.into()));
        warn_of_yolo(&new.settings);
        tracing::info!("config.toml was read again");
        self.config.apply(Arc::new(new))
    }

    /// Lets the procedures under way get to their end, or to a question. Ctrl-C ends the wait.
    pub async fn finish(&self) -> Result<()> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        tokio::select! {
            finished = self.procedures.finish(|| eprintln!("Waiting for a procedure to end. Ctrl-C leaves now.")) => finished,
            _ = interrupt.recv() => Ok(()),
        }
    }

    pub async fn stop(mut self) {
        for feature in &self.config.features.all {
            feature.stop().await;
        }
        self.background.abort_all();
        self.config.features.devices.close(self.supervisor.jobs().store());
        self.supervisor.shutdown().await;
        // A tool may hold the supervisor, which holds the tools. That would keep the database from closing.
        self.config.tools.replace(Vec::new());
    }
}

/// For the changes that are asked for in a chat. `off` are the channels that the daemon does not serve.
fn config_editor(home: Home, off: Vec<String>, live: Weak<LiveConfig>) -> ConfigEditor {
    Box::new(move |change| {
        // A file that is broken already is left for its owner to mend.
        wiring::check_platforms(&home, &Config::load(&home)?, &off)?;
        config::apply(&home, change)?;
        live.upgrade().context("Rockpool is stopping")?.apply(Arc::new(Config::load(&home)?))
    })
}

/// The channels that can be built, and the mistake in each of the others. With none of the first, that is an error.
fn platforms(home: &Home, config: &Config, mode: Mode) -> Result<(Channels, Vec<(String, anyhow::Error)>)> {
    let (mut channels, mut mistakes) = (Channels::new(), Vec::new());
    for name in config.channels.keys().filter(|_| mode == Mode::AllChannels) {
        match wiring::platform(home, config, name) {
            Ok(channel) => drop(channels.insert(name.clone(), channel)),
            Err(mistake) => mistakes.push((name.clone(), mistake)),
        }
    }
    if channels.is_empty() && !mistakes.is_empty() {
        return Err(mistakes.remove(0).1);
    }
    Ok((channels, mistakes))
}

fn warn_of_yolo(settings: &Settings) {
    let policies = settings
        .groups
        .keys()
        .flat_map(|group| settings.channels.keys().map(|it| settings.policy(group, it)));
    let warnings: BTreeSet<_> = policies.filter_map(|policy| policy.yolo_warning()).collect();
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
}
