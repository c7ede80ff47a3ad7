//! Reading `<`, `==`, `in` and `is`.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::grammar::{Code, Kind, Parser, converted};
use super::path::{Path, Root};
use super::value::ranks;
use super::{Names, Part};

/// Each with the sign that says the same of swapped sides.
const SIGNS: [(&str, &str); 6] =
    [("==", "=="), ("!=", "!="), ("<=", ">="), (">=", "<="), ("<", ">"), (">", "<")];

pub(super) fn sign_at(text: &str) -> Option<&'static str> {
    SIGNS.iter().map(|it| it.0).find(|it| text.trim_start().starts_with(it))
}

impl Parser<'_> {
    pub fn comparison(&mut self) -> Result<Code> {
        let from = self.mentions.len();
        let mut left = if sign_at(self.rest).is_some() {
            self.is_bare = true;
            self.read(Path { root: Root::Reading, keys: Vec::new() })
        } else {
            self.left_side()?
        };
        if self.keyword("is") {
            return self.test(&left, from);
        } else if self.keyword("in") {
            return self.membership(left, from);
        } else if self.keyword("not") {
            ensure!(self.keyword("in"), "after a value, `not` goes with `in`; or write !=");
            return self.membership(left, from).map(|it| negated(&it.source));
        }
        let mut links = Vec::new();
        while let Some(sign) = sign_at(self.rest) {
            ensure!(links.is_empty() || ranks(sign), "put `and` or `or` between two comparisons");
            self.eat(sign);
            let mut right = self.right_side(sign, matches!(left.kind, Kind::Place))?;
            // As in `18 < $.temp < 22`.
            if sign_at(self.rest).is_some() {
                ensure!(ranks(sign), "put `and` or `or` between two comparisons");
                right = self.shared(right)?;
            }
            links.push(self.compare(&left, sign, &right, from)?);
            if ranks(sign) {
                self.ranked.add(&Names::all(self.mentions.get(from..).unwrap_or_default()));
            }
            left = right;
        }
        Ok(match links.len() {
            0 => left,
            1 => Code::new(links.concat(), Kind::Truth),
            _ => Code::new(format!("({})", links.join(" and ")), Kind::Truth),
        })
    }

    fn compare(&mut self, left: &Code, sign: &str, right: &Code, from: usize) -> Result<String> {
        let is_written = |it: &Code| matches!(it.kind, Kind::Literal(_) | Kind::Word(_));
        if is_written(left) && !is_written(right) {
            let swapped = SIGNS.iter().find(|it| it.0 == sign).map_or(sign, |it| it.1);
            return self.compare(right, swapped, left, from);
        }
        // Nothing but the payload and the steps is ever compared as a whole.
        let one = match left.kind {
            Kind::Other if is_written(right) => format!("{}|single", left.source),
            _ => left.plain(),
        };
        Ok(match (&left.kind, &right.kind) {
            (_, Kind::Word(word)) => {
                ensure!(!ranks(sign), "`{word}` is not a number; compare it with == or !=");
                let equal = self.equals_word(left, word, from)?;
                if sign == "==" { equal } else { negated(&equal).source }
            }
            (Kind::Scale(scale), _) | (_, Kind::Scale(scale)) => {
                format!("compare({}, '{sign}', {})", converted(left, scale)?, converted(right, scale)?)
            }
            (_, Kind::Literal(Value::String(_))) => {
                format!("compare_text({one}, '{sign}', {})", right.source)
            }
            _ => format!("compare({one}, '{sign}', {})", right.plain()),
        })
    }

    /// A word without quotes is also text, so `$.action == none` holds for "none" too.
    fn equals_word(&mut self, left: &Code, word: &str, from: usize) -> Result<String> {
        let (part, lower) = (self.store(left)?, word.to_lowercase());
        let spells = |word: &str| format!("compare_text(v{part}, '==', {})", json!(word));
        Ok(match (lower.as_str(), &left.kind) {
            ("true" | "false", Kind::Place) => format!("({} or {})", spells(word), spells(&lower)),
            ("true" | "false", _) => format!("(v{part}|truth == {lower})"),
            _ if word == "null" => negated(&self.present(part, from).source).source,
            _ => format!("(not {} or {})", self.present(part, from).source, spells(word)),
        })
    }

    fn present(&mut self, part: usize, from: usize) -> Code {
        self.excuse(from);
        self.add(Part::Present(part), Kind::Truth)
    }

    fn test(&mut self, left: &Code, from: usize) -> Result<Code> {
        let is_negated = self.keyword("not");
        let wants_value = if self.keyword("defined") {
            !is_negated
        } else if ["undefined", "none", "null"].iter().any(|it| self.keyword(it)) {
            is_negated
        } else {
            bail!("`is` goes with `defined` or `none`; compare with == or !=")
        };
        let part = self.store(left)?;
        let present = self.present(part, from);
        Ok(if wants_value { present } else { negated(&present.source) })
    }

    /// A list that is written out means `==` with each of its items.
    fn membership(&mut self, left: Code, from: usize) -> Result<Code> {
        let whole = self.sum()?;
        let source = match &whole.kind {
            Kind::List(items) if !items.is_empty() => {
                let left = self.shared(left)?;
                let mut items: Vec<_> = items.iter().collect();
                // A missing value must meet `null` before anything else.
                items.sort_by_key(|it| !matches!(it.kind, Kind::Word("null" | "none" | "None")));
                let each = items.into_iter().map(|it| self.compare(&left, "==", it, from));
                format!("({})", each.collect::<Result<Vec<_>>>()?.join(" or "))
            }
            _ => format!("is_in({}, {})", left.plain(), whole.plain()),
        };
        Ok(Code::new(source, Kind::Truth))
    }
}

fn negated(source: &str) -> Code {
    Code::new(format!("(not {source})"), Kind::Truth)
}
