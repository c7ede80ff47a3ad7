//! The linked device: the library's own events go in, and exact messages or none come out.

mod limits;
mod rig;
mod server;

use std::sync::Arc;

use library::prelude::{BatchOrigin, Event, MessageBatch, MessageField, wa};
use library::types::events::{ConnectFailureReason, LazyHistorySync, LoggedOut, StreamReplaced};
use library::types::message::DeviceSentMeta;
use rockpool_channels::whatsapp::linked::{Login, Number, library};
use rockpool_supervisor::{Activity, Channel, Outgoing, OutgoingKind, Part, Place, SendError};
use rockpool_testkit::{Gate, Reply, eventually};
use serde_json::json;

use rig::Rig;
use server::*;

const STRANGER: &str = "447700900004";
const PNG: &str = "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489\
                   0000000d4944415478da63f8cfc0f01f00050001ff56c72f0d0000000049454e44ae426082";

#[track_caller]
fn assert_only(sent: &[Sent], to: &str, message: wa::Message) {
    let sent: Vec<_> = sent.iter().map(|it| (it.to.clone(), it.message.clone())).collect();
    assert_eq!(sent, [(jid(to).to_string(), message)]);
}

fn photo(size: u64) -> wa::Message {
    let image = wa::message::ImageMessage {
        direct_path: Some("/photo".into()),
        media_key: Some(vec![1]),
        file_sha256: Some(vec![2]),
        file_enc_sha256: Some(vec![3]),
        file_length: Some(size),
        mimetype: Some("image/png".into()),
        caption: Some("what is this?".into()),
        ..Default::default()
    };
    wa::Message { image_message: MessageField::some(image), ..Default::default() }
}

fn voice_note() -> wa::Message {
    let audio = wa::message::AudioMessage {
        direct_path: Some("/voice".into()),
        media_key: Some(vec![1]),
        file_sha256: Some(vec![2]),
        file_enc_sha256: Some(vec![3]),
        mimetype: Some("audio/ogg; codecs=opus".into()),
        ptt: Some(true),
        ..Default::default()
    };
    wa::Message { audio_message: MessageField::some(audio), ..Default::default() }
}

fn history_sync() -> Event {
    Event::HistorySync(Box::new(LazyHistorySync::new(Default::default(), 0, 0, None, None)))
}

fn a_day_in_the_family(backend: &'static str) {
    let mut rig = Rig::new(Number::Assistant);
    rig.backend = backend;
    rig.server.state().files.insert("/photo".into(), hex::decode(PNG).unwrap());
    rig.server.state().files.insert("/voice".into(), b"OggS and so on".into());
    rig.link();
    rig.start();

    assert_eq!(rig.post(FAMILY, MAI, text("dinner is at seven")), []);
    rig.server.emit(history_sync());
    rig.world.model.will([Reply::shell("echo $((3 + 4))"), Reply::text("At **seven**, `**not**` six.")]);
    let info = rig.info(FAMILY, "100000000000003:12@lid");
    let sent = rig.deliver(info.clone(), mention("when is dinner?"));
    let quote = quoting(&info.id, "100000000000003@lid", "@Rocky when is dinner?");
    assert_only(&sent, FAMILY, with_context("At *seven*, `**not**` six.", quote));
    let requests = rig.world.model.requests();
    assert!(requests[0].mentions("@Rocky when is dinner?") && requests[0].mentions("dinner is at seven"));
    assert_eq!(requests[1].tool_results().concat().trim(), "7");

    let mut echo = rig.info(FAMILY, ASSISTANT);
    echo.id = sent[0].id.clone();
    assert_eq!(rig.deliver(echo, text("@Rocky")), []);
    let thanks = with_context("thanks", quoting(&sent[0].id, &format!("{ACCOUNT_LID}@lid"), "At seven"));
    assert_eq!(rig.post(FAMILY, MAI, thanks).len(), 1);

    assert_only(&rig.post(MAI, MAI, photo(70)), MAI, text("OK"));
    assert!(rig.world.model.requests().pop().unwrap().body.to_string().contains("iVBORw0KGgo"));
    let sent = rig.post(MAI, MAI, voice_note());
    assert_eq!(sent.last().unwrap().message, text("OK"));
    assert!(rig.prompt().contains("voice"), "{}", rig.prompt());
    assert_eq!(rig.world.model.requests().len(), 5);
}

#[test]
fn mentions_quotes_and_media_are_answered_and_echoes_and_history_are_not() {
    a_day_in_the_family("none");
}

#[test]
#[ignore = "needs root and bubblewrap"]
fn the_same_holds_in_a_real_sandbox() {
    a_day_in_the_family("bubblewrap");
}

