//! Random Markdown through each adapter: it fits, its markup is balanced, and no text is lost.

use rockpool_supervisor::Channel;
use serde_json::{Value, from_value, json};

use super::render;
use super::tests::PIECES;
use crate::telegram::Telegram;
use crate::whatsapp::cloud::Cloud;

const LIMIT: usize = 4096;

/// Many short texts of anything, and some that take several messages.
fn samples() -> impl Iterator<Item = String> {
    const WELL_FORMED: &[&str] = &[
        "**a b** ",
        "_a **b\nc** ~~d~~_ ",
        "`a*b` ",
        "😀 你好 ",
        "\n\n> a **b**\n> c\n\n",
        "\n\n# a `b`\n\n",
        "\n\n```sh\na _ b\n```\n\n",
        "\n\n- **a**\n- b\n\n",
        "[a _b_](https://x.io) ",
    ];
    (0..1500).map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let pieces = if seed % 2 == 0 { PIECES } else { WELL_FORMED };
        let count = random.usize(..if seed < 40 { 3000 } else { 20 });
        let text: String =
            (0..count).map(|n| format!("{}w{n} ", pieces[random.usize(..pieces.len())])).collect();
        match seed {
            1 => format!("**{}**", "long 😀 ".repeat(2000).trim()),
            3 => format!("```\n{}```", "long 😀\n".repeat(2000)),
            _ => text,
        }
    })
}

fn without(text: &str, marks: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && !marks.contains(*c)).collect()
}

fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

#[test]
fn any_markdown_suits_telegram() {
    let telegram = Telegram::new(&from_value(json!({ "token": "1:a" })).unwrap()).unwrap();
    for markdown in samples() {
        let mut kept = String::new();
        for part in telegram.split(&markdown) {
            assert!(length(&part.text) <= LIMIT);
            let markup = part.markup.map(|it| serde_json::from_str::<Value>(&it).unwrap());
            let markup = markup.unwrap_or_else(|| json!({ "text": part.text, "entities": [] }));
            let mut units: Vec<_> = markup["text"].as_str().unwrap().encode_utf16().collect();
            let (mut open, mut targets) = (vec![units.len()], Vec::new());
            for entity in markup["entities"].as_array().unwrap() {
                let [start, size] = ["offset", "length"].map(|key| entity[key].as_u64().unwrap() as usize);
                open.retain(|end| *end > start);
                assert!(size > 0 && open.last().is_some_and(|end| start + size <= *end), "{markdown:?}");
                assert!(String::from_utf16(&units[start..start + size]).is_ok(), "{markdown:?}");
                open.push(start + size);
                targets.extend(entity["url"].as_str().map(|url| (start + size, super::link_suffix(url))));
            }
            for (at, target) in targets.into_iter().rev() {
                units.splice(at..at, target.encode_utf16());
            }
            kept += &String::from_utf16(&units).unwrap();
        }
        assert_eq!(without(&kept, ""), without(&render(&markdown).text, ""), "{markdown:?}");
    }
}

/// The linked device writes the same markup.
#[test]
fn any_markdown_suits_whatsapp() {
    let config =
        json!({ "phone_number_id": "1", "access_token": "a", "app_secret": "a", "verify_token": "a" });
    let cloud = Cloud::new(&from_value(config).unwrap()).unwrap();
    for markdown in samples() {
        let (whole, parts) = (render(&markdown), cloud.split(&markdown));
        let kept: String = parts.iter().map(|part| &*part.text).collect();
        let marks = "*_~`>\u{200b}";
        assert_eq!(without(&kept, marks), without(&whole.text, marks), "{markdown:?}");
        let mut written = kept.chars();
        assert!(without(&whole.text, "").chars().all(|c| written.any(|it| it == c)), "{markdown:?}");

        // A mark that the author meant literally has no partner, so those texts can't be judged.
        let mut prose = whole.text.clone().into_bytes();
        for span in &whole.spans {
            if matches!(span.style, super::Style::Code | super::Style::CodeBlock { .. }) {
                prose[span.range.clone()].fill(b' ');
            }
        }
        let has_literals = whole.text.contains('`') || prose.iter().any(|byte| b"*_~".contains(byte));
        for part in &parts {
            assert!(length(&part.text) <= LIMIT && !part.text.trim().is_empty());
            assert!(has_literals || is_balanced(&part.text), "{:?} of {markdown:?}", part.text);
        }
    }
}

/// Every fence closes, and outside code every mark closes on its line, innermost first.
fn is_balanced(text: &str) -> bool {
    let line_is_balanced = |line: &str| {
        let mut open = Vec::new();
        for mark in line.chars().filter(|c| "*_~`".contains(*c)) {
            if open.pop_if(|last| *last == mark).is_none() && open.last() != Some(&'`') {
                open.push(mark);
            }
        }
        open.is_empty()
    };
    text.matches("```").count().is_multiple_of(2)
        && text.split("```").step_by(2).flat_map(str::lines).all(line_is_balanced)
}
