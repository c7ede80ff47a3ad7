//! The way through a procedure's steps. Those under `## On failure` are numbered on from the others.

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::{Condition, Definition, Names, Next, Route, Step};
use crate::sop::world::Scope;

const MAX_RETRIES: u32 = 10;
const MAX_ESCALATIONS: usize = 10;

impl Definition {
    /// Each with its number.
    pub fn all_steps(&self) -> impl Iterator<Item = (u32, &Step)> {
        (1..).zip(self.steps.iter().chain(&self.on_failure))
    }

    pub fn step(&self, number: u32) -> Option<&Step> {
        self.all_steps().find(|it| it.0 == number).map(|it| it.1)
    }

    /// What its steps read.
    pub fn names(&self) -> Names {
        let mut names = Names::default();
        self.all_steps().flat_map(|(_, step)| step.names()).for_each(|it| names.add(&it));
        names
    }

    /// Whether the step is under `## On failure`.
    pub fn is_for_failure(&self, number: u32) -> bool {
        number as usize > self.steps.len()
    }

    /// Where a run that has failed goes on.
    pub fn first_for_failure(&self) -> Next {
        if self.on_failure.is_empty() { Next::End } else { Next::Step(self.steps.len() as u32 + 1) }
    }

    /// What follows a step that was skipped.
    pub fn below(&self, number: u32) -> Next {
        let is_last = number as usize == self.steps.len() || self.step(number + 1).is_none();
        if is_last { Next::End } else { Next::Step(number + 1) }
    }

    /// Where the route leads from a step that has failed. Nothing, if the run fails with it.
    pub fn past_failure(&self, number: u32, route: Option<Route>) -> Option<Next> {
        let step = self.step(number)?;
        match route? {
            Route::Goto(target) => Some(Next::Step(target)),
            Route::Continue => Some(step.next.filter(|_| !step.is_routed()).unwrap_or(self.below(number))),
            Route::End => Some(Next::End),
            Route::Fail | Route::Retry(_) => None,
        }
    }

    /// The step's `when`, if that keeps it from being taken.
    pub fn unmet_guard(&self, number: u32, scope: Scope) -> Option<&Condition> {
        self.step(number)?.guard(number).filter(|when| !holds_as_in_zeroclaw(when, scope))
    }

    /// What follows a step that is done. `scope` holds its output.
    pub fn after(&self, number: u32, scope: Scope) -> Next {
        let Some(step) = self.step(number) else { return Next::End };
        let otherwise = if step.terminal { Next::End } else { self.below(number) };
        if !step.is_routed() {
            return step.next.unwrap_or(otherwise);
        }
        let holds = |when: &Option<Condition>| when.iter().all(|it| holds_as_in_zeroclaw(it, scope));
        if !holds(&step.when) {
            otherwise
        } else if step.switch.is_empty() {
            step.next.unwrap_or(otherwise)
        } else {
            step.switch.iter().find(|port| holds(&port.when)).map_or(Next::End, |port| Next::Step(port.goto))
        }
    }

    /// Whether the step's settings go together, and lead to steps that exist.
    pub(in crate::sop) fn check_step(&self, number: u32, step: &Step) -> Result<()> {
        let actions = step.actions();
        ensure!(actions.len() < 2, "a step does one thing; give `{}` a step each", actions.join("` and `"));
        ensure!(
            step.escalate.is_empty() || step.acknowledge.is_some(),
            "`escalate` goes with `acknowledge: TEXT`, in the same step"
        );
        ensure!(step.escalate.len() <= MAX_ESCALATIONS, "`escalate` may name {MAX_ESCALATIONS} people");
        ensure!(
            step.on_timeout.is_none() || step.timeout.is_some() || step.may_go_unanswered(),
            "`on_timeout` needs a `timeout`, as in `timeout: 5m`"
        );
        ensure!(
            step.wait.zip(step.timeout).is_none_or(|(wait, timeout)| wait <= timeout),
            "this `wait` is longer than its `timeout`, so it would never end well; to wait until something \
             happens, use `wait_for`"
        );
        if let Some(names) = step.wait_for.as_ref().map(Condition::names) {
            ensure!(
                !names.devices.is_empty() || names.any_device || names.clock || !names.variables.is_empty(),
                "nothing that this `wait_for` reads can change, as `$` stays what started the run; name the device, \
                 as in devices[\"Front door\"].contact == true, or devices[trigger.device].contact == true"
            );
        }
        let names = step.names()?;
        let goes_on = |it: &Step| it.retry > 0 || it.on_failure.or(it.on_timeout).is_some();
        ensure!(
            !names.error || self.is_for_failure(number) || self.steps.iter().any(goes_on),
            "`error` is known only once something has failed; move this step under `## On failure`"
        );
        for name in &names.variables {
            ensure!(
                self.all_steps().any(|(_, it)| it.set.contains_key(name)),
                "no step has a `set` for vars.{name}"
            );
        }
        for route in [Some(Route::Retry(step.retry)), step.on_failure, step.on_timeout] {
            let is_excess = matches!(route, Some(Route::Retry(count)) if count > MAX_RETRIES);
            ensure!(!is_excess, "a step may be retried {MAX_RETRIES} times");
        }
        let section = match self.is_for_failure(number) {
            true => self.steps.len() + 1..=self.steps.len() + self.on_failure.len(),
            false => 1..=self.steps.len(),
        };
        for target in step.targets() {
            ensure!(
                section.contains(&(target as usize)),
                "it can't go to step {target}; the steps of this section are {} to {}",
                section.start(),
                section.end()
            );
        }
        for needed in &step.depends_on {
            ensure!(self.step(*needed).is_some(), "it depends on step {needed}, which does not exist");
        }
        step.call.iter().try_for_each(|call| {
            ensure!(step.allows(&call.tool), "its own allow-tools or deny-tools rules out {}", call.tool);
            Ok(())
        })
    }
}

impl Step {
    /// The steps that it names as where the run may go.
    pub fn targets(&self) -> impl Iterator<Item = u32> {
        let routes = [self.on_failure, self.on_timeout].into_iter().filter_map(|it| match it {
            Some(Route::Goto(step)) => Some(step),
            _ => None,
        });
        let next = if let Some(Next::Step(step)) = self.next { Some(step) } else { None };
        routes.chain(next).chain(self.switch.iter().map(|port| port.goto))
    }

    /// A question to people runs out by itself.
    fn may_go_unanswered(&self) -> bool {
        self.checkpoint || self.requires_confirmation || self.acknowledge.is_some()
    }
}

/// `$.steps.2` is an output, and what can't be told does not hold.
fn holds_as_in_zeroclaw(when: &Condition, scope: Scope) -> bool {
    let outputs = (1..).zip(scope.outputs).filter_map(|(number, output): (u32, _)| {
        let output = output.as_deref()?;
        Some((number.to_string(), serde_json::from_str(output).unwrap_or_else(|_| Value::from(output))))
    });
    let mut payload = scope.payload.as_object().cloned().unwrap_or_default();
    payload.insert("steps".into(), outputs.collect::<Map<_, _>>().into());
    when.holds(Scope { payload: &payload.into(), ..scope }).unwrap_or(false)
}
