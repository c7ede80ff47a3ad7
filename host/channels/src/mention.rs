//! Someone's name, written into another person's message.

/// One word: the name is its bearer's choice, and more words could make an owner's message a command.
pub fn mention(name: &str) -> String {
    format!("@{}", name.replace(char::is_whitespace, "_"))
}
