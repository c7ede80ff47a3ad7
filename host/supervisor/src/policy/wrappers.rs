//! Programs whose arguments are another command.

use super::glob::{UNKNOWN, is_known};
use super::shell::Unreadable;

pub(super) enum Inner {
    Command(Vec<String>),
    Source(String),
    /// A script on standard input.
    Stdin,
}

/// The name, the short and long options that take a value, and how many operands precede the command.
const PREFIXES: &[(&str, &str, &str, usize)] = &[
    ("builtin", "", "", 0),
    ("busybox", "", "", 0),
    ("chroot", "", "userspec groups", 1),
    ("command", "", "", 0),
    ("coproc", "", "", 0),
    ("doas", "uC", "", 0),
    ("env", "uCa", "unset chdir argv0", 0),
    ("exec", "a", "", 0),
    ("flock", "wE", "timeout wait conflict-exit-code", 1),
    ("ionice", "cn", "class classdata", 0),
    ("nice", "n", "adjustment", 0),
    ("nohup", "", "", 0),
    ("setsid", "", "", 0),
    ("stdbuf", "ioe", "input output error", 0),
    ("sudo", "CDghpRrTtUu", "user group host prompt chdir chroot role type close-from", 0),
    ("taskset", "", "", 1),
    ("time", "fo", "format output", 0),
    ("timeout", "ks", "kill-after signal", 1),
    ("watch", "nq", "interval equexit", 0),
    ("xargs", "adEILnPs", "arg-file delimiter max-args max-procs max-chars process-slot-var", 0),
];

/// What `name` would run in its turn.
pub(super) fn inner(name: &str, arguments: &[String]) -> Result<Vec<Inner>, Unreadable> {
    let first = arguments.iter().find(|it| *it != "--");
    Ok(match name {
        "sh" | "bash" | "dash" | "ash" | "ksh" | "zsh" => shell(arguments)?,
        "." | "source" => script_file(first)?,
        "eval" => vec![source(&arguments.join(" "))?],
        "trap" => first
            .filter(|it| !it.starts_with('-'))
            .map(|it| source(it))
            .into_iter()
            .collect::<Result<_, _>>()?,
        "alias" => {
            let values = arguments.iter().filter_map(|it| it.split_once('='));
            values.map(|(_, value)| Inner::Source(format!("{value} {UNKNOWN}"))).collect()
        }
        "find" => {
            let actions =
                arguments.split(|it| matches!(it.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir"));
            let command = |words: &[String]| {
                let words = words.iter().take_while(|it| *it != ";");
                Inner::Command(words.map(|it| it.replace("{}", &UNKNOWN.to_string())).collect())
            };
            actions.skip(1).map(command).collect()
        }
        "command" if matches!(first.map(String::as_str), Some("-v" | "-V")) => Vec::new(),
        _ => match PREFIXES.iter().find(|it| it.0 == name) {
            Some(prefix) => vec![after_prefix(prefix, arguments)?],
            None => Vec::new(),
        },
    })
}

fn source(text: &str) -> Result<Inner, Unreadable> {
    if text.contains(UNKNOWN) {
        return Err("a script is put together from text that is not known until it runs");
    }
    Ok(Inner::Source(text.into()))
}

fn shell(arguments: &[String]) -> Result<Vec<Inner>, Unreadable> {
    let (mut rest, mut letters) = (arguments.iter(), String::new());
    while let Some(word) = rest.next() {
        match word.strip_prefix(['-', '+']) {
            _ if !is_known(word) && !letters.contains('c') => return script_file(Some(word)),
            Some("-version" | "-help") => return Ok(Vec::new()),
            Some("-rcfile" | "-init-file") => drop(rest.next()),
            Some(long) if long.starts_with('-') => {}
            Some(short) => {
                letters.push_str(short);
                rest.by_ref().take(short.matches(['o', 'O']).count()).for_each(drop);
            }
            None if letters.contains('c') => return Ok(vec![source(word)?]),
            None if letters.contains('s') => break,
            None => return script_file(Some(word)),
        }
    }
    Ok(vec![Inner::Stdin])
}

/// A file's content is not read, like that of any other program.
fn script_file(path: Option<&String>) -> Result<Vec<Inner>, Unreadable> {
    match path {
        Some(path) if !is_known(path) => Err("a script's name is not known until it runs"),
        Some(path) if path.starts_with("/dev/") || path.starts_with("/proc/") => Ok(vec![Inner::Stdin]),
        _ => Ok(Vec::new()),
    }
}

fn after_prefix(
    &(name, short, long, mut operands): &(&str, &str, &str, usize),
    arguments: &[String],
) -> Result<Inner, Unreadable> {
    let (mut rest, mut placeholder) = (arguments.iter(), "{}");
    let mut command = Vec::new();
    while let Some(word) = rest.next() {
        if let Some(option) = word.strip_prefix("--") {
            if name == "env" && option.starts_with('s') {
                return Err("env would split a string into a command");
            }
            if let Some(given) = option.strip_prefix("replace=") {
                placeholder = given;
            } else if !option.is_empty() && long.split(' ').any(|it| it.starts_with(option)) {
                rest.next();
            }
        } else if let Some(letters) = word.strip_prefix('-') {
            let (flags, valued) =
                letters.split_at(letters.find(|it| short.contains(it)).unwrap_or(letters.len()));
            match name {
                "env" if flags.contains('S') => return Err("env would split a string into a command"),
                "flock" if flags == "c" => return source(rest.next().map_or("", |it| it)),
                _ => {}
            }
            let value = if valued.len() == 1 { rest.next().map(String::as_str) } else { valued.get(1..) };
            if valued.starts_with('I') {
                placeholder = value.unwrap_or(placeholder);
            }
        } else if operands > 0 {
            operands -= 1;
        } else if !word.contains('=') {
            command = std::iter::once(word).chain(rest).cloned().collect();
            break;
        }
    }
    match name {
        "watch" => source(&command.join(" ")),
        "xargs" if !command.is_empty() => {
            let filled = command.iter().map(|it| it.replace(placeholder, &UNKNOWN.to_string()));
            Ok(Inner::Command(filled.chain([UNKNOWN.to_string()]).collect()))
        }
        _ => Ok(Inner::Command(command)),
    }
}