#[test]
fn a_note_to_self_is_answered_once_and_its_echo_never_even_after_a_restart() {
    let mut rig = Rig::running(Number::Owner);
    let lid = format!("{ACCOUNT_LID}@lid");
    let sent = rig.post(&lid, &format!("{ACCOUNT_LID}:3@lid"), text("remind me"));
    assert_only(&sent, OWNER, text("*Rocky:*\nOK"));

    rig.restart();
    for message in [sent[0].message.clone(), photo(70)] {
        let mut echo = rig.info(OWNER, OWNER);
        echo.id = sent[0].id.clone();
        assert_eq!(rig.deliver(echo, message), []);
    }
    // Only the id tells: the owner may well paste an answer.
    assert_eq!(rig.post(OWNER, OWNER, sent[0].message.clone()).len(), 1);
    assert!(rig.server.state().appears_offline);
}

#[test]
fn on_the_owners_number_friends_hear_nothing_unless_the_assistant_is_called() {
    let rig = Rig::running(Number::Owner);
    let owners_own = || quoting("3EB0C127D7BACC83D6A1B2", OWNER, "I am late");
    for (chat, sender, message) in [
        (MAI, OWNER, text("see you at six")),
        (MAI, MAI, text("fine")),
        (MAI, MAI, with_context("again?", owners_own())),
        (FAMILY, MAI, mention("are you coming?")),
        (FAMILY, MAI, with_context("again?", owners_own())),
    ] {
        assert_eq!(rig.post(chat, sender, message), []);
    }
    // An envelope that names no recipient looks like a note to self.
    let mut info = rig.info(OWNER, OWNER);
    info.device_sent_meta =
        Some(DeviceSentMeta { destination_jid: jid(STRANGER).to_string(), phash: "".into() });
    assert_eq!(rig.deliver(info, text("happy birthday")), []);
    assert!(rig.world.model.requests().is_empty());

    let sent = rig.post(MAI, OWNER, text("@Rocky where shall we eat?"));
    assert_only(&sent, MAI, text("*Rocky:*\nOK"));
    let answer = with_context("why there?", quoting(&sent[0].id, OWNER, "OK"));
    assert_only(&rig.post(MAI, MAI, answer), MAI, text("*Rocky:*\nOK"));
}

#[test]
fn the_owners_number_is_treated_as_theirs_whatever_the_config_says() {
    let mut rig = Rig::new(Number::Assistant);
    rig.server.state().account = OWNER;
    rig.link();
    rig.start();
    assert_eq!(rig.post(MAI, MAI, text("hello Olive")), []);
    assert_only(&rig.post(OWNER, OWNER, text("hello")), OWNER, text("*Rocky:*\nOK"));
}

#[test]
fn a_chat_that_is_not_registered_gets_nothing_at_all() {
    for number in [Number::Owner, Number::Assistant] {
        let rig = Rig::running(number);
        let club = "120363000000000002@g.us";
        for words in ["@Rocky hello", "/help", "/pair 123456", "/register"] {
            for (chat, sender) in [(STRANGER, STRANGER), (club, MAI), ("status@broadcast", MAI)] {
                rig.store(&[inbound(rig.info(chat, sender), text(words))]);
            }
        }
        assert_eq!(rig.post(club, OWNER, text("/status")), []);

        let place = Place { chat: STRANGER.into(), thread: None };
        let outgoing = Outgoing {
            place: place.clone(),
            part: Part { text: "hello".into(), markup: None },
            kind: OutgoingKind::Notice,
            turn: None,
            reply_to: None,
            choices: Vec::new(),
            file: None,
            key: "1".into(),
        };
        let result = rig.with_channel(async |channel| {
            channel.show(&place, &Activity::Started);
            tokio::time::sleep(std::time::Duration::from_millis(600)).await;
            channel.send(&outgoing).await
        });
        assert!(matches!(result, Err(SendError::Refused(_))), "{result:?}");
        assert!(rig.server.state().sent.is_empty() && rig.server.state().typing.is_empty());
        assert!(rig.world.model.requests().is_empty());

        assert_eq!(rig.post(club, OWNER, text("/register"))[0].to, club);
        assert!(rig.settings.lock().unwrap().groups.contains_key(&"book-club".parse().unwrap()));
    }
}

