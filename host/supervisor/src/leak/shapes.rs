//! Keys that can be told by their shape. Entropy is no test: hashes and receipts have it too.

use super::Ahead;

/// No key is longer. This bounds what a draft holds back.
pub(super) const MAX_BYTES: usize = 16 * 1024;

type Class = fn(u8) -> bool;
const PLAIN: Class = |byte| byte.is_ascii_alphanumeric();
const CAPITALS: Class = |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit();
const URL_SAFE: Class = |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
const BASE64: Class = |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');

/// Prefixes, what follows them, and at least how much of it.
type Prefixed = (&'static [&'static str], Class, usize);

const ANYWHERE: &[Prefixed] = &[
    (&["sk-ant-api", "sk-ant-oat"], URL_SAFE, 20), // Anthropic
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], PLAIN, 30), // GitHub
    (&["github_pat_", "glpat-", "GOCSPX-"], URL_SAFE, 20), // GitHub, GitLab, Google
    (&["AIza", "ya29.", "pypi-AgE"], URL_SAFE, 35), // Google, PyPI
    (&["xoxb-", "xoxp-", "xoxa-", "xapp-1-"], URL_SAFE, 20), // Slack
    (&["hooks.slack.com/services/"], BASE64, 30),  // Slack
    (&["AGE-SECRET-KEY-1"], CAPITALS, 50),         // age
];
/// These also end ordinary words, as in "task-".
const AT_WORD_START: &[Prefixed] = &[
    (&["sk-ant-", "sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-v1-"], URL_SAFE, 20), // Anthropic, OpenAI, OpenRouter
    (&["sk-", "gsk_", "xai-", "hf_", "npm_"], PLAIN, 30), // OpenAI, Groq, xAI, Hugging Face, npm
    (&["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], PLAIN, 16), // Stripe
    (&["AKIA", "ASIA"], CAPITALS, 16),                    // AWS
];

/// The length of the longest key that starts here.
pub(super) fn longest(ahead: &mut Ahead, in_word: bool) -> Option<usize> {
    let first = ahead.byte(0)?;
    let mut longest = telegram(ahead).or_else(|| jwt(ahead)).or_else(|| private_key(ahead));
    for &(prefixes, class, min) in ANYWHERE.iter().chain(if in_word { &[] } else { AT_WORD_START }) {
        for prefix in prefixes.iter().map(|it| it.as_bytes()).filter(|it| it[0] == first) {
            longest = longest.max(ahead.word(0, prefix).and_then(|at| ahead.run(at, class, min, MAX_BYTES)));
        }
    }
    longest
}

fn telegram(ahead: &mut Ahead) -> Option<usize> {
    let at = ahead.run(0, |byte| byte.is_ascii_digit(), 6, 12)?;
    let at = ahead.word(at, b":AA")?;
    ahead.run(at, URL_SAFE, 30, MAX_BYTES)
}

/// Its first two parts are JSON objects in base64.
fn jwt(ahead: &mut Ahead) -> Option<usize> {
    let at = ahead.word(0, b"eyJ")?;
    let at = ahead.run(at, URL_SAFE, 8, 512)?;
    let at = ahead.word(at, b".eyJ")?;
    let at = ahead.run(at, URL_SAFE, 0, MAX_BYTES)?;
    ahead.word(at, b".").map_or(Some(at), |at| ahead.run(at, URL_SAFE, 0, MAX_BYTES))
}

/// A PEM block. Its first line alone is only talk about keys; one with no last line is hidden as far as a key could go.
fn private_key(ahead: &mut Ahead) -> Option<usize> {
    let at = ahead.word(0, b"-----BEGIN ")?;
    let at = ahead.seek(at, 16, |ahead, at| ahead.word(at, b"PRIVATE KEY"))?;
    let at = ahead.seek(at, 200, |ahead, at| ahead.run(at, BASE64, 40, 40))?;
    let Some(at) = ahead.seek(at, MAX_BYTES, |ahead, at| ahead.word(at, b"-----END ")) else {
        return Some((at + MAX_BYTES).min(ahead.text.len()));
    };
    ahead.seek(at, 32, |ahead, at| ahead.word(at, b"-----")).or(Some(at))
}
