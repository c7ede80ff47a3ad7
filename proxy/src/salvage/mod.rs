//! What a model wrote as text but meant otherwise: its thinking, and its tool calls.
//!
//! Text is read one character at a time, so where the provider cut it makes no difference.
//! `<thinking>` stays text: it is a prompt's convention, and the models that follow it (Claude,
//! Nova) expect to see it again. The runner keeps it out of chats.

mod call;
#[cfg(test)]
mod tests;

use std::mem::take;

use futures_util::stream::{self, StreamExt};

use self::call::{Candidate, FENCE, Progress, TAG_END};
use crate::{Event, Events, Request};

const THINK: &str = "<think>";
const THINK_END: &str = "</think>";
/// How a call starts, and how it ends.
const CALLS: &[(&str, &str)] = &[
    ("<tool_call>", TAG_END),
    ("```json", FENCE),
    ("```tool_call", FENCE),
    ("```\n", FENCE),
    ("```\r", FENCE),
];

pub fn apply(events: Events, request: &Request) -> Events {
    let offered = request.body["tools"].as_array().filter(|_| request.body["tool_choice"]["type"] != "none");
    let tools = offered.into_iter().flatten().filter_map(|tool| Some(tool["name"].as_str()?.into()));
    let mut reader = Reader { tools: tools.collect(), ..Reader::default() };
    let batches = events.map(Some).chain(stream::iter([None])).map(move |event| {
        match &event {
            Some(Ok(Event::Text(text))) => text.chars().for_each(|next| reader.read(next)),
            Some(Ok(Event::ToolCall { .. } | Event::Signature(_) | Event::Stop(_))) => reader.finish(),
            Some(Ok(_)) => {}
            // An answer that broke off calls nothing.
            Some(Err(_)) | None => reader.release(),
        }
        let passed = event.filter(|event| !matches!(event, Ok(Event::Text(_))));
        stream::iter(take(&mut reader.out).into_iter().map(Ok).chain(passed))
    });
    batches.flatten().boxed()
}

#[derive(Default)]
struct Reader {
    tools: Vec<String>,
    out: Vec<Event>,
    state: State,
    /// What may yet become a tag or a fence.
    held: String,
    said: Said,
}

#[derive(Default)]
enum State {
    #[default]
    Text,
    Thinking,
    /// The blank lines that follow a think block belong to it.
    AfterThinking,
    Call(Candidate),
}

impl Reader {
    fn read(&mut self, next: char) {
        match &mut self.state {
            State::Text => self.read_text(next),
            State::Thinking => self.read_thought(next),
            State::AfterThinking if next.is_whitespace() => {}
            State::AfterThinking => {
                self.state = State::Text;
                self.read_text(next);
            }
            State::Call(candidate) => match candidate.read(next, &self.tools) {
                Progress::Open => {}
                Progress::Over => self.end_call(),
                Progress::NoCall => {
                    self.release();
                    self.read(next);
                }
            },
        }
    }

    fn read_text(&mut self, next: char) {
        if self.held.is_empty() && !self.said.allows_markup(next) {
            return self.say(next);
        }
        let start = format!("{}{next}", self.held);
        let lower = start.to_ascii_lowercase();
        // Thinking comes first. A later tag, or one that stands as a word, is left for the runner to judge.
        let may_think = !self.said.begun;
        let call = CALLS.iter().find(|(opener, _)| !self.tools.is_empty() && opener.starts_with(&lower));
        if may_think && self.held.eq_ignore_ascii_case(THINK) && !" ,.;:".contains(next) {
            self.held.clear();
            self.state = State::Thinking;
            self.read_thought(next);
        } else if let Some((_, closer)) = call.filter(|(opener, _)| *opener == lower) {
            self.held.clear();
            self.state = State::Call(Candidate::new(start, closer));
        } else if call.is_some() || may_think && THINK.starts_with(&lower) {
            self.held = start;
        } else if self.held.is_empty() {
            self.say(next);
        } else {
            self.release();
            self.read_text(next);
        }
    }

    fn read_thought(&mut self, next: char) {
        if next == '<' {
            self.release();
        }
        self.held.push(next);
        let lower = self.held.to_ascii_lowercase();
        if lower == THINK_END {
            self.held.clear();
            self.state = State::AfterThinking;
        } else if !THINK_END.starts_with(&lower) {
            self.release();
        }
    }

    /// No more text is coming, so a call that was left open is over.
    fn finish(&mut self) {
        while matches!(self.state, State::Call(_)) {
            self.end_call();
        }
        self.release();
    }

    fn end_call(&mut self) {
        let State::Call(candidate) = take(&mut self.state) else { return };
        let (written, rest) = candidate.split();
        match candidate.calls(&self.tools) {
            Some(calls) => self.out.extend(calls),
            None => written.chars().for_each(|next| self.say(next)),
        }
        rest.chars().for_each(|next| self.read(next));
    }

    /// What was held back is no markup after all.
    fn release(&mut self) {
        let held = take(&mut self.held);
        match take(&mut self.state) {
            State::Thinking => {
                self.state = State::Thinking;
                match self.out.last_mut() {
                    _ if held.is_empty() => {}
                    Some(Event::Thinking(thought)) => *thought += &held,
                    _ => self.out.push(Event::Thinking(held)),
                }
            }
            State::Call(candidate) => candidate.written.chars().for_each(|next| self.say(next)),
            State::Text | State::AfterThinking => held.chars().for_each(|next| self.say(next)),
        }
    }

    fn say(&mut self, next: char) {
        self.said.note(next);
        match self.out.last_mut() {
            Some(Event::Text(text)) => text.push(next),
            _ => self.out.push(Event::Text(next.into())),
        }
    }
}

/// Where the text so far has left off. Markup inside Markdown code is only shown, not meant.
#[derive(Clone, Copy, Default)]
struct Said {
    /// There has been more than white space.
    begun: bool,
    /// The backticks just read.
    ticks: usize,
    /// The backticks that opened the current span or block.
    code: usize,
}

impl Said {
    fn note(&mut self, next: char) {
        self.begun |= !next.is_whitespace();
        if next == '`' {
            self.ticks += 1;
            return;
        }
        let ticks = take(&mut self.ticks);
        if ticks >= self.code {
            self.code = if self.code == 0 { ticks } else { 0 };
        }
        if next == '\n' && self.code < FENCE.len() {
            self.code = 0;
        }
    }

    fn allows_markup(mut self, next: char) -> bool {
        self.note(next);
        self.code == 0 && (next == '<' || self.ticks == 1)
    }
}
