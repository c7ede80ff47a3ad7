//! The Jinja templates in Home Assistant's discovery messages. Their author is not trusted.

use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use minijinja::value::{Serde, ValueKind, from_args};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value, context};

const MAX_TEMPLATE_BYTES: usize = 2048;
/// An instruction, or about 64 bytes of data, costs one.
const TEMPLATE_FUEL: u64 = 5000;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut it = Environment::new();
    it.set_fuel(Some(TEMPLATE_FUEL));
    it.set_recursion_limit(50);
    // A field that is missing must not turn into a reading of 0.
    it.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    it.add_filter("is_defined", |value: Value| match value.is_undefined() {
        true => Err(Error::from(ErrorKind::UndefinedError)),
        false => Ok(value),
    });
    it.add_filter("multiply", |value: Value, by: f64| {
        let number =
            value.to_string().parse::<f64>().map_err(|_| Error::from(ErrorKind::InvalidOperation))?;
        Ok::<_, Error>(number * by)
    });
    it.add_function("float", minijinja::filters::float);
    it.add_function("int", minijinja::filters::int);
    // The few of Python's methods that templates often call.
    it.set_unknown_method_callback(|state, value, method, args| match (value.kind(), method) {
        (ValueKind::Map, "get") => {
            let (key, default): (Value, Option<Value>) = from_args(args)?;
            let found = value.get_item(&key)?;
            Ok(if found.is_undefined() { default.unwrap_or(Value::from(())) } else { found })
        }
        (ValueKind::String, "lower" | "upper" | "split" | "replace" | "strip") => {
            let filter = if method == "strip" { "trim" } else { method };
            state.apply_filter(filter, &[std::slice::from_ref(value), args].concat())
        }
        _ => Err(Error::from(ErrorKind::UnknownMethod)),
    });
    it
});

/// Finds what can be found with no payload: a fault of syntax, or a name that only Home Assistant knows.
pub(super) fn check(source: &str) -> Result<()> {
    ensure!(source.len() <= MAX_TEMPLATE_BYTES, "it is over {MAX_TEMPLATE_BYTES} bytes");
    let template = ENVIRONMENT.template_from_str(source).map_err(|error| anyhow!("{}", error.kind()))?;
    let is_known = |name: &str| {
        matches!(name, "value" | "value_json" | "position") || ENVIRONMENT.globals().any(|it| it.0 == name)
    };
    let unknown = template.undeclared_variables(false).into_iter().filter(|it| !is_known(it)).min();
    unknown.map_or(Ok(()), |name| Err(anyhow!("only Home Assistant knows `{name:.40}`")))
}

/// A message's payload, as templates see it.
pub(super) struct Input(Value);

impl Input {
    pub fn new(text: &str, json: Option<&serde_json::Value>) -> Self {
        let value_json = json.map_or(Value::UNDEFINED, |it| Value::from(Serde(it)));
        Self(context! { value => text, value_json => value_json })
    }

    /// `None` if the payload is not of the kind that the template is for.
    pub fn render(&self, source: &str) -> Result<Option<String>> {
        match ENVIRONMENT.render_str(source, self.0.clone()) {
            Ok(text) => Ok(Some(text.trim().to_owned()).filter(|it| !it.is_empty())),
            Err(error) if matches!(error.kind(), ErrorKind::UndefinedError | ErrorKind::InvalidOperation) => {
                Ok(None)
            }
            Err(error) => Err(explain(&error)),
        }
    }
}

pub(super) fn command(source: &str, value: &serde_json::Value) -> Result<String> {
    let value = Value::from(Serde(value));
    let text = ENVIRONMENT.render_str(source, context! { value => value.clone(), position => value });
    Ok(text.map_err(|error| explain(&error))?.trim().into())
}

fn explain(error: &Error) -> anyhow::Error {
    anyhow!("{:.100}", error.detail().map_or_else(|| error.kind().to_string(), String::from))
}
