//! Outputs that are kept on or switched off, and what stays out of order.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use rockpool_testkit::{Board, FAMILY};

use super::*;
use crate::stopped;

const HEATER: u8 = 5;
const DOOR: u8 = 3;
const HEAT: &str = r#"call: gpio_write {"name": "heater", "value": 1}"#;

fn wired(board: &Board, heater: &str) -> World {
    let mut world = stopped();
    world.configure("hardware.boards.bench", &format!("port = {:?}\ntimeout_ms = 5000", board.path()));
    let pin = |pin, direction| {
        format!("board = 'bench'\npin = {pin}\ndirection = '{direction}'\ngroups = ['family']")
    };
    world.configure("hardware.pins.heater", &format!("{}\n{heater}", pin(HEATER, "output")));
    world.configure("hardware.pins.door", &pin(DOOR, "input"));
    procedure(&world, "heat", "", "type = 'manual'", &[HEAT]);
    world
}

#[test]
fn a_pins_burst_is_followed_in_order_through_a_kill() {
    let board = Board::start();
    let mut world = wired(&board, "");
    let follow = r#"call: gpio_write {"name": "heater", "value": "{{$.value}}"}"#;
    procedure(&world, "follow", "", "type = 'peripheral'\nboard = 'bench'\nsignal = 'door'", &[GATE, follow]);
    procedure(&world, "look", "", "type = 'manual'", &[r#"call: gpio_read {"name": "door"}"#]);
    world.start();
    world.succeeds(&["sop", "run", "look"]);
    for count in 1..=9 {
        board.drive(DOOR, count % 2 == 1);
        eventually("the event", || states(&world, "follow").len() == count);
    }
    // The kill then finds the first run in the middle of its write.
    board.set_replies_lost(true);
    open_gate(&world);
    board.wait_for_level(HEATER, true);
    world.kill();
    board.set_replies_lost(false);
    world.start();
    wait_for_runs_to_end(&world);
    assert_eq!(states(&world, "follow"), ["done"; 9]);
    assert!(board.level(HEATER));
}

#[test]
fn an_output_that_is_kept_on_rests_as_long_again_and_the_owner_is_told_once() {
    let board = Board::start();
    let mut world = wired(&board, "max_on_seconds = 3");
    procedure(&world, "poll", "", "type = 'cron'\nexpression = '* * * * * *'", &[HEAT]);
    world.start();
    let reach = |writes: usize| {
        eventually("a switch", || {
            let mut levels = board.writes(HEATER);
            levels.dedup();
            levels.len() >= writes
        });
        Instant::now()
    };
    // The rest begins after this, however late the test sees it.
    let on = reach(2);
    let off = reach(3).min(on + Duration::from_secs(3));
    assert!(reach(4) - off > Duration::from_secs(2));
    reach(5);
    world.settle();
    assert_eq!(told(&world, "switched off, and stays off for 3 s").len(), 1);
}

#[test]
fn a_rest_outlasts_a_restart_and_a_timer_has_none() {
    let board = Board::start();
    let mut world = wired(&board, "max_on_seconds = 1\nrest_seconds = 0");
    world.start();
    for _ in 0..2 {
        world.succeeds(&["sop", "run", "heat"]);
        board.wait_for_level(HEATER, false);
    }
    world.settle();
    assert!(told(&world, "heater").is_empty());
    world.configure("hardware.pins.heater", "rest_seconds = 3600");
    world.restart();
    assert!(world.fails(&["sop", "run", "heat"]).contains("rests for"));
}

#[test]
fn the_owner_hears_of_an_output_that_a_restart_switched_off_and_an_inputs_change_is_kept() {
    let board = Board::start();
    let mut world = wired(&board, "");
    let say = r#"call: send_message {"text": "Door {{$.value}}"}"#;
    procedure(&world, "door", "", "type = 'peripheral'\nboard = 'bench'\nsignal = 'door'", &[say]);
    procedure(&world, "look", "", "type = 'manual'", &[r#"call: gpio_read {"name": "door"}"#]);
    world.start();
    world.succeeds(&["sop", "run", "look"]);
    world.succeeds(&["sop", "run", "heat"]);
    world.kill();
    world.start();
    wait_until_told(&world, "heater was on when Rockpool stopped unexpectedly");
    world.succeeds(&["sop", "run", "heat"]);
    world.stop();

    board.drive(DOOR, true);
    world.succeeds(&["sop", "run", "look"]);
    world.start();
    wait_until_told(&world, "heater was on, and is now at its safe level");
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["Door 1"]);
    wait_for_runs_to_end(&world);
    world.restart();
    world.succeeds(&["sop", "run", "look"]);
    world.settle();
    assert_eq!((told(&world, "heater").len(), runs(&world, "door").len()), (2, 1));
}

/// It waits out the grace of 30 s, so all kinds share one test.
#[test]
fn what_stays_out_of_order_is_told_once_and_what_mends_in_time_is_not() {
    let board = Board::start();
    let mut world = wired(&board, "");
    // Nothing answers on it.
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    world.configure("mqtt", &format!("url = 'mqtt://{}'", broker.local_addr().unwrap()));
    world.configure("hardware.sensors.cellar", &format!("path = {:?}", world.home().join("gone")));
    for name in ["typo", "edited", "mended"] {
        procedure(&world, name, "", "type = 'manual'", &[ECHO]);
    }
    procedure(&world, "deaf", "", "type = 'peripheral'\nboard = 'bench'\nsignal = 'dor'", &[ECHO]);
    world.start();
    board.unplug();
    let sound = world.read("sops/mended/SOP.toml").unwrap();
    world.write("sops/mended/SOP.toml", "[sop");
    world.write("sops/typo/SOP.toml", "[sop]\ncooldown = 5");
    world.write("sops/edited/SOP.md", format!("## Steps\n1. **Other**\n   - {ECHO}"));
    world.wait_for_status("the fault", |it| it["faults"].to_string().contains("sops/mended"));
    world.write("sops/mended/SOP.toml", sound);

    let subjects = [
        "no connection to the broker",
        "board bench",
        "sensor cellar",
        "sops/typo",
        "sop approve edited",
        "bench/dor",
    ];
    for words in subjects {
        wait_until_told(&world, words);
    }
    world.settle();
    world.restart();
    world.write("sops/later/SOP.toml", "[sop");
    wait_until_told(&world, "sops/later");
    assert_eq!(subjects.map(|it| told(&world, it).len()), [1; 6]);
    assert!(told(&world, "mended").is_empty());
}
