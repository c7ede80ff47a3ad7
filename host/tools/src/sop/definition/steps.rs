//! SOP.md: the numbered items under `## Steps` and `## On failure`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use super::{Definition, Mode, Step, StepCall, bullets, template};
use crate::sop::variables;

const MAX_STEPS: usize = 100;
pub(super) const NO_STEPS: &str = "SOP.md has no steps; under `## Steps`, write `1. **Title** What to do`";

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Steps,
    OnFailure,
}

struct Reader<'a> {
    lines: Vec<&'a str>,
    /// The number of the line being read.
    at: usize,
    mode: Mode,
    section: Section,
    /// Those of the section being read.
    steps: Vec<Step>,
    /// How many steps come before the section's.
    before: usize,
    /// The line on which each step begins.
    starts: Vec<usize>,
    /// How far the first step is indented.
    margin: usize,
    /// The settings that the current step has.
    given: Vec<&'static str>,
    /// Whether some step's number is not its position.
    misnumbered: bool,
}

/// Gives the definition its steps.
pub(super) fn read(text: &str, mut it: Definition) -> Result<Definition> {
    let mut reader = Reader {
        lines: text.lines().collect(),
        at: 0,
        mode: it.mode,
        section: Section::Steps,
        steps: Vec::new(),
        before: 0,
        starts: Vec::new(),
        margin: usize::MAX,
        given: Vec::new(),
        misnumbered: false,
    };
    it.steps = reader.read_section(Section::Steps)?;
    ensure!(!it.steps.is_empty(), NO_STEPS);
    reader.before = it.steps.len();
    it.on_failure = reader.read_section(Section::OnFailure)?;
    // With no model to follow them, these are notes for people.
    if it.mode == Mode::Deterministic && it.on_failure.iter().all(Step::needs_model) {
        it.on_failure.clear();
    }
    for ((number, step), line) in it.all_steps().zip(&reader.starts) {
        let check = || {
            ensure!(
                !reader.misnumbered || step.targets().next().is_none() && step.depends_on.is_empty(),
                "number the steps 1, 2, 3 and so on, or it is unclear which step this one names"
            );
            it.check_step(number, step)
        };
        check().with_context(|| format!("SOP.md, line {line}"))?;
    }
    Ok(it)
}

impl<'a> Reader<'a> {
    fn read_section(&mut self, section: Section) -> Result<Vec<Step>> {
        (self.section, self.at, self.margin) = (section, 0, usize::MAX);
        self.read().with_context(|| format!("SOP.md, line {}", self.at))?;
        Ok(std::mem::take(&mut self.steps))
    }

    fn read(&mut self) -> Result<()> {
        let mut inside = false;
        while let Some(whole) = self.lines.get(self.at).copied() {
            self.at += 1;
            let line = whole.trim();
            let indent: usize =
                whole.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum();
            let nested = indent > self.margin.saturating_add(1);
            if line.starts_with("<!--") {
                if !line.contains("-->") {
                    self.through(|it| it.contains("-->")).context("this comment is not closed")?;
                }
            } else if let Some(fence) = ["```", "~~~"].into_iter().find(|it| opens(line, it)) {
                let code =
                    self.through(|it| it.trim().starts_with(fence)).context("this code is not closed")?;
                if inside {
                    self.add_text(line);
                    let margin = whole.trim_end().strip_suffix(line).unwrap_or_default();
                    code.iter()
                        .for_each(|it| self.add_text(it.strip_prefix(margin).unwrap_or(it).trim_end()));
                }
            } else if line.starts_with('#') && !nested {
                let title = line.trim_matches(|c: char| c == '#' || c == ':' || c.is_whitespace());
                let ends = line.starts_with("## ") || line.starts_with("# ");
                inside = match title.to_lowercase().replace(['-', '_'], " ").as_str() {
                    "steps" => self.section == Section::Steps,
                    "on failure" if ends => self.section == Section::OnFailure,
                    _ => inside && !ends,
                };
            } else if inside && !line.is_empty() {
                match numbered(line).filter(|(_, rest)| !nested || rest.starts_with("**")) {
                    Some((number, rest)) => self.begin(number, rest, indent)?,
                    None => self.detail(line)?,
                }
            }
        }
        Ok(())
    }

