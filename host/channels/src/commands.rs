//! Some platforms' clients keep a leading slash for their own commands. There, ours may begin with `!`.

use rockpool_supervisor::is_command_name;

pub const SIGN: &str = "!";

/// `!stop` becomes `/stop`, if the text begins with one of the host's commands.
pub fn with_slash(text: &str) -> String {
    let is_command = |rest: &&str| {
        let word = rest.split(char::is_whitespace).next().unwrap_or_default();
        is_command_name(&word.trim_end_matches(['.', ',', ':']).to_lowercase())
    };
    text.trim_start().strip_prefix(SIGN).filter(is_command).map_or(text.into(), |rest| format!("/{rest}"))
}
