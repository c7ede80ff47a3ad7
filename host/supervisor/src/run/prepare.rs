//! The last additions to a turn or a batch before the agent gets it. These may wait on the network.

use anyhow::Result;
use rockpool_ipc::{Batch, Job, Turn};

use super::{attachments, history, links, roster};
use crate::actions::stand_ins;
use crate::policy::INSIDE_TOOLS;
use crate::{RunContext, injection};

/// The host's tools that the starter model can use.
const BRIEF_TOOLS: [&str; 7] =
    ["remind", "reminders", "task_list", "task_change", "memory_store", "memory_search", "memory_forget"];

pub(super) async fn prepare_turn(context: &RunContext, turn: &mut Turn) -> Result<()> {
    let (brief, mut on_demand) = (turn.model.brief, Vec::new());
    for (tool, spec) in context.offered() {
        if !brief && tool.on_demand() {
            on_demand.push(spec);
        } else if !brief || BRIEF_TOOLS.contains(&tool.name()) {
            turn.read_only_tools.extend(tool.only_reads().then(|| spec.name.clone()));
            turn.host_tools.push(spec);
        }
    }
    turn.host_tools.extend(stand_ins(&on_demand));
    turn.withheld_tools
        .extend(INSIDE_TOOLS.into_iter().filter(|it| !context.step_allows(it)).map(String::from));
    for tool in context.core.tools.all().iter().filter(|_| !brief) {
        turn.host_tools.extend(tool.discover(context).await);
    }
    if let Some(Job { history: Some(copy), original: Some(original), .. }) = &turn.job {
        history::copy(context.home(), context.group(), original, copy).await?;
    }
    prepare(context, &mut turn.batch).await
}

pub(super) async fn prepare(context: &RunContext, batch: &mut Batch) -> Result<()> {
    if context.turn.purpose.is_asked() {
        attachments::attach(context, batch).await?;
    }
    context.take_in(batch).await?;
    if context.turn.purpose.is_asked() {
        links::describe(context, batch).await?;
    }
    injection::flag_batch(&context.turn.chat, batch);
    batch.people = roster::for_batch(context, batch)?;
    for tool in context.core.tools.all() {
        let recalled = tool.recall(context, batch).await;
        batch.recalled.extend(recalled);
    }
    Ok(())
}
