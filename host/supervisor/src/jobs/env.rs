//! The `env` of a job's `shell` call: data that reaches a command without ever being shell text.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rockpool_ipc::text::shorten;
use serde::Deserialize;
use serde_json::Value;

/// Of all names and values together. Linux takes at most 128 KiB in one variable.
const MAX_BYTES: usize = 120 << 10;
// These change how a shell starts, what a program loads, or where it connects.
const NAMES: &[&str] = &[
    "ENV",
    "IFS",
    "HOME",
    "SHELL",
    "SHELLOPTS",
    "PS4",
    "PROMPT_COMMAND",
    "POSIXLY_CORRECT",
    "ZDOTDIR",
    "TMPDIR",
    "PATH",
    "CDPATH",
    "FPATH",
    "LOCPATH",
    "NLSPATH",
    "GCONV_PATH",
    "CLASSPATH",
    "NODE_PATH",
    "NODE_OPTIONS",
    "RUBYOPT",
    "RUBYLIB",
    "PERLLIB",
    "JAVA_TOOL_OPTIONS",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
];
const PREFIXES: &[&str] = &["LD_", "DYLD_", "BASH", "GLIBC_", "PYTHON", "PERL5", "LUA_", "GIT_"];

pub(super) fn of(tool: &str, input: &Value) -> Result<BTreeMap<String, String>> {
    let Some(env) = input.get("env").filter(|env| tool == "shell" && !env.is_null()) else {
        return Ok(BTreeMap::new());
    };
    let env = BTreeMap::<String, String>::deserialize(env)
        .ok()
        .context("refused: env must be an object of strings")?;
    let bytes: usize = env.iter().map(|(name, value)| name.len() + value.len() + 2).sum();
    ensure!(bytes <= MAX_BYTES, "refused: env is over {MAX_BYTES} bytes; pass less, or use a file");
    for (name, value) in &env {
        let shown = shorten(name, 64);
        ensure!(
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
            "refused: {shown:?} can't name a variable; use letters, digits and _, and start with no digit"
        );
        // Programs read the proxy's variables in lower case too.
        let known = if name.ends_with("_proxy") { name.to_ascii_uppercase() } else { name.clone() };
        ensure!(
            !NAMES.contains(&known.as_str()) && !PREFIXES.iter().any(|it| name.starts_with(it)),
            "refused: the variable {shown} changes how programs start; choose another name"
        );
        ensure!(
            !value.contains('\0'),
            "refused: the variable {shown} holds a NUL character, which no variable can"
        );
    }
    Ok(env)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_value_passes_but_only_harmless_names() {
        let env = |env| of("shell", &json!({"command": "true", "env": env}));
        assert_eq!(env(json!({"TEMP": "$(id)\n'", "path": ""})).unwrap()["TEMP"], "$(id)\n'");
        for name in ["PATH", "LD_PRELOAD", "ENV", "BASH_ENV", "https_proxy", "", "1A", "A=B", "A B"] {
            assert!(env(json!({name: "x"})).is_err(), "{name}");
        }
        for bad in [json!({"A": 1}), json!(["A"]), json!({"A": "\0"}), json!({"A": "x".repeat(MAX_BYTES)})] {
            assert!(env(bad).is_err());
        }
    }

    #[test]
    fn a_steps_env_takes_120_kib() {
        // With its name, the `=` and the NUL that ends it.
        let env = |bytes: usize| of("shell", &json!({"env": {"A": "z".repeat(bytes - 3)}}));
        assert!(env(120 << 10).is_ok());
        assert!(env((120 << 10) + 1).unwrap_err().to_string().contains("over 122880 bytes; pass less"));
    }
}
