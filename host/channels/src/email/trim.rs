//! The writer's own words, without the history and signature that their mail program added. In doubt, text stays.

const MAX_SIGNATURE_LINES: usize = 8;
const FORWARD_SUBJECTS: [&str; 7] = ["fwd", "fw", "wg", "tr", "rv", "enc", "转发"];

#[derive(Default)]
pub struct Trimmed {
    pub text: String,
    /// The quotation that ended it.
    pub quote: Option<String>,
    /// History without quotation marks was cut, in which answers cannot be told from the rest.
    pub unsure: bool,
}

pub fn is_forward(subject: &str, text: &str) -> bool {
    let marks = |line: &str| {
        let line = line.trim_matches(['-', ' ', ':']).to_lowercase();
        line == "forwarded message" || line == "begin forwarded message"
    };
    subject
        .split_once(':')
        .is_some_and(|(start, _)| FORWARD_SUBJECTS.contains(&&*start.trim().to_lowercase()))
        || text.lines().any(marks)
}

/// Only a reply has history. Quoted lines in any other mail were put there to be read.
pub fn trim(text: &str, is_reply: bool) -> Trimmed {
    let all: Vec<_> = text.lines().collect();
    let history = (0..all.len()).find(|at| is_reply && starts_history(&all[*at..]));
    let mut own = without_signature(&all[..history.unwrap_or(all.len())]);
    let last_said = own.iter().rposition(|line| !is_quoted(line) && !line.trim().is_empty());
    let (said, quoted) = own.split_at(last_said.map_or(0, |at| at + 1));
    let mut quote = None;
    if is_reply && !quoted.is_empty() {
        own = without_signature(without_attribution(said));
        let bare: Vec<_> = quoted.iter().map(|line| line.trim_start_matches(['>', ' '])).collect();
        quote = Some(bare.join("\n").trim().into());
    }
    match own.join("\n").trim() {
        "" => Trimmed { text: text.trim().into(), ..Trimmed::default() },
        own => Trimmed { text: own.into(), quote, unsure: history.is_some() },
    }
}

/// Also where the answer stands below the quotation.
pub fn first_own_line(text: &str) -> Option<&str> {
    text.lines().find(|line| !line.trim().is_empty() && !is_quoted(line) && !is_attribution(line))
}

fn is_quoted(line: &str) -> bool {
    line.starts_with('>')
}

/// "On 3 May, Ann <ann@example.org> wrote:", in any language.
fn is_attribution(line: &str) -> bool {
    let line = line.trim_end();
    line.ends_with([':', '：']) && (line.contains('@') && line.contains('<') || line.ends_with("wrote:"))
}

fn without_attribution<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    match lines {
        [rest @ .., first, last]
            if first.starts_with("On ")
                && first.contains('<')
                && !last.starts_with("On ")
                && last.trim_end().ends_with("wrote:") =>
        {
            rest
        }
        [rest @ .., last] if is_attribution(last) => rest,
        _ => lines,
    }
}

/// Outlook's way: a rule, or a copy of the header, and then the earlier mail as it was.
fn starts_history(lines: &[&str]) -> bool {
    let field = |line: &str, names: &[&str]| {
        line.split_once(':').is_some_and(|(name, _)| names.contains(&name.trim()))
    };
    let copies_header = |lines: &[&str]| {
        matches!(lines, [from, sent, ..] if field(from, &["From", "Von", "De", "Van", "Da"])
            && field(sent, &["Sent", "Date", "Gesendet", "Envoyé", "Enviado", "Verzonden", "Inviato"]))
    };
    let [first, rest @ ..] = lines else { return false };
    first.trim_matches(['-', ' ']).eq_ignore_ascii_case("original message")
        || copies_header(if first.starts_with("_____") { rest } else { lines })
}

fn without_signature<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    let lines = without_blank_end(lines);
    let is_phones = |line: &str| {
        ["Sent from my iPhone", "Sent from my iPad", "Get Outlook for iOS", "Get Outlook for Android"]
            .contains(&line.trim())
    };
    let is_more = |line: &&str| is_quoted(line) || line.starts_with("PS") || line.starts_with("P.S");
    let mark = lines.iter().rposition(|line| *line == "-- ");
    match mark.map(|at| lines.split_at(at)) {
        Some((rest, tail)) if tail.len() <= MAX_SIGNATURE_LINES + 1 && !tail.iter().any(is_more) => {
            without_blank_end(rest)
        }
        _ => match lines {
            [rest @ .., last] if is_phones(last) => without_blank_end(rest),
            _ => lines,
        },
    }
}

fn without_blank_end<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    &lines[..lines.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |at| at + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_and_signatures_go_and_answers_stay() {
        for (text, own) in [
            ("Yes.\n\nOn 3 May, Rocky wrote:\n> Tea?\n>\n> R.\n", "Yes."),
            ("Yes.\n\nOn 3 May 2026 Rocky <\nr@a.test> wrote:\n\n> Tea?\n\n-- \nAnn", "Yes."),
            ("Ja.\n-- \nAnn\n\nAm 3. Mai schrieb Rocky <r@a.test>:\n> Tee?", "Ja."),
            ("Yes.\n\nSent from my iPhone\n\n> On 3 May, Rocky wrote:\n> Tea?", "Yes."),
            ("Yes.\n\n________\nFrom: Rocky\nSent: Monday\n\nTea?", "Yes."),
            ("> Tea?\nYes.\n> Milk?\nNo.\n> Bye", "> Tea?\nYes.\n> Milk?\nNo."),
            ("My answer to 2:\n> Tea?", "My answer to 2:"),
        ] {
            assert_eq!(trim(text, true).text, own);
        }
        for text in
            ["> Tea?", "a\n--\nb", "From: Oslo\nTo: Rome", "Hi\n-- \nAnn\nPS: milk", "-- \nAnn\n> Tea?\nYes"]
        {
            assert_eq!(trim(text, true).text, text);
        }
        assert_eq!(trim("Translate:\n> Tee?", false).text, "Translate:\n> Tee?");
    }
}
