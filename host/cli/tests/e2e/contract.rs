//! What every channel must do. An adapter's tests implement [`Platform`] and call [`contract!`].

use rockpool_testkit::{Gate, Reply, World, eventually};

/// One adapter under a running supervisor, in this process or another, seen from the platform's side.
/// Everything happens in the owner's private chat.
pub trait Platform {
    /// The longest message, in UTF-16 units.
    const LIMIT: usize;

    /// Serving, with the chat in `main`, no live replies, and `always_ask = ["shell"]`.
    fn start() -> Self;
    fn world(&mut self) -> &mut World;
    /// Stops the supervisor and the adapter, and starts them again on the same home.
    fn restart(&mut self) {
        self.world().restart();
    }
    /// Waits until all that was said has been received and dealt with.
    fn settle(&mut self) {
        self.world().settle();
    }

    /// The owner writes. While disconnected, the platform holds the message.
    fn say(&mut self, text: &str);
    /// The platform delivers the owner's last message again.
    fn repeat(&mut self);
    /// What has reached the chat, without any signature that the adapter adds.
    fn texts(&self) -> Vec<String>;
    /// Presses this button under the newest prompt. False where the platform has no buttons.
    fn press(&mut self, _label: &str) -> bool {
        false
    }

    /// The next send is not delivered, in a way that says "try later".
    fn defer_next_send(&mut self);
    /// The next send is delivered, but the adapter never hears so.
    fn lose_next_receipt(&mut self);
    /// Nothing passes either way until [`Self::reconnect`].
    fn disconnect(&mut self);
    /// While disconnected, waits until a reply is in the outbox.
    fn wait_for_deferred_send(&self);
    fn reconnect(&mut self);
}

/// Declares the contract's tests for a [`Platform`], in a module `contract`.
macro_rules! contract {
    ($platform:ty) => {
        $crate::contract::contract!($platform:
            a_repeated_message_is_answered_once_even_after_a_restart
            messages_and_replies_keep_their_order
            a_long_reply_arrives_whole_in_parts_that_fit
            an_action_waits_for_the_owners_answer_and_runs_once
            a_deferred_send_is_tried_again_ahead_of_later_ones
            a_send_in_doubt_is_never_said_twice
            an_outage_loses_nothing_either_way
        );
    };
    ($platform:ty: $($test:ident)+) => {
        mod contract {
            use super::*;
            $(#[test]
            fn $test() {
                $crate::contract::$test(<$platform as $crate::contract::Platform>::start());
            })+
        }
    };
}
pub(crate) use contract;

pub fn a_repeated_message_is_answered_once_even_after_a_restart(mut chat: impl Platform) {
    chat.say("hello");
    chat.repeat();
    chat.settle();
    chat.restart();
    chat.repeat();
    chat.settle();
    assert_eq!(chat.texts(), ["OK"]);
    assert_eq!(chat.world().model.requests().len(), 1);

    // The same words in a new message are no repeat.
    chat.say("hello");
    chat.settle();
    assert_eq!(chat.texts(), ["OK", "OK"]);
}

pub fn messages_and_replies_keep_their_order(mut chat: impl Platform) {
    let mut replies = 0;
    chat.world().model.answers(move |_| {
        replies += 1;
        Reply::text(format!("reply{replies:02}"))
    });
    let said = ["zulu", "alfa", "yankee", "bravo", "xray"];
    for word in said {
        chat.say(word);
    }
    chat.settle();

    let conversation = format!("{:?}", chat.world().model.requests().pop().unwrap().turns);
    let places = said.map(|word| conversation.find(word).expect(word));
    assert!(places.is_sorted(), "{conversation}");
    let texts = chat.texts();
    assert!(!texts.is_empty() && texts.is_sorted_by(|a, b| a < b), "{texts:?}");
}

pub fn a_long_reply_arrives_whole_in_parts_that_fit<P: Platform>(mut chat: P) {
    let words = many_words(P::LIMIT);
    chat.world().model.will([Reply::text(words.join(" "))]);
    chat.say("tell me everything");
    chat.settle();

    let texts = chat.texts();
    assert!(texts.len() > 2 && texts.iter().all(|text| text.encode_utf16().count() <= P::LIMIT));
    assert_eq!(texts.join(" "), words.join(" "));
}

