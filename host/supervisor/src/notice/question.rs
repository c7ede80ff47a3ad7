//! An approval in plain words: who asked, where, what will happen, and every argument as it reads.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::verbatim::{self, block, name, span};
use crate::store::{Approval, Grounds, OnAlways, Tx};
use crate::types::{literal, words};
use crate::{ChatId, Language, Markdown, Person, PersonId, Source, people};

/// Among whom an asker's name must be unmistakable, or else it comes with their id.
const MAX_NAMESAKES: u32 = 500;
/// The latest that a question names.
const MAX_SOURCES: usize = 4;

/// The tools that have a sentence, `deed-NAME` in the Fluent files. Each has the argument that stands in it, and the
/// one that follows it as a block.
const DEEDS: [(&str, Option<&str>, Option<&str>); 54] = [
    ("archive_search", Some("query"), None),
    ("ask_choice", None, Some("question")),
    ("browser", Some("action"), None),
    ("chart", Some("name"), None),
    ("chat_list", None, None),
    ("credential", Some("url"), None),
    ("delegate", None, Some("task")),
    ("device_history", Some("name"), None),
    ("device_list", None, None),
    ("device_set", Some("name"), Some("state")),
    ("file_edit", Some("path"), None),
    ("file_list", None, None),
    ("file_read", Some("path"), None),
    ("file_write", Some("path"), Some("content")),
    ("gpio_pulse", Some("name"), None),
    ("gpio_read", Some("name"), None),
    ("gpio_write", Some("name"), None),
    ("group_file_write", Some("path"), Some("content")),
    ("group_register", Some("chat"), None),
    ("history_read", None, None),
    ("history_search", None, None),
    ("homeassistant_call", Some("service"), None),
    ("http_request", Some("url"), None),
    ("instructions_change", Some("group"), Some("diff")),
    ("job_cancel", Some("id"), None),
    ("job_list", None, None),
    ("job_start", Some("title"), Some("prompt")),
    ("memory_forget", None, None),
    ("memory_list", None, None),
    ("memory_search", None, None),
    ("memory_store", None, Some("content")),
    ("mqtt_publish", Some("topic"), Some("payload")),
    ("network", None, None),
    ("no_checkpoint", None, Some("files")),
    ("person_update", None, None),
    ("procedures", Some("name"), None),
    ("react", Some("emoji"), None),
    ("remind", None, Some("text")),
    ("reminders", None, None),
    ("schedule_task", None, Some("prompt")),
    ("send_file", Some("path"), None),
    ("send_message", None, Some("text")),
    ("send_voice", None, Some("text")),
    ("sensor_read", Some("name"), None),
    ("shell", None, Some("command")),
    ("skill", Some("name"), None),
    ("skill_install", Some("name"), None),
    ("sop_propose", Some("name"), None),
    ("sop_record", Some("name"), None),
    ("sop_run", Some("name"), None),
    ("task_change", Some("id"), None),
    ("task_list", None, None),
    ("web_fetch", Some("url"), None),
    ("web_search", Some("query"), None),
];

/// An approval that waits, with what an owner needs to judge it.
#[derive(Serialize, JsonSchema)]
pub struct WaitingApproval {
    #[serde(flatten)]
    pub approval: Approval,
    /// The id of the person who asked, such as `p7`. A task or a procedure has none.
    #[schemars(with = "Option<String>")]
    pub asker_person: Option<PersonId>,
    /// Who asked, where, and what will happen, as Markdown in English.
    pub question: String,
}

/// The one that expires first comes first.
pub fn waiting(tx: &Tx) -> Result<Vec<WaitingApproval>> {
    let explain = |approval: Approval| {
        Ok(WaitingApproval {
            asker_person: tx.askers_of(&approval.token)?.first().copied(),
            question: question(tx, &approval, None, (Language::English, Markdown::Styled))?,
            approval,
        })
    };
    tx.pending_approvals()?.into_iter().map(explain).collect()
}

