//! Reads a shell script into the commands that it would run and the words that could be paths.

use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use super::glob::{ANY, ONE, UNKNOWN, is_known};
use super::wrappers::{self, Inner};

const MAX_BYTES: usize = 64 * 1024;
/// The parser's memory grows with the square of a broken pipeline's length, in one step that no deadline stops.
const MAX_PIPES: usize = 1024;
const MAX_DEPTH: usize = 200;
/// Of `MAX_DEPTH`, what a wrapper uses up.
const WRAPPER_DEPTH: usize = 16;
/// The parser's error recovery can be slow, and the daemon has one thread.
const MAX_TIME: Duration = Duration::from_secs(1);
const TOO_DEEP: &str = "it is nested over 200 levels deep, where a wrapper such as env counts as 16";
const NOT_UNDERSTOOD: &str = "its shell syntax is not understood";

/// Words have lost their quotes, and have holes (see `glob`) where only running would tell.
#[derive(Default)]
pub(super) struct Script {
    /// Each has a name, and it is known.
    pub commands: Vec<Vec<String>>,
    /// Redirect targets, assigned values, loop items and operands of tests.
    pub other_words: Vec<String>,
}

/// Why a script can't be checked. It follows the word "as".
pub(super) type Unreadable = &'static str;

pub(super) fn read(source: &str) -> Result<Script, Unreadable> {
    if source.len() > MAX_BYTES {
        return Err("it is over 64 KiB");
    }
    let mut reader = Reader { script: Script::default(), deadline: Instant::now() + MAX_TIME };
    reader.source(source, 0).map(|()| reader.script)
}

struct Reader {
    script: Script,
    deadline: Instant,
}

impl Reader {
    fn source(&mut self, source: &str, depth: usize) -> Result<(), Unreadable> {
        self.parse(source, depth)?;
        // The shell joins a word across a continued line, and the grammar does not. Both readings must pass.
        let splits_a_word = source.split("\\\n").skip(1).any(|it| !it.starts_with(char::is_whitespace));
        if splits_a_word { self.parse(&source.replace("\\\n", ""), depth) } else { Ok(()) }
    }

    fn parse(&mut self, source: &str, depth: usize) -> Result<(), Unreadable> {
        if source.matches('|').count() > MAX_PIPES {
            return Err("it has over 1,024 `|` signs");
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).map_err(|_| "the parser did not load")?;
        let deadline = self.deadline;
        let mut is_late = |_: &ParseState| Instant::now() > deadline;
        let options = ParseOptions::new().progress_callback(&mut is_late);
        let mut input = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut input, None, Some(options));
        let tree = tree.filter(|_| Instant::now() <= deadline).ok_or("it takes too long to parse")?;
        if tree.root_node().has_error() {
            return Err(NOT_UNDERSTOOD);
        }
        self.visit(tree.root_node(), source, &[], depth)
    }

    /// `redirects` follow `node`. The grammar hangs them on a whole list, though they are its last command's.
    fn visit<'t>(
        &mut self,
        node: Node<'t>,
        source: &str,
        redirects: &[Node<'t>],
        depth: usize,
    ) -> Result<(), Unreadable> {
        if depth > MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        if misreads_a_blank(node, source) {
            return Err(NOT_UNDERSTOOD);
        }
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        let (raw, mut redirects, mut heir) = (text(node, source), redirects.to_vec(), None);
        match node.kind() {
            "command" => {
                redirects.extend(field(node, "redirect"));
                let words = [field(node, "name"), field(node, "argument")].concat();
                self.command(words, &redirects, source, depth)?;
            }
            "redirected_statement" => {
                redirects.extend(children.iter().filter(|it| it.kind().ends_with("_redirect")));
                heir = node.child_by_field_name("body");
                if heir.is_none() {
                    self.command(Vec::new(), &redirects, source, depth)?;
                }
            }
            "list" | "pipeline" | "negated_command" => heir = children.last().copied(),
            "file_redirect" | "variable_assignment" | "for_statement" | "array" | "unary_expression" => {
                self.script.other_words.extend(children.iter().map(|it| word(*it, source)));
            }
            "heredoc_redirect" => {
                let body = children.iter().find(|it| it.kind() == "heredoc_body");
                if let Some(body) = body.filter(|_| expands(node, source)) {
                    // The grammar misses some substitutions here, but finds them in a string.
                    let body = text(*body, source);
                    if body.contains('`') || body.contains("$(") {
                        let string = body.replace("\\\"", "").replace('"', "'");
                        self.source(&format!(": \"{string}\""), depth + WRAPPER_DEPTH)?;
                    }
                }
            }
            "command_substitution" if raw.starts_with('`') && raw.contains("\\`") => {
                return Err(NOT_UNDERSTOOD);
            }
            "word" | "regex" | "extglob_pattern" | "string_content" if hides_a_command(raw) => {
                return Err(NOT_UNDERSTOOD);
            }
            _ => {}
        }
        children.iter().try_for_each(|&child| {
            self.visit(child, source, if heir == Some(child) { &redirects } else { &[] }, depth + 1)
        })
    }

    fn command<'t>(
        &mut self,
        mut nodes: Vec<Node<'t>>,
        redirects: &[Node<'t>],
        source: &str,
        depth: usize,
    ) -> Result<(), Unreadable> {
        let mut stdin = None;
        for redirect in redirects.iter().flat_map(|it| [vec![*it], field(*it, "redirect")].concat()) {
            // In `git 2>/dev/null push`, the grammar takes `push` for a second target.
            nodes.extend(field(redirect, "destination").into_iter().skip(1));
            nodes.extend(field(redirect, "argument"));
            for part in redirect.named_children(&mut redirect.walk()) {
                match (redirect.kind(), part.kind()) {
                    (_, "heredoc_body") if expands(redirect, source) => {
                        stdin = Some(unescape(text(part, source), true));
                    }
                    (_, "heredoc_body") => stdin = Some(text(part, source).to_owned()),
                    ("herestring_redirect", _) => stdin = Some(word(part, source)),
                    _ => {}
                }
            }
        }
        let (mut words, mut end) = (Vec::<String>::new(), None);
        for node in nodes {
            // The grammar splits some words, such as `"r"\m`.
            match words.last_mut().filter(|_| end == Some(node.start_byte())) {
                Some(last) => last.push_str(&word(node, source)),
                None => words.push(word(node, source)),
            }
            end = Some(node.end_byte());
        }
        self.run(words, stdin.as_deref(), depth)
    }

    fn run(&mut self, words: Vec<String>, stdin: Option<&str>, depth: usize) -> Result<(), Unreadable> {
        let Some((name, arguments)) = words.split_first() else { return Ok(()) };
        if !is_known(name) {
            return Err("a command's name is not known until it runs");
        }
        if depth > MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        let inner = wrappers::inner(name.rsplit('/').next().unwrap_or(name), arguments)?;
        self.script.commands.push(words);
        let depth = depth + WRAPPER_DEPTH;
        inner.into_iter().try_for_each(|inner| match inner {
            Inner::Command(words) => self.run(words, stdin, depth),
            Inner::Source(source) => self.source(&source, depth),
            Inner::Stdin => self.source(stdin.ok_or("a shell would run whatever is piped to it")?, depth),
        })
    }
}

