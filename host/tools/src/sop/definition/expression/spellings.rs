//! What a side of a comparison may be that Jinja would not take: text without quotes, and keys with signs in them.

use anyhow::{Result, bail};

use super::comparison::sign_at;
use super::grammar::{Code, Kind, Parser, Within, word};
use super::operand::{QUOTES, WORDS};
use super::path::{Key, Path, ROOTS, Root, is_in_word, meant};
use super::value::ranks;
use super::{Part, library};

impl Parser<'_> {
    pub fn left_side(&mut self) -> Result<Code> {
        self.odd_place()?.map_or_else(|| self.sum(), Ok)
    }

    /// `after_place` says that the left side is a place in the payload or in a step's output.
    pub fn right_side(&mut self, sign: &str, after_place: bool) -> Result<Code> {
        if !ranks(sign)
            && let Some(text) = self.unquoted(after_place)?
        {
            return Ok(text);
        }
        if self.ahead().starts_with(QUOTES.map(|it| it.0)) { self.sum() } else { self.left_side() }
    }

    /// A whole side such as `$.in/out`. If it can be read as arithmetic too, as `$.power/1000` can, it is that
    /// unless there is such a key.
    fn odd_place(&mut self) -> Result<Option<Code>> {
        let text = self.ahead();
        let ends = |at: &usize| {
            let rest = text.split_at(*at).1;
            rest.starts_with(|c: char| c.is_whitespace() || "<>=)|".contains(c))
                || ["&&", "!="].iter().any(|it| rest.starts_with(it))
        };
        let (side, after) =
            text.split_at(text.char_indices().map(|it| it.0).find(ends).unwrap_or(text.len()));
        let next = after.trim_start();
        let is_compared = sign_at(next).is_some();
        let is_whole = is_compared
            || next.is_empty()
            || ["&&", "||", ")"].iter().any(|it| next.starts_with(it))
            || ["and", "or", "if", "else", "in", "is", "not"].contains(&word(next).0.to_lowercase().as_str());
        let is_quoted = side.starts_with(['"', '\'']);
        let may_be = is_whole && self.within != Within::List && (is_compared || !is_quoted);
        let Some(path) = place(side).filter(|_| may_be) else { return Ok(None) };

        let (parts, mentions) = (self.parts.len(), self.mentions.len());
        self.rest = side;
        let other = self.sum().ok().filter(|_| self.rest.is_empty() && !is_quoted);
        self.rest = after;
        let Some(other) = other else {
            self.parts.truncate(parts);
            self.mentions.truncate(mentions);
            return Ok(Some(self.read(path)));
        };
        if matches!(library::part(&other.source).map(|it| &self.parts[it]), Some(Part::Read(it)) if *it == path)
        {
            return Ok(Some(other));
        }
        let other = self.store(&other)?;
        self.parts.push(Part::Read(path));
        Ok(Some(self.add(Part::Else(self.parts.len() - 1, other), Kind::Place)))
    }

    /// As in `$.door == wide open`.
    fn unquoted(&mut self, after_place: bool) -> Result<Option<Code>> {
        let text = self.ahead();
        let ends = |at: &usize| {
            let rest = text.split_at(*at).1;
            let next = rest.split_whitespace().next().filter(|_| rest.starts_with(char::is_whitespace));
            let next = next.unwrap_or_default().to_lowercase();
            let opens = |keyword: &str| next.strip_prefix(keyword).is_some_and(|it| it.starts_with('('));
            ["&&", "||", ")"].iter().any(|it| rest.trim_start().starts_with(it))
                || ["and", "or"].iter().any(|it| next == *it || opens(it))
                || self.within == Within::List && rest.starts_with([',', ']'])
                || self.within == Within::Test && next == "else"
                || !after_place && next == "if"
        };
        let (side, after) =
            text.split_at(text.char_indices().map(|it| it.0).find(ends).unwrap_or(text.len()));
        let is_text = side.starts_with(char::is_alphabetic)
            && !side.contains(['<', '>', '=', '(', '#', '"'])
            && !WORDS.contains(&side)
            && if after_place {
                !names_a_value(side)?
            } else {
                side.chars().all(|c| is_in_word(c) || " -".contains(c))
            };
        Ok(is_text.then(|| {
            self.rest = after;
            Code::literal(side.into())
        }))
    }
}

/// `vars.mode` does, whereas `error` and `light.kitchen` are text. A near miss is refused.
fn names_a_value(side: &str) -> Result<bool> {
    let (head, rest) = word(side);
    let Some(keys) = rest.strip_prefix(['.', '[']) else { return Ok(false) };
    let near = match Root::named(head).map(|it| (it, it.fields())) {
        Some((Root::Error, _)) => None,
        Some((_, None)) => return Ok(true),
        Some((_, Some(fields))) if fields.contains(&word(keys).0) => return Ok(true),
        Some((_, Some(fields))) => {
            meant(word(keys).0, fields.iter().copied(), 1).map(|it| format!("{head}.{it}"))
        }
        None if head == "var" => Some("vars".into()),
        // Events have names such as `step.completed` and `device.status.changed`.
        None if !keys.contains(']')
            && !keys.starts_with(|c: char| c.is_ascii_digit() || c.is_uppercase()) =>
        {
            None
        }
        None => meant(head, ROOTS.map(|it| it.0).into_iter().filter(|it| it.len() > 4 && *it != "error"), 1)
            .map(String::from),
    };
    match near {
        Some(near) => bail!("`{side}` names no value; write {near}, or put text in quotes"),
        None => Ok(false),
    }
}

/// Takes every `.` and `[` to start a key, and nearly any other sign to be part of one.
pub(super) fn place(text: &str) -> Option<Path> {
    let dotted = text.replace('[', ".");
    let mut keys = dotted.split('.').map(|key| key.trim_end_matches(']').trim_matches(['"', '\'']));
    let root = match keys.next()? {
        "$" => Root::Payload,
        "steps" => Root::Step(keys.next()?.parse().ok().filter(|it| *it > 0)?),
        _ => return None,
    };
    let odd = |c: char| c.is_whitespace() || "*?(){}|".contains(c);
    let keys = keys.map(|key| (!key.is_empty() && !key.contains(odd)).then(|| Key::Fixed(key.into())));
    Some(Path { root, keys: keys.collect::<Option<_>>()? })
}