#[test]
fn one_person_is_one_sender_and_chat_under_every_address() {
    let rig = Rig::running(Number::Assistant);
    // Neither a LID that is not known, nor one with the digits of the owner's number, is the owner.
    let (lid, lookalike) = ("100000000000001@lid", format!("{OWNER}@lid"));
    assert_eq!(rig.post(lid, lid, text("unknown")), []);
    assert_eq!(rig.post(&lookalike, &lookalike, text("lookalike")), []);

    let device = format!("{OWNER}:7@s.whatsapp.net");
    assert_only(&rig.post(OWNER, &device, text("by phone")), OWNER, text("OK"));
    let mut info = rig.info(lid, "100000000000001:7@lid");
    info.source.sender_alt = Some(jid(&device));
    assert_only(&rig.deliver(info.clone(), text("with alias")), OWNER, text("OK"));
    rig.server.state().phones.insert("100000000000001".into(), OWNER.into());
    assert_only(&rig.post(lid, lid, text("from the map")), OWNER, text("OK"));
    assert!(rig.world.model.requests().pop().unwrap().mentions("by phone"));

    let mut repeat = rig.info(OWNER, OWNER);
    repeat.id = info.id;
    assert_eq!(rig.deliver(repeat, text("with alias")), []);
}

#[test]
fn a_chat_registered_by_lid_moves_to_its_number_and_allowed_senders_are_read_as_typed() {
    let mut rig = Rig::new(Number::Assistant);
    let lid = "100000000000004@lid";
    let group = format!("chats = ['whatsapp:{lid}']\nallowed_senders = ['whatsapp:+44 7700 900004']");
    rig.settings.lock().unwrap().groups.insert("friend".parse().unwrap(), toml::from_str(&group).unwrap());
    rig.link();
    rig.start();
    assert_eq!(rig.post(lid, lid, text("who am I?")), []);
    rig.server.state().phones.insert("100000000000004".into(), STRANGER.into());
    assert_only(&rig.post(lid, lid, text("and now?")), STRANGER, text("OK"));
}

#[test]
fn wrapped_text_is_read_and_messages_without_content_start_nothing() {
    let rig = Rig::running(Number::Assistant);
    let fleeting =
        with_context("fleeting", wa::ContextInfo { expiration: Some(86400), ..Default::default() });
    let inner = wa::Message { ephemeral_message: wrapped(fleeting), ..Default::default() };
    let sent = rig.post(MAI, MAI, wa::Message { view_once_message_v2: wrapped(inner), ..Default::default() });
    assert!(rig.prompt().contains("fleeting"));
    assert_only(
        &sent,
        MAI,
        with_context("OK", wa::ContextInfo { expiration: Some(86400), ..Default::default() }),
    );

    let original = rig.info(FAMILY, MAI);
    assert_eq!(rig.deliver(original.clone(), text("what time is it?")), []);
    let key = MessageField::some(wa::MessageKey { id: Some(original.id), ..Default::default() });
    let deletion = wa::message::ProtocolMessage { key: key.clone(), ..Default::default() };
    let edited_message = MessageField::some(mention("what day is it?"));
    let edit = MessageField::some(wa::message::ProtocolMessage { edited_message, ..deletion.clone() });
    let edit = wrapped(wa::Message { protocol_message: edit, ..Default::default() });
    assert_eq!(rig.post(FAMILY, MAI, wa::Message { edited_message: edit, ..Default::default() }).len(), 1);
    assert!(rig.prompt().contains("@Rocky what day is it?"));

    let reaction = wa::message::ReactionMessage { key, text: Some("👍".into()), ..Default::default() };
    for empty in [
        wa::Message::default(),
        wa::Message { protocol_message: MessageField::some(deletion), ..Default::default() },
        wa::Message { reaction_message: MessageField::some(reaction), ..Default::default() },
    ] {
        assert_eq!(rig.post(MAI, MAI, empty), []);
    }
}

#[test]
fn missed_and_recovered_messages_are_each_read_once() {
    let rig = Rig::running(Number::Assistant);
    let words = ["apple", "berry", "cherry", "damson"];
    let messages = words.map(|word| inbound(rig.info(MAI, MAI), text(word)));
    rig.store(&messages[..3]);
    rig.store(&messages[..3]);
    let batch = MessageBatch::builder().messages(Arc::from(&messages[2..])).origin(BatchOrigin::Live);
    rig.server.emit(Event::Messages(batch.build()));
    eventually("the last", || rig.world.model.requests().iter().any(|it| it.mentions("damson")));
    rig.settle();
    let history = rig.world.model.requests().pop().unwrap().body.to_string();
    assert_eq!(words.map(|word| history.matches(word).count()), [1; 4]);
}

#[test]
fn a_photo_can_be_fetched_after_a_restart_and_a_huge_one_is_not() {
    let mut rig = Rig::running(Number::Assistant);
    rig.server.state().files.insert("/photo".into(), hex::decode(PNG).unwrap());
    assert_eq!(rig.post(FAMILY, MAI, photo(70)), []);
    rig.restart();
    rig.post(FAMILY, MAI, mention("look"));
    assert!(rig.world.model.requests().pop().unwrap().body.to_string().contains("iVBORw0KGgo"));

    rig.post(OWNER, OWNER, photo(1 << 40));
    let request = rig.world.model.requests().pop().unwrap();
    assert!(request.mentions("what is this?") && !request.body.to_string().contains("iVBORw0KGgo"));
}

