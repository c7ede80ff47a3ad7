//! Running a formula on minijinja: its limits, its filters, and values on their way in and out.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, bail};
use minijinja::value::{Enumerator, Object, ValueKind};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value as Jinja};
use serde_json::Value;

use super::{Outcome, value};

/// One unit is an instruction, or 64 bytes of new text.
const FUEL: u64 = 20_000;

pub(super) type Conversion = fn(&Value) -> Result<Value>;

/// What `grammar` puts around operands. Only some can be written in a procedure, under the names in [`FILTERS`].
const CONVERSIONS: [(&str, Conversion); 13] = [
    ("number", value::number),
    ("addend", |it| value::number(it).map_err(|error| anyhow!("{error}; to join text, use ~"))),
    ("number_or_null", |it| Ok(value::number(it).unwrap_or_default())),
    ("numbers", |it| items(it)?.iter().map(value::number).collect()),
    ("tidy", |it| Ok(value::tidy(it))),
    ("text", |it| Ok(value::text(it).into())),
    ("texts", |it| Ok(items(it)?.iter().map(value::text).collect())),
    ("json", |it| Ok(it.to_string().into())),
    ("truth", |it| value::truth(it).map(Value::from)),
    ("single", value::single),
    ("clock", value::clock),
    ("weekday", value::weekday),
    ("date", value::date),
];

/// Those that a procedure may use, besides `default`: the name, what it becomes, and its fewest and most arguments.
pub(super) const FILTERS: [(&str, &str, usize, usize); 24] = [
    ("round", "number|round", 0, 2),
    ("abs", "number|abs", 0, 0),
    ("int", "number|int", 0, 1),
    ("float", "number", 0, 1),
    ("min", "numbers|min", 0, 0),
    ("max", "numbers|max", 0, 0),
    ("sum", "numbers|sum", 0, 0),
    ("bool", "truth", 0, 0),
    ("string", "text", 0, 0),
    ("tojson", "json", 0, 0),
    ("lower", "text|lower", 0, 0),
    ("upper", "text|upper", 0, 0),
    ("title", "text|title", 0, 0),
    ("capitalize", "text|capitalize", 0, 0),
    ("trim", "text|trim", 0, 0),
    ("replace", "text|replace", 2, 2),
    ("split", "text|split", 0, 1),
    ("startswith", "text|startswith", 1, 1),
    ("endswith", "text|endswith", 1, 1),
    ("join", "texts|join", 0, 1),
    ("length", "length", 0, 0),
    ("count", "length", 0, 0),
    ("first", "first", 0, 0),
    ("last", "last", 0, 0),
];

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut it = Environment::new();
    it.set_fuel(Some(FUEL));
    it.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, convert) in CONVERSIONS {
        it.add_filter(name, move |value: Jinja| {
            told(outward(&value).and_then(|it| convert(&it)).map(inward))
        });
    }
    it.add_filter("startswith", |text: &str, start: &str| text.starts_with(start));
    it.add_filter("endswith", |text: &str, end: &str| text.ends_with(end));
    it.add_function("compare", |left: Jinja, sign: &str, right: Jinja| {
        told(outward(&left).and_then(|left| value::compare(&left, sign, &outward(&right)?)))
    });
    it.add_function("compare_text", |left: Jinja, sign: &str, right: &str| {
        told(outward(&left).and_then(|left| value::compare_text(&left, sign, right)))
    });
    it.add_function("is_in", |item: Jinja, whole: Jinja| {
        told(outward(&item).and_then(|item| value::is_in(&item, &outward(&whole)?)))
    });
    it
});

/// In its source, `v3` is the value of the expression's part 3.
#[derive(Debug)]
pub(super) struct Formula {
    compiled: minijinja::Expression<'static, 'static>,
    inputs: Vec<usize>,
}

impl Formula {
    pub fn compile(source: &str) -> Result<Self> {
        let compiled = ENVIRONMENT.compile_expression_owned(source.to_owned()).map_err(plainly)?;
        let inputs = compiled.undeclared_variables(false).iter().filter_map(|it| part(it)).collect();
        Ok(Self { compiled, inputs })
    }

    /// An input that failed counts only if it is reached, and is then the outcome.
    pub fn evaluate(&self, outcomes: &[Outcome]) -> Result<Outcome> {
        let inputs = self.inputs.iter().map(|it| match &outcomes[*it] {
            Ok(value) => (*it, inward(value.clone())),
            Err(failure) => (*it, Error::new(ErrorKind::UndefinedError, failure.to_string()).into()),
        });
        match self.compiled.eval(Jinja::from_object(Inputs(inputs.collect()))) {
            Ok(value) => outward(&value).map(Ok),
            Err(error) => {
                let failure = error.detail().filter(|_| error.kind() == ErrorKind::UndefinedError);
                failure.and_then(|it| it.parse().ok()).map(Err).ok_or_else(|| plainly(error))
            }
        }
    }
}

/// The part that this source stands for, if it is no more than that.
pub(super) fn part(source: &str) -> Option<usize> {
    source.strip_prefix('v')?.parse().ok()
}

pub(super) fn conversion(name: &str) -> Option<Conversion> {
    CONVERSIONS.iter().find(|it| it.0 == name).map(|it| it.1)
}

fn items(value: &Value) -> Result<&Vec<Value>> {
    value.as_array().with_context(|| format!("{} is not a list", value::shown(value)))
}

fn told<T>(result: Result<T>) -> Result<T, Error> {
    result.map_err(|error| Error::new(ErrorKind::InvalidOperation, format!("{error:#}")))
}

/// Without its place in a source that nobody wrote.
fn plainly(error: Error) -> anyhow::Error {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => anyhow!("it takes too much work or memory; name smaller values"),
        (_, Some(detail)) => anyhow!("{detail:.200}"),
        (kind, None) => anyhow!("{kind}"),
    }
}

#[derive(Debug)]
struct Inputs(Vec<(usize, Jinja)>);

impl Object for Inputs {
    fn get_value(self: &Arc<Self>, name: &Jinja) -> Option<Jinja> {
        let wanted = part(name.as_str()?)?;
        self.0.iter().find(|it| it.0 == wanted).map(|it| it.1.clone())
    }
}

/// A JSON object passes through as it is, since minijinja's own maps would sort its keys.
#[derive(Debug)]
struct Fields(serde_json::Map<String, Value>);

impl Object for Fields {
    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.keys().map(|it| it.as_str().into()).collect())
    }
}

fn inward(value: Value) -> Jinja {
    match value {
        Value::Null => ().into(),
        Value::Bool(on) => on.into(),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => whole.into(),
            (_, Some(whole)) => whole.into(),
            _ => number.as_f64().unwrap_or_default().into(),
        },
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().map(inward).collect::<Vec<_>>().into(),
        Value::Object(fields) => Jinja::from_object(Fields(fields)),
    }
}

fn outward(value: &Jinja) -> Result<Value> {
    if let Some(Fields(fields)) = value.downcast_object_ref() {
        return Ok(fields.clone().into());
    }
    Ok(match value.kind() {
        ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.as_str().into(),
        ValueKind::Number => {
            let number = serde_json::to_value(value).or_else(|_| value.to_string().parse());
            number.ok().filter(Value::is_number).context("the result is too large, or is no number")?
        }
        ValueKind::Seq => value.try_iter().map_err(plainly)?.map(|it| outward(&it)).collect::<Result<_>>()?,
        _ => bail!("the list is empty"),
    })
}