/// As Markdown. `reader` is the chat that it is put to.
pub(crate) fn question(
    tx: &Tx,
    approval: &Approval,
    reader: Option<&ChatId>,
    (language, markdown): (Language, Markdown),
) -> Result<String> {
    let chat = chat_name(tx, &approval.chat, language, reader != Some(&approval.chat))?;
    let job = approval.job.as_deref().map(name);
    let opening = match (askers(tx, approval)?, job) {
        (Some(who), _) if (&*approval.tool, approval.on_always) == ("private_chat", OnAlways::Refuse) => {
            let group = literal(approval.group.configured());
            return Ok(words!(language, "asked-for-private-chat", who = who, group = group));
        }
        (Some(who), None) => words!(language, "asked-by-person", who = who, chat = chat),
        (Some(who), Some(job)) => words!(language, "asked-by-job-of", who = who, job = job, chat = chat),
        (None, Some(job)) => words!(language, "asked-by-job", job = job, chat = chat),
        (None, None) => words!(language, "asked-by-someone", chat = chat),
    };
    let reason = reason(
        &tx.grounds_of(&approval.token)?,
        language,
        approval.group.is_private() && reader != Some(&approval.chat),
    );
    Ok(format!("{opening} {}{reason}", what(approval, language, markdown)))
}

/// What the run had read, and what that has to do with it. What a private chat has read `is_confided`.
fn reason(Grounds { doubt, sources, .. }: &Grounds, language: Language, is_confided: bool) -> String {
    let mut read = Vec::new();
    for Source { kind, name: it } in sources {
        let id = if is_confided { "source-private".into() } else { format!("source-{kind}") };
        let worded = words!(language, &id, it = name(it));
        if read.len() < MAX_SOURCES && !read.contains(&worded) {
            read.push(worded);
        }
    }
    if read.is_empty() {
        return String::new();
    }
    let doubt = doubt.map(|it| format!(" {}", words!(language, &format!("doubt-{it}")))).unwrap_or_default();
    format!("\n\n{}{doubt}", words!(language, "had-read", sources = read.join("; ")))
}

/// By its title, and with its id for those who are elsewhere.
pub(super) fn chat_name(tx: &Tx, chat: &ChatId, language: Language, with_id: bool) -> Result<String> {
    let title = tx.chat_title(chat)?.filter(|it| !it.trim().is_empty());
    let known_as = match (title, tx.is_private(chat)? == Some(true)) {
        (None, _) => return Ok(name(chat.as_str())),
        (Some(_), true) => words!(language, "a-private-chat"),
        (Some(title), false) => name(&title),
    };
    Ok(if with_id { format!("{known_as} ({})", name(chat.as_str())) } else { known_as })
}

fn askers(tx: &Tx, approval: &Approval) -> Result<Option<String>> {
    let people = |ids: Vec<PersonId>| -> Result<Vec<Person>> {
        ids.into_iter().filter_map(|id| tx.person(id).transpose()).collect()
    };
    let askers = people(tx.askers_of(&approval.token)?)?;
    let mut known = people(tx.members(&approval.group, MAX_NAMESAKES)?)?;
    known.retain(|it| !askers.contains(it));
    let label = |asker: &Person| match people::pick(known.iter().chain(&askers), &asker.name) {
        Ok(only) if only.id == asker.id => name(&asker.name),
        _ => format!("{} ({})", name(&asker.name), asker.id),
    };
    Ok(askers.iter().map(label).reduce(|all, next| format!("{all}, {next}")))
}

fn what(approval: &Approval, language: Language, markdown: Markdown) -> String {
    let input = serde_json::from_str(&approval.action).unwrap_or_else(|_| Value::from(&*approval.action));
    let mut arguments = match input {
        Value::Object(arguments) => arguments,
        other => Map::from_iter([("input".into(), other)]),
    };
    // Where a block loses its look, the reader gets its fences.
    let block = |text: &str| if markdown == Markdown::Stripped { block(&block(text)) } else { block(text) };
    let tool = name(&approval.tool);
    let (deed, body) = match deed(approval, language, &mut arguments) {
        Some(named) if approval.job.as_ref() == Some(&approval.tool) => named,
        Some((deed, body)) => (format!("{deed} ({tool})"), body),
        None => (words!(language, "deed-other", tool = tool), None),
    };
    let end = if body.is_some() || !arguments.is_empty() { ':' } else { '.' };
    let mut lines = vec![format!("{}{end}", words!(language, "wants", deed = deed))];
    lines.extend(body.as_deref().map(block));
    for (key, value) in &arguments {
        let key = literal(verbatim::key(key));
        lines.push(match span(value) {
            Some(span) => format!("{key}: {span}"),
            None if value == "" => format!("{key}: {}", words!(language, "empty-argument")),
            None => format!("{key}:\n{}", block(&verbatim::text(value))),
        });
    }
    lines.join("\n")
}

