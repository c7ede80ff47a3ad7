//! Work that was waiting in a backup, or has fallen due since. The original may have done it, so it is not done again.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::store::{OutboxRow, SendState, Tx, now};
use rockpool_supervisor::{ChatId, GroupConfig};
use rockpool_tools::sop;
use rockpool_tools::tasks::{self, Rules, State, Task, TasksConfig};

const NOTED_BYTES: usize = 1000;
const WHY: &str = "restored from a backup, and the original may have finished it";
const INTRODUCTION: &str = "Rockpool was restored from a backup. This was waiting in it and may have been done since, so it is held back.";

/// Queues a message to the owner with the text of each piece of work, and returns a summary for the terminal.
pub fn hold(tx: &Tx) -> Result<Vec<String>> {
    tx.run("UPDATE approvals SET state = 'cancelled', taken = 1 WHERE NOT taken", ())?;
    tx.run("DELETE FROM drafts", ())?;
    // The sends come first, so that the notices which are queued after them go out.
    let held = [
        (sends(tx)?, "Unsent messages", "see `rockpool outbox list`, and `outbox resend` any"),
        (questions(tx)?, "Chats with messages to answer", "see `rockpool why`, and ask again"),
        (running_tasks(tx)?, "Tasks that were running", "one-offs are paused"),
        (
            due_tasks(tx)?,
            "Tasks that fell due",
            "one-offs are paused, and the others go on at their next time",
        ),
        (procedures(tx)?, "Runs of procedures", "they are cancelled; `rockpool sop run` starts one"),
    ];
    let mut lines = Vec::new();
    for (pieces, what, fix) in held.iter().filter(|(pieces, ..)| !pieces.is_empty()) {
        tx.tell_owner_later(&format!("{INTRODUCTION} • {}", pieces.join(" • ")))?;
        lines.push(format!("  {what}: {}; {fix}.", pieces.len()));
    }
    if !lines.is_empty() {
        lines.insert(0, "The original may have finished these, so they are held back:".into());
        lines.push("  Your chat gets their text when Rockpool starts.".into());
    }
    Ok(lines)
}

fn sends(tx: &Tx) -> Result<Vec<String>> {
    let mut unsent = tx.unsent()?;
    unsent.retain(|it| matches!(it.state, SendState::Pending | SendState::Sending));
    tx.run("UPDATE outbox SET state = 'unknown', error = ? WHERE state IN ('pending', 'sending')", [WHY])?;
    let told =
        |it: OutboxRow| format!("Not sent to {} (`rockpool outbox resend {}`): {}", it.chat, it.id, it.text);
    Ok(unsent.into_iter().map(told).collect())
}

/// Closes the open turns, and covers each trigger that is due with a closed one. Each chat that had either is told.
fn questions(tx: &Tx) -> Result<Vec<String>> {
    let sql = "INSERT INTO turns (grp, chat, after, through, state, started_at)
               SELECT grp, chat, c.seq, max(m.seq), 'open', ? FROM cursors c JOIN messages m USING (grp, chat)
               WHERE m.role = 'trigger' AND m.seq > c.seq GROUP BY grp, chat";
    tx.run(sql, [now()])?;
    let sql = "UPDATE cursors SET seq = max(seq, open.through)
               FROM (SELECT grp, chat, max(through) AS through FROM turns
                     WHERE state = 'open' AND job IS NULL GROUP BY grp, chat) AS open
               WHERE (cursors.grp, cursors.chat) = (open.grp, open.chat)";
    tx.run(sql, ())?;
    let sql = "SELECT chat, thread, sender_name, text FROM messages WHERE seq IN (
                   SELECT m.seq FROM turns t JOIN messages m USING (grp, chat)
                   WHERE t.state = 'open' AND t.job IS NULL AND m.role = 'trigger'
                     AND m.seq > t.after AND m.seq <= t.through
               ) ORDER BY seq";
    let mut asked = BTreeMap::<_, Vec<_>>::new();
    for (chat, thread, who, text) in
        tx.all(sql, (), |row| <(ChatId, Option<String>, String, String)>::try_from(row))?
    {
        asked.entry((chat, thread)).or_default().push(format!("{who}: {text}"));
    }
    let mut chats = Vec::new();
    for ((chat, thread), questions) in asked {
        tx.tell_cut_short_later(&chat, thread.as_deref())?;
        let questions = questions.join(" / ");
        // Its history may end in these, and it would take them up with the next message.
        let note = format!(
            "Rockpool was restored from a backup, and this may have been done since. Act on it only if you are \
             asked again: {:?}",
            shorten(&questions, NOTED_BYTES)
        );
        let sql = "INSERT INTO notes (grp, chat, text) SELECT DISTINCT grp, chat, ? FROM turns
                   WHERE state = 'open' AND job IS NULL AND chat = ?";
        tx.run(sql, (note, &chat))?;
        chats.push(format!("Not answered in {chat}: {questions}"));
    }
    tx.run(
        "UPDATE turns SET state = 'cut_short', error = ?, ended_at = ? WHERE state = 'open'",
        (WHY, now()),
    )?;
    Ok(chats)
}

