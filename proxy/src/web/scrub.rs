//! Takes a secret out of an answer, for services that echo what they were sent.

use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Overwrites `secret` with stars: as it is, and as JSON and URLs spell it.
pub(super) fn scrub(bytes: &mut [u8], secret: &str) {
    let json = secret.replace('\\', "\\\\").replace('"', "\\\"");
    let url = utf8_percent_encode(secret, IN_URL).to_string();
    for spelling in [secret, &json, &json.replace('/', "\\/"), &url, &url.replace("%2F", "/")] {
        let (finder, mut rest) = (memmem::Finder::new(spelling), &mut *bytes);
        while let Some(at) = finder.find(rest) {
            let (seen, unseen) = rest.split_at_mut(at + spelling.len());
            seen[at..].fill(b'*');
            rest = unseen;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_spelling_is_overwritten() {
        let mut text = br"1 k/y+z 2 k\/y+z 3 k%2Fy%2Bz 4 k/y+zk/y+z".to_vec();
        super::scrub(&mut text, "k/y+z");
        assert_eq!(String::from_utf8(text).unwrap().replace('*', ""), "1  2  3  4 ");
    }
}
