//! `rockpool sop run`: start a run, and follow it to its end.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rockpool_channels::terminal::{Connection, FromUser, ToUser};
use rockpool_daemon::config::{Config, TERMINAL};
use rockpool_daemon::install::Install;
use rockpool_daemon::{Control, Mode};
use rockpool_supervisor::approvals;
use rockpool_supervisor::store::SendState;
use rockpool_supervisor::{GroupId, Store};
use rockpool_tools::sop::definition;
use rockpool_tools::sop::managing::trace;
use rockpool_tools::sop::runs::{self, Run, State, StepState};
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use crate::output::Format;
use crate::question::Question;
use crate::screen::Screen;

const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// The procedure's name
    name: String,
    /// What its conditions and steps read as `$`, or - for standard input
    #[arg(long, value_name = "JSON", default_value = "{}", allow_hyphen_values = true, value_parser = crate::piped::argument)]
    payload: String,
    #[command(flatten)]
    format: Format,
}

pub async fn run(install: &Install, Args { name, payload, format }: Args) -> Result<()> {
    let payload: Value = serde_json::from_str(&rockpool_ipc::text::decode(payload.as_bytes(), None)?)
        .context(r#"--payload takes JSON, as in --payload '{"temp": 3}'"#)?;
    let definition = definition::load(&install.home, &name)?;
    // With no config, connecting would begin the first run's set-up.
    Config::load(&install.home)?;
    let (control, store) = (Control::new(install), install.store()?);
    crate::chat::connected(install, Mode::OneMessage, async |mut daemon, mode| {
        let id = control.start_procedure(&definition, &payload)?;
        let lost = || format!("the daemon stopped; run {id} goes on when Rockpool next runs");
        // What it says in the group's terminal chat is shown here.
        daemon.send(&FromUser::Join { group: definition.group.to_string() }).await.ok().with_context(lost)?;
        let run = follow(&control, &store, &mut daemon, id, format).await?.with_context(lost)?;
        if mode != Mode::AllChannels
            && store.read(|tx| tx.unsent())?.iter().any(|it| it.state == SendState::Pending)
        {
            eprintln!("Messages for chats are waiting. `rockpool run` sends them.");
        }
        format.print(&run, |_| Vec::new())?;
        match run.state {
            State::Done => Ok(()),
            State::Cancelled => {
                bail!("run {id} of {} was cancelled: {}", run.procedure, run.detail.unwrap_or_default())
            }
            _ => bail!("run {id} of {} failed: {}", run.procedure, run.detail.unwrap_or_default()),
        }
    })
    .await
}

/// Returns the run once it has ended, or nothing if the daemon does first.
async fn follow(
    control: &Control,
    store: &Store,
    daemon: &mut Connection,
    id: i64,
    format: Format,
) -> Result<Option<Run>> {
    let (mut screen, mut interrupt) = (Screen::default(), signal(SignalKind::interrupt())?);
    let (mut printed, mut asked) = (0, HashSet::new());
    let mut question: Option<Question> = None;
    let mut look = tokio::time::interval(LOOK_EVERY);
    look.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let (mut drained, mut waits) = (false, None);
    loop {
        let typed = async {
            match &question {
                Some(question) => question.answer().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            _ = interrupt.recv() => {
                control.cancel_procedure_run(id)?;
            }
            typed = typed => drop(daemon.send(&FromUser::Answer { text: typed? }).await),
            line = daemon.next::<ToUser>() => match line {
                Ok(Some(ToUser::Message { text, .. })) => screen.aside(&text)?,
                // This run's own are shown below, whichever chat they go to.
                Ok(Some(ToUser::Approval { text, .. })) if !text.contains(&format!("(run {id})")) => screen.aside(&text)?,
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => return Ok(None),
            },
            _ = look.tick() => {
                let run = store.read(|tx| runs::get(tx, id))?.context("the run is no longer in the log")?;
                let over = run.ended_at.is_some();
                for step in run.steps.iter().skip(printed).take_while(|it| over || !matches!(it.state, StepState::Started | StepState::Waiting)) {
                    if !format.json {
                        format.print(step, |step| vec![trace::outcome(step)])?;
                    }
                    printed += 1;
                }
                let is_in_wait = run.steps.last().is_some_and(|it| it.state == StepState::Waiting);
                if !over && is_in_wait && waits != run.detail {
                    waits.clone_from(&run.detail);
                    screen.aside(&format!("Run {id} {}.", waits.as_deref().unwrap_or("waits")))?;
                }
                // One more look, for what the daemon has written to the socket meanwhile.
                if drained {
                    return Ok(Some(run));
                }
                drained = over && !is_owed_lines(store, &run.group)?;

                let label = Some(runs::label(&run.procedure, id));
                match store.read(approvals::waiting)?.into_iter().find(|it| it.approval.job == label) {
                    Some(it) if asked.insert(it.approval.token.clone()) => {
                        question = Question::put(&mut screen, it.question, it.approval.token, it.approval.needs_code)?;
                    }
                    Some(_) => {}
                    None => question = None,
                }
            }
        }
    }
}

fn is_owed_lines(store: &Store, group: &GroupId) -> Result<bool> {
    let (chat, unsent) = (format!("{TERMINAL}:{group}"), store.read(|tx| tx.unsent())?);
    Ok(unsent
        .iter()
        .any(|it| it.chat.as_str() == chat && matches!(it.state, SendState::Pending | SendState::Sending)))
}
