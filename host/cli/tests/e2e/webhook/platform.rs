//! The contract, for a caller that signs, does not wait, and has a callback.

use jiff::Timestamp;
use rockpool_testkit::World;
use rockpool_testkit::webhook::{Callback, SIGNING_SECRET, signature};
use serde_json::json;

use super::{BEARER, post, serving};
use crate::contract::{Platform, contract};

struct Program {
    world: World,
    callback: Callback,
    last: (u32, String),
    /// Each text that came in an answer: how many callbacks came before it, and its request's id.
    answered: Vec<(usize, String, String)>,
    /// What it has to say once it is connected again.
    held: Option<Vec<String>>,
}

// HTTP has no longest message, so no reply is split. Another test shows that a long one arrives whole.
contract!(Program:
    a_repeated_message_is_answered_once_even_after_a_restart
    messages_and_replies_keep_their_order
    an_action_waits_for_the_owners_answer_and_runs_once
    a_deferred_send_is_tried_again_ahead_of_later_ones
    a_send_in_doubt_is_never_said_twice
    an_outage_loses_nothing_either_way
);

impl Platform for Program {
    const LIMIT: usize = 4096;

    fn start() -> Self {
        let callback = Callback::start(true);
        let keys = format!(
            "callback_url = '{}'\nsigning_secret = '{SIGNING_SECRET}'\nwait_seconds = 0",
            callback.url()
        );
        let world = serving(&[("channels.webhook", &keys), ("autonomy", "always_ask = ['shell']")]);
        Self { world, callback, last: (0, String::new()), answered: Vec::new(), held: None }
    }

    fn world(&mut self) -> &mut World {
        &mut self.world
    }

    fn say(&mut self, text: &str) {
        if let Some(held) = &mut self.held {
            return held.push(text.into());
        }
        self.last = (self.last.0 + 1, text.into());
        self.repeat();
    }

    fn repeat(&mut self) {
        let (id, now) = (self.last.0.to_string(), Timestamp::now().as_second().to_string());
        let (body, earlier) =
            (json!({"id": id, "text": self.last.1}).to_string(), self.callback.posts().len());
        let time = format!("X-Rockpool-Timestamp: {now}");
        let signed = format!("X-Rockpool-Signature: {}", signature(&now, "me", &body));
        let (status, answer) = post(&self.world, "me", &[BEARER, &time, &signed], &body);
        assert!(matches!(status, 200 | 202), "{answer}");
        if let Some(reply) = answer["reply"].as_str()
            && !self.answered.iter().any(|it| it.1 == id && it.2 == reply)
        {
            self.answered.push((earlier, id, reply.into()));
        }
    }

    /// A repeat's copy of what the callback has had is not counted.
    fn texts(&self) -> Vec<String> {
        let posts = self.callback.posts();
        let mut texts: Vec<String> = posts.iter().map(|it| it["text"].as_str().unwrap().into()).collect();
        for (at, id, text) in self.answered.iter().rev() {
            if !posts.iter().any(|it| it["id"] == *id && it["text"] == *text) {
                texts.insert(*at, text.clone());
            }
        }
        texts
    }

    fn defer_next_send(&mut self) {
        self.callback.fail_next(429);
    }

    fn lose_next_receipt(&mut self) {
        self.callback.fail_next(500);
    }

    fn disconnect(&mut self) {
        self.callback.set_offline(true);
        self.held = Some(Vec::new());
    }

    fn wait_for_deferred_send(&self) {
        self.world.wait_for_log("will be tried again");
    }

    fn reconnect(&mut self) {
        self.callback.set_offline(false);
        self.held.take().unwrap().iter().for_each(|text| self.say(text));
    }
}
