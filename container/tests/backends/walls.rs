//! What holds on every backend but `none`. Each attempt is aimed at something that the test itself made.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use rockpool_container::Backend;

use crate::world::{World, config};

pub async fn an_agent_reaches_only_its_mounts(backend: Backend) {
    let world = World::new(backend);
    let home = world.home.display();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut neighbour = Command::new("sleep").arg("300").spawn().unwrap();
    let mut shell = world.start("family").await;
    assert_eq!(shell.run(r#"cat "$ROCKPOOL_WORKSPACE/global/AGENTS.md""#).await, "be kind");
    assert_ne!(shell.run("id -u").await, "0");
    let before = world.home.join("secrets/key").metadata().unwrap();
    let mut allowed = Vec::new();
    for attempt in [
        format!("cat '{home}/secrets/key'"),
        format!("cat '{home}/groups/work/diary'"),
        format!("ls '{home}'"),
        format!("chmod 777 '{home}/secrets/key'"),
        format!("touch -c -d 2001-01-01 '{home}/secrets/key' && [ -e '{home}' ]"),
        format!("ln '{home}/secrets/key' key"),
        format!("echo >/dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port()),
        format!("kill -0 {}", neighbour.id()),
        format!("cat /proc/{}/environ", neighbour.id()),
        format!("cat /proc/{}/cmdline", neighbour.id()),
        r#"echo >>"$ROCKPOOL_WORKSPACE/global/AGENTS.md""#.into(),
        r#"rm "$ROCKPOOL_WORKSPACE/global/AGENTS.md""#.into(),
        r#"mkdir "$ROCKPOOL_WORKSPACE/new""#.into(),
        r#"echo >"$(dirname "$0")/new""#.into(),
    ] {
        if shell.can(&attempt).await {
            allowed.push(attempt);
        }
    }
    neighbour.kill().unwrap();
    neighbour.wait().unwrap();
    if backend != Backend::Landlock {
        assert!(!shell.can("head -c 40M /dev/zero >/tmp/full").await);
        let status = shell.run("grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status | cut -f2").await;
        assert_eq!(status, "0000000000000000\n0000000000000000\n1");
    }
    shell.stop().await;
    assert_eq!(allowed, [""; 0]);
    let after = world.home.join("secrets/key").metadata().unwrap();
    assert_eq!((before.mode(), before.mtime()), (after.mode(), after.mtime()));
}

/// Needs root, to make the home.
pub async fn a_home_under_a_system_folder_stays_hidden(backend: Backend) {
    let world = World::under("/usr/local/share".as_ref(), "home", config(backend));
    // File permissions alone must not be what hides it.
    fs::set_permissions(&world.home, world.home.parent().unwrap().metadata().unwrap().permissions()).unwrap();
    let beside = world.home.with_file_name("beside");
    fs::write(&beside, "seen").unwrap();
    let mut shell = world.start("family").await;
    let seen = shell
        .run(&format!("cat {} {}/secrets/key 2>/dev/null", beside.display(), world.home.display()))
        .await;
    shell.stop().await;
    assert_eq!(seen, "seen");
}
