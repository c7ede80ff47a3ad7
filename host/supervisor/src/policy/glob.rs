//! Text with holes in it. Private-use characters mark the holes, so that a quoted `*` stays a plain star.

/// Any run of characters.
pub(super) const ANY: char = '\u{e000}';
/// Any one character.
pub(super) const ONE: char = '\u{e001}';
/// Whatever a variable or a substitution turns out to be.
pub(super) const UNKNOWN: char = '\u{e002}';

pub(super) fn is_known(word: &str) -> bool {
    !word.contains([ANY, ONE, UNKNOWN])
}

/// Whether some text fits both. Letter case is ignored, as macOS's disks ignore it.
pub(super) fn overlap(a: &str, b: &str) -> bool {
    if is_known(a) && is_known(b) {
        return a.eq_ignore_ascii_case(b);
    }
    let [a, b] = [a, b].map(|it| it.chars().map(|it| it.to_ascii_lowercase()).collect::<Vec<_>>());
    let is_run = |it: Option<&char>| matches!(it, Some(&(ANY | UNKNOWN)));
    // `row[j]`: whether `a[i..]` and `b[j..]` overlap.
    let mut row = vec![false; b.len() + 2];
    for i in (0..=a.len()).rev() {
        let mut diagonal = false;
        for j in (0..=b.len()).rev() {
            let below = row[j];
            row[j] = match (a.get(i), b.get(j)) {
                (None, None) => true,
                (x, y) if is_run(x) || is_run(y) => below || row[j + 1],
                (Some(&x), Some(&y)) => diagonal && (x == y || x == ONE || y == ONE),
                _ => false,
            };
            diagonal = below;
        }
    }
    row[0]
}

/// For a message.
pub(super) fn shown(word: &str) -> String {
    let plain = word.replace(ANY, "*").replace(ONE, "?").replace(UNKNOWN, "…");
    format!("`{}`", rockpool_ipc::text::shorten(&plain, 120))
}
