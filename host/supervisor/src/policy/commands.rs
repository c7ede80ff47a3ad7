//! `forbidden_commands` and `allowed_commands`. Doubt counts against a command under both.

use super::config::Entry;
use super::glob::{UNKNOWN, is_known, overlap, shown};
use super::{Listed, prohibited};

/// They do nothing by themselves, and hardly a script works without them.
const ALWAYS_ALLOWED: [&str; 7] = ["cd", "true", "false", ":", "test", "[", "exit"];
const SYSTEM_FOLDERS: [&str; 5] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin"];

pub(super) fn check(
    words: &[String],
    forbidden: &[Listed],
    allowed: Option<(&[Entry], &str)>,
) -> Result<(), String> {
    let Some((name, arguments)) = words.split_first() else { return Ok(()) };
    if let Some(rule) = forbidden.iter().find(|(entry, _)| may_be(entry, name, arguments)) {
        return Err(prohibited(&words.join(" "), "forbidden_commands", *rule));
    }
    match allowed {
        Some((list, table))
            if !ALWAYS_ALLOWED.contains(&name.as_str()) && !list.iter().any(|it| is(it, name, arguments)) =>
        {
            Err(format!(
                "refused: {} is not among allowed_commands in {table}. An owner can add it there, in config.toml.",
                shown(&words.join(" "))
            ))
        }
        _ => Ok(()),
    }
}

/// The entry's further words may come anywhere, in order, so that `git push` covers `git -C site push`.
fn may_be(entry: &Entry, name: &str, arguments: &[String]) -> bool {
    let pattern = entry.pattern();
    let mut wanted = pattern.split_whitespace().peekable();
    if !wanted.next().is_some_and(|it| overlap(file_name(it), file_name(name))) {
        return false;
    }
    // Once another subcommand is certain, as in `git commit -m "$text"`, an unknown word is only its argument.
    let (mut settled, mut after_option) = (false, false);
    for word in arguments {
        if !settled && word.contains(UNKNOWN) {
            return true;
        }
        let matched = wanted.next_if(|it| (is_known(word) || !settled) && overlap(it, word)).is_some();
        settled |= !matched && !after_option && !word.starts_with('-');
        after_option = word.starts_with('-');
    }
    wanted.peek().is_none()
}

/// The command must begin with the entry. `./ls` is the agent's own file, and no `ls`.
fn is(entry: &Entry, name: &str, arguments: &[String]) -> bool {
    let pattern = entry.pattern();
    let mut wanted = pattern.split_whitespace();
    let system = name.rsplit_once('/').filter(|(folder, _)| SYSTEM_FOLDERS.contains(folder));
    let mut arguments = arguments.iter();
    wanted.next().is_some_and(|it| overlap(it, name) || system.is_some_and(|(_, name)| overlap(it, name)))
        && wanted.all(|it| arguments.next().is_some_and(|word| is_known(word) && overlap(it, word)))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
