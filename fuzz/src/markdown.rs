//! Replies, on their way to a chat.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rockpool_channels::markdown::{Styled, render};
use rockpool_channels::{discord, irc, matrix, slack, telegram, whatsapp};
use rockpool_supervisor::{Channel, Part};
use serde_json::{Value, from_value, json};

use crate::{Target, dice};

/// Each `w` of an input becomes a letter from here on that occurs only once, so its loss can be seen.
const FIRST_MARK: char = '\u{20000}';
const SEEDS: &[&str] = &[
    "# w\n\n**w _w_** ~~w~~ `w` ``w`w`` 2*3*4 __a__ \\w\\\n<b>w &amp; 👨‍👩‍👧\n\n---\nw\n===",
    "> w\n> - w\n>   1. w\n>\n> ```sh\n> w\n> ```\n\n    w\n\n~~~ w\n\n<div>\nw",
    "|w|w|\n|-|:-|\n|w|w|w|\n|w\n",
    "[w](http://a.io/w \"w\") ![*w*](w) <http://a.io/w> [w][r] [r] http://a.io/w_w\n\n[r]: http://a.io/w 'w'\n",
];

fn marked(input: &[u8]) -> String {
    let (mut marks, text) = (FIRST_MARK.., String::from_utf8_lossy(input));
    text.chars().map(|it| if it == 'w' || it >= FIRST_MARK { marks.next().unwrap() } else { it }).collect()
}

fn assert_kept(source: &str, written: &str) {
    let kept: BTreeSet<_> = written.chars().filter(|it| *it >= FIRST_MARK).collect();
    let lost: String = source.chars().filter(|it| *it >= FIRST_MARK && !kept.contains(it)).collect();
    assert!(lost.is_empty(), "{lost} of {source:?} is not in {written:?}");
}

pub const MARKDOWN: Target = Target { name: "markdown", check: markdown, seeds: SEEDS };

/// No text is lost or multiplied, parts fit, and spans nest.
fn markdown(input: &[u8]) {
    let source = marked(input);
    let whole = render(&source);
    assert_kept(&source, &whole.text);
    // The parser lets references to links add 100,000 bytes.
    let references = if source.contains("]:") { 110_000 } else { 0 };
    assert!(whole.text.len() <= 20 * source.len() + references, "{} bytes came of it", whole.text.len());

    let limit = dice(input).usize(2..200);
    let parts = whole.split(limit, char::len_utf16);
    let visible = |styled: &Styled| styled.text.split_whitespace().collect::<String>();
    assert_eq!(parts.iter().map(visible).collect::<String>(), visible(&whole));
    assert!(parts.iter().all(|part| !part.text.trim().is_empty() && units(&part.text) <= limit));
    for styled in parts.iter().chain([&whole]) {
        let mut open = vec![0..styled.text.len(); 1];
        for range in styled.spans.iter().map(|span| span.range.clone()) {
            open.retain(|outer| outer.end > range.start);
            let nests = open.last().is_some_and(|outer| outer.start <= range.start && range.end <= outer.end);
            assert!(nests && styled.text.get(range.clone()).is_some_and(|it| !it.is_empty()), "{styled:?}");
            open.push(range);
        }
    }
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

struct Platform {
    adapter: Box<dyn Channel>,
    limit: usize,
    /// Checks a part's markup, and gives its size as the platform counts it.
    size: fn(&Part) -> usize,
}

/// None of them ever connects.
static ADAPTERS: LazyLock<[Platform; 6]> = LazyLock::new(|| {
    macro_rules! platform {
        ($adapter:ty, $config:tt, $limit:expr, $size:expr) => {{
            let adapter = <$adapter>::new(&from_value(json!($config)).unwrap()).unwrap();
            Platform { adapter: Box::new(adapter), limit: $limit, size: $size }
        }};
    }
    [
        platform!(telegram::Telegram, {"token": "1:a"}, 4096, telegram),
        platform!(discord::Discord, {"token": "a"}, 2000, |part| units(written(part))),
        platform!(slack::Slack, {"bot_token": "xoxb-a", "app_token": "xapp-a"}, 3000, slack),
        platform!(matrix::Matrix, {"homeserver": "http://localhost", "access_token": "a"}, 16_000, matrix),
        platform!(irc::Irc, {"server": "irc://localhost", "nick": "a"}, 400, irc),
        platform!(
            whatsapp::cloud::Cloud,
            {"phone_number_id": "1", "access_token": "a", "app_secret": "a", "verify_token": "a"},
            4096,
            |part| units(&part.text)
        ),
    ]
});

pub const PLATFORMS: Target = Target { name: "platforms", check: platforms, seeds: SEEDS };

fn platforms(input: &[u8]) {
    let mut dice = dice(input);
    let Platform { adapter, limit, size } = dice.choice(&*ADAPTERS).unwrap();
    // At times, so that a cut falls within the input.
    let filler = if dice.u8(..8) == 0 { limit.saturating_sub(dice.usize(..=input.len())) } else { 0 };
    let source = format!("{}\n\n{}", "a".repeat(filler), marked(input));
    let parts = adapter.split(&source);
    assert!(parts.iter().all(|part| !part.text.trim().is_empty() && size(part) <= *limit), "{parts:?}");
    assert_kept(&source, &parts.iter().map(written).collect::<String>());
}

fn written(part: &Part) -> &str {
    part.markup.as_deref().unwrap_or(&part.text)
}

fn telegram(part: &Part) -> usize {
    let Some(markup) = &part.markup else { return units(&part.text) };
    let markup: Value = serde_json::from_str(markup).unwrap();
    let text: Vec<_> = markup["text"].as_str().unwrap().encode_utf16().collect();
    for entity in markup["entities"].as_array().unwrap() {
        let [start, length] = ["offset", "length"].map(|key| entity[key].as_u64().unwrap() as usize);
        assert!(length > 0 && String::from_utf16(&text[start..start + length]).is_ok(), "{markup}");
    }
    text.len()
}

fn slack(part: &Part) -> usize {
    let markup: Value = serde_json::from_str(written(part)).unwrap();
    let sections = markup["sections"].as_array().filter(|it| !it.is_empty()).unwrap();
    let elements = sections.iter().flat_map(|section| section["elements"].as_array().unwrap());
    let sizes = elements.map(|it| units(it["text"].as_str().or(it["url"].as_str()).unwrap()));
    sizes.inspect(|size| assert!(*size > 0, "{markup}")).sum()
}

/// Every tag is one of ours, and is closed.
fn matrix(part: &Part) -> usize {
    let html = part.markup.as_deref().and_then(|it| it.strip_prefix("1:")).unwrap_or_default();
    let mut open = Vec::new();
    for name in html.split('<').skip(1).filter_map(|tag| tag.split([' ', '>']).next()) {
        match name {
            "br" => {}
            "a" | "blockquote" | "code" | "del" | "em" | "pre" | "strong" => open.push(name),
            _ => assert!(open.pop().is_some_and(|it| name.strip_prefix('/') == Some(it)), "{html}"),
        }
    }
    assert!(open.is_empty(), "{html}");
    json!(html).to_string().len().max(json!(part.text).to_string().len()) - 2
}

fn irc(part: &Part) -> usize {
    assert!(!written(part).contains(char::is_control), "{part:?}");
    written(part).len()
}
