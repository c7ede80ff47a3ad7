//! The emergency stop, and what one-time codes guard.

use std::io::{Read, Write};
use std::time::Duration;

use rockpool_testkit::{FAMILY, GUEST, OWNER, Reply, World, eventually, says};

use crate::secrets::App;
use crate::{is_alive, running, running_with, stopped};

const WAYS_TO_STOP: [fn(&World); 2] =
    [|world| drop(world.succeeds(&["estop"])), |world| drop(world.telegram.post(says(OWNER, "/estop")))];

#[test]
fn a_stop_ends_the_tool_and_its_sandbox_for_good() {
    for stop in WAYS_TO_STOP {
        let world = running();
        world.model.will([Reply::shell("echo $$ $PPID > pids; sleep 600")]);
        world.telegram.post(says(FAMILY, "@Rocky work"));
        let pids = || world.read("groups/family/pids").unwrap_or_default();
        eventually("the tool to start", || pids().ends_with('\n'));
        stop(&world);
        eventually("both processes to end", || !pids().split_whitespace().any(is_alive));

        world.succeeds(&["resume"]);
        world.settle();
        assert_eq!(world.model.requests().len(), 1, "the stopped turn ran again");
    }
}

#[test]
fn a_stop_ends_an_idle_sandbox() {
    let world = running();
    world.model.will([Reply::shell("echo $PPID > pid")]);
    crate::ask(&world, FAMILY, "@Rocky work");
    let pid = world.read("groups/family/pid").unwrap();
    assert!(is_alive(&pid));
    world.succeeds(&["estop"]);
    eventually("the runner to end", || !is_alive(&pid));
}

#[test]
fn a_stop_closes_the_stream_from_the_model() {
    for stop in WAYS_TO_STOP {
        let model = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        model.set_nonblocking(true).unwrap();
        let world =
            running_with("providers.main", &format!("base_url = 'http://{}'", model.local_addr().unwrap()));
        world.telegram.post(says(FAMILY, "@Rocky think"));
        let mut accepted = None;
        eventually("the model call", || {
            accepted = model.accept().ok();
            accepted.is_some()
        });
        let (mut stream, _) = accepted.unwrap();
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        stream.read_exact(&mut [0; 4]).unwrap();
        stream
            .write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: thinking\n\n")
            .unwrap();
        stop(&world);
        let end = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
    }
}

#[test]
fn a_stop_withdraws_a_pending_approval() {
    for stop in WAYS_TO_STOP {
        let world = running_with("autonomy", "always_ask = ['shell']");
        world.model.will([Reply::shell("touch ran")]);
        world.telegram.post(says(FAMILY, "@Rocky work"));
        let token = world.wait_for_approval();
        stop(&world);
        world.wait_for_log("emergency stop");
        world.succeeds(&["resume"]);
        world.telegram.post(says(OWNER, &format!("{token} approve")));
        world.telegram.wait_for_text(OWNER, "withdrawn");
        assert_eq!(world.read("groups/family/ran"), None);
    }
}

#[test]
fn a_stop_outlasts_a_restart_and_messages_wait_with_one_notice() {
    let mut world = running();
    world.succeeds(&["estop"]);
    world.telegram.post(says(FAMILY, "@Rocky apple"));
    world.telegram.wait_for_text(FAMILY, "messages are kept");
    world.restart();
    world.telegram.post(says(FAMILY, "@Rocky berry"));
    world.wait_for_status("both to wait", |status| status["messages"]["due"] == 2);
    assert!(world.model.requests().is_empty());

    world.telegram.post(says(OWNER, "/resume"));
    world.settle();
    let request = world.model.requests().pop().unwrap();
    assert!(request.mentions("apple") && request.mentions("berry"));
    assert_eq!(world.telegram.texts(FAMILY)[1..], ["OK"]);
}

#[test]
fn only_an_owner_may_stop_or_resume() {
    let world = running();
    world.telegram.post(says(FAMILY, "/estop").from(GUEST, "Guest"));
    world.settle();
    assert!(world.fails(&["resume"]).contains("not stopped"));
    world.succeeds(&["estop"]);
    world.telegram.post(says(FAMILY, "/resume").from(GUEST, "Guest"));
    world.settle();
    world.succeeds(&["resume"]);
    assert!(world.telegram.texts(FAMILY).is_empty());
}

#[test]
fn resuming_can_need_a_code_which_works_once_even_across_a_restart() {
    let mut world = stopped();
    world.configure("autonomy", "require_code = ['resume']");
    world.succeeds(&["estop"]);
    assert!(world.fails(&["resume", "--code", "123456"]).contains("totp enroll"));
    let code = App::enrolled(&world).code(1);
    world.start();
    assert!(world.fails(&["resume"]).contains("needs a one-time code"));
    world.telegram.post(says(OWNER, "/resume"));
    world.telegram.wait_for_text(OWNER, "needs a one-time code");
    world.telegram.post(says(OWNER, &format!("/resume {code}")));
    world.telegram.wait_for_text(OWNER, "Resumed");

    world.succeeds(&["estop"]);
    world.restart();
    assert!(world.fails(&["resume", "--code", &code]).contains("used already"));
}

#[test]
fn guessing_locks_the_codes() {
    let mut world = stopped();
    world.configure("autonomy", "require_code = ['resume']");
    let app = App::enrolled(&world);
    world.succeeds(&["estop"]);
    for _ in 0..5 {
        assert!(world.fails(&["resume", "--code", &app.code(100)]).contains("is wrong"));
    }
    assert!(world.fails(&["resume", "--code", &app.code(1)]).contains("Too many"));
}

#[test]
fn a_listed_tool_runs_only_with_a_code() {
    let mut world = stopped();
    world.configure("autonomy", "require_code = ['shell']");
    let app = App::enrolled(&world);
    world.start();
    world.model.will([Reply::shell("touch ran")]);
    world.telegram.post(says(OWNER, "work"));
    let token = world.wait_for_approval();
    for (answer, refusal) in
        [("approve", "six digits"), ("approve 12345", "is wrong"), ("always", "each time")]
    {
        world.telegram.post(says(OWNER, &format!("{token} {answer}")));
        world.telegram.wait_for_text(OWNER, refusal);
    }
    assert_eq!(world.read("groups/main/ran"), None);
    world.telegram.post(says(OWNER, &format!("{token} approve {}", app.code(1))));
    eventually("the tool to run", || world.read("groups/main/ran").is_some());
}
