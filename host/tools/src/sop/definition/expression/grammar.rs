//! Reading an expression's operators, from the loosest to the tightest, and writing it out for minijinja.

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use super::library::{self, Formula};
use super::path::{Path, Root, is_in_word};
use super::{Names, Part};

const MAX_DEPTH: usize = 10;

pub(super) struct Parser<'a> {
    /// What is still to read.
    pub rest: &'a str,
    pub parts: Vec<Part>,
    /// One for each value read so far.
    pub mentions: Vec<Names>,
    pub ranked: Names,
    pub is_bare: bool,
    pub joins: bool,
    pub within: Within,
    depth: usize,
}

/// What the text at hand is part of, which decides where a word without quotes ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Within {
    Nothing,
    Brackets,
    /// A list, a key in `[…]`, or arguments.
    List,
    /// Between `if` and `else`.
    Test,
}

/// Something that has been read.
#[derive(Clone)]
pub(super) struct Code {
    /// For minijinja, in a form that a `|filter` or an operator can follow.
    pub source: String,
    pub kind: Kind,
}

#[derive(Clone)]
pub(super) enum Kind {
    /// Only a place in the payload or in a step's output.
    Place,
    /// A number or text that is written out.
    Literal(Value),
    /// `true`, `null` and the like, as spelled.
    Word(&'static str),
    List(Vec<Code>),
    /// It is compared only with what this conversion accepts, as `now.time` with times.
    Scale(&'static str),
    /// The result of arithmetic, not yet tidied.
    Worked,
    /// An `or` with a literal on one side.
    Fallback,
    Truth,
    Other,
}

impl Code {
    pub fn new(source: String, kind: Kind) -> Self {
        Self { source, kind }
    }

    pub fn literal(value: Value) -> Self {
        let source = value.to_string();
        Self::new(if source.starts_with('-') { format!("({source})") } else { source }, Kind::Literal(value))
    }

    /// For any use but more arithmetic.
    pub fn plain(&self) -> String {
        if matches!(self.kind, Kind::Worked) { format!("{}|tidy", self.source) } else { self.source.clone() }
    }

    pub fn truth(self) -> Result<Self> {
        match self.kind {
            Kind::Truth => Ok(self),
            Kind::Literal(_) | Kind::Fallback | Kind::List(_) | Kind::Scale(_) => bail!(
                r#"compare each value with ==, !=, <, <=, > or >=, as in $.temp < 5, or write $.mode in ["a", "b"]"#
            ),
            _ => Ok(Self::new(format!("{}|truth", self.plain()), Kind::Truth)),
        }
    }
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            rest: text,
            parts: Vec::new(),
            mentions: Vec::new(),
            ranked: Names::default(),
            is_bare: false,
            joins: false,
            within: Within::Nothing,
            depth: 0,
        }
    }

    pub fn whole(&mut self) -> Result<Code> {
        let code = self.choice()?;
        if self.ahead().is_empty() { Ok(code) } else { Err(self.unexpected("`and` or `or`")) }
    }