/// The next daemon would take these up again.
fn running_tasks(tx: &Tx) -> Result<Vec<String>> {
    let sql =
        "UPDATE task_runs SET outcome = 'interrupted', detail = ?, ended_at = ? WHERE outcome = 'running'
               RETURNING task";
    let mut told = Vec::new();
    for id in tx.all(sql, (WHY, now()), |row| row.get(0))? {
        let task = tasks::get(tx, id)?;
        if task.is_one_off() && task.state == State::Active {
            pause(tx, &task)?;
        }
        told.push(describe(&task));
    }
    Ok(told)
}

fn pause(tx: &Tx, task: &Task) -> Result<()> {
    tasks::pause(tx, task.id)?;
    tx.run("UPDATE tasks SET reason = ? WHERE id = ?", (WHY, task.id)).map(drop)
}

fn describe(task: &Task) -> String {
    let then = match task.is_one_off() {
        true => format!("`rockpool task resume {}` runs it", task.id),
        false => "it goes on at its next time".into(),
    };
    format!("Task {} of the group {} ({then}): {}", task.id, task.group, task.prompt)
}

fn due_tasks(tx: &Tx) -> Result<Vec<String>> {
    let present = Timestamp::now();
    let mut due = tasks::list(tx, None, false)?;
    due.retain(|it| it.state == State::Active && it.place.next.is_some_and(|next| next <= present));
    for task in &due {
        pause(tx, task)?;
        if task.is_one_off() {
            continue;
        }
        // Resuming passes over what is due, and logs it. Of the rules, it only asks for the group.
        let groups = [(task.group.clone(), GroupConfig::default())].into();
        let rules =
            Rules { config: &TasksConfig::default(), zone: &TimeZone::UTC, groups: &groups, providers: &[] };
        tasks::resume(tx, &rules, task.id, present)?;
        let sql = "UPDATE task_runs SET detail = ? WHERE task = ? AND started_at = ?";
        tx.run(sql, (WHY, task.id, present.as_millisecond()))?;
    }
    Ok(due.iter().map(describe).collect())
}

fn procedures(tx: &Tx) -> Result<Vec<String>> {
    // With no place, a cron trigger starts from the present.
    tx.run("DELETE FROM sop_clocks", ())?;
    let sql = "SELECT id, procedure, cause FROM sop_runs WHERE ended_at IS NULL";
    let open: Vec<(i64, String, String)> = tx.all(sql, (), |row| row.try_into())?;
    sop::runs::stop_all(tx)?;
    let cancel = |(id, name, cause)| {
        tx.run("UPDATE sop_runs SET detail = ? WHERE id = ?", (WHY, id))?;
        Ok(format!("Run {id} of the procedure {name} (`rockpool sop run {name}` starts another): {cause}"))
    };
    open.into_iter().map(cancel).collect()
}
