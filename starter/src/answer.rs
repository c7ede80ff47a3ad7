//! Decides between a tool call and text, and gets the model to write it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;

use crate::engine::{Engine, likeliest};
use crate::markup::{Filter, parse_call};
use crate::model::{CONTEXT, Cache};
use crate::prompt::{CALL, Prompt};
use crate::wire::{Call, Exchange, Job, Report, Step, Totals};
use crate::{coaching, route};

/// After this many calls for one message, the model is going in circles.
const MAX_CALLS: usize = 3;
const CALL_OPENING: &str = "\n{\"name\": \"";
const TOO_LONG: &str = "That is more than the starter model can read at once. Please try something shorter.";
const NO_CALL: &str = "I couldn't work out how to do that. Please try other words.";

type Out<'a> = &'a mut dyn FnMut(Report) -> Result<()>;

/// Each kind of prompt has a cache to itself, so that its fixed start is read only once.
pub struct Assistant {
    engine: Engine,
    routing: Cache,
    acting: Cache,
    chatting: Cache,
}

impl Assistant {
    pub fn load(dir: &Path) -> Result<Self> {
        Ok(Self {
            engine: Engine::load(dir)?,
            routing: Cache::new()?,
            acting: Cache::new()?,
            chatting: Cache::new()?,
        })
    }

    pub fn answer(&mut self, job: &Job, cancelled: Arc<AtomicBool>, out: Out) -> Result<Totals> {
        self.engine.cancelled = cancelled;
        self.engine.totals = Totals::default();
        let is_action = !job.now.steps.is_empty()
            || !job.tools.is_empty()
                && route::is_action(&mut self.engine, &mut self.routing, &job.now.message)?;
        if is_action {
            self.act(job, out)?
        } else {
            self.chat(job, out)?
        }
        Ok(self.engine.totals)
    }

    fn chat(&mut self, job: &Job, out: Out) -> Result<()> {
        let Some(prompt) = self.fit(Prompt::default().message("system", &job.system), job, false)? else {
            return out(Report::Text(TOO_LONG.into()));
        };
        say(&mut self.engine, &mut self.chatting, &prompt, job.max_tokens, out)
    }

    fn act(&mut self, job: &Job, out: Out) -> Result<()> {
        let Some(prompt) = self.fit(coaching::opening(&job.tools), job, true)? else {
            return out(Report::Text(TOO_LONG.into()));
        };
        let steps = &job.now.steps;
        if let Some(step) = steps.last().filter(|step| step.failed) {
            // Left to itself, the model reports success or tries something worse.
            return out(Report::Text(format!("That didn't work: {}", step.result)));
        }
        if !steps.is_empty() && likeliest(&self.engine.logits(&mut self.acting, &prompt)?, |_| true)? != CALL
        {
            let start = steps.last().map(coaching::start_of_reply).unwrap_or_default();
            out(Report::Text(start.clone()))?;
            return say(&mut self.engine, &mut self.acting, &prompt.text(&start), job.max_tokens, out);
        }
        let report = call_or_give_up(steps, || self.call(prompt, job))?;
        self.engine.totals.cut_short = false;
        out(report)
    }

    /// A whole call to a tool on offer, if the model writes one.
    fn call(&mut self, prompt: Prompt, job: &Job) -> Result<Option<Call>> {
        let mut text = CALL_OPENING.to_owned();
        self.engine.write(
            &mut self.acting,
            &prompt.control(CALL).text(CALL_OPENING),
            job.max_tokens,
            |more| {
                text.push_str(more);
                Ok(parse_call(&text).is_none())
            },
        )?;
        Ok(parse_call(&text).filter(|call| job.tools.iter().any(|tool| tool.name == call.name)))
    }

    /// `system`, then as much of the conversation's end as leaves room for an answer.
    fn fit(&self, system: Prompt, job: &Job, with_steps: bool) -> Result<Option<Prompt>> {
        for dropped in 0..=job.earlier.len() {
            // In a chat prompt the model would imitate its reports of earlier actions, and claim new ones.
            let earlier = job.earlier.iter().skip(dropped).filter(|it| with_steps || it.steps.is_empty());
            let exchanges = earlier.chain([&job.now]);
            let prompt = exchanges.fold(system.clone(), add);
            let prompt = prompt.role("assistant");
            if self.engine.encode(&prompt)?.len() + job.max_tokens < CONTEXT {
                return Ok(Some(prompt));
            }
        }
        Ok(None)
    }
}

/// The call that the model would `write`, unless it has had its share or repeats itself.
fn call_or_give_up(steps: &[Step], write: impl FnOnce() -> Result<Option<Call>>) -> Result<Report> {
    let call = if steps.len() < MAX_CALLS { write()? } else { None };
    Ok(match call.filter(|call| steps.iter().all(|step| step.call != *call)) {
        Some(call) => Report::Call(call),
        // Denied the call that it wants, the model writes one as text. The last result says more.
        None => Report::Text(steps.last().map_or(NO_CALL, |step| &step.result).into()),
    })
}

fn add(prompt: Prompt, exchange: &Exchange) -> Prompt {
    let mut prompt = prompt.message("user", &exchange.message);
    for step in &exchange.steps {
        prompt = prompt.finished_call(&step.call, &step.result);
    }
    if exchange.reply.is_empty() { prompt } else { prompt.message("assistant", &exchange.reply) }
}

fn say(engine: &mut Engine, cache: &mut Cache, prompt: &Prompt, limit: usize, out: Out) -> Result<()> {
    let mut filter = Filter::default();
    engine.write(cache, prompt, limit, |text| {
        out(Report::Text(filter.push(text)))?;
        Ok(!filter.closed)
    })?;
    out(Report::Text(filter.finish()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_3_calls_the_last_result_is_the_answer() {
        let call = |n: usize| Call { name: format!("tool{n}"), arguments: Default::default() };
        let steps = [1, 2, 3].map(|n| Step { call: call(n), result: format!("result {n}"), failed: false });
        let after = |count: usize| call_or_give_up(&steps[..count], || Ok(Some(call(count + 1)))).unwrap();
        assert!(matches!(after(2), Report::Call(third) if third == call(3)));
        assert!(matches!(after(3), Report::Text(text) if text == "result 3"));
    }
}
