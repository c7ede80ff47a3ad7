//! The connection's life. The library reconnects and backs off; this says what each event means for us.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use whatsapp_rust::prelude::Event;

use super::login::{Login, linked_at};
use super::{Session, ids, lock};

const LOOK_FOR_LOGIN: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(30);
/// A shorter outage is not worth a line in `status`.
const GRACE: Duration = Duration::from_secs(30);
const HOUR: Duration = Duration::from_secs(3600);
/// The library announces the device as online just after it reports a new profile name.
const AFTER_ANNOUNCEMENT: Duration = Duration::from_secs(2);
/// Passing trouble has a line of its own in `status`, or it would mute the alert for a lost login.
const CONNECTION: &str = "connection";
pub(super) const NOT_LINKED: &str = "WhatsApp is not linked; run `rockpool whatsapp link`";

/// Why no reconnecting will help.
pub(super) enum End {
    LoggedOut,
    Stopped(String),
}

impl End {
    pub(super) fn of(event: &Event) -> Option<Self> {
        let stopped = |cause: &str| Some(Self::Stopped(cause.into()));
        match event {
            Event::LoggedOut(_) => Some(Self::LoggedOut),
            Event::StreamReplaced(_) => stopped(
                "another program took over this WhatsApp login; run `rockpool whatsapp unlink`, then `rockpool whatsapp link`",
            ),
            Event::TemporaryBan(ban) => stopped(&format!(
                "WhatsApp has banned this number for about {} h; restart Rockpool after that",
                ban.expire.num_hours().max(1)
            )),
            Event::ClientOutdated(_) => stopped("WhatsApp no longer accepts this client; upgrade Rockpool"),
            Event::ConnectFailure(failure) if !failure.reason.should_reconnect() => stopped(&format!(
                "WhatsApp refused the connection ({:?}); restart Rockpool, and if that fails, unlink and link again",
                failure.reason
            )),
            _ => None,
        }
    }

    pub(super) fn cause(&self) -> &str {
        match self {
            Self::LoggedOut => "WhatsApp has logged this device out; run `rockpool whatsapp link`",
            Self::Stopped(cause) => cause,
        }
    }
}

/// However a connection ends, sends stop waiting on it.
struct GoesOffline<'a>(&'a Session);

impl Drop for GoesOffline<'_> {
    fn drop(&mut self) {
        self.0.online.send_replace(false);
    }
}

impl Session {
    /// Never returns. While it has no working login it holds no lock, so linking needs no restart.
    pub(super) async fn serve(self: &Arc<Self>, folder: &Path) {
        self.check_settings();
        let mut spent = None;
        if linked_at(folder).is_none() {
            self.inbox.health(Some(NOT_LINKED.into()));
        }
        loop {
            let login = linked_at(folder);
            if login.is_none() || login == spent {
                sleep(LOOK_FOR_LOGIN).await;
                continue;
            }
            match self.connect(folder).await {
                Ok(end) => {
                    spent = login;
                    self.inbox.warn(CONNECTION, None);
                    self.inbox.alert(end.cause());
                }
                Err(error) => {
                    self.inbox.warn(CONNECTION, Some(format!("{error:#}")));
                    sleep(RETRY).await;
                }
            }
        }
    }

    async fn connect(self: &Arc<Self>, folder: &Path) -> Result<End> {
        let login = Login::lock(folder)?;
        let _offline = GoesOffline(self);
        let (sender, mut events) = mpsc::unbounded_channel::<Arc<Event>>();
        let follow = async {
            let mut check_at = Instant::now() + GRACE;
            loop {
                tokio::select! {
                    Some(event) = events.recv() => {
                        if let ControlFlow::Break(end) = self.event(&event, &mut check_at).await {
                            return end;
                        }
                    }
                    () = sleep_until(check_at) => check_at = self.check().await,
                }
            }
        };
        let end = tokio::select! {
            end = follow => Ok(end),
            ran = self.device.run(folder, self.clone(), sender) => Err(ran),
        };
        let end = match end {
            Ok(end) => end,
            Err(ran) => {
                ran?;
                // The reason may still be in the queue.
                std::iter::from_fn(|| events.try_recv().ok()).find_map(|it| End::of(&it)).unwrap_or_else(
                    || End::Stopped("WhatsApp ended the connection for good; restart Rockpool".into()),
                )
            }
        };
        if matches!(end, End::LoggedOut) {
            log(login.erase());
        }
        Ok(end)
    }

    async fn event(&self, event: &Event, check_at: &mut Instant) -> ControlFlow<End> {
        match event {
            Event::Connected(_) => {
                lock(&self.seen).titles.clear();
                self.online.send_replace(true);
                *check_at = self.check().await;
            }
            Event::Disconnected(_) => {
                self.online.send_replace(false);
                *check_at = Instant::now() + GRACE;
            }
            Event::SelfPushNameUpdated(_) => *check_at = Instant::now() + AFTER_ANNOUNCEMENT,
            Event::GroupUpdate(update) => drop(lock(&self.seen).titles.remove(&update.group_jid.to_string())),
            Event::ServerAck(ack) => self.sending.answered(ack),
            // What the phone sent again, as it could not be decrypted at first, takes this way alone.
            Event::Messages(batch) if !batch.hook_committed => log(self.store(&batch.messages).await),
            Event::UndecryptableMessage(it) => {
                tracing::info!("WhatsApp message {:?} could not be read on this device", it.info.id);
            }
            // Only a client without keys is offered a code.
            Event::PairingQrCode(_) => return ControlFlow::Break(End::LoggedOut),
            _ => {}
        }
        End::of(event).map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }

    /// Reports on the connection, and returns when to do so next.
    async fn check(&self) -> Instant {
        let online = *self.online.borrow();
        self.inbox.warn(CONNECTION, (!online).then(|| "cannot reach WhatsApp; still trying".into()));
        if online {
            self.inbox.health(None);
        }
        // While a linked device is online, the phone stays silent about new messages.
        if online && self.is_shared() {
            log(self.device.appear_offline().await);
        }
        Instant::now() + HOUR
    }

    /// An id that can never match would otherwise fail in silence.
    fn check_settings(&self) {
        let (settings, channel) = (self.inbox.settings(), self.inbox.channel());
        let mut owners = settings.owners_on(channel).into_iter();
        let owner = owners.find(|it| ids::phone_number(it).is_none() && !it.ends_with("@lid"));
        let fix = |it| format!("{it:?} is no international number; write it as in \"+44 7700 900123\"");
        self.inbox.warn("owners", owner.map(fix));
        let mut chats = settings.groups.values().flat_map(|it| &it.chats);
        let chat = chats.find(|it| it.channel() == channel && ids::address(it.on_platform()).is_none());
        let fix =
            |it| format!("{it} is no chat; write a number as digits alone, or send /register in the chat");
        self.inbox.warn("chats", chat.map(fix));
    }
}

fn log(result: Result<()>) {
    if let Err(error) = result {
        tracing::error!("WhatsApp: {error:#}");
    }
}
