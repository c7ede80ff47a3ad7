//! What the chat receives. The stand-in also fails any test in which a message could mention or preview.

use rockpool_testkit::{Gate, Reply, eventually};

use super::*;

#[test]
fn the_agents_text_is_styled_but_never_becomes_a_mention_or_markup() {
    let mut it = Workspace::running_with(&[]);
    let forged = "Hi <!channel> <@UANN> @here 2*3*4 &amp;";
    let markdown = format!("{forged} **b** [c](https://a.example/d).\n\n```\n<!here>\n```\n\n> q");
    it.world.model.will([Reply::text(markdown), Reply::text(forged)]);
    it.post(says(OWNER, PRIVATE, "one"));
    let plain = |text: &str| json!({ "type": "text", "text": text });
    let expected = json!([
        { "type": "rich_text_section", "elements": [
            plain(&format!("{forged} ")), with(plain("b"), "style", json!({ "bold": true })), plain(" "),
            plain("c ("), { "type": "link", "url": "https://a.example/d" }, plain(")"), plain("."),
        ] },
        { "type": "rich_text_preformatted", "elements": [plain("<!here>")] },
        { "type": "rich_text_quote", "elements": [plain("q")] },
    ]);
    assert_eq!(it.slack.sent(PRIVATE)[0]["blocks"][0]["elements"], expected);

    it.slack.fail("chat.postMessage", Fault::Error("invalid_blocks"));
    it.post(says(OWNER, PRIVATE, "two"));
    assert_eq!(it.slack.sent(PRIVATE)[1]["text"], "Hi &lt;!channel&gt; &lt;@UANN&gt; @here 2*3*4 &amp;amp;");
}

#[test]
fn a_refused_send_is_told_to_the_owner_with_the_fix() {
    let mut it = Workspace::running_with(&[]);
    it.slack.fail("chat.postMessage", Fault::Error("not_in_channel"));
    it.post(says(GUEST, TEAM, "<@UBOT> hello"));
    assert!(it.slack.texts(TEAM).is_empty() && it.texts().concat().contains("/invite the app there"));
}

#[test]
fn only_an_owners_press_approves() {
    let mut it = Workspace::start();
    it.world.model.will([Reply::shell("echo ran")]);
    let thread = it.post(says(GUEST, TEAM, "a topic"))["ts"].clone();
    it.slack.post(with(says(OWNER, TEAM, "<@UBOT> go on"), "thread_ts", thread.clone()));
    eventually("the prompt", || !it.slack.sent(TEAM).is_empty());
    it.slack.press(GUEST, "Deny");
    it.slack.press(OWNER, "Approve");
    it.settle();
    assert!(it.world.model.requests().pop().unwrap().tool_results().concat().contains("ran"));
    assert!(it.slack.sent(TEAM).iter().all(|sent| sent["thread_ts"] == thread));
}

pub fn sends_a_file(it: &mut Workspace) {
    it.world.model.will([
        Reply::shell("printf six > tides.txt"),
        Reply::tool("send_file", json!({ "path": "tides.txt", "caption": "From https://a.example" })),
    ]);
    let thread = it.post(says(GUEST, TEAM, "a topic"))["ts"].clone();
    it.post(with(says(OWNER, TEAM, "<@UBOT> the table"), "thread_ts", thread.clone()));
    let shared: Vec<_> = it.slack.sent(TEAM).into_iter().filter(|sent| sent["files"].is_array()).collect();
    assert_eq!((shared.len(), &shared[0]["thread_ts"]), (1, &thread));
    assert_eq!(it.slack.content(&shared[0]["files"][0]), b"six");
    assert!(it.slack.texts(TEAM).contains(&"From https://a.example".into()));
}

#[test]
fn a_file_arrives_once_in_its_thread_though_its_upload_was_in_doubt() {
    let mut it = Workspace::running_with(&[]);
    it.slack.fail("files.getUploadURLExternal", Fault::AnswerLost);
    sends_a_file(&mut it);
}

/// Returns whether the draft's message became the reply.
pub fn drafts(it: &mut Workspace, reply: &str) -> bool {
    let (gate, earlier) = (Gate::default(), it.texts().len());
    it.world.model.will([Reply::shell("echo pebble"), Reply::text(reply).held(&gate)]);
    it.say("go on");
    eventually("a draft", || it.texts()[earlier..].concat().contains("echo pebble"));
    let draft = it.slack.sent(PRIVATE)[earlier]["ts"].clone();
    gate.open();
    it.settle();
    eventually("only the reply", || it.texts()[earlier..] == [reply]);
    it.slack.sent(PRIVATE)[earlier]["ts"] == draft
}

#[test]
fn a_draft_becomes_the_reply_unless_that_has_a_link() {
    let mut it = Workspace::running_with(&[("channels.slack", "live_replies = true")]);
    assert!(drafts(&mut it, &"<".repeat(2900)));
    assert!(!drafts(&mut it, "See https://a.example"));
}
