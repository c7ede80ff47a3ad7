//! Reading what operators work on: literals, places, functions and filters.

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::Part;
use super::grammar::{Code, Kind, Parser, Within, converted, word};
use super::library::FILTERS;
use super::path::{Key, Path, ROOTS, Root, is_in_word, meant};
use super::value::{finite, text};

pub(super) const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
pub(super) const WORDS: [&str; 7] = ["true", "True", "false", "False", "null", "none", "None"];

impl Parser<'_> {
    pub fn filtered(&mut self) -> Result<Code> {
        let from = self.mentions.len();
        let mut code = self.signed()?;
        while !self.ahead().starts_with("||") && self.eat("|") {
            let name;
            (name, self.rest) = word(self.ahead());
            let arguments = if self.eat("(") { self.items(")")? } else { Vec::new() };
            code = self.filter(code, name, &arguments, from)?;
        }
        Ok(code)
    }

    fn signed(&mut self) -> Result<Code> {
        if let Some(number) = self.number()? {
            return Ok(number);
        } else if self.eat("-") {
            let code = self.nested(self.within, Self::signed)?;
            return Ok(Code::new(format!("(0 - {})", converted(&code, "number")?), Kind::Worked));
        }
        let from = self.mentions.len();
        let mut code = self.primary(from)?;
        // As in `trigger.topic.split("/")[1]`.
        while self.rest.starts_with(['.', '[']) {
            let keys = self.keys(true)?;
            if !keys.is_empty() {
                let root = Root::Part(self.store(&code)?);
                code = self.read(Path { root, keys });
            } else if self.eat(".") {
                let name;
                (name, self.rest) = word(self.rest);
                ensure!(self.eat("("), r#"a key must follow the dot; write an odd one as ["PM2.5"]"#);
                let arguments = self.items(")")?;
                code = self.filter(code, name, &arguments, from)?;
            }
        }
        Ok(code)
    }

    /// Or a time of day without quotes.
    fn number(&mut self) -> Result<Option<Code>> {
        let ahead = self.ahead();
        let digits = ahead.strip_prefix(['-', '+']).unwrap_or(ahead);
        if !digits.strip_prefix('.').unwrap_or(digits).starts_with(|c: char| c.is_ascii_digit()) {
            return Ok(None);
        }
        let mut before = ' ';
        let length = digits.find(|c: char| {
            let in_exponent = "+-".contains(c) && "eE".contains(std::mem::replace(&mut before, c));
            before = c;
            !(is_in_word(c) || ".:°".contains(c) || in_exponent || c == ',' && self.within == Within::Nothing)
        });
        let written;
        (written, self.rest) = ahead.split_at(ahead.len() - digits.len() + length.unwrap_or(digits.len()));
        let value = match (written.parse::<i64>(), finite(written)) {
            (Ok(whole), _) if whole != i64::MIN => Value::from(whole),
            (_, Some(number)) => number.into(),
            _ if super::value::clock(&written.into()).is_ok() => written.into(),
            _ => bail!("`{written}` is not a number; write one as 5 or -2.5, and put text in quotes"),
        };
        Ok(Some(Code::literal(value)))
    }

    fn primary(&mut self, from: usize) -> Result<Code> {
        for (open, close) in QUOTES {
            if let Some(quoted) = self.ahead().strip_prefix(open) {
                let inside;
                (inside, self.rest) = quoted.split_once(close).context("a quote is not closed")?;
                return Ok(Code::literal(inside.into()));
            }
        }
        if self.eat("$") {
            let keys = self.keys(true)?;
            return Ok(self.read(Path { root: Root::Payload, keys }));
        } else if self.eat("[") {
            return self.items("]").map(list);
        } else if self.eat("(") {
            let first = self.nested(Within::Brackets, Self::choice)?;
            if !self.eat(",") {
                return self.close(")").map(|()| first);
            }
            return Ok(list([vec![first], self.items(")")?].concat()));
        }
        let (name, after) = word(self.ahead());
        if name.is_empty() {
            return Err(self.unexpected("a value"));
        }
        self.rest = after;
        if let Some(word) = WORDS.iter().find(|it| **it == name) {
            return Ok(Code::new(word.replace("null", "none"), Kind::Word(word)));
        } else if self.eat("(") {
            return self.call(name, from);
        }
        let path = self.path(name)?;
        let scale = match (path.root, path.keys.first()) {
            (Root::Now, Some(Key::Fixed(field))) => Some(match field.as_str() {
                "time" => "clock",
                "weekday" => "weekday",
                "date" => "date",
                _ => "number",
            }),
            _ => None,
        };
        let code = self.read(path);
        Ok(Code { kind: scale.map_or(code.kind, Kind::Scale), ..code })
    }

    /// What follows the name of a root.
    fn path(&mut self, name: &str) -> Result<Path> {
        let mut root = Root::named(name).ok_or_else(|| unknown(name))?;
        let mut keys = self.keys(matches!(root, Root::Step(_) | Root::Devices))?;
        let first = match keys.first() {
            Some(Key::Fixed(key)) => key.as_str(),
            _ => "",
        };
        match (root, root.fields()) {
            (_, Some(fields)) if keys.len() != 1 || !fields.contains(&first) => {
                let payload = if root == Root::Trigger { "; the payload is $" } else { "" };
                bail!("`{name}` has only {name}.{}{payload}", fields.join(&format!(", {name}.")))
            }
            (Root::Step(_), _) => {
                let step = first.parse().ok().filter(|it| *it > 0);
                root = Root::Step(
                    step.context("`steps` names no value without a step's number, as in steps.1.key")?,
                );
                keys.remove(0);
            }
            (Root::Devices, _) => {
                ensure!(!keys.is_empty(), r#"name a device, as in devices["Hall"].temperature"#)
            }
            (Root::Variables, _) => ensure!(!first.is_empty(), "name a variable, as in vars.count"),
            (Root::Error, _) => ensure!(keys.is_empty(), "`error` is text, and has no keys"),
            _ => {}
        }
        Ok(Path { root, keys })
    }

    /// Stops before a method. Where others choose the keys, a hyphen is part of one.
    fn keys(&mut self, with_hyphens: bool) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        loop {
            if let Some(inside) = self.rest.strip_prefix('[') {
                self.rest = inside;
                let key = self.nested(Within::List, Self::choice)?;
                self.close("]")?;
                keys.push(self.key(&key)?);
                continue;
            }
            let after = self.rest.strip_prefix('.').unwrap_or_default();
            let ends = |(at, c): &(usize, char)| {
                let joins = *c == '-' && with_hyphens && after.split_at(at + 1).1.starts_with(is_in_word);
                !(is_in_word(*c) || joins || *c == '@' || !c.is_ascii() && !c.is_whitespace())
            };
            let (key, rest) = after.split_at(after.char_indices().find(ends).map_or(after.len(), |it| it.0));
            if key.is_empty() || rest.starts_with('(') {
                return Ok(keys);
            }
            keys.push(Key::Fixed(key.into()));
            self.rest = rest;
        }
    }

    fn key(&mut self, code: &Code) -> Result<Key> {
        Ok(match &code.kind {
            Kind::Literal(value) => Key::Fixed(text(value)),
            _ => Key::Computed(self.store(code)?),
        })
    }

    /// Up to and with the closing bracket.
    fn items(&mut self, bracket: &str) -> Result<Vec<Code>> {
        let mut items = Vec::new();
        while !self.eat(bracket) {
            items.push(self.nested(Within::List, Self::choice)?);
            if !self.eat(",") {
                return self.close(bracket).map(|()| items);
            }
        }
        Ok(items)
    }

    /// Any filter can be called as a function too.
    fn call(&mut self, name: &str, from: usize) -> Result<Code> {
        if let "age" | "available" = name {
            let device = if self.keyword("devices") {
                self.path("devices")?.keys.swap_remove(0)
            } else {
                let device = self.nested(Within::List, Self::choice);
                self.key(&device.with_context(|| format!(r#"write {name}("NAME")"#))?)?
            };
            self.close(")")?;
            let (root, kind) = if name == "age" {
                (Root::Age, Kind::Scale("number"))
            } else {
                (Root::Available, Kind::Truth)
            };
            return Ok(Code { kind, ..self.read(Path { root, keys: vec![device] }) });
        }
        if !FILTERS.iter().any(|it| it.0 == name) {
            return Err(unknown(name));
        }
        match self.items(")")?.as_slice() {
            [] => bail!("{name}() needs a value"),
            all @ [_, _, ..] if ["min", "max"].contains(&name) => {
                self.filter(list(all.into()), name, &[], from)
            }
            [first, arguments @ ..] => self.filter(first.clone(), name, arguments, from),
        }
    }

    fn filter(&mut self, mut code: Code, name: &str, arguments: &[Code], from: usize) -> Result<Code> {
        if let "default" | "d" = name {
            let [fallback] = arguments else { bail!("`default` takes one value, as in default(0)") };
            return self.or_else(&code, fallback, from);
        }
        let names = || FILTERS.iter().map(|it| it.0).chain(["default"]);
        let &(_, becomes, fewest, most) = FILTERS.iter().find(|it| it.0 == name).with_context(|| {
            let fix =
                meant(name, names(), 2).map_or_else(|| names().collect::<Vec<_>>().join(", "), String::from);
            format!("there is no filter `{name}`; use {fix}")
        })?;
        ensure!(arguments.len() >= fewest, "`{name}` needs {fewest} in its brackets");
        ensure!(arguments.len() <= most, "`{name}` takes at most {most} in its brackets");
        self.joins |= ["join", "replace"].contains(&name);
        let mut arguments = arguments;
        // As in Home Assistant, `float(0)` is 0 for whatever is not a number.
        if let ("float" | "int", [fallback]) = (name, arguments) {
            let number = Code::new(format!("{}|number_or_null", code.source), Kind::Other);
            code = self.or_else(&number, fallback, from)?;
            if name == "float" {
                return Ok(code);
            }
            arguments = &[];
        }
        let is_arithmetic = becomes.starts_with("number");
        let argument = |it: &Code| if is_arithmetic { it.plain() } else { format!("{}|text", it.source) };
        let arguments: Vec<_> = arguments.iter().map(argument).collect();
        let source = format!("{}|{becomes}({})", code.plain(), arguments.join(", "));
        Ok(Code::new(source, if is_arithmetic && name != "float" { Kind::Worked } else { Kind::Other }))
    }

    fn or_else(&mut self, code: &Code, fallback: &Code, from: usize) -> Result<Code> {
        self.excuse(from);
        let part = Part::Else(self.store(code)?, self.store(fallback)?);
        Ok(self.add(part, Kind::Other))
    }
}

fn list(items: Vec<Code>) -> Code {
    let sources: Vec<_> = items.iter().map(Code::plain).collect();
    Code::new(format!("[{}]", sources.join(", ")), Kind::List(items))
}

fn unknown(name: &str) -> Error {
    let known = ROOTS.iter().map(|it| it.0).chain(["age", "available"]);
    let fix = match (name, meant(name, known, if name.len() > 4 { 2 } else { 1 })) {
        ("states" | "is_state" | "state_attr" | "is_state_attr", _) => {
            r#"write devices["NAME"].state"#.into()
        }
        ("payload" | "value_json" | "value" | "event", _) => "the payload is $, as in $.key".into(),
        ("now", _) => "write now.time or now.hour, with no brackets".into(),
        (_, Some(near)) if near != name => format!("did you mean `{near}`?"),
        _ => {
            "write $.key for the payload, steps.1.key, devices.NAME.key or vars.NAME, and put text in quotes"
                .into()
        }
    };
    anyhow!("`{name}` names no value; {fix}")
}
