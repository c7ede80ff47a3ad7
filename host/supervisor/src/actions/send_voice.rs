//! The `send_voice` tool.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use pulldown_cmark::{Event, Options, Parser, TagEnd};
use rockpool_ipc::ToolSpec;
use rockpool_models::sound::Note;
use serde::Deserialize;
use serde_json::{Value, json};

use super::send_file::room_for_copy;
use crate::media::{Folder, Way, off_thread};
use crate::mentions::without_ids;
use crate::policy::Risk;
use crate::{GroupId, HostTool, MediaConfig, OutgoingFile, RunContext, VoiceNote};

/// OpenAI takes 4096. It is about four minutes of speech.
const MAX_SPOKEN_CHARACTERS: usize = 4000;

pub struct SendVoice(pub MediaConfig);

#[derive(Deserialize)]
struct Input {
    text: String,
}

#[async_trait]
impl HostTool for SendVoice {
    fn name(&self) -> &'static str {
        "send_voice"
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    fn spec(&self, _group: &GroupId) -> Option<ToolSpec> {
        let only = self.0.speaker()?.language().map(|it| format!(" ({it} only)")).unwrap_or_default();
        let description = format!("Say this in a voice note{only}, if asked to speak.");
        Some(ToolSpec::new(self.name(), &description, json!({"text": {"type": "string"}}), &["text"]))
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let Input { text } = serde_json::from_value(input)?;
        let (host, chat, settings) = (context.host(), context.chat(), context.settings());
        let speaker = self.0.speaker().context("nothing is set up to speak; answer in text")?;
        ensure!(host.traits(chat).carries_files, "this chat takes no voice notes; answer in text");
        ensure!(
            text.chars().count() <= MAX_SPOKEN_CHARACTERS,
            "the text is over {MAX_SPOKEN_CHARACTERS} characters; say less, or use several voice notes"
        );
        let named = host.store.read(|tx| host.as_sent(tx, chat, &text))?.markdown;
        // Markup may have parted a secret.
        let words = settings.leaks.redact(&spoken(&without_ids(&named))).into_owned();
        ensure!(words.contains(char::is_alphanumeric), "the text has nothing to say");
        room_for_copy(context).await?;
        let (Note { seconds, waveform }, ogg) =
            speaker.speak(&host.home, Some(context.session()), &words).await?;

        let (parent, group) = (Way::Out.path(&host.home), context.group().clone());
        let copy = format!("{}-voice.ogg", crate::types::random_id()?);
        let file = OutgoingFile {
            path: parent.join(group.as_str()).join(&copy),
            name: "voice.ogg".into(),
            media_type: "audio/ogg".into(),
            voice: Some(VoiceNote { seconds, waveform }),
        };
        off_thread(move || Folder::open(&parent, &group)?.save(&copy, &ogg)).await?;
        context.send_copy(&file, &words)?;
        Ok("Queued. Do not repeat it in text.".into())
    }
}

/// What a person would read aloud of this Markdown: no marks or emoji, only the site of an address, and a full stop
/// where a heading, an item or a row ends.
fn spoken(markdown: &str) -> String {
    let mut text = String::new();
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for event in Parser::new_ext(markdown, options) {
        let mark = match event {
            Event::Text(words) | Event::Code(words) | Event::Html(words) => {
                text.extend(words.chars().filter(|it| !is_pictorial(*it)));
                continue;
            }
            Event::SoftBreak | Event::HardBreak => ' ',
            Event::End(TagEnd::TableCell) => ',',
            Event::Start(pulldown_cmark::Tag::List(_))
            | Event::End(
                TagEnd::Paragraph
                | TagEnd::Heading(_)
                | TagEnd::Item
                | TagEnd::CodeBlock
                | TagEnd::TableHead
                | TagEnd::TableRow,
            ) => '.',
            _ => continue,
        };
        text.truncate(text.trim_end_matches(|it: char| it.is_whitespace() || it == ',' && mark == '.').len());
        if text.ends_with(|it| !".,:;!?…。！？".contains(it)) {
            text.push(mark);
        }
        text.push(' ');
    }
    Vec::from_iter(text.split_whitespace().map(without_path)).join(" ")
}

fn is_pictorial(letter: char) -> bool {
    matches!(letter, '\u{2600}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}' | '\u{fe0f}' | '\u{1f000}'..='\u{1faff}')
}

fn without_path(word: &str) -> String {
    let Some((_, address)) = word.split_once("://") else { return word.into() };
    let address = address.trim_end_matches(['.', ',', ')', '!', '?']);
    let site = address.split(['/', '?', '#']).next().unwrap_or_default().trim_start_matches("www.");
    site.chars().chain(word.chars().next_back().filter(|it| ".,!?".contains(*it))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn markdown_is_not_read_aloud() {
        let markdown = "# Plan 🎉\n\n**Milk** and `eggs`:\n- 2 * 3 [apples](https://a.org/x)\n- [ ] pears\n\n\
            | Day | Who |\n|---|---|\n| Mon | Mai |\n\nSee https://www.example.org/a?b=c.\nOK?";
        let words = "Plan. Milk and eggs: 2 * 3 apples. pears. Day, Who. Mon, Mai. See example.org. OK?";
        assert_eq!(super::spoken(markdown), words);
    }
}