fn text<'s>(node: Node, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

fn field<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// A here-document is expanded unless its delimiter is quoted.
fn expands(heredoc: Node, source: &str) -> bool {
    heredoc
        .named_children(&mut heredoc.walk())
        .any(|it| it.kind() == "heredoc_start" && !text(it, source).contains(['\'', '"', '\\']))
}

/// The grammar runs a command on over a line's end that is next to a backslash. It also starts a comment after
/// an escaped space or a carriage return, which to the shell are part of a word. Either would hide a command.
fn misreads_a_blank(node: Node, source: &str) -> bool {
    let between = |from, to| source.get(from..to).unwrap_or_default();
    let ends_line = |text: &str| text.replace("\\\n", "").contains('\n');
    match node.kind() {
        "word" => ends_line(text(node, source)),
        "comment" => {
            let before = between(0, node.start_byte());
            let bare =
                before.strip_suffix([' ', '\t', ';', '&', '|', '(']).is_some_and(|it| !it.ends_with('\\'));
            !(bare || before.is_empty() || before.ends_with('\n'))
        }
        "command" | "declaration_command" | "unset_command" | "redirected_statement" | "file_redirect" => {
            let parts: Vec<_> = node.children(&mut node.walk()).collect();
            parts.windows(2).any(|pair| ends_line(between(pair[0].end_byte(), pair[1].start_byte())))
        }
        _ => false,
    }
}

/// Whether what the grammar took for plain text holds a substitution.
fn hides_a_command(raw: &str) -> bool {
    let bare = raw.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
    bare.contains('`') || bare.contains("$(")
}

fn word(node: Node, source: &str) -> String {
    let word = unquote(node, source);
    // A set or a choice may span several nodes, so it is found last.
    let widen = |word: String, open, close, hole| match word.split_once(open) {
        Some((before, rest)) => match rest.rsplit_once(close) {
            Some((inside, after)) if open == '[' || inside.contains(',') || inside.contains("..") => {
                format!("{before}{hole}{after}")
            }
            _ => word,
        },
        None => word,
    };
    let parts = if node.kind() == "command_name" { node.named_child(0).unwrap_or(node) } else { node };
    match parts.kind() {
        "concatenation" | "word" if !text(node, source).contains(['\'', '"']) => {
            widen(widen(word, '[', ']', ANY), '{', '}', ANY)
        }
        _ => word,
    }
}

fn unquote(node: Node, source: &str) -> String {
    let raw = text(node, source);
    match node.kind() {
        "word" | "number" => unescape(raw, false),
        "raw_string" => raw.trim_matches('\'').into(),
        "command_name" | "concatenation" => {
            node.children(&mut node.walk()).map(|it| unquote(it, source)).collect()
        }
        "string" => {
            // Line breaks belong to no child, so the text is taken from between the expansions.
            let (mut word, mut at) = (String::new(), node.start_byte() + 1);
            let between = |from, to| unescape(source.get(from..to).unwrap_or_default(), true);
            for part in node.named_children(&mut node.walk()).filter(|it| it.kind() != "string_content") {
                let blanks = text(part, source).len() - text(part, source).trim_start().len();
                word += &(between(at, part.start_byte() + blanks) + &unquote(part, source));
                at = part.end_byte();
            }
            word + &between(at, node.end_byte() - 1)
        }
        _ => match raw.trim_start() {
            "$HOME" | "${HOME}" => "~".into(),
            "$PWD" | "${PWD}" => ".".into(),
            "$ROCKPOOL_WORKSPACE" | "${ROCKPOOL_WORKSPACE}" => "/workspace".into(),
            _ => UNKNOWN.into(),
        },
    }
}

fn unescape(raw: &str, quoted: bool) -> String {
    let (mut word, mut rest) = (String::new(), raw.chars().peekable());
    while let Some(next) = rest.next() {
        word.push(match next {
            '\\' => rest.next_if(|it| !quoted || "$`\"\\".contains(*it)).unwrap_or('\\'),
            '*' if !quoted => ANY,
            '?' if !quoted => ONE,
            plain => plain,
        });
    }
    word
}
