//! The loop: ask the model, run its calls, read follow-ups, and go round until it answers.

use anyhow::Result;
use rockpool_ipc::{Batch, Output, Turn, text};

use super::host::Attempt;
use super::model::Model;
use super::stream::ToolCall;
use super::transcript::Transcript;
use super::{Workspace, prompt, tools};

/// The newest messages and one step's results are never dropped, so each gets only one share of the window.
const SHARES: usize = 3;
/// How many of one step's calls are shown as activity.
const SHOWN_CALLS: usize = 8;
/// Well within what one mailbox item holds.
const MAX_REPLY_BYTES: usize = 400_000;

pub async fn run(
    turn: &Turn,
    workspace: &Workspace,
    host: &Attempt<'_>,
    model: &Model,
    transcript: &mut Transcript,
) -> Result<Output> {
    if let Some(span) = turn.set_aside {
        transcript.forget(span)?;
    }
    if let Some(reply) = transcript.reply_after(turn.settled) {
        return Ok(reply);
    }
    let context = |calls: &[ToolCall]| {
        tools::Context::new(turn, workspace, host, model.room / SHARES / calls.len().max(1))
    };
    // Made as they were, with no model call, so that an approval given meanwhile still fits.
    let waiting = transcript.waiting_calls();
    let mut sent = make_calls(&waiting, &context(&waiting), host, transcript).await?;
    read(&turn.batch, turn, model, transcript)?;

    let mut steps = 0;
    let mut was_blank = false;
    let notice = loop {
        // A follow-up is read only if a step is left to answer it. Otherwise it stays due on the host.
        if steps < turn.limits.steps {
            for batch in host.follow_ups()? {
                read(&batch, turn, model, transcript)?;
            }
        }
        if transcript.is_answered() {
            break None;
        }
        if steps == turn.limits.steps {
            break Some(prompt::out_of_steps(steps));
        }
        steps += 1;

        transcript.fit(model.room, turn.settled)?;
        let answer = model.ask(transcript.messages(), host).await?;
        if answer.is_blank() {
            if !sent.is_empty() {
                break None;
            } else if std::mem::replace(&mut was_blank, true) {
                break Some(prompt::NO_ANSWER.to_owned());
            }
            continue;
        }
        was_blank = false;
        transcript.add_assistant(&answer.content, &answer.calls, turn.settled)?;
        if answer.cut_short && answer.calls.is_empty() {
            break Some(prompt::CUT_SHORT.to_owned());
        }
        sent.extend(make_calls(&answer.calls, &context(&answer.calls), host, transcript).await?);
    };

    let mut parts = transcript.answers_after(turn.settled);
    parts.retain(|part| !sent.iter().any(|input| said_here(input, part)));
    parts.extend(notice);
    transcript.add_reply(text::shorten(&parts.join("\n\n"), MAX_REPLY_BYTES).into_owned())
}

/// Returns the arguments of each `send_message` that succeeded.
async fn make_calls(
    calls: &[ToolCall],
    context: &tools::Context<'_>,
    host: &Attempt<'_>,
    transcript: &mut Transcript,
) -> Result<Vec<serde_json::Value>> {
    let mut sent = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        if index < SHOWN_CALLS {
            host.post(&tools::activity(call))?;
        }
        let result = tools::run(context, call, transcript).await?;
        if let ("send_message", Ok(input), Ok(_)) = (call.name.as_str(), &call.input, &result) {
            sent.push(input.clone());
        }
        transcript.add_result(&call.id, result)?;
    }
    Ok(sent)
}

/// Adds the messages that the transcript doesn't hold yet.
fn read(batch: &Batch, turn: &Turn, model: &Model, transcript: &mut Transcript) -> Result<()> {
    let fresh: Vec<_> = batch.messages.iter().filter(|message| message.seq > transcript.through()).collect();
    let Some(last) = fresh.last() else { return Ok(()) };
    transcript.add_user(last.seq, &prompt::user(turn, batch, &fresh, model.room / SHARES))
}

/// Whether a `send_message` call has put `text` in this turn's own chat.
fn said_here(input: &serde_json::Value, text: &str) -> bool {
    input["group"].is_null() && input["chat"].is_null() && input["text"].as_str().map(str::trim) == Some(text)
}
