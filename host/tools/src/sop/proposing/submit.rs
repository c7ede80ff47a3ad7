//! A proposal's way to disk: checked, tried on the history, shown to an owner, and only then written.

use anyhow::{Context, Result, bail, ensure};
use rockpool_supervisor::RunContext;
use serde_json::Value;

use super::draft::Draft;
use crate::devices::Devices;
use crate::sop::checking::{Checker, Findings, Rules};
use crate::sop::definition::{self, Definition, Files};
use crate::sop::explain::words::{counted, quoted};
use crate::sop::explain::{self, Calendar};
use crate::sop::safety::regulation::Plan;
use crate::sop::triggers::watching::InForce;
use crate::sop::world::{Scope, World};
use crate::sop::{approval, dry_run, listing, pauses, variables};

/// More would only bury the first.
const MAX_FAULTS: usize = 30;

#[derive(Clone)]
pub(super) struct Desk {
    pub rules: Rules,
    pub devices: Devices,
}

impl Desk {
    /// `notes` are shown to the owner below the procedure. Returns what the model is told.
    pub async fn submit(&self, context: &RunContext, draft: Draft, mut notes: Vec<String>) -> Result<String> {
        ensure!(
            context.job().is_none(),
            "refused: a task or a procedure can't propose one; a person has to ask"
        );
        let (settings, preview) = (context.settings(), draft.preview);
        let (proposed, files) = self.check(context, draft, &mut notes).await?;
        let (name, calendar) = (&proposed.name, Calendar::of(&settings));
        let replaced = in_the_way(context, name)?;
        let stays_paused = replaced.is_some() && context.store().read(|tx| pauses::is_paused(tx, name))?;
        let next_run = calendar.next_run(&proposed).map(|at| format!("Next run: {}.", calendar.exact(at)));
        let next_run =
            if stays_paused { Some("It stays paused until it is resumed.".into()) } else { next_run };

        notes.extend(replaced.iter().map(replacing));
        notes.extend(safeguards(&proposed, &self.devices));
        let zone = crate::schedule::when::name(&calendar.zone);
        notes.extend(
            proposed.triggers.iter().any(|it| it.cron().is_some()).then(|| format!("Times are in {zone}.")),
        );
        if proposed.triggers.iter().any(|it| it.source != definition::Source::Manual) {
            notes.extend(dry_run::aside(context.store(), &settings, &self.devices, &proposed).await?.said);
        }
        let sentences = context.store().read(|tx| explain::sentences(tx, &proposed))?;
        let words = [sentences.join("\n"), notes.join("\n")].join("\n\n");
        if preview {
            return Ok(format!(
                "It is sound, and is not saved. To ask an owner, leave out `preview`.\n\n{words}"
            ));
        }
        let mut shown = proposed.shown();
        shown["in_words"] = words.trim_end().into();
        context.confirm(&format!("procedure {name}"), &shown).await?;

        context.touch_outside()?;
        // In one transaction, so that no run sees the files without their approval, and no other group slips in.
        context.store().write_durably(|tx| {
            ensure!(
                in_the_way(context, name)? == replaced,
                "the procedure {name} changed meanwhile; propose it again"
            );
            approval::grant(tx, name, &proposed.digest())?;
            if replaced.is_none() {
                pauses::set(tx, name, false)?;
                variables::remove(tx, name)?;
            }
            files.save(context.home(), name)
        })?;
        context.jobs().commit(|_| Ok(()))?;
        let saved = format!("An owner approved the procedure {name}. It is saved in sops/{name}/.");
        Ok(next_run.into_iter().chain(notes).fold(saved, |all, it| format!("{all} {it}")))
    }

