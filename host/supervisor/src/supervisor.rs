//! Starting and stopping the supervisor.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rockpool_container::Sandboxes;
use rockpool_proxy::Proxy;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::actions::Core;
use crate::failure::{self, Failure};
use crate::host::{ConfigEditor, Host, ReminderDesk, TakePrivate};
use crate::intake::{self, Adapter, Inbox};
use crate::jobs::Jobs;
use crate::receipts::Receipts;
use crate::sandbox::Pool;
use crate::{
    Channel, Home, Settings, Store, Toolbox, delivery, forget, hearing, media, private, scheduler, undo,
};

/// How long a send in flight gets to finish at shutdown.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
const PRUNE_MEDIA_EVERY: Duration = Duration::from_secs(3600);

pub struct Parts {
    pub home: Home,
    pub store: Store,
    pub settings: Settings,
    pub tools: Toolbox,
    pub sandboxes: Sandboxes,
    pub max_live: usize,
    pub proxy: Proxy,
    pub editor: ConfigEditor,
    pub take_private: TakePrivate,
    pub procedures: crate::ProcedureDesk,
    pub reminders: Option<Box<dyn ReminderDesk>>,
    /// Work for any other channel's chats waits for a daemon that has it.
    pub channels: BTreeMap<String, Arc<dyn Adapter>>,
    /// False if the daemon ends with one reply. Background jobs then wait for one that stays.
    pub lasting: bool,
}

pub struct Supervisor {
    host: Arc<Host>,
    jobs: Jobs,
}

impl Supervisor {
    /// Settles what the last daemon left open, then serves. The caller holds the home's lock.
    pub fn start(parts: Parts) -> Result<Self> {
        let as_channel =
            |(name, it): (&String, &Arc<dyn Adapter>)| (name.clone(), Arc::clone(it) as Arc<dyn Channel>);
        let host = Arc::new(Host {
            receipts: Receipts::new(&parts.home),
            home: parts.home,
            store: parts.store,
            settings: watch::Sender::new(Arc::new(parts.settings)),
            proxy: parts.proxy,
            channels: parts.channels.iter().map(as_channel).collect(),
            editor: parts.editor,
            take_private: parts.take_private,
            procedures: parts.procedures,
            reminders: parts.reminders,
            lasting: parts.lasting,
            stopped: watch::Sender::new(false),
            stored: Notify::new(),
            changed: watch::Sender::new(()),
            running: Mutex::default(),
            unstored: Mutex::default(),
            swept: Default::default(),
            unsaved_answers: Mutex::default(),
            unheard: Notify::new(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        settle(&host)?;
        private::separate(&host)?;
        let pool = Pool::new(&host, parts.sandboxes, parts.max_live, parts.tools.equipment());
        let core = Core { host: Arc::clone(&host), pool: Arc::clone(&pool), tools: parts.tools };
        let this = Self { host, jobs: Jobs(core.clone()) };
        this.spawn(forget::serve(core.clone()));
        this.spawn(undo::serve(core.clone()));
        this.spawn(undo::prune(Arc::clone(&this.host)));
        this.spawn(scheduler::run(core));
        if this.host.lasting {
            this.spawn(this.jobs().serve());
        }
        this.spawn(pool.reap());
        this.spawn(hearing::serve(Arc::clone(&this.host)));
        this.spawn(prune_media(Arc::clone(&this.host)));
        for (name, adapter) in parts.channels {
            let inbox = Inbox::new(Arc::clone(&this.host), &name);
            this.spawn(async move { adapter.receive(inbox).await });
        }
        Ok(this)
    }

    pub fn jobs(&self) -> Jobs {
        self.jobs.clone()
    }

    /// Tells people when the database can't be written. Returns only if it is damaged, and the daemon must exit.
    pub fn watch_database(&self) -> impl Future<Output = anyhow::Error> + use<> {
        let host = Arc::clone(&self.host);
        async move { intake::watch_database(&host).await }
    }

    /// Takes a changed config, and tries parked turns again. The owner is told of an error, as the edit may have been
    /// meant to forbid something.
    pub fn configure(&self, settings: Result<Settings>) {
        if let Err(error) = &settings {
            let told = self.host.commit(|tx| match tx.faults()?.iter().any(|it| it.source == "config") {
                true => Ok(()),
                false => {
                    tx.tell_owner_later(&format!("The change to config.toml is not in force: {error:#}"))
                }
            });
            told.unwrap_or_else(|error| tracing::error!("{error:#}"));
        }
        self.host.health("config", settings.as_ref().err().map(|error| format!("{error:#}")));
        if let Ok(settings) = settings {
            self.host.replace_settings(settings);
            private::separate(&self.host).unwrap_or_else(|error| tracing::error!("{error:#}"));
        }
    }

    /// Ends every turn and sandbox. Whatever was unanswered stays due.
    pub async fn shutdown(self) {
        self.host.closing.cancel();
        self.host.tasks.close();
        if tokio::time::timeout(SHUTDOWN_GRACE, self.host.tasks.wait()).await.is_err() {
            tracing::warn!("a send or a sandbox did not end in time; the next start will settle it");
        } else {
            let _no_other = self.host.swept.lock().await;
            forget::finish_alone(&self.host.home, &self.host.store)
                .unwrap_or_else(|error| tracing::error!("{error:#}"));
        }
    }

    /// Runs a task that has nothing to finish at shutdown.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.host.tasks.spawn(self.host.closing.clone().run_until_cancelled_owned(task));
    }
}

/// A sandbox left by the last daemon can't act on its turns: its link is dead, and it is removed before its group
/// runs again.
fn settle(host: &Host) -> Result<()> {
    host.commit(|tx| {
        tx.clear_faults_of_last_start()?;
        tx.unlist_sandbox(None)?;
        tx.look_for_damage()?;
        for turn in tx.open_turns()? {
            failure::record(host, tx, &turn, &Failure::Interrupted)?;
        }
        tx.left_sending()?.iter().try_for_each(|part| delivery::in_doubt(host, tx, part, "Rockpool stopped"))
    })?;
    host.receipts.sign_begun(&host.store).unwrap_or_else(|error| tracing::error!("{error:#}"));
    Ok(())
}

async fn prune_media(host: Arc<Host>) {
    loop {
        media::prune(&host.home, &host.store, &host.settings().media).await;
        tokio::time::sleep(PRUNE_MEDIA_EVERY).await;
    }
}
