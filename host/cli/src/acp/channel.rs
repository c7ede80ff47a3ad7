//! The daemon's end. A session is served for as long as its connection lasts.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures_util::stream::{FuturesUnordered, StreamExt};
use jiff::Timestamp;
use rockpool_channels::terminal::{self, Connection};
use rockpool_ipc::lock;
use rockpool_supervisor::approvals::{self, Answer};
use rockpool_supervisor::receipts::Outcome;
use rockpool_supervisor::store::{self, Fate, OnAlways, SendState};
use rockpool_supervisor::{
    Activity, Channel, ChatId, GroupId, Home, Inbox, Incoming, Outgoing, OutgoingKind, Part, Place,
    SendError, Store, editors, estop,
};
use tokio::net::UnixListener;
use tokio::sync::broadcast;

use super::history;
use super::project::Project;
use super::rpc::{self, Error};
use super::wire::{Approval, Call, Choice, Event, How, SOCKET};

pub struct Editors {
    home: Home,
    store: Store,
    /// Taken by `receive`, so that it closes as soon as the daemon stops.
    listener: Mutex<Option<UnixListener>>,
    open: Mutex<HashMap<String, broadcast::Sender<Event>>>,
}

/// One open session.
struct Visit<'a> {
    editors: &'a Editors,
    inbox: &'a Inbox,
    editor: &'a mut Connection,
    session: &'a GroupId,
    project: Project,
    /// The prompt that is under way, and its fate when last seen.
    prompt: Option<(String, Fate)>,
    /// The approvals that the editor was shown during that prompt.
    shown: Vec<String>,
}

impl Editors {
    pub fn listen(home: &Home, store: Store) -> Result<Self> {
        let data = home.data("");
        let listener = terminal::listen(&data, SOCKET)
            .with_context(|| format!("cannot make a socket in {}", data.display()))?;
        Ok(Self { home: home.clone(), store, listener: Mutex::new(Some(listener)), open: Mutex::default() })
    }

    fn tell(&self, session: &str, event: Event) {
        if let Some(events) = lock(&self.open).get(session) {
            events.send(event).ok();
        }
    }

    async fn serve(&self, mut editor: Connection, inbox: &Inbox) -> Result<()> {
        let Some(Call::Open { session, folder, how }) = editor.next().await? else { return Ok(()) };
        if let Err(error) = self.admit(inbox, &session, &folder, how) {
            return editor.send(&Event::Failed { error }).await;
        }
        let (sender, events) = broadcast::channel(1024);
        lock(&self.open).insert(session.to_string(), sender);
        let project = Project { folder };
        let visit = Visit {
            editors: self,
            inbox,
            editor: &mut editor,
            session: &session,
            project,
            prompt: None,
            shown: Vec::new(),
        };
        let result = visit.run(how, events).await;
        lock(&self.open).remove(session.as_str());
        inbox.close_editor(&session).and(result)
    }

    fn admit(&self, inbox: &Inbox, session: &GroupId, folder: &Path, how: How) -> Result<(), Error> {
        let (key, spelled) = (format!("folder of {session}"), folder.to_string_lossy());
        match inbox.kept(&key)? {
            None if how != How::New => return Err(Error::no_session()),
            Some(own) if own != spelled => {
                return Err(Error::invalid(format!(
                    "this session belongs to {own}; open that folder, or start a new session"
                )));
            }
            _ if inbox.is_registered(session.as_str()) || inbox.settings().groups.contains_key(session) => {
                return Err(Error::new(
                    rpc::BAD_REQUEST,
                    "this session is open elsewhere; close it there first",
                ));
            }
            _ => {}
        }
        inbox.open_editor(session, folder).map_err(|error| Error::invalid(format!("cwd: {error:#}")))?;
        inbox.keep(&key, &spelled).inspect_err(|_| drop(inbox.close_editor(session)))?;
        Ok(())
    }
}

