//! The language of conditions and of `{{…}}`: Jinja's expressions, over a procedure's values.
//!
//! Jinja has no `$`, takes a missing value for false, and finds `"10" > 9` meaningless. So `grammar` translates
//! what was written into [`Part`]s: reads of values, and minijinja formulas over them that spell out each conversion.

mod comparison;
mod grammar;
mod library;
mod names;
mod operand;
mod path;
mod reader;
mod spellings;
#[cfg(test)]
mod tests;
mod value;

use anyhow::{Error, Result, ensure};
use serde_json::Value;

use self::grammar::{Kind, Parser};
use self::library::Formula;
pub use self::names::Names;
use self::path::{Key, Path, Root};
use self::reader::Missing;
pub(super) use self::reader::{Reader, is_null};
use crate::devices::SensorFailed;
use crate::payload::as_text;

const MAX_BYTES: usize = 1024;

#[derive(Debug)]
pub(super) struct Expression {
    /// Each uses only earlier ones.
    parts: Vec<Part>,
    result: usize,
    pub names: Names,
    /// Those on a side of `<`, `<=`, `>` or `>=`.
    pub ranked: Names,
    /// It has a comparison with no left side, as in `> 0`.
    pub is_bare: bool,
    /// It puts text together from pieces.
    pub joins: bool,
    /// It is only a place in the payload or in a step's output.
    is_verbatim: bool,
}

/// A part that fails harms only a part that needs its value. The numbers are those of earlier parts.
#[derive(Debug)]
enum Part {
    Read(Path),
    Formula(Formula),
    /// The first that is true, even if another fails: a payload may hold what only one of them asks about.
    Either(Vec<usize>),
    /// The first, unless that is missing or null.
    Else(usize, usize),
    /// Whether it is neither missing nor null.
    Present(usize),
}

impl Expression {
    pub fn condition(text: &str) -> Result<Self> {
        Self::read(text, |parser| parser.whole()?.truth())
    }

    pub fn template(text: &str) -> Result<Self> {
        // A key such as `a=b` is no expression.
        let place = |error| match spellings::place(text) {
            Some(path) => Self::read("", |parser| Ok(parser.read(path))),
            None => Err(error),
        };
        let read = Self::read(text, Parser::whole).or_else(place)?;
        ensure!(!read.is_bare, "say what to compare, as in $.temp < 5");
        Ok(read)
    }

    fn read<'a>(text: &'a str, read: impl FnOnce(&mut Parser<'a>) -> Result<grammar::Code>) -> Result<Self> {
        ensure!(text.len() <= MAX_BYTES, "an expression may have {MAX_BYTES} bytes");
        let mut parser = Parser::new(text);
        let code = read(&mut parser)?;
        let (result, is_verbatim) = (parser.store(&code)?, matches!(code.kind, Kind::Place));
        let Parser { parts, mentions, ranked, is_bare, joins, .. } = parser;
        Ok(Self { parts, result, names: Names::all(&mentions), ranked, is_bare, joins, is_verbatim })
    }

    pub fn value(&self, reader: &mut Reader) -> Result<Value> {
        let mut known = Known::default();
        for part in &self.parts {
            let outcome = known.work_out(part, reader);
            reader.spend(outcome.as_ref().map_or(0, value::weight))?;
            known.outcomes.push(outcome);
        }
        known.outcomes.swap_remove(self.result).map_err(|failure| known.failures.swap_remove(failure))
    }

    /// What a sender or a tool wrote stays as it was written. Any other number is tidied.
    pub fn text(&self, reader: &mut Reader) -> Result<String> {
        match self.parts.as_slice() {
            [Part::Read(Path { root: Root::Step(step), keys })] if keys.is_empty() && self.is_verbatim => {
                reader.output(*step).map(String::from)
            }
            _ => self.value(reader).map(|it| if self.is_verbatim { as_text(&it) } else { value::text(&it) }),
        }
    }
}

/// A value, or a place in [`Known::failures`].
type Outcome = Result<Value, usize>;

/// What the parts so far came to.
#[derive(Default)]
struct Known {
    outcomes: Vec<Outcome>,
    failures: Vec<Error>,
}

impl Known {
    fn work_out(&mut self, part: &Part, reader: &mut Reader) -> Outcome {
        let worked = match part {
            Part::Read(Path { root, keys }) => {
                let keys = keys.iter().map(|key| match key {
                    Key::Fixed(key) => Ok(key.clone()),
                    Key::Computed(part) => self.get(*part).map(value::text),
                });
                let keys = keys.collect::<Result<Vec<_>, _>>()?;
                match root {
                    Root::Part(part) => reader::descend(self.get(*part)?, *root, &keys, 0),
                    _ => reader.read(*root, &keys),
                }
            }
            Part::Formula(formula) => match formula.evaluate(&self.outcomes) {
                Ok(outcome) => return outcome,
                Err(error) => Err(error),
            },
            Part::Either(parts) => return self.either(parts),
            Part::Else(first, second) => {
                return self.get(if self.is_present(*first)? { *first } else { *second }).cloned();
            }
            Part::Present(part) => Ok(self.is_present(*part)?.into()),
        };
        worked.map_err(|error| {
            self.failures.push(error);
            self.failures.len() - 1
        })
    }

    fn either(&self, parts: &[usize]) -> Outcome {
        let outcomes = || parts.iter().map(|it| self.get(*it));
        if let Some(found) = outcomes().flatten().find(|it| value::is_something(it)) {
            return Ok(found.clone());
        }
        // A failed sensor matters more than anything else that is wrong.
        let failures = outcomes().filter_map(Result::err);
        match failures.max_by_key(|it| self.failures[*it].is::<SensorFailed>()) {
            Some(failure) => Err(failure),
            None => Ok(outcomes().flatten().next_back().cloned().unwrap_or_default()),
        }
    }

    fn is_present(&self, part: usize) -> Result<bool, usize> {
        match self.get(part) {
            Err(failure) if self.failures[failure].is::<Missing>() => Ok(false),
            outcome => Ok(!outcome?.is_null()),
        }
    }

    fn get(&self, part: usize) -> Result<&Value, usize> {
        self.outcomes[part].as_ref().map_err(|it| *it)
    }
}
