//! Limits on what is looked up for one message.

use rockpool_channels::whatsapp::linked::Number;
use rockpool_channels::whatsapp::linked::library::prelude::wa;

use super::rig::Rig;
use super::server::{MAI, jid, with_context};

#[test]
fn whatsapp_names_64_people_of_a_message() {
    let rig = Rig::running(Number::Assistant);
    let numbers = Vec::from_iter((1..=65).map(|n| format!("4477009001{n:02}")));
    let mentioned_jid = numbers.iter().map(|it| jid(it).to_string()).collect();
    let text = format!("@Rocky @{}", numbers.join(" @"));
    rig.post(MAI, MAI, with_context(&text, wa::ContextInfo { mentioned_jid, ..Default::default() }));
    assert!(rig.prompt().contains("@+447700900164 @447700900165"), "{}", rig.prompt());
}
