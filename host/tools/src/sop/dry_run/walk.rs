//! Following one run through its steps, as far as can be known. Every call is taken to succeed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::sop::definition::{Admission, Definition, Names, Next, Step, reads};
use crate::sop::variables;
use crate::sop::world::{Scope, World};

/// Of one run, which may go in circles.
const MAX_STEPS: usize = 200;

/// Each counts runs by a step's number.
#[derive(Default)]
pub(super) struct Tally {
    pub taken: BTreeMap<u32, usize>,
    pub failed: BTreeMap<u32, usize>,
    /// Where the history could no longer tell.
    pub unknown: BTreeMap<u32, usize>,
}

pub(super) struct Walker<'a> {
    it: &'a Definition,
    /// What each step's `set` reads.
    set_reads: Vec<Names>,
    unknown_variables: BTreeSet<&'a str>,
    pub tally: Tally,
    pub work: usize,
}

/// One run so far.
struct Run<'a> {
    payload: &'a Value,
    at: Timestamp,
    outputs: Vec<Option<String>>,
    unknown_outputs: BTreeSet<usize>,
    waited: SignedDuration,
}

impl<'a> Walker<'a> {
    pub fn new(it: &'a Definition) -> Self {
        let set_reads = it.steps.iter().map(|step| variables::check(&step.set).unwrap_or_default()).collect();
        Self { it, set_reads, unknown_variables: BTreeSet::new(), tally: Tally::default(), work: 0 }
    }

    pub fn lacks_variable(&self, read: impl FnOnce() -> Names) -> bool {
        !self.unknown_variables.is_empty()
            && read().variables.iter().any(|it| self.unknown_variables.contains(&**it))
    }

    /// Returns how long the run would have waited.
    pub fn walk(&mut self, world: &mut World, payload: &Value, at: Timestamp) -> SignedDuration {
        let (outputs, waited) = (vec![None; self.it.steps.len()], SignedDuration::ZERO);
        let mut run = Run { payload, at, outputs, unknown_outputs: BTreeSet::new(), waited };
        let mut number = 1;
        for _ in 0..MAX_STEPS {
            let Some(step) = self.it.step(number) else { return run.waited };
            self.work += 1;
            let taken = self.take(number, step, &mut run, world);
            match taken.or_else(|error| self.it.past_failure(number, step.on_failure).map(Some).ok_or(error))
            {
                Ok(Some(Next::Step(next))) => number = next,
                Ok(Some(Next::End)) => return run.waited,
                Ok(None) => break,
                Err(_) => {
                    *self.tally.failed.entry(number).or_default() += 1;
                    return run.waited;
                }
            }
        }
        *self.tally.unknown.entry(number).or_default() += 1;
        let later = self.it.steps.iter().skip(number as usize - 1);
        self.unknown_variables.extend(later.flat_map(|it| it.set.keys()).map(String::as_str));
        run.waited
    }

    /// What follows the step, if that can be known.
    fn take(
        &mut self,
        number: u32,
        step: &'a Step,
        run: &mut Run,
        world: &mut World,
    ) -> Result<Option<Next>> {
        let place = number as usize - 1;
        if let Some(condition) = &step.condition {
            if !self.knows(condition.names(), run) {
                return Ok(None);
            }
            if !condition.holds(run.scope(world))? {
                return Ok(Some(self.it.below(number)));
            }
        }
        if step.when.is_some() || !step.depends_on.is_empty() {
            return Ok(None);
        }
        let sensor = step.call.as_ref().and_then(reads::sensor).filter(|_| run.waited.is_zero());
        match sensor {
            Some(name) => run.outputs[place] = Some(world.device(name)?.fresh(run.at)?.to_string()),
            None => drop(run.unknown_outputs.insert(number as usize)),
        }
        *self.tally.taken.entry(number).or_default() += 1;
        // These take as long as people or things do.
        let is_open_ended = step.wait_for.is_some() || step.acknowledge.is_some() || step.checkpoint;
        let is_last =
            self.it.below(number) == Next::End && step.next.is_none() || step.next == Some(Next::End);
        // A later event may end the run meanwhile.
        let may_be_ended = step.wait.is_some() && self.it.admission_policy == Admission::Restart;
        if (is_open_ended || may_be_ended) && !(is_last && step.set.is_empty()) || !step.switch.is_empty() {
            return Ok(None);
        }
        run.waited += step.wait.map_or(SignedDuration::ZERO, |it| it.0);
        // After a wait, later events would have come between.
        if run.waited.is_zero() && self.knows(&self.set_reads[place], run) {
            let values = variables::fill(&step.set, run.scope(world))?;
            self.unknown_variables.retain(|it| !values.contains_key(*it));
            world.variables.extend(values);
        } else {
            self.unknown_variables.extend(step.set.keys().map(String::as_str));
        }
        Ok(Some(self.it.after(number, run.scope(world))))
    }

    fn knows(&self, names: &Names, run: &Run) -> bool {
        let may_change = names.clock || !names.devices.is_empty() || !names.variables.is_empty();
        names.steps.is_disjoint(&run.unknown_outputs)
            && !names.variables.iter().any(|it| self.unknown_variables.contains(&**it))
            && !names.any_device
            && (run.waited.is_zero() || !may_change)
    }
}

impl Run<'_> {
    fn scope<'a>(&'a self, world: &'a World) -> Scope<'a> {
        Scope { payload: self.payload, outputs: &self.outputs, world }
    }
}
