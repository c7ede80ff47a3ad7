//! One try at a turn: hand the messages in, act on what comes out, and queue the reply.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rockpool_ipc::text::shorten;
use rockpool_ipc::{Input, Limits, ModelProfile, Output, Request, Response, Seq, Span};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::failure::{self, Failure};
use crate::host::Host;
use crate::live::Live;
use crate::mailboxes::Mailboxes;
use crate::store::{Queued, Stretch, Turn, TurnState};
use crate::tool::{Caller, MAX_TEXT_BYTES};
use crate::{Activity, ChatId, GroupId, OutgoingKind, Place, lock, random_id};

const MAX_TRIGGERS: u32 = 20;
const MAX_BATCH_BYTES: usize = 64 * 1024;
/// What an attempt may take from its mailboxes before it counts as a flood.
const MAX_ITEMS: usize = 50_000;
const MAX_BAD_ITEMS: usize = 20;
const MAX_REQUESTS: usize = 1000;
/// How long a cancelled agent gets to say so before its sandbox is stopped.
const CANCEL_GRACE: Duration = Duration::from_millis(500);

pub(crate) enum Ending {
    /// The turn is closed, and the sandbox can serve the next.
    Closed,
    Failed(Failure),
}

pub(crate) struct Attempt {
    caller: Arc<Caller>,
    id: String,
    input: Input,
    first_trigger: Seq,
    /// The bytes that one batch may hold, or none if no follow-ups are to be handed in.
    budget: Option<usize>,
    cancel: CancellationToken,
}

/// What changes while an attempt runs.
#[derive(Default)]
struct Progress {
    handed: Seq,
    items: usize,
    bad_items: usize,
    request_ids: HashSet<String>,
    calls: JoinSet<Response>,
}

/// How the agent ended its part.
enum Last {
    Reply { text: String, through: Seq },
    Cancelled,
}

impl Attempt {
    /// Records the turn and advances the cursor, if anything is still due.
    pub fn open(
        host: &Arc<Host>,
        group: &GroupId,
        chat: &ChatId,
        model: ModelProfile,
    ) -> Result<Option<Self>> {
        let (settings, key) = (host.settings(), (group, chat));
        // A token is about three bytes, so this is a third of the window.
        let budget = MAX_BATCH_BYTES.min(model.context_window as usize);
        let opened = host.commit(|tx| {
            let after = tx.cursor(group, chat)?.unwrap_or_default();
            // The last try takes one trigger alone, so a message that fails every run takes no other with it.
            let alone = tx.attempts(key, after, TurnState::Failed)? >= failure::RETRIES;
            let max_triggers = if alone { 1 } else { MAX_TRIGGERS };
            let Some(Stretch { mut batch, first_trigger, through, thread }) =
                tx.stretch(&settings, key, after, max_triggers, budget)?
            else {
                return Ok(None);
            };
            let others_wait =
                alone && tx.last_trigger(key, Seq::MAX)?.is_some_and(|(last, _)| last > through);
            let forget_after = tx.set_aside_since(key, after)?.or(others_wait.then_some(after));
            let turn = tx.open_turn(key, thread, after, through)?;
            batch.notes = tx.take_notes(&turn)?;
            let input = rockpool_ipc::Turn {
                conversation: tx.conversation(&turn)?,
                assistant: settings.name.clone(),
                group: group.to_string(),
                private: tx.is_private(chat)?.unwrap_or_default(),
                settled: after,
                set_aside: forget_after.map(|after| Span { after, through: Seq::MAX }),
                batch,
                model,
                withheld_tools: Vec::new(),
                host_tools: host.tools.iter().filter(|_| !model.brief).map(|tool| tool.spec(group)).collect(),
                limits: Limits {
                    steps: settings.limits.steps.get(),
                    tool_seconds: settings.limits.tool_seconds.get(),
                },
            };
            Ok(Some((turn, input, first_trigger, alone)))
        })?;
        let Some((turn, input, first_trigger, alone)) = opened else { return Ok(None) };
        let attempt = Self {
            caller: Arc::new(Caller { host: Arc::clone(host), turn }),
            id: random_id()?,
            input: Input::Turn(Box::new(input)),
            first_trigger,
            budget: (!alone).then_some(budget),
            cancel: host.closing.child_token(),
        };
        lock(&host.running).insert(chat.clone(), attempt.cancel.clone());
        attempt.show(&Activity::Started);
        Ok(Some(attempt))
    }

