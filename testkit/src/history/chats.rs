//! What Telegram delivered and shows, against what the database says of it.

use std::collections::{BTreeSet, HashSet};

use rusqlite::{Connection, OptionalExtension, Result};
use serde_json::Value;

use super::{Breach, Rule, marks, rows};
use crate::{Sent, Telegram};

/// A row of the outbox.
struct Part {
    id: i64,
    is_notice: bool,
    state: String,
    platform_id: Option<i64>,
    text: String,
}

pub fn check(telegram: &Telegram, db: &Connection) -> Result<Vec<Breach>> {
    let (posts, mut found) = (telegram.acknowledged(), Vec::new());
    let sql = "SELECT DISTINCT CAST(substr(chat, 10) AS INTEGER) FROM outbox WHERE chat GLOB 'telegram:*'";
    let mut chats: BTreeSet<i64> = rows(db, sql, |row| row.get(0))?.into_iter().collect();
    chats.extend(posts.iter().filter_map(|post| post["chat"]["id"].as_i64()));
    for id in chats {
        let shown = telegram.sent(id).into_iter().filter(|sent| !sent.deleted).collect();
        let mut chat = Chat { db, name: format!("telegram:{id}"), shown, found: &mut found };
        chat.messages(posts.iter().filter(|post| post["chat"]["id"] == id))?;
        chat.notices()?;
        chat.sends()?;
        chat.replies();
    }
    Ok(found)
}

struct Chat<'a> {
    db: &'a Connection,
    name: String,
    shown: Vec<Sent>,
    found: &'a mut Vec<Breach>,
}

