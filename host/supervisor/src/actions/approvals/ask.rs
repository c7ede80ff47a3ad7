//! Showing an action to an owner, and waiting for the outcome.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::TOKEN_LENGTH;
use crate::actions::Action;
use crate::host::Host;
use crate::notice::question::question;
use crate::notice::{self, Notice};
use crate::store::{Approval, ApprovalState, Grounds, OnAlways, Tx};
use crate::types::{Doubt, random_code, words};
use crate::{Activity, ChatId, Choice, Member, RunContext};

/// Nobody could check more than this.
const MAX_SHOWN_BYTES: usize = 16 * 1024;
/// For a list of steps that is approved as a whole.
const MAX_CONFIRMED_BYTES: usize = 64 * 1024;
// Each counts a group's jobs apart from its chats, so that neither can silence the other.
const MAX_PENDING: usize = 5;
const MAX_PER_HOUR: u32 = 60;

/// Who must say yes. An owner always may.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Answerer {
    Asker,
    Owner,
    OwnerWithCode,
}

/// How an action is put to an owner.
#[derive(Clone, Copy)]
struct Terms<'a> {
    /// The rule that wants it asked, if any does.
    rule: Option<&'a str>,
    needs_code: bool,
    asker_answers: bool,
    on_always: OnAlways,
}

/// Returns once an owner has allowed the action. The error is worded for the model.
pub(crate) async fn ask(context: &RunContext, action: &Action, rule: &str, answerer: Answerer) -> Result<()> {
    let (needs_code, asker_answers) = (answerer == Answerer::OwnerWithCode, answerer == Answerer::Asker);
    let on_always =
        if action.doubt.is_none_or(Doubt::can_be_granted) { OnAlways::Grant } else { OnAlways::Refuse };
    if !needs_code
        && on_always == OnAlways::Grant
        && context.store().read(|tx| tx.is_granted(context.group(), &action.call.tool, &action.scope))?
    {
        return Ok(());
    }
    context.note_asked(&action.call.tool, rule);
    wait(context, action, Terms { rule: Some(rule), needs_code, asker_answers, on_always }).await.map(drop)
}

/// As [`ask`], whatever the policy and the grants say. Returns whether the answer was "always".
pub(crate) async fn confirm(context: &RunContext, action: &Action, on_always: OnAlways) -> Result<bool> {
    wait(context, action, Terms { rule: None, needs_code: false, asker_answers: false, on_always }).await
}

async fn wait(context: &RunContext, action: &Action, terms: Terms<'_>) -> Result<bool> {
    let (host, turn) = (context.host(), &context.turn);
    let mut input = action.input.clone();
    input.sort_all_objects();
    let mut exact = json!([turn.group, turn.chat, action.call.tool, action.scope, input, terms.needs_code]);
    if context.job().is_some() || terms.on_always != OnAlways::Grant {
        exact = json!([exact, context.job(), terms.on_always]);
    }
    let digest = hex::encode(Sha256::digest(exact.to_string()));
    let because =
        |verb| terms.rule.map(|rule| format!(". It {verb} approval because of {rule}")).unwrap_or_default();
    let mut askers = context.askers()?;
    askers.sort_by_key(|it| it.role);
    let mut changes = host.changed.subscribe();
    loop {
        let token = host.commit(|tx| match tx.untaken_approval(&digest)? {
            Some(asked_before) => Ok(asked_before.token),
            None => prompt(context, tx, (action, &digest), &askers, terms),
        })?;

        context.show(&Activity::Ended);
        let outcome = loop {
            match host.store.read(|tx| tx.approval(&token))?.map_or(ApprovalState::Cancelled, |it| it.state) {
                ApprovalState::Pending => changes.changed().await?,
                outcome => break outcome,
            }
        };
        context.show(&Activity::Started);
        // Durably, so that no crash lets one answer be used twice.
        let first_use = host.store.write_durably(|tx| {
            tell_asker(host, tx, &token)?;
            tx.take_approval(&token)
        })?;
        host.announce();
        match outcome {
            ApprovalState::Approved if first_use => {
                return host.store.read(|tx| tx.was_approved_always(&token));
            }
            // Another run that asked the same has had that answer.
            ApprovalState::Approved => {}
            ApprovalState::Denied if terms.asker_answers => {
                bail!("refused: it was denied{}", because("needed"))
            }
            ApprovalState::Denied => bail!("refused: an owner denied it{}", because("needed")),
            ApprovalState::Expired => bail!(super::Unanswered(because("needs"))),
            _ => bail!("refused: the request for approval was withdrawn"),
        }
    }
}

/// An owner may have answered in another chat, or at the command line.
fn tell_asker(host: &Host, tx: &Tx, token: &str) -> Result<()> {
    let is_answered = |it: &Approval| matches!(it.state, ApprovalState::Approved | ApprovalState::Denied);
    let Some(approval) = tx.approval(token)?.filter(is_answered) else { return Ok(()) };
    let place = (&approval.chat, approval.thread.as_deref());
    if tx.note_answer_told(token, place)? {
        notice::say(host, tx, place, &Notice::AnsweredElsewhere { approval: &approval })?;
    }
    Ok(())
}

