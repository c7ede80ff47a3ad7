//! The socket that `rockpool chat` speaks on.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use crate::running;

#[test]
fn a_line_over_2_mib_ends_the_terminals_connection() {
    let world = running();
    let answer = |bytes: usize| {
        let mut socket = UnixStream::connect(world.home().join("data/rockpool.sock")).unwrap();
        let (join, mut answer) = (r#"{"type":"join","group":"main"}"#, String::new());
        let line = format!("{join}{}\n", " ".repeat(bytes - join.len()));
        // Either fails if the daemon hangs up before it has read all.
        socket.write_all(line.as_bytes()).and_then(|()| BufReader::new(socket).read_line(&mut answer)).ok();
        answer
    };
    assert_eq!([2 << 20, (2 << 20) + 1].map(answer), ["{\"type\":\"joined\"}\n", ""]);
    world.wait_for_log("a line on the socket is over 2 MiB; send less");
}
