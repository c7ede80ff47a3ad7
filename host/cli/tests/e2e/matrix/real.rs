//! Against a real Synapse. It takes seconds to start, so each test tells several stories.

use rockpool_testkit::matrix::{ANN, BOT};
use rockpool_testkit::{Gate, PIXEL, Reply, World, eventually};
use serde_json::{Value, json};

use super::synapse::{Person, Synapse, text};
use crate::sandboxes::place::Place;

const MESSAGE: &str = "m.room.message";

fn connect(world: &mut World, synapse: &Synapse, bot: &Person) {
    world.configure("channels.matrix", &super::channel(&synapse.url, &bot.token));
    world.configure("groups.main", &format!("chats = ['matrix:{ANN}']"));
}

/// The bot's messages there, once there are so many.
#[track_caller]
fn said(reader: &Person, room: &str, count: usize) -> Vec<Value> {
    eventually(&format!("message {count} from the bot"), || reader.messages(room, BOT).len() >= count);
    reader.messages(room, BOT)
}

fn bodies(events: &[Value]) -> Vec<String> {
    events.iter().map(|event| text(&event["content"]["body"])).collect()
}

/// Sends a trigger, and returns the bot's last message and the model's last prompt.
#[track_caller]
fn ask(world: &World, person: &Person, room: &str, content: &Value) -> (Value, String) {
    let earlier = person.messages(room, BOT).len();
    person.send(room, MESSAGE, content);
    said(person, room, earlier + 1);
    world.settle();
    let prompt = world.model.requests().pop().map(|it| it.prompt()).unwrap_or_default();
    (person.messages(room, BOT).pop().unwrap(), prompt)
}

fn words(body: &str) -> Value {
    json!({ "msgtype": "m.text", "body": body })
}

#[test]
#[ignore = "needs Synapse and Docker"]
fn a_message_goes_to_a_sandbox_and_back_also_after_either_side_was_killed() {
    let mut synapse = Synapse::start();
    let (ann, bot) = (synapse.register("ann"), synapse.register("rocky"));
    let mut world = Place::root("docker").stopped(&[]);
    connect(&mut world, &synapse, &bot);
    world.start();
    let room = ann.accept_invitation();

    let gate = Gate::default();
    let step = || Reply::shell("echo ran >> runs.txt; id -u");
    world.model.will([step(), Reply::text("one"), step(), Reply::text("two").held(&gate)]);
    world.model.will([step(), Reply::text("three")]);
    ask(&world, &ann, &room, &words("first"));
    assert!(world.model.requests()[1].tool_results().concat().contains("65532"));

    ann.say(&room, "second");
    world.model.wait_for_request(4);
    synapse.kill();
    gate.open();
    world.wait_for_log("will be tried again");
    synapse.resume();
    said(&ann, &room, 2);
    ask(&world, &ann, &room, &words("third"));
    assert_eq!(world.read("groups/main/runs.txt").unwrap(), "ran\n".repeat(3));

    // The message is pages behind the newest event.
    world.kill();
    ann.say(&room, "fourth");
    for number in 0..45 {
        ann.send(&room, "org.example.tick", &json!({ "number": number }));
    }
    world.start();
    said(&ann, &room, 4);
    world.settle();
    assert_eq!(bodies(&ann.messages(&room, BOT)), ["one", "two", "three", "OK"]);
    let seen = format!("{:?}", world.model.requests().pop().unwrap().turns);
    assert_eq!(["first", "second", "third", "fourth"].map(|it| seen.matches(it).count()), [1; 4], "{seen}");
}

#[test]
#[ignore = "needs Synapse"]
fn invitations_threads_files_edits_and_encrypted_rooms() {
    let synapse = Synapse::start();
    let [ann, bob, bot] = ["ann", "bob", "rocky"].map(|name| synapse.register(name));
    let mut world = crate::stopped();
    connect(&mut world, &synapse, &bot);
    world.configure("providers.main", "images = true");

    // The bot may ping this room, so only its messages keep it from that.
    let levels = json!({ "notifications": { "room": 0 } });
    let club =
        ann.create_room(&json!({ "name": "Club", "invite": [BOT], "power_level_content_override": levels }));
    let bobs = bob.create_room(&json!({ "invite": [BOT] }));
    ann.say(&club, "!register early");
    world.start();
    let private = ann.accept_invitation();
    ann.wait_for_membership(&club, BOT, "join");
    bob.wait_for_membership(&bobs, BOT, "leave");
    let mut call = words("rocky: !register");
    call["m.mentions"] = json!({ "user_ids": [BOT] });
    ask(&world, &ann, &club, &call);
    assert_eq!(ann.messages(&club, BOT).len(), 1);
    assert!(world.read("config.toml").unwrap().contains("club"));

    threads_replies_and_edits(&world, &ann, &club);
    files(&world, &ann, &private);
    encrypted(&mut world, &ann, &private);
    live_replies(&mut world, &ann);
}