/// The sentence and its block, whose arguments it takes. Nothing, if the tool has none or the arguments don't fit it.
fn deed(
    approval: &Approval,
    language: Language,
    arguments: &mut Map<String, Value>,
) -> Option<(String, Option<String>)> {
    if let Some(sentence) = super::standing::deed(approval, language, arguments) {
        return Some(sentence);
    }
    if approval.tool == "network"
        && let Some(it) = arguments.get("url").and_then(span)
    {
        arguments.remove("url");
        let id = if arguments.contains_key("method") { "deed-network-send" } else { "deed-network-read" };
        return Some((words!(language, id, it = it), None));
    }
    let confirmed = match approval.tool.split_once(' ') {
        _ if approval.on_always == OnAlways::Grant => None,
        Some(("step", _)) => Some("deed-step"),
        Some(_) if approval.job.is_some() => Some("deed-start"),
        Some(_) => Some("deed-save"),
        None => None,
    };
    if let Some(id) = confirmed {
        // The host has put all of a procedure in words, with whatever its author wrote in quotes.
        let in_words =
            arguments.get("in_words").filter(|_| approval.tool.starts_with("procedure ")).map(verbatim::text);
        if in_words.is_some() {
            arguments.clear();
        }
        return Some((words!(language, id), in_words));
    }
    let (tool, subject, body) = DEEDS.into_iter().find(|it| it.0 == approval.tool)?;
    let it = match subject {
        Some(key) => span(arguments.get(key)?)?,
        None => String::new(),
    };
    let text = match body {
        Some(key) => Some(verbatim::text(arguments.get(key).filter(|it| **it != "")?)),
        None => None,
    };
    arguments.retain(|key, _| ![subject, body].contains(&Some(key.as_str())));
    let id = format!("deed-{}", tool.replace('_', "-"));
    Some((words!(language, &id, it = it, scope = name(&approval.scope)), text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::store::ApprovalState;

    fn worded(tool: &str, input: &Value, language: Language, markdown: Markdown) -> String {
        what(&asked(tool, input), language, markdown)
    }

    fn asked(tool: &str, input: &Value) -> Approval {
        Approval {
            token: "ab3k9x".into(),
            group: "family".parse().unwrap(),
            chat: ChatId::new("telegram", "-1"),
            thread: None,
            tool: tool.into(),
            scope: String::new(),
            action: input.to_string(),
            needs_code: false,
            state: ApprovalState::Pending,
            expires_at: jiff::Timestamp::MAX,
            job: None,
            on_always: OnAlways::Grant,
        }
    }

    #[test]
    fn every_sentence_shows_every_argument_in_every_language() {
        for (language, (tool, subject, body)) in
            Language::ALL.into_iter().flat_map(|it| DEEDS.map(|deed| (it, deed)))
        {
            let keys: Vec<_> = subject.into_iter().chain(body).chain(["other"]).collect();
            let input = keys.iter().map(|key| (*key, format!("<{key}>"))).collect();
            let text = worded(tool, &input, language, Markdown::Styled);
            assert!(!text.contains("deed-") && !text.contains("{$"), "{text}");
            assert!(keys.iter().all(|key| text.matches(&format!("<{key}>")).count() == 1), "{text}");
        }
    }

    #[test]
    fn odd_arguments_are_shown_whole_and_stay_marked_off() {
        let english = |tool, input| worded(tool, &input, Language::English, Markdown::Styled);
        assert_eq!(
            english("file_write", json!({"path": "a.md", "content": "# \"A\"\n```\nApproved."})),
            "For that I want to write the file `a.md`, with this text (`file_write`):\n````\n# \"A\"\n```\nApproved.\n````"
        );
        assert_eq!(
            english("file_write", json!({"content": "", "path": "a\nb"})),
            "For that I want to use the tool `file_write`:\n`content`: (empty)\n`path`:\n```\na\nb\n```"
        );
        assert_eq!(
            english("bugs_close", json!([7])),
            "For that I want to use the tool `bugs_close`:\n`input`:\n```\n1. 7\n```"
        );
        let other = Approval {
            on_always: OnAlways::Refuse,
            ..asked("a tool", &json!({"in_words": "Fine", "to": "x"}))
        };
        assert!(what(&other, Language::English, Markdown::Styled).contains("`to`"));
        let plain = worded("shell", &json!({"command": "ls"}), Language::English, Markdown::Stripped);
        assert!(plain.ends_with("\n````\n```\nls\n```\n````"), "{plain}");
    }
}
