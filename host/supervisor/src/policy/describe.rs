//! The policy in words: for the model, and for `rockpool policy`.

use serde::Serialize;

use super::Policy;
use super::config::{AutonomyConfig, Entry, Level};

/// One setting that is in force.
#[derive(Serialize)]
pub struct Rule {
    pub key: &'static str,
    pub value: String,
    /// The heading of its table, or "default".
    pub from: String,
}

type List = fn(&AutonomyConfig) -> &Vec<Entry>;

const PROHIBITIONS: [(&str, &str, List); 3] = [
    ("never_allow", "Tools that are refused", |it| &it.never_allow),
    ("forbidden_commands", "Shell commands that are refused", |it| &it.forbidden_commands),
    ("forbidden_paths", "Paths that are refused", |it| &it.forbidden_paths),
];

impl Policy {
    pub(crate) fn for_prompt(&self) -> String {
        let (level, _) = self.level();
        let meaning = match level {
            Level::ReadOnly => "Your folders are read-only, and anything but reading is refused.",
            Level::Supervised => {
                "Work in your own folder needs no approval. Riskier effects outside it, such as writing with a \
                 credential, wait for an owner: just make the call, and the owner is asked."
            }
            Level::Full => "Your tools run without approval.",
            Level::Yolo => "Nothing asks for approval.",
        };
        let mut lines = vec![format!("Autonomy level: {level}. {meaning}")];
        let mut say = |label: &str, entries: Vec<&Entry>| {
            if !entries.is_empty() {
                let entries: Vec<_> = entries.iter().map(ToString::to_string).collect();
                lines.push(format!("{label}: {}.", entries.join(", ")));
            }
        };
        for (_, label, list) in PROHIBITIONS {
            say(label, self.all(list).map(|it| it.0).collect());
        }
        say("The only shell commands allowed", self.allowed_commands().iter().flat_map(|it| it.0).collect());
        let asking = self.asking();
        for (key, label) in [
            ("require_code", "Tools that wait for an owner's one-time code"),
            ("always_ask", "Tools that wait for an owner's approval"),
            ("auto_approve", "Tools that need no approval"),
        ] {
            say(label, asking.iter().filter(|it| it.0 == key).map(|it| it.1).collect());
        }
        lines.join("\n")
    }

    /// Leaves out what another table or the level overrides.
    pub fn rules(&self) -> Vec<Rule> {
        let rule = |key, value: &dyn ToString, from: Option<&str>| Rule {
            key,
            value: value.to_string(),
            from: from.unwrap_or("default").into(),
        };
        let (level, from) = self.level();
        let mut rules = vec![rule("level", &level, from)];
        for (key, _, list) in PROHIBITIONS {
            rules.extend(self.all(list).map(|(entry, table)| rule(key, entry, Some(table))));
        }
        if let Some((list, table)) = self.allowed_commands() {
            rules.extend(list.is_empty().then(|| rule("allowed_commands", &"(none)", Some(table))));
            rules.extend(list.iter().map(|entry| rule("allowed_commands", entry, Some(table))));
        }
        rules.extend(self.asking().into_iter().map(|(key, entry, table)| rule(key, entry, Some(table))));
        let global = self.tables.last().filter(|(_, it)| it.resume_needs_code());
        rules.extend(global.map(|(table, _)| rule("require_code", &"resume", Some(table.as_str()))));
        let from = self.first(|it| it.show_receipts).map(|it| it.1);
        rules.push(rule("show_receipts", &self.shows_receipts(), from));
        rules
    }

    pub fn yolo_warning(&self) -> Option<String> {
        let (Level::Yolo, Some(table)) = self.level() else { return None };
        Some(format!(
            "YOLO: level = \"yolo\" in {table}. NOTHING ASKS AN OWNER: whoever the agent hears can have it write \
             with credentials and reach unlisted hosts, and always_ask and require_code are off for tools."
        ))
    }

    /// The entries that decide whether to ask, strongest first, without those that a stronger one covers.
    fn asking(&self) -> Vec<(&'static str, &Entry, &str)> {
        if self.level().0 == Level::Yolo {
            return Vec::new();
        }
        let codes = self.all(|it| &it.require_code).filter(|it| !it.0.is_resume());
        let mut listed: Vec<_> = codes.map(|(entry, table)| ("require_code", entry, table)).collect();
        for (table, rules) in &self.tables {
            for (key, list) in [("always_ask", &rules.always_ask), ("auto_approve", &rules.auto_approve)] {
                for entry in list {
                    if !listed.iter().any(|it| it.1.names(&entry.to_string())) {
                        listed.push((key, entry, table));
                    }
                }
            }
        }
        listed.retain(|it| !self.all(|it| &it.never_allow).any(|never| never.0.names(&it.1.to_string())));
        listed
    }
}
