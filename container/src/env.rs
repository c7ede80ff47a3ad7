//! Which variables a group's `env` may set.

use std::collections::BTreeMap;

use crate::Error;

const MAX_BYTES: usize = 64 << 10;
/// The runner and its tools find their folders, their programs and the proxy by these.
const OURS: [&str; 10] = [
    "ROCKPOOL_*",
    "PATH",
    "HOME",
    "TMPDIR",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
];
/// The loader, the C library or the shell acts on these first. Bubblewrap itself starts with them, unconfined.
const LOADS_CODE: [&str; 12] = [
    "LD_*",
    "DYLD_*",
    "GCONV_PATH",
    "GLIBC_TUNABLES",
    "LOCPATH",
    "NLSPATH",
    "MALLOC_TRACE",
    "ENV",
    "BASH_*",
    "BASHOPTS",
    "SHELLOPTS",
    "IFS",
];

/// An error names the variable and never its value.
pub fn check_env(env: &BTreeMap<String, String>) -> Result<(), Error> {
    let mut bytes = 0;
    for (name, value) in env {
        bytes += name.len() + value.len();
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let among = |patterns: &[&str], name: &str| {
            patterns
                .iter()
                .any(|it| it.strip_suffix('*').map_or(name == *it, |start| name.starts_with(start)))
        };
        let why = if !plain || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
            "a name takes letters, digits and `_`, and does not start with a digit"
        } else if among(&OURS, &name.to_ascii_uppercase()) {
            "Rockpool sets it for the runner; remove it"
        } else if among(&LOADS_CODE, name) {
            "it changes what the runner or its shell loads; set it in the command that needs it"
        } else if value.contains('\0') {
            "its value holds a NUL character; remove that"
        } else if bytes > MAX_BYTES {
            "the variables exceed 64 KiB together; put long values in a file in the group's folder"
        } else {
            continue;
        };
        return Err(Error::Env(name.clone(), why));
    }
    Ok(())
}
