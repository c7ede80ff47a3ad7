//! Events and stored values that cannot be read as they are. Each platform's own tests use these parts too.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use rockpool_testkit::{FAMILY, GUEST, OWNER, World, says};
use serde_json::json;

/// Leaves [`garbling`] as the first half of an emoji, in JSON's escape.
pub const HALF: &str = "~HALF~";
/// Leaves it as an emoji's UTF-8 without the last byte.
pub const CUT: &str = "~C~";
pub const TOLD: &str = "cannot be read";

/// Relays a stand-in, and returns the address to use in place of `url`. Every replacement keeps the length.
pub fn garbling(url: &str) -> String {
    let server = url.split('/').nth(2).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relay = listener.local_addr().unwrap().to_string();
    let url = url.replace(&server, &relay);
    let swaps = [(HALF, &br"\ud83d"[..]), (CUT, b"\xf0\x9f\x98"), (server.as_str(), relay.as_bytes())];
    let swaps = swaps.map(|(old, new)| (old.as_bytes().to_vec(), new.to_vec()));
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(&server) else { return };
            let (from, to, swaps) = (near.try_clone().unwrap(), far.try_clone().unwrap(), swaps.clone());
            std::thread::spawn(move || copy(from, to, &[]));
            std::thread::spawn(move || copy(far, near, &swaps));
        }
    });
    url
}

fn copy(mut from: TcpStream, mut to: TcpStream, swaps: &[(Vec<u8>, Vec<u8>)]) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        for (old, new) in swaps {
            while let Some(at) = buffer[..length].windows(old.len()).position(|it| it == old) {
                buffer[at..at + old.len()].copy_from_slice(new);
            }
        }
        to.write_all(&buffer[..length]).ok();
    }
    to.shutdown(Shutdown::Both).ok();
}

/// Sets all that the channel has stored under keys like this to an SQL value, while the daemon is stopped.
pub fn overwrite_kept(world: &World, like: &str, value: &str) {
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    let sql = format!("UPDATE meta SET value = {value} WHERE key LIKE ?");
    assert!(database.execute(&sql, [format!("channel {like}")]).unwrap() > 0);
}

#[test]
fn half_an_emoji_from_telegram_costs_only_that_character() {
    let mut world = crate::stopped();
    world.configure("channels.telegram", &format!("base_url = '{}'", garbling(&world.telegram.url())));
    world.start();
    for broken in [HALF, CUT] {
        let chat = json!({ "id": FAMILY, "type": "supergroup", "title": broken });
        let message = says(FAMILY, &format!("@Rocky tide{broken}s")).from(GUEST, &format!("Gus{broken}"));
        world.telegram.post(message.with("chat", chat).with(broken, broken));
        world.settle();
        let prompt = world.model.take_requests().pop().expect("no turn").prompt();
        assert!(prompt.contains("Gus�") && prompt.contains("tide�s"), "{prompt}");
    }
    assert_eq!(world.telegram.texts(FAMILY), ["OK"; 2]);
}

#[test]
fn the_owner_is_told_once_of_telegram_updates_that_cannot_be_read() {
    let world = crate::running();
    for _ in 0..3 {
        world.telegram.post(says(FAMILY, "@Rocky hello").with("date", "today"));
    }
    world.telegram.post(says(FAMILY, "@Rocky again"));
    world.settle();
    assert_eq!(world.telegram.texts(FAMILY), ["OK"]);
    let told = world.telegram.texts(OWNER);
    assert!(told.len() == 1 && told[0].contains(&format!("in {FAMILY} {TOLD}")), "{told:?}");
}
