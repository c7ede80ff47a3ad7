//! What copying from a web page, a chat or a word processor leaves in a TOML file.

/// A parser's error, with the cause if the line holds one that is hard to see. The line is never quoted.
pub fn explain(text: &str, error: &toml::de::Error) -> String {
    let start = error.span().map_or(0, |span| span.start);
    let number = text.bytes().take(start).filter(|byte| *byte == b'\n').count();
    let line = text.lines().nth(number).unwrap_or_default();
    let hint = if line.trim_start().starts_with("```") {
        "; remove the lines of ``` that were copied with the text"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "; the line has a no-break or wide space, so type its spaces again"
    } else if line.contains(['“', '”', '‘', '’']) {
        "; the line has curly quotes, and TOML needs straight ones"
    } else if error.message().starts_with("duplicate key") {
        "; the file has this table or key already, so move what is new there"
    } else {
        ""
    };
    format!("line {}: {}{hint}", number + 1, error.message().trim())
}