impl Chat<'_> {
    fn breach(&mut self, rule: Rule, how: String) {
        self.found.push((rule, format!("{}: {how}", self.name)));
    }

    /// Each is stored, in order. A trigger was settled by one turn, and an answer names its mark.
    fn messages<'a>(&mut self, posts: impl Iterator<Item = &'a Value>) -> Result<()> {
        const STORED: &str =
            "SELECT seq, role, grp FROM messages WHERE chat = ? AND platform_id = ? ORDER BY seq";
        const SETTLED: &str = "
            SELECT state, (SELECT group_concat(markdown, ' ') FROM outbox WHERE turn = t.id) FROM turns t
            WHERE grp = ?1 AND chat = ?2 AND after < ?3 AND through >= ?3
              AND state IN ('answered', 'cut_short', 'set_aside', 'stopped')";
        let (db, mut last) = (self.db, 0);
        for post in posts {
            let (id, text) = (post["message_id"].to_string(), post["text"].as_str().unwrap_or_default());
            let stored = db.prepare_cached(STORED)?.query_row((&self.name, &id), |row| row.try_into());
            let Some::<(i64, String, String)>((seq, role, group)) = stored.optional()? else {
                self.breach(Rule::Fate, format!("{text:?} was acknowledged, and is not stored"));
                continue;
            };
            if seq < std::mem::replace(&mut last, seq) {
                self.breach(Rule::Order, format!("{text:?} is stored ahead of an earlier message"));
            }
            if role != "trigger" {
                continue;
            }
            let mut settled = db.prepare_cached(SETTLED)?;
            let turns = settled.query_map((group, &self.name, seq), |row| row.try_into())?;
            let turns: Vec<(String, Option<String>)> = turns.collect::<Result<_>>()?;
            let [(state, said)] = &turns[..] else {
                let rule = if turns.is_empty() { Rule::Fate } else { Rule::Once };
                self.breach(rule, format!("{text:?} was settled by {} turns", turns.len()));
                continue;
            };
            let said = said.as_deref().unwrap_or_default();
            if state == "answered" && !marks(text).all(|mark| marks(said).any(|it| it == mark)) {
                self.breach(Rule::Fate, format!("{text:?} counts as answered by {said:?}"));
            }
        }
        Ok(())
    }

    /// The chat is told once of each turn that ended without an answer.
    fn notices(&mut self) -> Result<()> {
        const COUNTS: &str = "
            SELECT (SELECT count(*) FROM turns WHERE chat = ?1 AND job IS NULL AND state IN ('cut_short', 'set_aside')),
                   (SELECT count(*) FROM outbox WHERE chat = ?1 AND kind = 'notice' AND (markdown LIKE 'I was cut short%'
                        OR markdown LIKE 'I stopped before finishing%' OR markdown LIKE '%set it aside.'))";
        let (turns, notices): (i64, i64) = self.db.query_row(COUNTS, [&self.name], |row| row.try_into())?;
        if turns != notices {
            self.breach(Rule::Fate, format!("{turns} turns were given up, with {notices} notices"));
        }
        Ok(())
    }

    /// The chat shows the outbox: all that was sent, perhaps what is in doubt, and nothing else.
    fn sends(&mut self) -> Result<()> {
        const REPORTED: &str =
            "SELECT count(*) FROM outbox WHERE markdown GLOB '*outbox resend ' || ? || '[^0-9]*'
                                   OR markdown GLOB '*outbox resend ' || ?1";
        let sql = format!(
            "SELECT id, kind = 'notice', state, CAST(platform_id AS INTEGER), coalesce(text, markdown) FROM outbox
             WHERE chat = '{}' ORDER BY coalesce(position, id), id",
            self.name
        );
        let parts = rows(self.db, &sql, |row| {
            let (id, is_notice, state, platform_id, text) = row.try_into()?;
            Ok(Part { id, is_notice, state, platform_id, text })
        })?;
        let sent: HashSet<i64> = parts.iter().filter_map(|part| part.platform_id).collect();
        let (mut explained, mut last) = (HashSet::new(), 0);
        for Part { id, is_notice, state, platform_id, text } in parts {
            let is_it = |it: &&Sent| match platform_id {
                Some(platform_id) => it.id == platform_id,
                None => {
                    state == "unknown" && it.id > last && !sent.contains(&it.id) && it.text == text.trim()
                }
            };
            // One in doubt that is followed by its like may have been either, so it sets no place in the order.
            let mut candidates = self.shown.iter().filter(is_it).map(|it| it.id);
            let shown = candidates.find(|id| !explained.contains(id));
            explained.extend(shown);
            match (state.as_str(), shown) {
                ("sent", Some(shown)) if shown > last => last = shown,
                ("sent", Some(_)) => self.breach(Rule::Order, format!("send {id} overtook an earlier one")),
                ("sent", None) => {
                    self.breach(Rule::Fate, format!("send {id} is marked sent, and is not shown"))
                }
                ("failed" | "unknown", _)
                    if is_notice || self.db.query_row(REPORTED, [id], |row| row.get(0))? => {}
                _ => self.breach(Rule::Fate, format!("send {id} is {state}, and nobody was told")),
            }
        }
        // A draft whose first send is in doubt stays in the chat, as nobody knows its id.
        let unexplained = self.shown.iter().filter(|it| !explained.contains(&it.id) && !is_draft(it));
        for text in unexplained.map(|it| it.text.clone()).collect::<Vec<_>>() {
            self.breach(Rule::Once, format!("{text:.80?} is shown more often than the outbox has it"));
        }
        Ok(())
    }

    /// By the chat alone, whatever the database says: each mark is answered at most once, and in order.
    fn replies(&mut self) {
        let replies = self.shown.iter().filter(|sent| sent.text.starts_with("Re #m") && !is_draft(sent));
        let (mut seen, mut last) = (HashSet::new(), 0);
        for mark in replies.flat_map(|sent| marks(&sent.text)).collect::<Vec<_>>() {
            if !seen.insert(mark) {
                self.breach(Rule::Once, format!("#m{mark} was answered again"));
            } else if mark < std::mem::replace(&mut last, mark) {
                self.breach(Rule::Order, format!("#m{mark} was answered after a later message"));
            }
        }
    }
}

fn is_draft(sent: &Sent) -> bool {
    sent.text.ends_with('…')
}
