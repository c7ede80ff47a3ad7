//! From the file's text to typed sections, with errors that name the key and never show a secret.

use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow, bail};
use rockpool_supervisor::Home;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

pub fn read(home: &Home) -> Result<Table> {
    let text = text(home)?;
    // The library's own wording quotes the line, which may hold a key.
    text.parse().map_err(|error: toml::de::Error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(start).filter(|byte| *byte == b'\n').count() + 1;
        anyhow!("{}, line {line}: {}", home.config().display(), error.message())
    })
}

pub(super) fn text(home: &Home) -> Result<String> {
    let path = home.config();
    std::fs::read_to_string(&path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("{} does not exist; run `rockpool` once to set up", path.display()),
        ErrorKind::InvalidData => anyhow!("{} is not UTF-8; save it again in that encoding", path.display()),
        _ => anyhow!("cannot read {}: {error}", path.display()),
    })
}

/// `also_valid` are keys that were taken out of the table before, and that a typo may have meant.
pub fn parse_section<T: DeserializeOwned>(section: &str, table: &Table, also_valid: &[&str]) -> Result<T> {
    serde_path_to_error::deserialize(table.clone()).map_err(|error| {
        let key = format!("{section}.{}", error.path());
        let (key, message) = (key.trim_matches('.'), error.inner().message());
        // serde words these as: unknown field `wrong`, expected one of `a`, `b`
        let mut quoted = message.split('`').skip(1).step_by(2);
        let what = [("unknown field", "key"), ("unknown variant", "value")];
        match (what.iter().find(|(start, _)| message.starts_with(start)), quoted.next()) {
            (Some((_, what)), Some(wrong)) => {
                let valid: Vec<_> = quoted.chain(also_valid.iter().copied()).collect();
                anyhow!("{key}: unknown {what} `{wrong}`; {}", nearest(wrong, &valid))
            }
            // serde quotes a misplaced string, which may be a secret.
            _ => match message
                .strip_prefix("invalid type: string")
                .and_then(|it| it.rsplit_once(", expected "))
            {
                Some((_, expected)) => anyhow!("{key}: expected {expected}, not text in quotes"),
                None => anyhow!("{key}: {message}"),
            },
        }
    })
}

pub fn nearest(wrong: &str, valid: &[&str]) -> String {
    let likeness = |it: &str| strsim::jaro_winkler(&wrong.to_lowercase(), it);
    match valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(best) if likeness(best) > 0.75 => format!("did you mean `{best}`?"),
        _ => format!("use one of: {}", valid.join(", ")),
    }
}

/// Replaces each `${NAME}` in a string with that environment variable.
pub(super) fn expand(table: &mut Table) -> Result<()> {
    table.iter_mut().try_for_each(|(key, value)| expand_value(key, value))
}

fn expand_value(key: &str, value: &mut Value) -> Result<()> {
    match value {
        Value::Table(table) => {
            table.iter_mut().try_for_each(|(name, it)| expand_value(&format!("{key}.{name}"), it))
        }
        Value::Array(list) => list.iter_mut().try_for_each(|it| expand_value(key, it)),
        Value::String(text) => {
            *text = expand_text(text).context(key.to_owned())?;
            // These choose from a few words, so letter case can't matter.
            if matches!(key.rsplit('.').next(), Some("kind" | "backend" | "trigger" | "level")) {
                text.make_ascii_lowercase();
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn expand_text(mut rest: &str) -> Result<String> {
    let mut text = String::new();
    while let Some((before, reference)) = rest.split_once("${") {
        let (name, after) = reference.split_once('}').context("a ${ has no closing }")?;
        match std::env::var(name) {
            Ok(value) if !value.trim().is_empty() => text.extend([before, value.trim()]),
            _ => bail!("the environment variable {name} is not set; export it before starting Rockpool"),
        }
        rest = after;
    }
    Ok(text + rest)
}
