//! Some platforms' clients keep a leading slash for their own commands. There, ours may begin with `!`.

use rockpool_supervisor::is_command_name;

/// `!stop` becomes `/stop`.
pub fn with_slash(text: &str) -> String {
    respell(text, '!', '/')
}

/// Swaps the sign before one of the host's commands, if the text begins with one.
pub fn respell(text: &str, from: char, to: char) -> String {
    let is_command = |rest: &&str| {
        let word = rest.split(char::is_whitespace).next().unwrap_or_default();
        is_command_name(&word.trim_end_matches(['.', ',', ':']).to_lowercase())
    };
    text.trim_start().strip_prefix(from).filter(is_command).map_or(text.into(), |rest| format!("{to}{rest}"))
}