fn threads_replies_and_edits(world: &World, ann: &Person, room: &str) {
    let root = ann.say(room, "about dinner");
    let mut call = words("rocky: when?");
    call["m.mentions"] = json!({ "user_ids": [BOT] });
    call["m.relates_to"] = json!({ "rel_type": "m.thread", "event_id": root, "is_falling_back": true, "m.in_reply_to": { "event_id": root } });
    world.model.will([Reply::text("@room **seven**, ann")]);
    let (answer, prompt) = ask(world, ann, room, &call);
    assert!(prompt.contains("@Rocky when?"), "{prompt}");
    let relation = &answer["content"]["m.relates_to"];
    assert_eq!((&relation["rel_type"], &relation["event_id"]), (&json!("m.thread"), &json!(root)));
    assert_eq!(answer["content"]["formatted_body"], "@room <strong>seven</strong>, ann");
    assert_eq!(ann.get("notifications?only=highlight")["notifications"], json!([]));

    let mut reply = words("why so late?");
    reply["m.relates_to"] = json!({ "m.in_reply_to": { "event_id": answer["event_id"] } });
    let (answer, prompt) = ask(world, ann, room, &reply);
    assert!(prompt.contains("why so late?") && prompt.contains("seven"), "{prompt}");
    assert!(answer["content"]["m.relates_to"]["m.in_reply_to"]["event_id"].is_string());

    let mut in_thread = words("and desert?");
    in_thread["m.relates_to"] = call["m.relates_to"].clone();
    let mut edit = words("* @Rocky and dessert?");
    edit["m.new_content"] = words("@Rocky and dessert?");
    edit["m.relates_to"] =
        json!({ "rel_type": "m.replace", "event_id": ann.send(room, MESSAGE, &in_thread) });
    let (answer, prompt) = ask(world, ann, room, &edit);
    assert!(prompt.contains("and dessert?"), "{prompt}");
    assert_eq!(answer["content"]["m.relates_to"]["event_id"], root);
}

fn files(world: &World, ann: &Person, room: &str) {
    let picture =
        json!({ "msgtype": "m.image", "body": "my cat", "filename": "cat.png", "url": ann.upload(PIXEL) });
    let (_, prompt) = ask(world, ann, room, &picture);
    assert!(prompt.contains("my cat"), "{prompt}");
    let stored = std::fs::read_dir(world.home().join("data/media/main")).unwrap().next().unwrap().unwrap();
    assert_eq!(std::fs::read(stored.path()).unwrap(), PIXEL);

    world.write("groups/main/dot.png", PIXEL);
    world.write("groups/main/big.txt", "a ".repeat(600_000));
    let send = Reply::tool("send_file", json!({ "path": "dot.png", "caption": "Here" }));
    world.model.will([send.and_tool("send_file", json!({ "path": "big.txt" }))]);
    ask(world, ann, room, &words("send them"));
    let sent = ann.messages(room, BOT);
    let file = &sent[1]["content"];
    assert_eq!([&file["msgtype"], &file["body"], &file["filename"]], ["m.image", "Here", "dot.png"]);
    assert_eq!(ann.download(&text(&file["url"])), PIXEL);
    assert!(bodies(&sent).concat().contains("takes 1048576 at most"), "{sent:?}");
}

fn encrypted(world: &mut World, ann: &Person, private: &str) {
    let algorithm = json!({ "algorithm": "m.megolm.v1.aes-sha2" });
    let state = json!([{ "type": "m.room.encryption", "content": algorithm }]);
    let rooms = [(); 2]
        .map(|()| ann.create_room(&json!({ "invite": [BOT], "is_direct": true, "initial_state": state })));
    for room in &rooms {
        said(ann, room, 1);
    }
    ann.send(&rooms[0], "m.room.encrypted", &algorithm);
    world.restart();
    ann.send(&rooms[0], "m.room.encrypted", &algorithm);
    ask(world, ann, private, &words("still here?"));
    let told = bodies(&ann.messages(&rooms[0], BOT));
    assert!(told.len() == 1 && told[0].contains("can't read"), "{told:?}");
    assert_eq!(world.log().matches("is encrypted").count(), 2);
}

/// In a private room of the owner's making, which takes the place of ours.
fn live_replies(world: &mut World, ann: &Person) {
    world.configure("channels.matrix", "live_replies = true");
    world.restart();
    let room = ann.create_room(&json!({ "invite": [BOT], "is_direct": true }));
    ann.wait_for_membership(&room, BOT, "join");
    let drafting = |then: Reply| {
        let (gate, earlier) = (Gate::default(), ann.messages(&room, BOT).len());
        let looking = Reply::text("Let me look.").and_tool("shell", json!({ "command": "true" }));
        world.model.will([looking, then.held(&gate)]);
        ann.say(&room, "go on");
        (gate, said(ann, &room, earlier + 1)[earlier]["event_id"].clone())
    };
    let last = || {
        world.settle();
        ann.messages(&room, BOT).pop().unwrap()["content"].take()
    };

    let (gate, draft) = drafting(Reply::text("Found it."));
    let mut since = String::new();
    let mut wait_for_typists = |users: Value| {
        eventually("a change in who types", || {
            let batch = ann.get(&format!("sync?timeout=1000{since}"));
            since = format!("&since={}", text(&batch["next_batch"]));
            batch["rooms"]["join"][&room]["ephemeral"]["events"][0]["content"]["user_ids"] == users
        });
    };
    wait_for_typists(json!([BOT]));
    gate.open();
    wait_for_typists(json!([]));
    let edit = last();
    assert_eq!(
        (&edit["m.relates_to"]["event_id"], &edit["m.new_content"]["body"]),
        (&draft, &json!("Found it."))
    );

    // A reply does not vanish into a draft that someone has removed.
    let (gate, draft) = drafting(Reply::text("Again."));
    ann.call("PUT", &format!("rooms/{room}/redact/{}/1", text(&draft)), &json!({}));
    gate.open();
    assert_eq!(last()["body"], "Again.");

    let (_gate, draft) = drafting(Reply::text("Never."));
    ann.say(&room, "!stop");
    let path = format!("rooms/{room}/event/{}", text(&draft));
    eventually("the draft to be removed", || ann.get(&path)["content"] == json!({}));
}
