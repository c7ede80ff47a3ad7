//! The configured secrets, as they are and as common encodings write them.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use secrecy::{ExposeSecret, SecretString};

use super::Ahead;

/// Anything shorter turns up in ordinary text, where marking it would give it away.
const MIN_BYTES: usize = 8;

/// Sorted, so that those with the same first byte are together.
#[derive(Default)]
pub(super) struct Values(Vec<Vec<u8>>);

impl Values {
    pub fn new(secrets: &[SecretString]) -> Self {
        let values = secrets.iter().map(|it| it.expose_secret().trim().as_bytes());
        let mut forms: Vec<_> = values.filter(|it| it.len() >= MIN_BYTES).flat_map(forms).collect();
        forms.sort_unstable();
        forms.dedup();
        Self(forms)
    }

    /// The length of the longest value that starts here.
    pub fn longest(&self, ahead: &mut Ahead) -> Option<usize> {
        let firsts = [ahead.byte(0), escaped(ahead, 0)];
        let forms = firsts.into_iter().flatten().flat_map(|first| {
            let from = self.0.partition_point(|form| form[0] < first);
            self.0[from..].iter().take_while(move |form| form[0] == first)
        });
        forms.filter_map(|form| ahead.word(0, form).max(loosely(ahead, form))).max()
    }
}

fn forms(value: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = vec![value.to_vec(), hex::encode(value).into(), hex::encode_upper(value).into()];
    // Inside longer base64, a value starts at one of three offsets, and shares its outermost characters.
    for offset in 0..3_usize {
        let shifted = [&[0; 2][..offset], value].concat();
        let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
        for alphabet in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            forms.push(alphabet.encode(&shifted).as_bytes()[own.clone()].to_vec());
        }
    }
    forms
}

/// Matches `form` with any of its bytes percent-encoded, and across the line breaks that encoders add.
fn loosely(ahead: &mut Ahead, form: &[u8]) -> Option<usize> {
    form.iter().try_fold(0, |mut at, &wanted| {
        if at > 0 && !matches!(wanted, b'\r' | b'\n') {
            at = ahead.run(at, |byte| matches!(byte, b'\r' | b'\n'), 0, 2)?;
        }
        if escaped(ahead, at) == Some(wanted) {
            return Some(at + 3);
        }
        let byte = ahead.byte(at)?;
        (byte == wanted || (byte, wanted) == (b'+', b' ')).then_some(at + 1)
    })
}

fn escaped(ahead: &mut Ahead, at: usize) -> Option<u8> {
    ahead.word(at, b"%")?;
    let mut digit = |at| char::from(ahead.byte(at)?).to_digit(16);
    u8::try_from(digit(at + 1)? * 16 + digit(at + 2)?).ok()
}
