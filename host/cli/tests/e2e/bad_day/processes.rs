//! Sandboxes that freeze, and what commands leave running.

use std::process::Command;

use rockpool_testkit::{FAMILY, Gate, Reply, World, eventually, says};
use rustix::process::{Signal, kill_process};

use crate::ask;
use crate::sandboxes::place::{Place, Sandboxed, from_ci, succeeds};

macro_rules! on_each_backend {
    ($($(#[$ignored:meta])? $module:ident: $place:expr;)*) => {$(
        mod $module {
            use super::Place;

            #[test]
            $(#[$ignored])?
            fn a_flood_of_leftovers_is_ended_and_an_earlier_server_is_not() {
                super::a_flood_is_ended($place);
            }

            #[test]
            $(#[$ignored])?
            fn leftovers_that_multiply_between_turns_do_not_break_the_shell() {
                super::a_later_flood_is_ended($place);
            }

            #[test]
            $(#[$ignored])?
            fn stop_ends_what_earlier_commands_left_running() {
                super::stop_ends_leftovers($place);
            }

            #[test]
            $(#[$ignored])?
            fn a_message_to_a_frozen_sandbox_is_answered_by_a_new_one() {
                super::a_frozen_sandbox_is_replaced($place);
            }
        }
    )*};
}

on_each_backend! {
    none: Place::root("none");
    #[ignore = "needs root and Docker"]
    docker: Place::root("docker");
    #[ignore = "needs Podman, from .ci/engines"]
    podman: Place::root("podman");
    #[ignore = "needs rootless Podman, from .ci/engines"]
    rootless_podman: Place::user("podman");
    #[ignore = "needs root and bubblewrap"]
    bubblewrap: Place::root("bubblewrap");
    #[ignore = "needs root and a kernel with Landlock"]
    landlock: Place::root("landlock");
}

const SERVER: &str = "tail -f /dev/null >/dev/null 2>&1 &";
const PIPELINE: &str = "echo works | cat | cat | cat";

fn shell(world: &World, command: &str) -> String {
    world.model.will([Reply::shell(command), Reply::text("Done.")]);
    ask(world, FAMILY, "@Rocky go").tool_results().concat()
}

fn sleepers(count: u32) -> String {
    format!("for n in $(seq {count}); do sleep 600 >/dev/null 2>&1 & done")
}

fn a_flood_is_ended(place: Place) {
    let world = place.running(&[("sandbox", "processes = 64")]);
    shell(&world, SERVER);
    let told = shell(&world, &sleepers(50));
    assert!(told.contains("ended 50 left in the background") && told.contains("sandbox.processes"), "{told}");
    assert!(!world.runs("family", "sleep") && world.runs("family", "tail"));

    let told = shell(&world, &sleepers(200));
    assert!(told.contains("sandbox.processes"), "{told}");
    assert!(shell(&world, PIPELINE).starts_with("works"));
}

fn a_later_flood_is_ended(place: Place) {
    let world = place.running(&[("sandbox", "processes = 64")]);
    let flood =
        format!("until [ -e go ]; do sleep 0.1; done; ({}); : >flooded; exec sleep 600", sleepers(200));
    shell(&world, &format!("({flood}) >/dev/null 2>&1 &"));
    world.write("groups/family/go", "");
    eventually("the flood", || {
        world.read("groups/family/flooded").is_some() || world.log().contains("killed its tools")
    });
    let told = shell(&world, PIPELINE);
    assert!(told.starts_with("works") && told.contains("sandbox.processes"), "{told}");
}

fn stop_ends_leftovers(place: Place) {
    let world = place.running(&[]);
    // `timeout` leaves the command's process group.
    shell(&world, &format!(r#"echo kept >"$TMPDIR/mark"; {SERVER} timeout 600 sleep 600 >/dev/null 2>&1 &"#));
    shell(&world, "true");
    assert!(world.runs("family", "tail") && world.runs("family", "sleep"));
    world.telegram.post(says(FAMILY, "/stop"));
    world.telegram.wait_for_text(FAMILY, "left running in the background");
    eventually("them to end", || !world.runs("family", "tail") && !world.runs("family", "sleep"));
    let told = shell(&world, r#"cat "$TMPDIR/mark""#);
    assert!(told.starts_with("kept") && told.contains("said to stop"), "{told}");

    world.model.will([Reply::shell(&format!("({SERVER}); timeout 600 sleep 600; true"))]);
    world.telegram.post(says(FAMILY, "@Rocky go"));
    eventually("the command to start", || world.runs("family", "sleep"));
    world.telegram.post(says(FAMILY, "/stop"));
    eventually("it to end", || !world.runs("family", "tail") && !world.runs("family", "sleep"));
}

fn signal_all(world: &Sandboxed, signal: Signal) {
    world.processes("family").into_iter().for_each(|process| kill_process(process, signal).unwrap());
}

/// Pauses the container, where there is one that can be paused.
fn freeze(world: &Sandboxed, place: Place) {
    let container = || {
        let groups =
            std::fs::read_to_string(format!("/proc/{}/cgroup", world.processes("family")[0])).unwrap();
        groups.split(|it: char| !it.is_ascii_hexdigit()).find(|it| it.len() == 64).unwrap().to_owned()
    };
    match place.backend {
        "docker" => succeeds(Command::new("docker").args(["pause", &container()])),
        "podman" if place.sandbox_user() == "65532" => {
            succeeds(Command::new("podman").args([
                "--url",
                &from_ci("ROCKPOOL_TEST_PODMAN"),
                "pause",
                &container(),
            ]));
        }
        _ => signal_all(world, Signal::STOP),
    }
}

fn a_frozen_sandbox_is_replaced(place: Place) {
    let world = place.running(&[("limits", "retry_ms = 50")]);
    shell(&world, "true");
    let frozen = world.processes("family");
    freeze(&world, place);
    world.model.will([Reply::text("Seven.")]);
    world.telegram.post(says(FAMILY, "@Rocky when is dinner?"));
    world.telegram.wait_for_text(FAMILY, "Seven.");
    assert!(world.processes("family").iter().all(|it| !frozen.contains(it)));
}

#[test]
fn a_sandbox_that_freezes_in_mid_turn_is_replaced() {
    let world = Place::root("none").running(&[("limits", "retry_ms = 50")]);
    world.model.will([Reply::text("Lost.").held(&Gate::default()), Reply::text("Seven.")]);
    world.telegram.post(says(FAMILY, "@Rocky when is dinner?"));
    world.model.wait_for_request(1);
    signal_all(&world, Signal::STOP);
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["Seven."]);
    world.wait_for_log("did not respond");
}

#[test]
fn a_machine_that_sleeps_in_mid_turn_keeps_its_sandbox() {
    let (world, gate) = (Place::root("none").running(&[]), Gate::default());
    world.model.will([Reply::text("Seven.").held(&gate)]);
    world.telegram.post(says(FAMILY, "@Rocky when is dinner?"));
    world.model.wait_for_request(1);
    let daemon = rustix::process::Pid::from_raw(world.pid() as i32).unwrap();
    signal_all(&world, Signal::STOP);
    kill_process(daemon, Signal::STOP).unwrap();
    // Longer than a frozen sandbox is given. It then wakes some seconds after the daemon.
    std::thread::sleep(std::time::Duration::from_secs(17));
    kill_process(daemon, Signal::CONT).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(3));
    signal_all(&world, Signal::CONT);
    gate.open();
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["Seven."]);
    assert_eq!(world.model.requests().len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_may_start_fewer_processes_than_its_user_so_a_flood_leaves_room_for_other_sandboxes() {
    let world = Place::root("none").running(&[]);
    let told = shell(&world, "grep -h 'Max processes' /proc/self/limits /proc/$PPID/limits");
    let limits: Vec<u64> = told.split_whitespace().filter_map(|it| it.parse().ok()).collect();
    let [_, command, _, runner] = limits[..] else { panic!("{told}") };
    assert!(command + 512 < runner, "{told}");
}
