//! The agent's way to tasks. A group reaches its own, and `main` all but those of private chats.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use rockpool_ipc::ToolSpec;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::store::Tx;
use rockpool_supervisor::{Bearing, GroupId, HostTool, RunContext};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Rules, Spec, State, Task, TasksConfig, authors, get, list, manage, runs};
use crate::reminders;

const MAX_LISTED: usize = 100;

pub fn tools(config: &TasksConfig, providers: Vec<String>) -> [Arc<dyn HostTool>; 3] {
    let writer = Arc::new(TaskWriter { config: config.clone(), providers });
    [Arc::new(ScheduleTask(Arc::clone(&writer))), Arc::new(TaskList), Arc::new(TaskChange(writer))]
}

struct TaskWriter {
    config: TasksConfig,
    providers: Vec<String>,
}

impl TaskWriter {
    fn write(
        &self,
        context: &RunContext,
        work: impl FnOnce(&Tx, &Rules, Timestamp) -> Result<Task>,
    ) -> Result<String> {
        // A turn that was run again would make the task twice.
        context.touch_outside()?;
        let settings = context.settings();
        let (zone, groups) = (&context.zone()?, &settings.groups);
        let rules = Rules { config: &self.config, zone, groups, providers: &self.providers };
        Ok(context.jobs().commit(|tx| work(tx, &rules, Timestamp::now()))?.summary())
    }

    fn allow_nesting(&self, context: &RunContext) -> Result<()> {
        match context.job() {
            Some(job) if !self.config.allow_nested => bail!(
                "refused: this is a run of {job}, which can't make or change tasks. Do its work now. An owner can \
                 set allow_nested in [tasks]."
            ),
            _ => Ok(()),
        }
    }
}

/// A call's input: the fields that say what is to be done, and the rest.
struct Input {
    group: Option<GroupId>,
    id: Option<i64>,
    action: Option<Action>,
    spec: Spec,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Update,
    Pause,
    Resume,
    Cancel,
}

impl Input {
    fn read(context: &RunContext, input: &Value) -> Result<Self> {
        let mut fields = input.as_object().context("the input must be an object")?.clone();
        // Models often fill an optional field with nothing.
        fields.retain(|_, value| !value.is_null() && value != "");
        let mut take = |name| fields.remove(name).unwrap_or_default();
        let (group, id, action) = (take("group"), take("id"), take("action"));
        // What `pin` showed the owner.
        take("task");
        let spec: Spec = serde_json::from_value(fields.into())?;
        ensure!(
            spec.provider.is_none() || context.group().is_main(),
            "refused: only an owner can choose a task's provider, in main or with `rockpool task`"
        );
        let group = serde_json::from_value(group)?;
        Ok(Self { group, id: serde_json::from_value(id)?, action: serde_json::from_value(action)?, spec })
    }

    /// The task that it names. To any group but `main`, another's task does not exist.
    fn task(&self, context: &RunContext) -> Result<Task> {
        let id = self.id.context("id: give the task's number")?;
        let task = context.store().read(|tx| get(tx, id)).ok();
        task.filter(|it| sees(context, &it.group)).with_context(|| {
            format!("this group has no task {id}; see task_list. For a reminder, use `reminders`")
        })
    }
}

fn sees(context: &RunContext, group: &GroupId) -> bool {
    group == context.group() || context.group().is_main() && !group.is_private()
}

fn risk(context: &RunContext, group: &GroupId) -> Result<(Risk, String)> {
    let own = group == context.group();
    ensure!(sees(context, group), "refused: a group may manage only its own tasks");
    Ok((if own { Risk::Low } else { Risk::Medium }, group.to_string()))
}

fn settable(group: &GroupId) -> Value {
    let text = json!({"type": "string"});
    let mut properties = json!({
        "prompt": text, "cron": text, "every": text, "at": text, "zone": text, "check": text,
        "context": {"type": "string", "enum": ["fresh", "chat"]},
        "missed": {"type": "string", "enum": ["run", "skip"]},
    });
    if group.is_main() {
        properties["provider"] = text;
    }
    properties
}

struct ScheduleTask(Arc<TaskWriter>);

#[async_trait]
impl HostTool for ScheduleTask {
    fn name(&self) -> &'static str {
        "schedule_task"
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let mut properties = settable(group);
        if group.is_main() {
            properties["group"] = json!({"type": "string"});
        }
        let description = "Be given a self-contained prompt later, and reply here. Give at, every or cron (\"0 7 * * 1-5\") \
                           as for remind. check is a shell command run first; if it prints nothing, you are not woken.";
        Some(ToolSpec::new(self.name(), description, properties, &["prompt"]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        self.0.allow_nesting(context)?;
        authors::refuse_guests(context)?;
        risk(context, Input::read(context, input)?.group.as_ref().unwrap_or(context.group()))
    }

    fn bearing(&self, _: &RunContext, _: &Value) -> Bearing {
        Bearing::Steers
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let Input { group, mut spec, .. } = Input::read(context, &input)?;
        let group = group.as_ref().unwrap_or(context.group());
        if group == context.group() && spec.chat.is_none() {
            (spec.chat, spec.thread) = (Some(context.chat().clone()), context.thread().map(String::from));
        }
        let maker = context.maker()?;
        self.0.write(context, |tx, rules, now| {
            let newest = super::newest_id(tx)?;
            context.mark_what_it_makes_in(tx, group)?;
            let task = manage::create(tx, rules, group, spec, now)?;
            // To ask for a task that exists makes it nobody else's.
            maker
                .filter(|_| task.id > newest)
                .map_or(Ok(()), |it| authors::record(tx, task.id, it))
                .map(|()| task)
        })
    }
}

struct TaskList;

#[async_trait]
impl HostTool for TaskList {
    fn name(&self) -> &'static str {
        "task_list"
    }

