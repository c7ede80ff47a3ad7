//! Having the group's agent do something for a job, in as many tries as it takes. Each goes on from the last.

use std::fs;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::waiting::Waiting;
use super::{Job, Prompt, STOPPED, Stint, write_when_able};
use crate::attempt::{self, Attempt};
use crate::caller::MAX_TEXT_BYTES;
use crate::failure::{self, Failure};
use crate::notice::words;
use crate::random_id;
use crate::store::{Trouble, TurnState, Tx};

/// A reply, and the turn that said it.
type Answer = (String, i64);

/// All the tries at one prompt. When it is dropped they are over, unless the next daemon is to go on with them.
struct Work<'a> {
    job: &'a Job,
    /// Also names its conversation.
    name: String,
}

impl Job {
    /// Returns the agent's reply, and the turn that said it.
    pub async fn ask(&self, prompt: Prompt) -> Result<Answer> {
        self.ask_as(&random_id()?, prompt).await
    }

    /// As [`Job::ask`], but a later daemon that gives the same `key` goes on where this one stopped.
    pub async fn ask_as(&self, key: &str, prompt: Prompt) -> Result<Answer> {
        ensure!(!prompt.text.trim().is_empty(), "the prompt is empty");
        ensure!(
            prompt.text.len() <= MAX_TEXT_BYTES,
            "the prompt is over {MAX_TEXT_BYTES} bytes; put the material in a file"
        );
        if let Some(name) = &prompt.provider {
            let known = self.host.proxy.models().iter().any(|(provider, _)| provider == name);
            ensure!(
                known,
                "there is no provider {name:?}; add [providers.{name}] to config.toml, or name another"
            );
        }
        let work = Work { job: self, name: hex::encode(&Sha256::digest(key)[..12]) };
        self.while_open(work.run(&prompt)).await
    }
}

impl Work<'_> {
    async fn run(&self, prompt: &Prompt) -> Result<Answer> {
        let (host, mut waiting) = (&self.job.host, Waiting::new(self.job));
        let mut failure = None;
        loop {
            let tried = async {
                if let Some(outcome) = host.commit(|tx| self.settle(tx, failure.as_ref()))? {
                    return outcome.map(Ok);
                }
                if let Some(failure) = &failure {
                    waiting.after(failure).await?;
                }
                self.try_once(prompt, &mut waiting).await
            };
            failure = Some(match tried.await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(failure)) => failure,
                Err(error) if Trouble::behind(&error).is_some() => {
                    waiting.for_the_database().await;
                    Failure::of_host(&error)
                }
                Err(error) => return Err(error),
            });
        }
    }

    /// Closes the last try if it is open. Returns how the work ended, if it has.
    fn settle(&self, tx: &Tx, failure: Option<&Failure>) -> Result<Option<Result<Answer>>> {
        for turn in tx.open_turns()?.iter().filter(|it| it.work.as_ref() == Some(&self.name)) {
            failure::record(&self.job.host, tx, turn, failure.unwrap_or(&Failure::Interrupted))?;
        }
        let Some(last) = tx.tries_at(&self.name)?.pop().filter(|it| !it.state.is_retried()) else {
            return Ok(None);
        };
        Ok(Some(match last.state {
            TurnState::Answered => Ok((tx.reply_of(last.turn)?.unwrap_or_default(), last.turn)),
            _ => Err(anyhow::Error::msg(last.error.unwrap_or_else(|| attempt::STOPPED.into()))),
        }))
    }

    async fn try_once(&self, prompt: &Prompt, waiting: &mut Waiting<'_>) -> Result<Result<Answer, Failure>> {
        let Job { host, turn: own, due } = self.job;
        let mut lease = waiting.for_the_sandbox().await?;
        let turn = host.store.write(|tx| {
            if !tx.is_open(own)? {
                bail!(STOPPED);
            }
            tx.open_job(
                (&own.group, &own.chat),
                own.thread.clone(),
                own.job.clone(),
                Some((own.id, &self.name)),
            )
        })?;
        let (id, language) = (turn.id, host.settings().language_in(&own.chat));
        let stint = Stint::begin(host, turn, &lease.live()?.berth, Vec::new())?;
        prompt.provider.iter().for_each(|name| stint.session().choose(Some(name)));
        let attempt = Attempt::for_job(&stint, prompt)?;
        let late = due.as_ref().filter(|due| Timestamp::now() > due.late_after);
        let heading = late.map(|due| words!(language, "late", due = due.at.as_str()));
        lease.sound = false;
        let reply = attempt.run_job(lease.live()?, prompt.speak, heading.as_deref()).await?;
        lease.sound = reply.is_ok();
        Ok(reply.map(|it| (it, id)))
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        let (host, name) = (&self.job.host, self.name.clone());
        if host.closing.is_cancelled() {
            return;
        }
        let files =
            fs::read_dir(host.home.data("state").join(self.job.turn.group.as_str())).into_iter().flatten();
        for file in files.flatten().filter(|it| it.file_name().to_string_lossy().starts_with(&name)) {
            fs::remove_file(file.path()).ok();
        }
        write_when_able(host, move |tx| {
            let mut open = tx.open_turns()?.into_iter().filter(|it| it.work.as_ref() == Some(&name));
            open.try_for_each(|turn| tx.close_turn(&turn, TurnState::Stopped, turn.through, None).map(drop))
        });
    }
}