#[test]
fn a_file_is_uploaded_and_signed_on_the_owners_number() {
    let rig = Rig::running(Number::Owner);
    rig.world.model.will([
        Reply::shell("printf milk > list.txt"),
        Reply::tool("send_file", json!({ "path": "list.txt" })),
    ]);
    let sent = rig.post(OWNER, OWNER, text("the list, please"));
    let document = sent[0].message.document_message.as_option().unwrap();
    let described = [&document.file_name, &document.caption, &document.direct_path];
    assert_eq!(described.map(|it| it.as_deref().unwrap()), ["list.txt", "*Rocky:*", "/up"]);
    assert_eq!(rig.server.state().files["/up"], b"milk");
}

#[test]
fn a_slow_turn_shows_typing_only_on_the_assistants_number_and_is_one_message() {
    for (number, shown) in [(Number::Assistant, vec![true, false]), (Number::Owner, vec![])] {
        let (rig, gate) = (Rig::running(number), Gate::default());
        rig.world.model.will([Reply::text("Done.").held(&gate)]);
        rig.store(&[inbound(rig.info(OWNER, OWNER), text("think"))]);
        rig.world.model.wait_for_request(1);
        std::thread::sleep(std::time::Duration::from_millis(1200));
        gate.open();
        rig.settle();
        let typing = || rig.server.state().typing.iter().map(|it| it.1).collect::<Vec<_>>();
        eventually("typing to end", || typing().last() != Some(&true));
        let mut seen = typing();
        seen.dedup();
        assert_eq!((seen, rig.server.state().sent.len()), (shown, 1));
    }
}

#[test]
fn a_send_that_the_server_rejects_is_reported_and_blocks_nothing() {
    let rig = Rig::running(Number::Assistant);
    rig.server.state().reject_next = Some("403");
    let sent = rig.post(MAI, MAI, text("hello"));
    assert!(sent.len() == 1 && sent[0].to == jid(OWNER).to_string(), "{sent:?}");
    rig.will_say("Again.");
    assert_only(&rig.post(MAI, MAI, text("hello?")), MAI, text("Again."));
}

#[test]
fn a_lost_login_stops_the_channel_until_it_is_linked_again() {
    let mut rig = Rig::new(Number::Owner);
    rig.start();
    rig.wait_for_problem("rockpool whatsapp link");
    assert_eq!(rig.server.state().connections, 0);

    let logged_out = LoggedOut::builder().on_connect(false).reason(ConnectFailureReason::LoggedOut).build();
    let ends = [
        (Event::LoggedOut(logged_out), "logged this device out", false),
        (Event::StreamReplaced(StreamReplaced::builder().build()), "took over", true),
    ];
    for (earlier, (end, words, kept)) in ends.into_iter().enumerate() {
        rig.link();
        eventually("a connection", || rig.server.state().connections == earlier + 1);
        rig.world.wait_for_status("health", |status| !status.to_string().contains("whatsapp link"));
        assert!(rig.world.fails(&["whatsapp", "link", "--own-number"]).contains("in use"));

        rig.server.emit(end);
        rig.wait_for_problem(words);
        eventually("the lock", || Login::lock(&rig.login()).is_ok_and(|it| it.is_linked() == kept));
    }
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert_eq!(rig.server.state().connections, 2);
}

/// Each of these ends before anything would connect.
#[test]
fn linking_warns_and_refuses_what_it_cannot_use() {
    let world = crate::stopped();
    let error = world.fails(&["whatsapp", "link"]);
    assert!(error.contains("unofficial") && error.contains("--own-number"), "{error}");
    assert!(world.fails(&["whatsapp", "link", "--phone", "07700 900001"]).contains("country code"));
    assert!(world.fails(&["whatsapp", "link", "--channel", "telegram"]).contains("of kind telegram"));
    assert!(world.fails(&["whatsapp", "unlink", "--channel", "../x"]).contains("another name"));
    assert!(world.fails(&["whatsapp", "unlink"]).contains("not linked"));
}

#[test]
fn a_daemon_with_no_login_says_how_to_link_and_names_a_bad_number() {
    let world = crate::running_with("channels.whatsapp", "number = 'assistant'\nowners = ['07700 900001']");
    world.wait_for_log("rockpool whatsapp link");
    world.wait_for_log("no international number");
    assert!(!world.home().join("secrets/logins/whatsapp").exists());
}
