//! What an Authentication-Results header (RFC 8601) proves.

use super::screen::Skipped;

/// Whether `server` vouches that the mail is from `domain`. All three texts are in lower case.
pub fn check(header: &str, server: &str, domain: &str) -> Result<(), Skipped> {
    let clauses = clauses(header).ok_or(Skipped::Unproven)?;
    let mut clauses = clauses.iter().map(|clause| clause.split_whitespace());
    if clauses.next().and_then(|mut words| words.next()) != Some(server) {
        return Err(Skipped::Unchecked);
    }
    let aligned = clauses.any(|mut words| {
        let names: &[_] = match words.next() {
            Some("dmarc=pass") => &["header.from"],
            Some("dkim=pass") => &["header.d", "header.i"],
            Some("spf=pass") => &["smtp.mailfrom"],
            _ => return false,
        };
        let mut named =
            words.filter_map(|word| word.split_once('=')).filter(|(name, _)| names.contains(name));
        named.next().is_some_and(|(_, value)| value.rsplit('@').next() == Some(domain))
    });
    // Wherever it stands, so that nothing a sender got copied into the header can hide it.
    if aligned && !header.contains("dmarc=fail") { Ok(()) } else { Err(Skipped::Unproven) }
}

/// What lies between the semicolons. Comments are left out, and a quoted string cannot end a word or
/// a clause, since both carry the sender's own text. `None` if either is unbalanced.
fn clauses(header: &str) -> Option<Vec<String>> {
    let (mut clauses, mut depth, mut quoted) = (vec![String::new()], 0_usize, false);
    let mut chars = header.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '"' => quoted = !quoted,
            '(' if !quoted => depth += 1,
            ')' if !quoted => {
                depth = depth.checked_sub(1)?;
                clauses.last_mut()?.push(' ');
            }
            _ if depth > 0 => {}
            ';' if !quoted => clauses.push(String::new()),
            _ => clauses.last_mut()?.push(if quoted && c.is_whitespace() { '_' } else { c }),
        }
    }
    (depth == 0 && !quoted).then_some(clauses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pass_for_the_senders_own_domain_counts() {
        let proves = |results: &str| check(&format!("mx.test 1;\r\n {results}"), "mx.test", "a.test").is_ok();
        for results in [
            "dmarc=pass (p=none; dis=none) header.from=a.test",
            "spf=none; dkim=pass header.i=@a.test header.s=one header.b=\"a;b\"",
            "dkim=pass (2048-bit key (good)) header.d=\"a.test\"; dmarc=none",
            "spf=pass smtp.mailfrom=ann@a.test",
        ] {
            assert!(proves(results), "{results}");
        }
        for results in [
            "none",
            "dmarc=pass",
            "dkim=pass header.d=b.test",
            "dkim=pass header.d=a.test.b.test",
            "dkim=pass header.i=a.test@b.test",
            "dkim=pass header.d=b.test; dkim=fail header.d=a.test",
            "spf=pass smtp.helo=a.test",
            "spf=pass smtp.mailfrom=ann@a.test; dmarc=fail header.from=a.test",
            "spf=fail (; dmarc=pass header.from=a.test )",
            "spf=fail (of \"); dmarc=pass header.from=a.test (\"@b.test)",
            "spf=pass smtp.mailfrom=\"x@a.test ; dmarc=pass header.from=a.test \"@b.test",
            "spf=fail ); dmarc=pass header.from=a.test",
        ] {
            assert!(!proves(results), "{results}");
        }
    }
}
