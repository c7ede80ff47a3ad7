//! Recording a turn, and putting together what its agent is given.

use std::sync::Arc;

use anyhow::Result;
use rockpool_ipc::{Batch, Job, Limits, Message, Seq, Span};

use super::reply::SILENT;
use super::{Attempt, history, surroundings};
use crate::actions::{Core, OpenRun};
use crate::failure::RETRIES;
use crate::host::Host;
use crate::sandbox::SandboxSpec;
use crate::store::{Purpose, Stretch, Turn, Tx, local_now};
use crate::types::random_id;
use crate::{Activity, ChatId, GroupId, editors, lock};

pub(super) const MAX_TRIGGERS: u32 = 20;
const MAX_BATCH_BYTES: usize = 64 * 1024;
const BESIDE: &str = "You are still at work on the earlier messages here, in another run, which will answer them. \
    Leave those alone, and answer only what is addressed to you now.";

/// What a job has the agent do.
pub struct Prompt {
    pub text: String,
    /// Whether it starts from nothing, rather than from the chat's conversation.
    pub fresh: bool,
    /// The `[providers.NAME]` that answers, if not the group's.
    pub provider: Option<String>,
    /// Whether the reply goes to the chat, unless it is empty.
    pub speak: bool,
}

impl Attempt {
    /// Records the turn and advances the cursor, if anything is still due.
    pub fn for_chat(
        core: &Core,
        key @ (group, chat): (&GroupId, &ChatId),
        spec: &Arc<SandboxSpec>,
    ) -> Result<Option<Self>> {
        let (host, settings) = (&core.host, core.host.settings());
        let budget = choose_model(core, spec, None)?;
        let opened = host.commit(|tx| {
            let after = tx.cursor(group, chat)?.unwrap_or_default();
            // The last try takes one trigger alone, so a message that fails every run takes no other with it.
            let alone = tx.failures(key, after)? >= RETRIES;
            let stretch =
                tx.stretch(&settings.timezone, key, after, if alone { 1 } else { MAX_TRIGGERS }, budget)?;
            let (Some(Stretch { mut batch, first_trigger, through, thread }), false) =
                (stretch, tx.is_stopped()?)
            else {
                return Ok(None);
            };
            let others_wait =
                alone && tx.last_trigger(key, Seq::MAX)?.is_some_and(|(last, _)| last > through);
            let mut forget_after = tx.set_aside_since(key, after)?.or(others_wait.then_some(after));
            let turn = tx.open_turn(key, thread, after, through)?;
            // The agent would make again the calls that it was made to forget.
            if forget_after.is_some() && !tx.calls_made(&turn)?.is_empty() {
                forget_after = None;
            }
            batch.notes = tx.take_notes(&turn, first_trigger, budget)?;
            let input = rockpool_ipc::Turn {
                conversation: tx.conversation(group, chat)?,
                settled: after,
                compact: tx.wants_compaction(&turn)?,
                set_aside: forget_after.map(|after| Span { after, through: Seq::MAX }),
                batch,
                ..setting(host, tx, &turn, spec)?
            };
            Ok(Some((turn, input, first_trigger, alone)))
        })?;
        let Some((turn, input, first_trigger, alone)) = opened else { return Ok(None) };
        let mut attempt = Self::new(core, turn, spec, input)?;
        (attempt.first_trigger, attempt.budget) = (first_trigger, (!alone).then_some(budget));
        Ok(Some(attempt))
    }

