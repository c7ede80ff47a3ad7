use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};

use super::*;

const VALUE: &str = "tide/pool+pass word?~密码";
const ORDINARY: &[&str] = &[
    "task-management-system-overview",
    "task-0123456789abcdef0123456789abcdef",
    "123e4567-e89b-12d3-a456-426614174000",
    "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "A key file starts with -----BEGIN PRIVATE KEY----- and is secret.",
    "100% short, sk-learn, ASIA, 12:30",
    "晚饭七点开始。🦀",
];

fn check() -> LeakCheck {
    LeakCheck::new(
        &[VALUE, "short", "", "overlap-one", "one-overlaps", "100%25-literal", "aaaaaaaa"].map(Into::into),
    )
}

/// Put together here, so that no scanner takes this file for a leak.
fn keys() -> Vec<String> {
    let body = "Zq7x".repeat(10);
    let prefixes = ["sk-ant-api03-", "sk-proj-", "sk-", "ghp_", "github_pat_", "AIza", "xoxb-1-", "sk_live_"];
    let mut keys = prefixes.map(|prefix| format!("{prefix}{body}")).to_vec();
    keys.extend([
        format!("AKIA{}", "Q7".repeat(8)),
        format!("1234567890:AA{body}"),
        format!("eyJ{body}.eyJ{body}.{body}"),
        format!("-----BEGIN {0}-----\r\n{body}\r\n{body}==\r\n-----END {0}-----", "RSA PRIVATE KEY"),
        VALUE.into(),
        hex::encode(VALUE),
        hex::encode_upper(VALUE),
        "tide/pool%2bpass+word%3F~%E5%AF%86%E7%A0%81".into(),
        VALUE.bytes().map(|byte| format!("%{byte:02X}")).collect(),
        "overlap-one-overlaps".into(),
        "100%25-literal".into(),
    ]);
    keys
}

#[test]
fn values_and_known_shapes_are_replaced_whole() {
    for key in keys() {
        assert_eq!(check().redact(&format!("钥匙{key}, ok")), "钥匙[redacted], ok", "{key}");
    }
}

#[test]
fn a_file_is_searched_whatever_else_it_holds() {
    let in_file = |text: &str| check().finds_in(&[b"\xff\0", text.as_bytes(), b"\0\xfe"].concat());
    keys().iter().for_each(|key| assert!(in_file(key), "{key}"));
    ORDINARY.iter().for_each(|text| assert!(!in_file(text), "{text}"));
}

#[test]
fn a_value_is_found_anywhere_in_wrapped_base64() {
    for (before, alphabet) in
        ["", "a", "ab"].into_iter().flat_map(|it| [(it, BASE64_STANDARD), (it, BASE64_URL_SAFE)])
    {
        let mut encoded = alphabet.encode(format!("{before}{VALUE}\n"));
        encoded.insert_str(20, "\r\n");
        let safe = check().redact(&encoded).into_owned();
        assert!(safe.contains("[redacted]") && safe.len() < 20, "{safe}");
    }
}

#[test]
fn ordinary_text_passes_untouched() {
    for text in ORDINARY {
        assert!(matches!(check().redact(text), Cow::Borrowed(_)), "{text}");
    }
}

#[test]
fn a_draft_shows_what_the_whole_text_would_however_it_is_cut() {
    let (check, keys, mut random) = (check(), keys(), fastrand::Rng::with_seed(7));
    let parts: Vec<_> = keys.iter().map(String::as_str).chain(ORDINARY.iter().copied()).collect();
    for _ in 0..300 {
        let mut text = Vec::new();
        for _ in 0..4 {
            let length = if random.bool() { usize::MAX } else { random.usize(..60) };
            text.extend(random.choice(&parts).unwrap().chars().take(length));
            text.extend(random.choice([None, Some(' '), Some('\n')]).unwrap());
        }
        let (mut draft, mut shown) = (HeldDraft::default(), String::new());
        for piece in text.chunks(random.usize(1..12)) {
            shown += &draft.push(&check, &String::from_iter(piece));
        }
        assert_eq!(shown + &draft.finish(&check), check.redact(&String::from_iter(text)));
    }
}

#[test]
fn ordinary_text_streams_at_once() {
    let mut draft = HeldDraft::default();
    for piece in ["Dinner is ", "晚饭", "七点", " at seven."] {
        assert_eq!(draft.push(&check(), piece), piece);
    }
}

#[test]
fn an_endless_key_is_not_held_without_limit() {
    let check = check();
    for start in ["ghp_", "aaaaaaaa", concat!("-----BEGIN ", "PRIVATE KEY-----\n")] {
        let mut draft = HeldDraft::default();
        draft.push(&check, start);
        for _ in 0..12 {
            draft.push(&check, &"a".repeat(4096));
            assert!(draft.tail.len() < shapes::MAX_BYTES + 300);
        }
    }
}
