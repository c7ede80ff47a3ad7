//! What in config.toml is a secret. A `path` is a dotted key.

const WORDS: [&str; 4] = ["key", "token", "secret", "pass"];

/// Whether a sandbox may see the value, which then can't be a secret.
pub fn reaches_sandbox(path: &str) -> bool {
    path.starts_with("groups.") || path.starts_with("mcp.")
}

/// Whether the value is certainly one, and so is removed from all that is bound for a chat or the log.
pub fn holds_secret(path: &str) -> bool {
    ["key", "token", "secret", "password"].iter().any(|word| path.ends_with(word))
}

/// Whether a string under this key stays out of a copy of the file. The key may be misspelt.
/// A callback's address is often all that it takes to post there.
pub fn may_hold_secret(path: &str) -> bool {
    let key = path.rsplit('.').next().unwrap_or_default().to_lowercase();
    key == "callback_url" || WORDS.iter().any(|word| key.contains(word))
}

/// Whether the text has an address with a login, or with a key in its query.
pub fn has_secret_address(text: &str) -> bool {
    text.split_whitespace().filter_map(|word| word.split_once("://")).any(|(_, rest)| {
        let query = rest.split_once('?').unwrap_or_default().1.to_lowercase();
        rest.split('/').next().is_some_and(|it| it.contains('@')) || WORDS.iter().any(|it| query.contains(it))
    })
}