    pub fn turn(&self) -> &Turn {
        &self.caller.turn
    }

    /// An error is the host's own; whatever the sandbox does wrong is an [`Ending::Failed`].
    pub async fn run(&self, live: &mut Live, triggered: &Notify) -> Result<Ending> {
        let (host, session) = (&self.caller.host, live.session());
        session.begin_turn();
        let last = self.converse(live, triggered).await;
        let fault = session.fault();
        session.end_turn();
        Ok(match (last, fault) {
            (Ok(Last::Reply { text, through }), _) => self.answer(&text, through).map(|()| Ending::Closed)?,
            _ if host.closing.is_cancelled() => Ending::Failed(Failure::Interrupted),
            // Whoever cancelled it has closed the turn.
            (Ok(Last::Cancelled), _) => Ending::Closed,
            (Err(_), Some(fault)) => {
                Ending::Failed(Failure::Fault { source: failure::MODEL, detail: fault.detail })
            }
            (Err(error), None) => Ending::Failed(Failure::Error(format!("{error:#}"))),
        })
    }

    async fn converse(&self, live: &mut Live, triggered: &Notify) -> Result<Last> {
        let seconds = self.caller.host.settings().limits.turn_seconds.get();
        let mut deadline = std::pin::pin!(tokio::time::sleep(Duration::from_secs(seconds.into())));
        let mut progress = Progress { handed: self.turn().through, ..Progress::default() };
        let mut cancelled = false;
        let Live { mail, link, .. } = live;
        mail.input.post(&self.id, &self.input)?;
        loop {
            tokio::select! {
                () = mail.bell.wait() => {}
                () = triggered.notified(), if !cancelled => self.hand_in(mail, &mut progress)?,
                Some(response) = progress.calls.join_next() => mail.responses.post(&self.id, &response?)?,
                () = self.cancel.cancelled(), if !cancelled => {
                    cancelled = true;
                    progress.calls = JoinSet::new();
                    mail.input.post(&self.id, &Input::Cancel)?;
                    deadline.as_mut().reset(tokio::time::Instant::now() + CANCEL_GRACE);
                }
                () = &mut deadline => bail!("the turn timed out; raise limits.turn_seconds if {seconds} is too few"),
                why = link.closed() => {
                    // A reply written just before the end still counts.
                    return self.read(mail, &mut progress).await?.ok_or_else(|| anyhow::anyhow!(why));
                }
            }
            if let Some(last) = self.read(mail, &mut progress).await? {
                return Ok(last);
            }
        }
    }

    /// Hands in the chat's new triggers. The cursor stays: they are due until a reply says they were read.
    fn hand_in(&self, mail: &Mailboxes, progress: &mut Progress) -> Result<()> {
        let (host, turn) = (&self.caller.host, self.turn());
        let Some(budget) = self.budget else { return Ok(()) };
        let key = (&turn.group, &turn.chat);
        let next =
            host.store.read(|tx| tx.stretch(&host.settings(), key, progress.handed, MAX_TRIGGERS, budget))?;
        if let Some(next) = next.filter(|next| next.thread == turn.thread) {
            mail.input.post(&self.id, &Input::FollowUp(next.batch))?;
            progress.handed = next.through;
        }
        Ok(())
    }

