//! What comes from a sandbox, and over a serial port.

use std::fmt::Debug;

use rockpool_firmware_core::{MAX_LINE, Peripheral, Pins, Pull};
use rockpool_ipc::{Input, Item, Output, Request, Response, text};
use rockpool_tools::hardware::{Message, parse};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Target, dice, has_exact_numbers};

pub const IPC: Target = Target {
    name: "ipc",
    check: |input| {
        item::<Input>(input);
        item::<Output>(input);
        item::<Request>(input);
        item::<Response>(input);
        let (whole, room) = (String::from_utf8_lossy(input), dice(input).usize(..=input.len()));
        let kept = text::prefix(&whole, room);
        assert!(kept.len() <= room && whole.starts_with(kept));
    },
    seeds: &[
        r#"{"v":1,"attempt":"a","type":"reply","text":"好 \ud83d\ude00 👨‍👩‍👧","through":3}"#,
        r#"{"v":1,"attempt":"a","type":"draft","text":"a","first":true}"#,
        r#"{"v":1,"attempt":"a","id":"1","type":"report","name":"shell","input":{"a":[1,-2.5,null]},"ok":true,"result":""}"#,
        r#"{"v":1,"attempt":"a","id":"1","ok":false,"content":"no","receipt":"r"}"#,
        r#"{"v":1,"attempt":"a","type":"run","name":"a","input":{},"env":{"A":"b"},"limits":{"steps":1,"tool_seconds":2}}"#,
        r#"{"v":1,"attempt":"a","type":"follow_up","now":"","omitted":0,"notes":[],"messages":[{"seq":1,"sender":"a","owner":true,"time":"","text":"b","trigger":true}]}"#,
    ],
};

/// An item that was read means the same when it is written and read again.
fn item<T: Serialize + DeserializeOwned + PartialEq + Debug>(input: &[u8]) {
    if let Ok(item) = serde_json::from_slice::<Item<T>>(input)
        && has_exact_numbers(&item)
    {
        assert_eq!(serde_json::from_slice::<Item<T>>(&serde_json::to_vec(&item).unwrap()).unwrap(), item);
    }
}

pub const SERIAL: Target = Target {
    name: "serial",
    check: serial,
    seeds: &[
        "{\"id\":\"1\",\"cmd\":\"gpio_watch\",\"args\":{\"pin\":2,\"pull\":\"up\"}}\r\n",
        "\0~{\"id\":\"2\",\"cmd\":\"gpio_write\",\"args\":{\"pin\":13,\"value\":1}}\n",
        "{\"id\":\"é\",\"cmd\":\"capabilities\"}\n{\"id\":3,\"cmd\":\"gpio_read\",\"args\":{\"pin\":9}}\n",
        r#"{{"event":"gpio","pin":2,"value":1} {"id":4,"ok":false,"error":"no"}{"event":"ready"}"#,
    ],
};

struct Board([bool; 14]);

impl Pins for Board {
    const NUMBERS: &[u8] = &[2, 3, 13];

    fn listen(&mut self, pin: u8, pull: Option<Pull>) {
        self.drive(pin, pull == Some(Pull::Up));
    }

    fn drive(&mut self, pin: u8, high: bool) {
        assert!(Self::NUMBERS.contains(&pin));
        self.0[usize::from(pin)] = high;
    }

    fn is_high(&self, pin: u8) -> bool {
        self.0[usize::from(pin)]
    }
}

/// After any noise the board answers again. The host understands all that it says, even behind that noise.
fn serial(input: &[u8]) {
    let mut said = String::new();
    let mut board = Peripheral::start(Board([false; 14]), &mut said).unwrap();
    for &byte in input.iter().chain(b"\n{\"id\":\"last\",\"cmd\":\"ping\"}\n") {
        board.receive(byte, &mut said).unwrap();
        board.report_changes(&mut said).unwrap();
    }
    let mut last = None;
    for line in said.split('\n').filter(|line| !line.is_empty()) {
        last = parse(line.as_bytes());
        assert!(last.is_some() && line.len() <= MAX_LINE, "{line}");
    }
    assert_eq!(last, Some(Message::Answer { id: "last".into(), result: Ok("pong".into()) }));
    assert!(parse(&[&input[..input.len().min(MAX_LINE)], br#"{"event":"ready"}"#].concat()).is_some());
}
