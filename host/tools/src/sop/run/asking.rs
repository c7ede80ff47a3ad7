//! A run's questions to an owner.

use anyhow::{Result, bail};
use jiff::Timestamp;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::jobs::Unanswered;
use rockpool_supervisor::store::{Trouble, Tx};
use serde_json::{Value, json};

use super::Runner;
use super::outcome::Setback;
use super::waiting::{deadline, until};
use crate::sop::approval;
use crate::sop::definition::{Mode, Priority, Step};
use crate::sop::runs::trace::{self, StepRow, StepState};
use crate::sop::runs::{self, Awaited};

/// The supervisor refuses a further question from a group's jobs.
const MAX_QUESTIONS: usize = 5;
/// Of the payload and of the last output, in a question to an owner.
const SHOWN_BYTES: usize = 1000;

impl Runner<'_> {
    pub(super) async fn ask_to_start(&mut self) -> Result<()> {
        let it = self.definition;
        let asks = match it.mode {
            _ if self.run.by_owner || self.run.confirmed => false,
            Mode::Auto | Mode::StepByStep => false,
            Mode::Supervised => true,
            Mode::PriorityBased => it.priority < Priority::High,
            Mode::Deterministic => !self.is_approved()?,
        };
        if !asks {
            return Ok(());
        }
        let shown = json!({"trigger": self.run.trigger, "procedure": it.shown()});
        let always = self.ask(&self.label(), shown, it.mode == Mode::Deterministic, |_| Ok(())).await?;
        self.run.confirmed = true;
        self.jobs.commit(|tx| {
            if always {
                approval::grant(tx, &it.name, &it.digest())?;
            }
            runs::set_waiting(tx, self.run.id, None)?;
            runs::set_confirmed(tx, self.run.id)
        })
    }

    /// Returns once the try may go ahead. One that has [`StepState::Started`] was cut off, and is always asked about.
    pub(super) async fn ask_for_step(
        &mut self,
        step: &Step,
        row: &mut StepRow,
        input: Option<&Value>,
    ) -> Result<()> {
        let is_repeat = row.state == StepState::Started;
        let asks = step.checkpoint || step.requires_confirmation || self.definition.mode == Mode::StepByStep;
        if !is_repeat && (!asks || row.is_allowed) {
            return Ok(());
        }
        let mut shown = json!({"step": format!("{}. {}", row.number, step.title)});
        if !step.body.is_empty() {
            shown["text"] = json!(step.body);
        }
        if let Some((call, input)) = step.call.as_ref().zip(input) {
            shown["call"] = json!({"tool": call.tool, "args": input});
        }
        if let Some(last) = self.run.steps.iter().rev().find_map(|it| it.output.as_ref()) {
            shown["last_output"] = json!(self.excerpt(last));
        }
        if is_repeat {
            shown["warning"] =
                json!("This step was cut off, so its outcome is unknown. Approve to repeat it.");
        }
        let action =
            format!("step {} of {}{}", row.number, self.label(), if is_repeat { " again" } else { "" });
        row.due = step.timeout.map(|length| deadline(row, length));
        let (id, index) = (self.run.id, self.run.steps.len());
        loop {
            let asked = self.ask(&action, shown.clone(), false, |tx| trace::put(tx, id, index, row));
            let answer = tokio::select! {
                // An answer that came while no daemon ran still counts.
                biased;
                answer = asked => answer,
                () = until(row.due) => {
                    bail!(Setback::TimedOut(format!("no owner answered within {}", step.timeout.unwrap_or_default())))
                }
            };
            match answer {
                Ok(_) => break,
                // The step's own time outlasts a question's.
                Err(error)
                    if error.is::<Unanswered>() && row.due.is_some_and(|due| due > Timestamp::now()) => {}
                Err(error) if error.is::<Unanswered>() => bail!(Setback::TimedOut(error.to_string())),
                Err(error) if Trouble::behind(&error).is_some() => return Err(error),
                Err(error) => bail!(Setback::Final(format!("{error:#}"))),
            }
        }
        (row.is_allowed, row.due) = (true, None);
        self.save(|tx| self.write_current(tx, row, None))
    }

    /// Returns whether the answer was "always". `record` is written as the run begins to wait.
    async fn ask(
        &mut self,
        action: &str,
        mut shown: Value,
        offer_always: bool,
        record: impl FnOnce(&Tx) -> Result<()>,
    ) -> Result<bool> {
        let payload = self.run.payload.clone().unwrap_or_default();
        let whole = payload.to_string();
        match self.excerpt(&whole) {
            _ if whole == "{}" => {}
            excerpt if excerpt == whole => shown["payload"] = payload,
            part => shown["payload"] = json!(part),
        }
        let detail = format!("asks an owner to allow {action}");
        self.save(|tx| {
            record(tx).and_then(|()| runs::set_waiting(tx, self.run.id, Some((Awaited::Owner, &detail))))
        })?;
        self.wait_for_room_to_ask().await?;
        let job = self.take_job(None)?;
        let always = match offer_always {
            true => job.confirm(action, &shown).await?,
            false => job.confirm_once(action, &shown).await.map(|()| false)?,
        };
        self.job = Some(job);
        Ok(always)
    }

    async fn wait_for_room_to_ask(&self) -> Result<()> {
        let (mut changes, label) = (self.jobs.changes(), Some(self.label()));
        loop {
            let mut asked = self.jobs.store().read(|tx| tx.pending_approvals())?;
            asked.retain(|it| it.group == self.definition.group && it.job.is_some() && it.job != label);
            if asked.len() < MAX_QUESTIONS {
                return Ok(());
            }
            changes.changed().await?;
        }
    }

    fn excerpt(&self, text: &str) -> String {
        shorten(&self.jobs.settings().leaks.redact(text), SHOWN_BYTES).into()
    }

    /// Read afresh for each step, so that revoking binds a run that is under way. Approving a newer version does
    /// not: what an approved run has switched on before a wait, it must be able to switch off after it.
    pub(super) fn is_approved(&self) -> Result<bool> {
        let (it, digest) = (self.definition, self.definition.digest());
        let is_wait = |row: &StepRow| it.step(row.number).is_some_and(Step::waits);
        let began_approved = it.mode == Mode::Deterministic && !self.run.by_owner && !self.run.confirmed;
        let outlasts = began_approved && self.run.steps.iter().any(is_wait);
        self.jobs.store().read(|tx| {
            Ok(approval::is_granted(tx, &it.name, &digest)?
                || outlasts && approval::is_outdated(tx, &it.name, &digest)?)
        })
    }

    fn label(&self) -> String {
        runs::label(&self.definition.name, self.run.id)
    }
}
