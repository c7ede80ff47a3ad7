//! Many groups, many messages and a long past.

use serde_json::Value;

use crate::{World, says};

/// SQL that gives a stopped install this many answered messages, and a receipt for every ten.
pub fn past(messages: usize) -> String {
    include_str!("past.sql").replace("$messages", &messages.to_string())
}

/// Groups with a chat each, and what was posted in them.
pub struct Crowd {
    pub chats: Vec<i64>,
    posted: Vec<(i64, String)>,
}

impl Crowd {
    /// Adds the groups to the config.
    pub fn new(world: &mut World, groups: i64, max_live: usize) -> Self {
        world.configure("sandbox", &format!("max_live = {max_live}"));
        let chats: Vec<_> = (5000..5000 + groups).map(|number| -number).collect();
        for chat in &chats {
            world.configure(&format!("groups.crowd{chat}"), &format!("chats = ['telegram:{chat}']"));
        }
        Self { chats, posted: Vec::new() }
    }

    /// Each round is a message in every chat. Those of every `nth` round are triggers, and the rest chatter.
    pub fn post(&mut self, world: &World, rounds: usize, nth: usize) {
        for round in 1..=rounds {
            for &chat in &self.chats {
                let kind = if round % nth == 0 { "@Rocky ask" } else { "chatter" };
                let text = format!("{kind}:{chat}:{}.", self.posted.len());
                world.telegram.post(says(chat, &text));
                self.posted.push((chat, text));
            }
        }
    }

    /// Waits for the end. Then all is stored as it was posted, and each chat's triggers have reached the model
    /// once, in order, and are answered. Returns the chat of each turn, in the order that they began.
    #[track_caller]
    pub fn check(&self, world: &World) -> Vec<i64> {
        world.settle();
        let stored = world.succeeds(&["why", "--json", "--count", "1000000"]);
        let stored: Vec<Value> = serde_json::from_str(&stored).unwrap();
        assert_eq!(stored.len(), self.posted.len());
        let mut turns = std::collections::BTreeMap::new();
        for (stored, (chat, text)) in stored.iter().zip(&self.posted) {
            assert_eq!(
                (&stored["chat"], &stored["text"]),
                (&format!("telegram:{chat}").into(), &text.as_str().into())
            );
            if text.contains("ask") {
                assert_eq!(stored["sends"][0]["state"], "sent", "{stored}");
                turns.insert(stored["turn"].as_i64(), *chat);
            }
        }
        let prompts: Vec<_> = world.model.requests().iter().map(crate::Request::prompt).collect();
        for chat in &self.chats {
            let asked = numbers(self.posted.iter().map(|(_, text)| text), *chat);
            assert_eq!(numbers(prompts.iter(), *chat), asked, "what the model read in chat {chat}");
        }
        turns.into_values().collect()
    }

    /// The most turns that any group began while another, with messages still to be answered, had none.
    pub fn longest_wait(&self, turns: &[i64]) -> usize {
        let waits = self.chats.iter().flat_map(|chat| turns.split(move |it| it == chat).rev().skip(1));
        let most =
            |wait: &[i64]| self.chats.iter().map(|chat| wait.iter().filter(|it| *it == chat).count()).max();
        waits.filter_map(most).max().unwrap()
    }
}

/// Those of a chat's triggers, as they come in the texts.
fn numbers<'a>(texts: impl Iterator<Item = &'a String>, chat: i64) -> Vec<&'a str> {
    let mark = format!("ask:{chat}:");
    texts.flat_map(|text| text.split(&mark).skip(1)).map(|rest| rest.split_once('.').unwrap().0).collect()
}