/// `askers` has the one with the least standing first.
fn prompt(
    context: &RunContext,
    tx: &Tx,
    (action, digest): (&Action, &str),
    askers: &[Member],
    terms: Terms,
) -> Result<String> {
    let Terms { needs_code, on_always, asker_answers, .. } = terms;
    let (host, turn, settings) = (context.host(), &context.turn, context.core.host.settings());
    let shown = visible(&action.input)?;
    let most = if terms.rule.is_some() { MAX_SHOWN_BYTES } else { MAX_CONFIRMED_BYTES };
    ensure!(shown.len() <= most, "refused: over {most} bytes is too much to approve; do less at once");
    let alike = |it: &&Approval| it.group == turn.group && it.job.is_some() == context.job().is_some();
    let pending = tx.pending_approvals()?.iter().filter(alike).count();
    ensure!(
        pending < MAX_PENDING,
        "refused: {MAX_PENDING} approvals are waiting already; an owner must answer those first"
    );
    ensure!(
        tx.approvals_lately(&turn.group, context.job().is_some())? < MAX_PER_HOUR,
        "refused: this group has asked for {MAX_PER_HOUR} approvals within an hour; try later"
    );

    let seconds = settings.limits.approval_seconds.get();
    let mut approval = Approval {
        token: random_code(TOKEN_LENGTH)?,
        group: turn.group.clone(),
        chat: turn.chat.clone(),
        thread: turn.thread.clone(),
        tool: action.call.tool.clone(),
        scope: action.scope.clone(),
        action: shown,
        needs_code,
        state: ApprovalState::Pending,
        expires_at: Timestamp::now() + Duration::from_secs(seconds.into()),
        job: context.job().map(Into::into),
        on_always,
    };
    while !tx.add_approval(&approval, digest)? {
        approval.token = random_code(TOKEN_LENGTH)?;
    }

    let grounds = Grounds { doubt: action.doubt, sources: tx.sources(&turn.group)?, asker_answers };
    tx.note_grounds(&approval.token, turn.id, terms.rule, &grounds)?;
    let is_owner = |sender: &str| settings.is_owner(turn.chat.channel(), sender);
    let alone_with =
        tx.sender_alone_in(&turn.chat)?.filter(|_| !settings.takes_requests(turn.chat.channel()));
    let (author, private_with_owner) = (tx.author(turn)?, alone_with.as_deref().map(is_owner));
    let by_owner = author.as_deref().is_some_and(is_owner);
    let asker_waits = private_with_owner == Some(false)
        || author.is_some() && !by_owner && !settings.takes_requests(turn.chat.channel());
    tx.note_askers(&approval.token, &askers.iter().map(|it| it.person.id).collect::<Vec<_>>(), asker_waits)?;

    let worded = |chat: &ChatId| {
        let text =
            question(tx, &approval, Some(chat), (settings.language_in(chat), host.traits(chat).markdown))?;
        ensure!(text.len() <= 8 * most, "refused: this is too much to show for approval; do less at once");
        // The leak check would blank that part of the prompt, and anything could hide in it.
        ensure!(
            [&text, &approval.action].iter().all(|it| settings.leaks.redact(it) == it.as_str()),
            "refused: this holds what looks like a secret, so it can't be shown whole for approval"
        );
        Ok(text)
    };
    // A button can't carry a one-time code, and no grant can stand in for one.
    let offered: &[_] = match on_always {
        _ if needs_code => &["deny"],
        OnAlways::Refuse => &["approve", "deny"],
        OnAlways::Grant | OnAlways::Tell => &["approve", "deny", "always"],
    };
    let put = |chat: &ChatId, thread: Option<&str>| {
        let choice = |word: &&str| Choice {
            label: words!(settings.language_in(chat), &format!("button-{word}")),
            answer: format!("{} {word}", approval.token),
        };
        let notice =
            Notice::Approval { approval: &approval, question: &worded(chat)?, seconds, asker_answers };
        notice::ask(host, tx, (chat, thread), &notice, &offered.iter().map(choice).collect::<Vec<_>>())
    };
    let place = (&turn.chat, turn.thread.as_deref());
    match private_with_owner {
        Some(false) if !asker_answers => {
            notice::say(host, tx, place, &Notice::ShownToOwner { question: &worded(place.0)? })?
        }
        _ => put(place.0, place.1)?,
    }
    // An owner who did not start this turn may not be in its chat. What is private goes to no chat of several.
    let is_private = turn.group.is_private();
    if !(by_owner || asker_answers || is_private && private_with_owner == Some(true)) {
        let suits = |chat: &ChatId| !is_private || !matches!(tx.is_private(chat), Ok(Some(false)) | Err(_));
        let elsewhere = notice::owner_chats(host).into_iter().find(suits).filter(|chat| *chat != turn.chat);
        elsewhere.iter().try_for_each(|chat| put(chat, None))?;
    }
    Ok(approval.token)
}

/// JSON in which nothing can hide: whatever is invisible or reorders text is spelled out.
pub(crate) fn visible(input: &Value) -> Result<String> {
    let mut shown = String::new();
    for c in serde_json::to_string_pretty(input)?.chars() {
        if c == '\u{7f}' || !c.is_ascii() && c.escape_debug().len() > 1 {
            c.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(shown, "\\u{unit:04x}"))?;
        } else {
            shown.push(c);
        }
    }
    Ok(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_hides_nothing_and_reads_back_the_same() {
        let input = json!({"command": "echo cà phê\u{202e}\u{200b}\u{e0041}\n```\nrm -r ."});
        let shown = visible(&input).unwrap();
        assert!(shown.contains(r"echo cà phê\u202e\u200b\udb40\udc41\n```\nrm -r ."), "{shown}");
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), input);
    }
}