impl Visit<'_> {
    async fn run(mut self, how: How, mut events: broadcast::Receiver<Event>) -> Result<()> {
        if how == How::Load {
            self.inbox.stop(self.session.as_str())?;
        }
        self.editor.send(&Event::Done).await?;
        let mut changes = self.inbox.changes();
        loop {
            let outcome = tokio::select! {
                // What a turn showed goes out before the news of its fate.
                biased;
                event = events.recv() => match event {
                    Ok(event) => self.editor.send(&event).await,
                    // An editor that lags loses the oldest drafts, and still gets the reply.
                    Err(_) => continue,
                },
                call = self.editor.next::<Call>() => match call? {
                    None | Some(Call::Close) => return Ok(()),
                    Some(call) => {
                        changes.mark_changed();
                        self.obey(call).await
                    }
                },
                _ = changes.changed(), if self.prompt.is_some() => self.follow().await,
            };
            if let Err(error) = outcome {
                // The editor is about to be told that it failed, so it must not run later, unseen.
                self.prompt = None;
                self.inbox.stop(self.session.as_str())?;
                self.editor.send(&Event::Failed { error: error.into() }).await?;
            }
        }
    }

    async fn obey(&mut self, call: Call) -> Result<()> {
        match call {
            Call::Prompt { id, text } => self.accept(id, text),
            Call::Replay => self.replay().await,
            Call::Cancel => self.inbox.stop(self.session.as_str()).map(drop),
            Call::Answer { token, choice } if self.shown.contains(&token) => {
                let answer = match choice {
                    Choice::Approve => Answer::Approve,
                    Choice::Always => Answer::Always,
                    Choice::Deny => Answer::Deny,
                };
                let by = self.chat().to_string();
                let outcome = self
                    .editors
                    .store
                    .write_durably(|tx| approvals::answer(tx, &token, answer, &by, (None, None)))?;
                outcome.err().iter().for_each(|refusal| tracing::info!("{by}: {refusal}"));
                self.inbox.wake();
                Ok(())
            }
            Call::Answer { .. } | Call::Open { .. } | Call::Close => Ok(()),
        }
    }

    fn accept(&mut self, id: String, text: String) -> Result<()> {
        // Only a new folder is written to: an agent may have left links in an old one.
        let own = editors::own_folder(&self.editors.home, self.session);
        if !own.exists() {
            fs::create_dir_all(&own)
                .and_then(|()| fs::write(own.join("AGENTS.md"), self.project.instructions()))
                .with_context(|| format!("cannot make {}; check the free space", own.display()))?;
        }
        self.inbox.accept(&[Incoming {
            place: Place { chat: self.session.to_string(), thread: None },
            private: true,
            sender: "owner".into(),
            sender_name: "Owner".into(),
            id: id.clone(),
            sent_at: Timestamp::now(),
            text,
            addressed: true,
            ..Incoming::default()
        }])?;
        self.prompt = Some((id, Fate::Queued));
        self.shown.clear();
        Ok(())
    }

    async fn replay(&mut self) -> Result<()> {
        let (store, chat, settings) = (&self.editors.store, self.chat(), self.inbox.settings());
        for (seq, text) in store.read(|tx| history::prompts(tx, &chat))? {
            self.editor.send(&Event::Asked { text }).await?;
            for event in store.read(|tx| history::answer(tx, &chat, seq, &settings.leaks))? {
                self.editor.send(&event).await?;
            }
        }
        self.editor.send(&Event::Done).await
    }

    /// Tells the editor what has become of its prompt. This reads the store, so it holds across daemons.
    async fn follow(&mut self) -> Result<()> {
        let Some((id, before)) = self.prompt.take() else { return Ok(()) };
        let (store, fate) = (&self.editors.store, self.inbox.fate(self.session.as_str(), &id)?);
        let is_unsent = |state| matches!(state, SendState::Pending | SendState::Sending);
        match &fate {
            Fate::Retrying { error } if fate != before => {
                self.editor.send(&Event::Retrying { error: error.clone() }).await?
            }
            Fate::Queued | Fate::Running | Fate::Retrying { .. } | Fate::Command { replying: true } => {}
            Fate::Answered { sends, .. } if sends.iter().any(|it| is_unsent(it.state)) => {}
            Fate::Answered { sends, .. } => {
                for send in sends {
                    self.editor.send(&Event::Said { text: send.text.clone() }).await?;
                }
                return self.editor.send(&Event::Done).await;
            }
            Fate::Command { replying: false } => return self.editor.send(&Event::Done).await,
            Fate::Stopped if store.read(estop::is_stopped)? => {
                bail!("the emergency stop is on; run `rockpool resume`")
            }
            Fate::Stopped => return self.editor.send(&Event::Stopped).await,
            Fate::Parked { error } => bail!("{error}"),
            _ => bail!("the prompt was {fate}"),
        }
        self.prompt = Some((id, fate));
        for approval in store.read(|tx| tx.pending_approvals())? {
            if approval.chat == self.chat() && !self.shown.contains(&approval.token) {
                self.shown.push(approval.token.clone());
                self.editor.send(&question(approval)).await?;
            }
        }
        Ok(())
    }

    fn chat(&self) -> ChatId {
        ChatId::new(editors::CHANNEL, self.session.as_str())
    }
}

fn question(approval: store::Approval) -> Event {
    let store::Approval { token, tool, scope, action, needs_code, on_always, .. } = approval;
    let always = (on_always == OnAlways::Grant).then(|| format!("{tool} {scope}").trim().to_owned());
    Event::Approval(Approval { token, tool, action, always, needs_code })
}

#[async_trait]
impl Channel for Editors {
    async fn receive(&self, inbox: Inbox) {
        let Some(listener) = lock(&self.listener).take() else { return };
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => visits.push(self.serve(Connection::new(stream), &inbox)),
                    Err(error) => {
                        tracing::warn!("cannot accept an editor: {error}");
                        tokio::time::sleep(Duration::from_secs(1)).await;
                    }
                },
                Some(left) = visits.next() => left.unwrap_or_else(|error| tracing::info!("an editor left: {error:#}")),
            }
        }
    }

    fn split(&self, markdown: &str) -> Vec<Part> {
        vec![Part { text: markdown.into(), markup: None }]
    }

    /// Replies and approvals reach the editor from the store.
    async fn send(&self, outgoing: &Outgoing) -> Result<String, SendError> {
        if outgoing.kind == OutgoingKind::Notice && outgoing.choices.is_empty() {
            self.tell(&outgoing.place.chat, Event::Said { text: outgoing.part.text.clone() });
        }
        Ok(String::new())
    }

    fn drops_repeats(&self) -> bool {
        true
    }

    fn show(&self, place: &Place, activity: &Activity) {
        let event = match activity.clone() {
            Activity::Text { text, first } => Event::Draft { text, first },
            Activity::Tool { name, detail } => Event::Tool { name, detail },
            _ => return,
        };
        self.tell(&place.chat, event);
    }

    fn show_result(&self, chat: &str, tool: &str, outcome: Outcome, result: &str) {
        if outcome != Outcome::Unknown {
            self.tell(
                chat,
                Event::ToolEnded { name: tool.into(), ok: outcome == Outcome::Ok, result: result.into() },
            );
        }
    }
}