    fn spec(&self, _: &GroupId) -> Option<ToolSpec> {
        let properties = json!({"id": {"type": "integer"}});
        Some(ToolSpec::new(self.name(), "List scheduled tasks, or show one and its runs.", properties, &[]))
    }

    fn only_reads(&self) -> bool {
        true
    }

    fn least_risk(&self) -> Risk {
        Risk::Read
    }

    fn bearing(&self, _: &RunContext, _: &Value) -> Bearing {
        Bearing::LooksBack
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let input = Input::read(context, &input)?;
        if input.id.is_some_and(|id| id != 0) {
            let task = input.task(context)?;
            let runs = context.store().read(|tx| runs(tx, Some(task.id), 5))?;
            let author = context.store().read(|tx| authors::of(tx, task.id))?.map(|it| it.label());
            return Ok(
                json!({"summary": task.summary(), "author": author, "task": task, "runs": runs}).to_string()
            );
        }
        let only = if context.group().is_main() { input.group.as_ref() } else { Some(context.group()) };
        let mut tasks = context.store().read(|tx| list(tx, only, false))?;
        tasks.retain(|it| sees(context, &it.group));
        let line =
            |it: &Task| format!("{} In {}: {}", it.summary(), it.group, json!(shorten(&it.prompt, 150)));
        let mut lines: Vec<_> = tasks.iter().take(MAX_LISTED).map(line).collect();
        if tasks.len() > MAX_LISTED {
            lines.push(format!("{} more; `rockpool task list` shows all.", tasks.len() - MAX_LISTED));
        }
        if let Some(reminders) = reminders::listing(context)? {
            lines.push(format!("{reminders}\nA reminder is no task: the tool `reminders` changes one."));
        }
        Ok(if lines.is_empty() { "No tasks.".into() } else { lines.join("\n") })
    }
}

struct TaskChange(Arc<TaskWriter>);

#[async_trait]
impl HostTool for TaskChange {
    fn name(&self) -> &'static str {
        "task_change"
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let mut properties = settable(group);
        properties["id"] = json!({"type": "integer"});
        properties["action"] = json!({"type": "string", "enum": ["update", "pause", "resume", "cancel"]});
        let description = "Update, pause, resume or cancel a task. update sets the fields given.";
        Some(ToolSpec::new(self.name(), description, properties, &["id", "action"]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    /// A number alone would not tell an owner what they are asked about.
    async fn pin(&self, context: &RunContext, input: &Value) -> Result<Value> {
        let (task, mut pinned) = (Input::read(context, input)?.task(context)?, input.clone());
        pinned["task"] =
            json!({"group": task.group, "when": task.timing(), "prompt": shorten(&task.prompt, 200)});
        Ok(pinned)
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        let input = Input::read(context, input)?;
        let task = input.task(context)?;
        if !(is_own_run(context, &task) && matches!(input.action, Some(Action::Pause | Action::Cancel))) {
            self.0.allow_nesting(context)?;
        }
        authors::refuse_guests(context)?;
        risk(context, &task.group)
    }

    fn bearing(&self, context: &RunContext, input: &Value) -> Bearing {
        let Ok(input) = Input::read(context, input) else { return Bearing::Steers };
        match input.action {
            // "Tell me when it is in stock, and then stop."
            Some(Action::Pause | Action::Cancel)
                if input.task(context).is_ok_and(|it| is_own_run(context, &it)) =>
            {
                Bearing::Contained
            }
            Some(Action::Pause | Action::Cancel) => Bearing::Removes,
            _ => Bearing::Steers,
        }
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let (mut changes, input) =
            (input.as_object().cloned().unwrap_or_default(), Input::read(context, &input)?);
        let task = input.task(context)?;
        let (id, action) = (task.id, input.action.context("action: give update, pause, resume or cancel")?);
        let word = changes.remove("action").unwrap_or_default();
        changes.retain(|name, value| {
            action == Action::Update
                && !["id", "task"].contains(&name.as_str())
                && !value.is_null()
                && value != ""
        });
        if !task.has_ended() {
            authors::allow_change(context, &task, word.as_str().unwrap_or_default(), changes.into()).await?;
        }
        // An older one has an owner's standing, which its new words must not have unasked.
        let maker = context.maker()?.filter(|_| action == Action::Update && task.group.is_private());
        self.0.write(context, |tx, rules, now| match action {
            Action::Update => {
                maker.map_or(Ok(()), |it| authors::record(tx, id, it))?;
                context.mark_what_it_makes_in(tx, &task.group)?;
                manage::update(tx, rules, id, input.spec, now)
            }
            Action::Pause => manage::pause(tx, id),
            Action::Resume => manage::resume(tx, rules, id, now),
            // Cancelling would stop this very run, before its reply.
            Action::Cancel if is_own_run(context, &task) => manage::end(tx, id, State::Done),
            Action::Cancel => manage::cancel(tx, id),
        })
    }
}

fn is_own_run(context: &RunContext, task: &Task) -> bool {
    context.job() == Some(&task.label())
}
