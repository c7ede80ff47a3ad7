//! Limits on what ties a mail to earlier ones.

use rockpool_testkit::Reply;
use rockpool_testkit::email::proven;

use super::{ANN, Mail};
use crate::contract::Platform;
use crate::limits::core_chats::database;

#[test]
fn an_answer_keeps_500_bytes_of_a_subject_and_10_references() {
    let mut mail = Mail::start();
    for past in [0, 1] {
        let earlier = Vec::from_iter((1..10 + past).map(|n| format!("<ref{n}@home.test>")));
        let subject = "Z".repeat(500 + past);
        mail.shown(proven(ANN, &format!("Subject: {subject}\nReferences: {}\n\nHello\n", earlier.join(" "))));
        let answer = mail.provider.sent().pop().unwrap();
        assert_eq!(answer.header("Subject").matches('Z').count(), 500);
        let references = answer.header("References");
        let kept = [1, 2, 3].map(|n| references.contains(&format!("<ref{n}@")));
        assert_eq!((references.matches('@').count(), kept), (10, [true, past == 0, true]), "{references}");
    }
}

#[test]
fn a_plain_reply_answers_only_the_newest_50_prompts() {
    fn prompt(mail: &mut Mail) -> String {
        let earlier = mail.provider.sent().len();
        mail.world.model.will([Reply::shell("true")]);
        mail.say("go on");
        let id = mail.provider.wait_for_sent(earlier + 1).header("Message-ID");
        mail.world.succeeds(&["approvals", "deny", &mail.world.wait_for_approval()]);
        mail.settle();
        id
    }
    let mut mail = Mail::start();
    let first = prompt(&mut mail);
    let sql = "UPDATE meta SET value = ? || value WHERE key LIKE '% prompts.1 %'";
    assert_eq!(database(&mail.world).execute(sql, ["other@home.test ab3k9x\n".repeat(48)]), Ok(1));
    for is_talk in [false, true] {
        prompt(&mut mail);
        mail.world.model.take_requests();
        mail.provider.deliver(proven(ANN, &format!("In-Reply-To: {first}\n\napprove\n")));
        mail.settle();
        assert_eq!(mail.world.model.requests().len(), usize::from(is_talk));
    }
}