    /// Acts on everything that waits in the mailboxes.
    async fn read(&self, mail: &Mailboxes, progress: &mut Progress) -> Result<Option<Last>> {
        // Listed first, so that whatever was written before a request is seen before it.
        let requests = mail.requests.pending()?;
        for name in mail.messages.pending()? {
            match self.current(mail.take(&mail.messages, &name)?, progress).await? {
                None => {}
                Some(Output::Draft { text, first }) => self.show(&Activity::Text { text, first }),
                Some(Output::Activity { tool, detail }) => self.show(&Activity::Tool {
                    name: shorten(&tool, 64).into(),
                    detail: shorten(&detail, 200).into(),
                }),
                Some(Output::Reply { text, through }) => return Ok(Some(Last::Reply { text, through })),
                Some(Output::Cancelled) if self.cancel.is_cancelled() => return Ok(Some(Last::Cancelled)),
                Some(Output::Cancelled) => bail!("the agent cancelled a turn unasked"),
                Some(Output::Failed { error }) => {
                    bail!("{}", shorten(&error, 1000).replace(char::is_control, " "))
                }
            }
        }
        for name in requests {
            let item = mail.take(&mail.requests, &name)?;
            let Some(Request { id, call }) = self.current(item, progress).await? else { continue };
            ensure!(id.len() <= 128, "the agent used a request id of over 128 bytes");
            ensure!(progress.request_ids.len() < MAX_REQUESTS, "the agent made over {MAX_REQUESTS} requests");
            ensure!(progress.calls.len() < 16, "the agent had over 16 requests open at once");
            if progress.request_ids.insert(id.clone()) {
                progress.calls.spawn(Arc::clone(&self.caller).answer(id, call));
            }
        }
        Ok(None)
    }

    /// Counts an item against the limits, and returns it if it is sound and belongs to this attempt.
    async fn current<T>(
        &self,
        item: Option<rockpool_ipc::Item<T>>,
        progress: &mut Progress,
    ) -> Result<Option<T>> {
        progress.items += 1;
        progress.bad_items += usize::from(item.is_none());
        ensure!(progress.items <= MAX_ITEMS, "the agent wrote over {MAX_ITEMS} items in one turn");
        ensure!(progress.bad_items <= MAX_BAD_ITEMS, "the agent wrote over {MAX_BAD_ITEMS} bad IPC files");
        if progress.items.is_multiple_of(8) {
            // A flood must not hold up the other groups.
            tokio::task::yield_now().await;
        }
        Ok(item.filter(|item| item.attempt == self.id).map(|item| item.body))
    }

    /// One transaction queues the reply and closes the turn.
    fn answer(&self, text: &str, through: Seq) -> Result<()> {
        let turn = self.turn();
        let text = shorten(text.trim(), MAX_TEXT_BYTES);
        self.caller.host.commit(|tx| {
            // The agent's word is bounded: a reply settles at least one trigger, and nothing yet to come.
            let through = through.min(tx.newest()?).max(self.first_trigger);
            if !tx.close_turn(turn, TurnState::Answered, through, None)? {
                return Ok(());
            }
            failure::clear_faults(tx)?;
            if text.is_empty() || tx.has_said(turn.id, &turn.chat, &text)? {
                return Ok(());
            }
            let asked = tx.last_trigger((&turn.group, &turn.chat), through)?;
            tx.enqueue(&Queued {
                chat: &turn.chat,
                thread: turn.thread.as_deref(),
                kind: OutgoingKind::Reply,
                turn: Some(turn.id),
                reply_to: asked.as_ref().map(|(_, id)| id.as_str()),
                markdown: &text,
            })
        })
    }

    fn show(&self, activity: &Activity) {
        let turn = self.turn();
        if let Some(channel) = self.caller.host.channels.get(turn.chat.channel()) {
            channel
                .show(&Place { chat: turn.chat.on_platform().into(), thread: turn.thread.clone() }, activity);
        }
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        lock(&self.caller.host.running).remove(&self.turn().chat);
        self.show(&Activity::Ended);
    }
}