    /// Records a try at the `work` of that name, if the job whose turn is `own` is still open. It runs on a copy of
    /// the chat's history, so it never waits for the chat's own turn, and one that fails leaves nothing there.
    pub fn for_job(
        core: &Core,
        (own, work): (&Turn, &str),
        prompt: &Prompt,
        heading: Option<String>,
        spec: &Arc<SandboxSpec>,
    ) -> Result<Option<Self>> {
        let (settings, Turn { group, chat, purpose, .. }) = (core.host.settings(), own);
        let (zone, budget) = (&settings.timezone, choose_model(core, spec, prompt.provider.as_deref())?);
        let opened = core.host.store.write(|tx| {
            if !tx.is_open(own)? {
                return Ok(None);
            }
            let turn = tx.open_job(
                (group, chat),
                own.thread.clone(),
                (*purpose, own.job.clone()),
                Some((own.id, work)),
            )?;
            let turn = Turn { maker: own.maker, ..turn };
            let row = purpose.job_id().map(|id| tx.job(id)).transpose()?.flatten();
            let settled = row.as_ref().map_or_else(|| tx.settled(group, chat), |row| Ok(row.settled))?;
            let (mut batch, note) = match row.filter(|_| purpose.is_asked()) {
                Some(row) => (tx.aside_batch(zone, &row, budget)?, BESIDE.into()),
                None => {
                    let message = Message {
                        seq: settled + 1,
                        sender: own.job.clone().unwrap_or_default(),
                        time: settings.local(jiff::Timestamp::now()),
                        text: prompt.text.clone(),
                        trigger: true,
                        ..Message::default()
                    };
                    (
                        Batch { now: local_now(zone), messages: vec![message], ..Batch::default() },
                        unasked(own, prompt),
                    )
                }
            };
            let original = (!prompt.fresh).then(|| tx.conversation(group, chat)).transpose()?;
            if !prompt.fresh {
                batch.notes = tx.said_lately(&turn, None, budget)?;
            }
            batch.notes.push(note);
            let job = Job {
                history: original.as_ref().map(|_| history::copy_name(work)),
                original,
                asked: purpose.is_asked(),
                background: matches!(purpose, Purpose::Background(_)),
            };
            // An agent that knows nothing of jobs starts afresh, and so can't spoil the chat's history.
            let input = rockpool_ipc::Turn {
                conversation: work.into(),
                job: Some(job),
                settled,
                batch,
                ..setting(&core.host, tx, &turn, spec)?
            };
            Ok(Some((turn, input)))
        })?;
        let Some((mut turn, input)) = opened else { return Ok(None) };
        turn.brief.clone_from(&own.brief);
        turn.tool_limits.clone_from(&own.tool_limits);
        let mut attempt = Self::new(core, turn, spec, input)?;
        (attempt.speak, attempt.heading) = (prompt.speak, heading);
        Ok(Some(attempt))
    }

    fn new(core: &Core, turn: Turn, spec: &Arc<SandboxSpec>, input: rockpool_ipc::Turn) -> Result<Self> {
        let (id, cancel) = (random_id()?, core.host.closing.child_token());
        lock(&core.host.running).insert(turn.id, cancel.clone());
        let context = OpenRun::begin(core, turn, spec, Vec::new());
        context.show(&Activity::Started);
        Ok(Self { context, id, input, first_trigger: 0, budget: None, speak: true, heading: None, cancel })
    }
}

/// Returns the bytes that one batch may hold for it.
fn choose_model(core: &Core, spec: &SandboxSpec, provider: Option<&str>) -> Result<usize> {
    let groups = core.host.store.read(|tx| core.host.provider_of(tx, &spec.group))?;
    spec.session.choose(provider.or(groups.as_deref()));
    // A token is about three bytes, so this is a third of the window.
    Ok(MAX_BATCH_BYTES.min(spec.session.profile().context_window as usize))
}

/// What the agent is told in any turn: who and where it is, and its rules.
fn setting(host: &Host, tx: &Tx, turn: &Turn, spec: &SandboxSpec) -> Result<rockpool_ipc::Turn> {
    let settings = host.settings();
    let (Turn { group, chat, .. }, limits) = (turn, &settings.limits);
    let policy = settings.policy(group, chat.channel());
    Ok(rockpool_ipc::Turn {
        assistant: settings.name.clone(),
        group: group.configured().to_string(),
        private: tx.is_private(chat)?.unwrap_or_default(),
        model: spec.session.profile(),
        calls_in_order: chat.channel() == editors::CHANNEL,
        withheld_tools: policy.withheld(),
        policy: policy.for_prompt(),
        limits: match turn.purpose {
            Purpose::Background(_) => {
                Limits { steps: limits.job_steps.get(), tool_seconds: limits.job_seconds.get() }
            }
            _ => limits.for_agent(),
        },
        surroundings: surroundings::describe(host, tx, turn, spec)?,
        finished: tx.last_finished(turn)?,
        forgotten: tx.times_forgotten(group)?,
        ..Default::default()
    })
}

/// Tells the model why it runs with nobody having written.
fn unasked(job: &Turn, prompt: &Prompt) -> String {
    let label = job.job.as_deref().unwrap_or_default();
    let (what, reply) = match job.purpose {
        Purpose::Background(_) => (
            "which you started in the background. Carry it out now, and do not start it again",
            "Your answer is sent to the chat as the job's report.".into(),
        ),
        _ => (
            "which was set up earlier and is due now. Carry it out now, and do not schedule it again",
            match prompt.speak {
                true => format!(
                    "Your answer is sent to the chat; if there is nothing to tell, answer with just {SILENT}."
                ),
                false => "Your answer is kept as the result, and is not sent to the chat.".into(),
            },
        ),
    };
    format!(
        "No person has just written. What follows is from {label}, {what}. Nobody can answer questions. {reply}"
    )
}