    /// Takes the lines up to and with the first that is `last`.
    fn through(&mut self, last: impl Fn(&str) -> bool) -> Option<Vec<&'a str>> {
        let rest = self.lines.get(self.at..)?;
        let taken = rest.get(..=rest.iter().position(|it| last(it))?)?.to_vec();
        self.at += taken.len();
        Some(taken)
    }

    fn begin(&mut self, number: usize, text: &str, indent: usize) -> Result<()> {
        ensure!(self.before + self.steps.len() < MAX_STEPS, "a procedure may have {MAX_STEPS} steps");
        let bold = ["**", "__"].iter().find_map(|mark| text.strip_prefix(mark)?.split_once(mark));
        let (title, body) = bold.unwrap_or((text, ""));
        ensure!(!title.trim().is_empty(), "this step has no title");
        let body = body.trim_start();
        let body = body.strip_prefix(['—', '–', ':']).or(body.strip_prefix("- ")).unwrap_or(body);
        self.steps.push(Step { title: title.trim().into(), body: body.trim().into(), ..Step::default() });
        self.margin = self.margin.min(indent);
        self.misnumbered |= self.section == Section::Steps && number != self.steps.len();
        self.starts.push(self.at);
        self.given.clear();
        Ok(())
    }

    fn add_text(&mut self, line: &str) {
        if let Some(Step { body, .. }) = self.steps.last_mut() {
            body.push_str(if body.is_empty() { "" } else { "\n" });
            body.push_str(line);
        }
    }

    /// A setting, or more of the step's text.
    fn detail(&mut self, line: &str) -> Result<()> {
        let bullet = line.strip_prefix(['-', '*', '+', '•', '–']).filter(|_| !line.starts_with("**"));
        let (written, value) = bullet.unwrap_or(line).split_once(':').unwrap_or_default();
        let written = written.trim().trim_matches(['*', '`']);
        let typed = written.to_lowercase().replace(['-', ' '], "_");
        let value = unquoted(value.trim_start_matches("**"));
        let is_plain = !written.contains(char::is_uppercase);
        let key = bullets::setting(&typed).filter(|key| match *key {
            "requires_confirmation" | "tools" | "kind" => true,
            // The others also begin sentences.
            _ if bullet.is_none() => is_plain && written == typed && !self.is_sentence(key, value, true),
            _ => !self.is_sentence(key, value, is_plain),
        });
        let Some(key) = key else {
            if bullet.is_some() && !written.is_empty() && is_plain && bullets::setting(&typed).is_none() {
                self.refuse_near_miss(&typed, value)?;
            }
            self.add_text(line);
            return Ok(());
        };
        // ZeroClaw lets a step plan several calls.
        let key =
            if key == "call" && value.starts_with('{') && self.given.contains(&key) { "calls" } else { key };
        ensure!(
            key == "calls" || !self.given.contains(&key),
            "this step has `{key}` twice; is a step's number missing?"
        );
        self.given.push(key);
        let mut step = self.steps.pop().context("this belongs to no step; start one with `1. **Title**`")?;
        match key {
            "call" => step.call = Some(self.call(value)?),
            "set" => step.set = self.json(value, "the variables")?,
            _ => bullets::apply(&mut step, key, value)?,
        }
        self.check_values(&step, key)?;
        self.steps.push(step);
        Ok(())
    }

    /// Whether a line that begins with a setting's name is text for the reader all the same. Where no model reads
    /// the text, a bullet in lower case is always a setting, so that a mistake in it is pointed out.
    fn is_sentence(&self, key: &str, value: &str, is_plain: bool) -> bool {
        let has_model = self.mode != Mode::Deterministic;
        let mut tried = Step::default();
        let is_understood = match key {
            // To ZeroClaw's model, this form is a plan to follow.
            "call" => return has_model && value.starts_with('{'),
            "if" => return false,
            "acknowledge" | "escalate" => return has_model && !is_plain,
            "agent" if !is_plain => false,
            "set" | "calls" => value.starts_with('{'),
            "policy" | "capability" if value.contains(' ') => false,
            _ => bullets::apply(&mut tried, key, value).is_ok() && (is_plain || tried.unsupported.is_empty()),
        };
        let is_wordy = value.split_whitespace().count() > 2 && !value.contains(['$', '<', '>', '=']);
        !is_understood && (!is_plain || has_model && is_wordy)
    }

    fn refuse_near_miss(&self, key: &str, value: &str) -> Result<()> {
        let starts = ["$.", "steps.", "devices.", "devices[", "vars.", "goto:", "retry:"];
        let is_setting =
            ["true", "checkpoint"].contains(&value) || starts.iter().any(|it| value.starts_with(it));
        let is_fixed_form = value.contains('{') || value.parse::<crate::schedule::Length>().is_ok();
        ensure!(
            !(is_setting || is_fixed_form && self.mode == Mode::Deterministic)
                || ["input", "output", "prompt", "with"].contains(&key),
            "`{key}` is not a setting; use call, if, wait, wait_for, set, acknowledge, escalate, timeout, retry, \
             on_failure, on_timeout, next, tools, requires_confirmation or kind"
        );
        Ok(())
    }

    fn call(&mut self, text: &str) -> Result<StepCall> {
        let (tool, start) = text.split_at(text.find('{').unwrap_or(text.len()));
        let mut args = if start.is_empty() { Map::new() } else { self.json(start, "the arguments")? };
        // ZeroClaw's form is {"tool": …, "args": …}.
        match (tool, args.get("tool")) {
            ("", Some(Value::String(tool))) => {
                let tool = tool.clone();
                match args.remove("args").unwrap_or_default() {
                    Value::Null => Ok(StepCall { tool, args: Map::new() }),
                    Value::Object(args) => Ok(StepCall { tool, args }),
                    _ => bail!("`args` must be a JSON object"),
                }
            }
            _ => Ok(StepCall { tool: unquoted(tool).into(), args }),
        }
    }

    /// An object that begins with `start`, and may go on over more lines.
    fn json(&mut self, start: &str, what: &str) -> Result<Map<String, Value>> {
        let rest = self.lines.iter().skip(self.at).copied();
        let json = std::iter::once(start).chain(rest).collect::<Vec<_>>().join("\n");
        let mut values = serde_json::Deserializer::from_str(&json).into_iter::<Map<String, Value>>();
        let object = values.next().with_context(|| format!("{what} are missing"))?.map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            anyhow!(r#"{what} are not JSON ({cause}); write them as {{"name": "{{{{$.name}}}}"}}"#)
        })?;
        let (taken, after) = json.split_at(values.byte_offset());
        self.at += taken.matches('\n').count();
        let after = after.lines().next().unwrap_or_default().trim();
        ensure!(after.is_empty(), "`{after}` follows {what}; move it to a line of its own");
        Ok(object)
    }

    /// Of the setting that was just read, while its step is out of `steps`.
    fn check_values(&self, step: &Step, key: &str) -> Result<()> {
        let names = match (key, &step.call) {
            ("if", _) => step.condition.as_ref().map(|it| it.names().clone()),
            ("wait_for", _) => step.wait_for.as_ref().map(|it| it.names().clone()),
            ("acknowledge", _) => step.acknowledge.as_deref().map(template::names_in_text).transpose()?,
            ("call", Some(call)) => Some(call.names()?),
            ("set", _) => Some(variables::check(&step.set)?),
            _ => None,
        };
        // Variables are set once the rest of the step is done, so they may read its own output.
        let last = self.before + self.steps.len() + usize::from(key == "set");
        names.into_iter().flat_map(|it| it.steps).try_for_each(|step| {
            ensure!(!self.misnumbered, "number the steps 1, 2, 3 and so on, or steps.{step} is ambiguous");
            ensure!(step <= last, "steps.{step} is not an earlier step");
            Ok(())
        })
    }
}

fn opens(line: &str, fence: &str) -> bool {
    line.starts_with(fence) && !line.trim_start_matches(['`', '~']).contains(fence)
}

fn numbered(line: &str) -> Option<(usize, &str)> {
    let (number, rest) = line.split_once(['.', ')'])?;
    let number =
        number.parse().ok().filter(|_| rest.starts_with(char::is_whitespace) || rest.starts_with("**"))?;
    Some((number, rest.trim()))
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix('`').and_then(|it| it.strip_suffix('`')).unwrap_or(text)
}

pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Each title and text goes on one line, where nothing in it can be read as a setting or a step.
pub(super) fn write(it: &Definition) -> String {
    let mut text = String::from("## Steps\n");
    for (number, step) in it.all_steps() {
        if number as usize == it.steps.len() + 1 {
            text += "\n## On failure\n";
        }
        let title = one_line(&step.title.replace('*', ""));
        let title = if title.trim().is_empty() { "Step" } else { &title };
        let dash = if step.body.is_empty() { "" } else { " — " };
        text += &format!("\n{number}. **{title}**{dash}{}\n", one_line(&step.body));
        text.extend(bullets::write(step).iter().map(|it| format!("   - {it}\n")));
    }
    text
}