pub fn an_action_waits_for_the_owners_answer_and_runs_once(mut chat: impl Platform) {
    for (word, button) in
        [("deny", None), ("approve", None), ("deny", Some("Deny")), ("approve", Some("Approve"))]
    {
        let (earlier, asked) = (chat.texts().len(), chat.world().model.requests().len());
        chat.world()
            .model
            .will([Reply::shell("echo ran >> runs.txt; wc -l < runs.txt | sed 's/^ */runs=/'")]);
        chat.say("go on");
        eventually("the prompt", || chat.texts().len() > earlier);
        assert_eq!(chat.world().model.requests().len(), asked + 1);

        if !button.is_some_and(|label| chat.press(label)) {
            let prompt = chat.texts().remove(earlier);
            let words: Vec<_> = prompt.split(|c: char| !c.is_alphanumeric()).collect();
            let token = words.windows(2).find(|pair| pair[1] == "approve").expect(&prompt)[0];
            chat.say(&format!("{token} {word}"));
        }
        chat.repeat();
        chat.settle();

        let result = chat.world().model.requests().pop().unwrap().tool_results().concat();
        let runs = format!("runs={}", 1 + usize::from(button.is_some()));
        assert!(result.contains(if word == "deny" { "denied" } else { &runs }), "{word}: {result}");
    }
}

pub fn a_deferred_send_is_tried_again_ahead_of_later_ones<P: Platform>(mut chat: P) {
    let words = many_words(P::LIMIT);
    chat.world().model.will([Reply::text(words.join(" "))]);
    chat.defer_next_send();
    chat.say("tell me everything");
    chat.settle();
    assert_eq!(chat.texts().join(" "), words.join(" "));
}

pub fn a_send_in_doubt_is_never_said_twice(mut chat: impl Platform) {
    chat.world().model.will([Reply::text("first"), Reply::text("second")]);
    chat.lose_next_receipt();
    for text in ["one", "two"] {
        chat.say(text);
        chat.settle();
    }
    let mut texts = chat.texts();
    // The owner may also be told of the doubt.
    texts.retain(|text| text == "first" || text == "second");
    assert_eq!(texts, ["first", "second"]);
}

pub fn an_outage_loses_nothing_either_way(mut chat: impl Platform) {
    let gate = Gate::default();
    chat.world().model.will([Reply::text("first").held(&gate), Reply::text("second")]);
    chat.say("one");
    chat.world().model.wait_for_request(1);

    chat.disconnect();
    gate.open();
    chat.wait_for_deferred_send();
    chat.say("meanwhile");
    chat.reconnect();
    chat.settle();

    assert!(chat.world().model.requests().pop().unwrap().prompt().contains("meanwhile"));
    assert_eq!(chat.texts(), ["first", "second"]);
}

/// For the platforms whose clients keep the slash. What the host only quotes stays as it is.
pub fn notices_spell_commands_as_they_are_typed(mut chat: impl Platform) {
    for text in ["/new idea", "!help", "!model", "!why", "!estop", "!status", "!resume"] {
        chat.say(text);
        chat.settle();
    }
    let said = chat.texts().join("\n");
    for words in ["!compact: ", "with !model NAME", "/new idea"] {
        assert!(said.contains(words), "{words}: {said}");
    }
    assert_eq!((said.matches("sends !resume").count(), said.matches('/').count()), (2, 1), "{said}");
}

/// Distinct words, enough for three messages.
fn many_words(limit: usize) -> Vec<String> {
    (0..limit / 3).map(|number| format!("w{number:04}😀")).collect()
}

mod telegram {
    use rockpool_testkit::{Fault, OWNER, World, says};
    use serde_json::{Value, json};

    struct Telegram {
        world: World,
        last: Value,
    }

    contract!(Telegram);

    impl super::Platform for Telegram {
        const LIMIT: usize = 4096;

        fn start() -> Self {
            Self { world: crate::running_with("autonomy", "always_ask = ['shell']"), last: Value::Null }
        }

        fn world(&mut self) -> &mut World {
            &mut self.world
        }

        fn say(&mut self, text: &str) {
            self.last = json!({ "message": self.world.telegram.post(says(OWNER, text)) });
        }

        fn repeat(&mut self) {
            self.world.telegram.deliver(self.last.clone());
        }

        fn texts(&self) -> Vec<String> {
            self.world.telegram.texts(OWNER)
        }

        fn press(&mut self, label: &str) -> bool {
            let prompt = self.world.telegram.prompts(OWNER).pop().unwrap();
            self.last = self.world.telegram.press(&prompt, label, OWNER);
            true
        }

        fn defer_next_send(&mut self) {
            self.world.telegram.fail("sendMessage", [Fault::RetryAfter(1)]);
        }

        fn lose_next_receipt(&mut self) {
            self.world.telegram.fail("sendMessage", [Fault::DropAfterAccept]);
        }

        fn disconnect(&mut self) {
            self.world.telegram.go_offline();
        }

        fn wait_for_deferred_send(&self) {
            self.world.wait_for_log("will be tried again");
        }

        fn reconnect(&mut self) {
            self.world.telegram.come_back();
        }
    }
}