    /// `a if test else b`
    pub fn choice(&mut self) -> Result<Code> {
        let (mut code, mut earlier) = (self.either()?, String::new());
        while self.keyword("if") {
            let test = self.nested(Within::Test, Self::either)?.truth()?;
            ensure!(self.keyword("else"), r#"`if` needs an `else`, as in "on" if $.temp < 5 else "off""#);
            earlier += &format!("{} if {} else ", code.plain(), test.source);
            code = self.either()?;
        }
        Ok(if earlier.is_empty() {
            code
        } else {
            Code::new(format!("({earlier}{})", code.plain()), Kind::Other)
        })
    }

    fn either(&mut self) -> Result<Code> {
        let mut sides = vec![self.both()?];
        while self.keyword("or") || self.eat("||") {
            sides.push(self.both()?);
        }
        if sides.len() == 1 {
            return Ok(sides.remove(0));
        }
        let has_literal = sides.iter().any(|it| matches!(it.kind, Kind::Literal(_) | Kind::Fallback));
        let parts = sides.iter().map(|it| self.store(it)).collect::<Result<_>>()?;
        Ok(self.add(Part::Either(parts), if has_literal { Kind::Fallback } else { Kind::Other }))
    }

    fn both(&mut self) -> Result<Code> {
        let mut sides = vec![self.negation()?];
        while self.keyword("and") || self.eat("&&") {
            sides.push(self.negation()?);
        }
        if sides.len() == 1 {
            return Ok(sides.remove(0));
        }
        let sides = sides.into_iter().map(|it| Ok(it.truth()?.source)).collect::<Result<Vec<_>>>()?;
        Ok(Code::new(format!("({})", sides.join(" and ")), Kind::Truth))
    }

    fn negation(&mut self) -> Result<Code> {
        if self.keyword("not") || !self.ahead().starts_with("!=") && self.eat("!") {
            let code = self.nested(self.within, Self::negation)?.truth()?;
            return Ok(Code::new(format!("(not {})", code.source), Kind::Truth));
        }
        self.comparison()
    }

    pub fn sum(&mut self) -> Result<Code> {
        self.arithmetic(&["+", "-"], "addend", Self::joined)
    }

    fn joined(&mut self) -> Result<Code> {
        let product = |it: &mut Self| it.arithmetic(&["**", "*", "//", "/", "%"], "number", Self::filtered);
        let mut pieces = vec![product(self)?];
        while self.eat("~") {
            pieces.push(product(self)?);
        }
        if pieces.len() == 1 {
            return Ok(pieces.remove(0));
        }
        self.joins = true;
        let pieces: Vec<_> = pieces.iter().map(|it| format!("{}|text", it.source)).collect();
        Ok(Code::new(format!("({})", pieces.join(" ~ ")), Kind::Other))
    }

    /// Every operand becomes a number first. So `"10" * 2` is 20, and nothing can repeat text or a list.
    fn arithmetic(
        &mut self,
        signs: &[&str],
        to_number: &str,
        operand: fn(&mut Self) -> Result<Code>,
    ) -> Result<Code> {
        let (first, mut source) = (operand(self)?, String::new());
        while let Some(sign) = signs.iter().find(|it| self.eat(it)) {
            source += &format!(" {sign} {}", converted(&operand(self)?, to_number)?);
        }
        if source.is_empty() {
            return Ok(first);
        }
        Ok(Code::new(format!("({}{source})", converted(&first, to_number)?), Kind::Worked))
    }

    pub fn nested<T>(&mut self, within: Within, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.depth < MAX_DEPTH, "an expression may nest {MAX_DEPTH} deep");
        let outer = std::mem::replace(&mut self.within, within);
        self.depth += 1;
        let read = read(self);
        self.depth -= 1;
        self.within = outer;
        read
    }

    /// Makes it a part of its own, and returns that part's number.
    pub fn store(&mut self, code: &Code) -> Result<usize> {
        let source = code.plain();
        if let Some(part) = library::part(&source) {
            return Ok(part);
        }
        self.parts.push(Part::Formula(Formula::compile(&source)?));
        Ok(self.parts.len() - 1)
    }

    /// The same, for use more than once.
    pub fn shared(&mut self, code: Code) -> Result<Code> {
        if matches!(code.kind, Kind::Literal(_) | Kind::Word(_)) {
            return Ok(code);
        }
        Ok(Code::new(format!("v{}", self.store(&code)?), code.kind))
    }

    pub fn add(&mut self, part: Part, kind: Kind) -> Code {
        self.parts.push(part);
        Code::new(format!("v{}", self.parts.len() - 1), kind)
    }

    pub fn read(&mut self, path: Path) -> Code {
        let is_place = matches!(path.root, Root::Payload | Root::Reading | Root::Step(_));
        self.mentions.push(Names::of(&path));
        self.add(Part::Read(path), if is_place { Kind::Place } else { Kind::Other })
    }

    /// The values read since there were `from` mentions may be missing.
    pub fn excuse(&mut self, from: usize) {
        self.mentions.iter_mut().skip(from).for_each(|it| it.fields.clear());
    }

    pub fn ahead(&self) -> &'a str {
        self.rest.trim_start()
    }

    pub fn eat(&mut self, sign: &str) -> bool {
        self.ahead().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    pub fn keyword(&mut self, keyword: &str) -> bool {
        let (word, rest) = word(self.ahead());
        word.eq_ignore_ascii_case(keyword).then(|| self.rest = rest).is_some()
    }

    pub fn close(&mut self, bracket: &str) -> Result<()> {
        if self.eat(bracket) { Ok(()) } else { Err(self.unexpected(&format!("`{bracket}`"))) }
    }

    pub fn unexpected(&self, wanted: &str) -> anyhow::Error {
        let rest = self.ahead();
        match rest.chars().next() {
            None => anyhow!("{wanted} is missing at the end"),
            Some('=' | '≤' | '≥' | '≠') => {
                anyhow!("compare with ==, !=, <, <=, > or >=, as in $.temp < 5")
            }
            Some('?') => anyhow!("write `a if test else b` in place of `test ? a : b`"),
            Some(_) => anyhow!("put {wanted} before `{rest:.60}`"),
        }
    }
}

/// Its source with a conversion applied. A literal that won't convert is refused now.
pub(super) fn converted(code: &Code, conversion: &str) -> Result<String> {
    match (&code.kind, library::conversion(conversion)) {
        (Kind::Literal(value), Some(convert)) => Ok(Code::literal(convert(value)?).source),
        _ => Ok(format!("{}|{conversion}", code.source)),
    }
}

/// The word that the text starts with, and the rest.
pub(super) fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_in_word(c)).unwrap_or(text.len()))
}