    /// Returns what the files will be read as, which is what the owner is to see.
    async fn check(
        &self,
        context: &RunContext,
        draft: Draft,
        notes: &mut Vec<String>,
    ) -> Result<(Definition, Files)> {
        let Draft { definition: draft, mut faults, .. } = draft;
        let named = definition::check_name(&draft.name).and_then(|()| in_the_way(context, &draft.name));
        faults.extend(named.err().map(|error| format!("{error:#}")));
        let files = Files::of(&draft)?;
        let parsed = files.parse(&draft.name).map_err(|error| files.quote(error));
        let it = parsed.as_ref().unwrap_or(&draft).clone();

        let (desk, jobs, checked) = (self.clone(), context.jobs(), it.clone());
        let check = move || {
            let (settings, tools) = (&jobs.settings(), &jobs.tools());
            let (home, store, Desk { rules, devices }) = (jobs.home(), jobs.store(), &desk);
            Checker { home, store, settings, tools, rules, devices }.check(&checked)
        };
        let found: Findings = tokio::task::spawn_blocking(check).await?;
        faults.extend(found.faults.into_iter().chain(found.unheard));
        notes.extend(found.notes.iter().map(|it| format!("Note: {it}.")));
        for (number, step) in it.all_steps() {
            let place = format!("step {number}");
            let is_faulty = faults.iter().any(|it| it.starts_with(&format!("{place}:")));
            let asked = if is_faulty { Ok(()) } else { ask_tool(context, step).await };
            for checked in [it.check_step(number, step), asked] {
                faults.extend(checked.context(place.clone()).err().map(|error| format!("{error:#}")));
            }
        }
        // The files stop at their first fault, which may be among those above.
        let last_clause = |fault: &str| fault.rsplit(": ").next().map(String::from);
        let unread = parsed.err().map(|error| format!("{error:#}")).filter(|_| !it.steps.is_empty());
        faults.extend(unread.filter(|new| faults.iter().all(|old| last_clause(old) != last_clause(new))));
        if !faults.is_empty() {
            let lines: String = faults.iter().take(MAX_FAULTS).map(|it| format!("\n- {it}")).collect();
            bail!(
                "refused: nobody was asked and nothing was saved. Mend these, and propose it again:{lines}"
            );
        }
        Ok((it, files))
    }
}

/// A name alone would not tell an owner that the leak alarm is about to go.
fn replacing(old: &Definition) -> String {
    let steps = counted(old.all_steps().count(), "step");
    let mut said = format!("It replaces version {:.12} of the same name, which has {steps}.", old.digest());
    said.extend(
        (!old.description.is_empty())
            .then(|| format!(" That one's author says {}.", quoted(old.description.as_str()))),
    );
    said.extend(old.triggers.iter().map(|it| format!(" That one starts {}.", explain::trigger(it))));
    said
}

/// What Rockpool will switch by itself on account of this procedure alone.
fn safeguards(it: &Definition, devices: &Devices) -> Vec<String> {
    let plan = Plan::of(&[InForce { it, digest: it.digest(), is_approved: true }], devices);
    let pairs =
        plan.reliances.iter().flat_map(|it| it.outputs.iter().map(move |output| (&it.sensor, output)));
    let say = |(sensor, output): (&String, &String)| {
        format!("If {} fails, {} is put in its safe state.", quoted(sensor.as_str()), quoted(output.as_str()))
    };
    pairs.map(say).collect()
}

/// The procedure that has this name, if there is one. It must be one that the group can see.
fn in_the_way(context: &RunContext, name: &str) -> Result<Option<Definition>> {
    let is_own = |old: &Definition| {
        listing::is_for(&context.settings(), context.group(), &old.group, old.chat.as_ref())
    };
    match definition::load(context.home(), name) {
        Ok(old) if old.name == name && is_own(&old) => Ok(Some(old)),
        Err(_) if !definition::folder(context.home()).join(name).exists() => Ok(None),
        _ => bail!("the name {name} is taken; choose another"),
    }
}

/// A call with no template can be put to its tool now, which may know more than its spec says.
async fn ask_tool(context: &RunContext, step: &definition::Step) -> Result<()> {
    let (Some(call), tools) = (&step.call, context.jobs().tools()) else { return Ok(()) };
    let input = call.input(Scope { payload: &Value::Null, outputs: &[], world: &World::default() });
    let tool = tools.iter().find(|it| it.name() == call.tool);
    if let (Some(tool), Ok(input)) = (tool, input) {
        let schema = tool.spec(context.group()).map(|it| it.input_schema).unwrap_or_default();
        let input = rockpool_ipc::arguments::coerce(&schema, &input, tool.loose())?;
        if let Ok(pinned) = tool.pin(context, &input).await {
            tool.assess(context, &pinned)?;
        }
    }
    Ok(())
}
