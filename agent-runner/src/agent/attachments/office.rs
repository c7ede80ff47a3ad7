//! The text of docx, xlsx, pptx and OpenDocument files, which are zip archives of XML.

use std::io::{Read, Seek};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

pub const ZIP: &[u8] = b"PK\x03\x04";
/// Unpacked, for the whole file.
const MAX_XML_BYTES: u64 = 16 << 20;
const MAX_TEXT_BYTES: usize = 1 << 20;
/// Slides or sheets.
const MAX_PARTS: usize = 500;
/// A workbook's distinct texts.
const MAX_STRINGS: usize = MAX_TEXT_BYTES / 4;

pub fn text(file: impl Read + Seek) -> Result<String> {
    let mut zip = ZipArchive::new(file).context("it is damaged")?;
    let mut left = MAX_XML_BYTES + 1;
    let mut part = |name: &str| -> Result<Option<String>> {
        let mut bytes = Vec::new();
        let file = match zip.by_name(name) {
            Err(zip::result::ZipError::FileNotFound) => return Ok(None),
            file => file.context("it is damaged or locked")?,
        };
        left -= file.take(left).read_to_end(&mut bytes).context("it is damaged")? as u64;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    };
    let mut text = String::new();
    for name in ["word/document.xml", "content.xml"] {
        text += &prose(&part(name)?.unwrap_or_default());
    }
    let strings = part("xl/sharedStrings.xml")?.unwrap_or_default();
    let strings: Vec<_> = strings.split("</si>").take(MAX_STRINGS).map(prose).collect();
    for number in 1..=MAX_PARTS {
        if let Some(xml) = part(&format!("ppt/slides/slide{number}.xml"))? {
            text += &format!("# Slide {number}\n{}", prose(&xml));
        }
        if let Some(xml) = part(&format!("xl/worksheets/sheet{number}.xml"))? {
            text += &format!("# Sheet {number}\n");
            cells(&xml, &strings, &mut text);
        }
    }
    let next = MAX_PARTS + 1;
    let goes_on = part(&format!("ppt/slides/slide{next}.xml"))?.is_some()
        || part(&format!("xl/worksheets/sheet{next}.xml"))?.is_some();
    ensure!(!text.trim().is_empty(), "it is a zip archive with no document text in it");
    if goes_on || left == 0 || text.len() > MAX_TEXT_BYTES {
        text = format!("{}\n[cut short]", rockpool_ipc::text::prefix(&text, MAX_TEXT_BYTES));
    }
    Ok(text)
}

fn prose(xml: &str) -> String {
    let mut text = String::new();
    for (name, _, after) in tags(xml) {
        match name {
            "/w:p" | "/a:p" | "/text:p" | "/text:h" | "w:br" | "a:br" | "text:line-break" => text.push('\n'),
            "w:tab" | "text:tab" | "text:s" => text.push(' '),
            _ => {}
        }
        // OpenDocument has text between any tags. The others have it in one, and settings in the rest.
        if matches!(name, "w:t" | "a:t" | "t") || name.trim_start_matches('/').starts_with("text:") {
            text += &unescape(after);
        }
    }
    text
}

/// A line for each row, as in `A1=Tea B1=3`. Empty cells are not stored, hence the names.
fn cells(xml: &str, strings: &[String], text: &mut String) {
    let (mut cell, mut shared) = ("", false);
    for (name, attributes, after) in tags(xml) {
        match name {
            _ if text.len() > MAX_TEXT_BYTES => return,
            "c" => {
                cell =
                    attributes.split(" r=\"").nth(1).and_then(|it| it.split('"').next()).unwrap_or_default();
                shared = attributes.contains(" t=\"s\"");
            }
            "v" | "t" => {
                let value = match after.parse::<usize>() {
                    Ok(index) if shared => strings.get(index).cloned().unwrap_or_else(|| "[not read]".into()),
                    _ => unescape(after),
                };
                *text += &format!("{cell}={value}\t");
            }
            "/row" => text.push('\n'),
            _ => {}
        }
    }
}

/// Each tag's name, the whole tag, and the text after it.
fn tags(xml: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    xml.split('<').filter_map(|piece| {
        let (tag, after) = piece.split_once('>')?;
        Some((tag.split_whitespace().next()?.trim_end_matches('/'), tag, after))
    })
}

fn unescape(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for (entity, rest) in pieces.filter_map(|piece| piece.split_once(';')) {
        let named = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];
        let number = match entity.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok(),
            None => entity.trim_start_matches('#').parse().ok(),
        };
        plain.extend(
            named.iter().find(|it| it.0 == entity).map(|it| it.1).or(number.and_then(char::from_u32)),
        );
        plain += rest;
    }
    plain
}
