//! What holds on every backend.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::{Command, Stdio};

use rockpool_container::{Backend, Error, Exit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::world::{World, config, count, until};

pub async fn the_link_carries_every_byte_and_closing_it_ends_the_runner(backend: Backend) {
    let world = World::new(backend);
    assert_eq!(world.sandboxes.backend().await.unwrap(), backend);
    let mut shell = world.start("family").await;
    let name = shell.linger(&world).await;
    shell.send("printf .; exec cat").await;
    shell.link.read_u8().await.unwrap();
    let sent: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let mut echoed = vec![0; sent.len()];
    let (mut from, mut to) = tokio::io::split(shell.link);
    tokio::try_join!(to.write_all(&sent), from.read_exact(&mut echoed)).unwrap();
    assert!(sent == echoed);
    drop((from, to));
    until(|| count(&name) == 0).await;
    assert_eq!(shell.running.stop().await.unwrap(), Exit::Stopped);
}

pub async fn the_environment_is_only_what_was_given(backend: Backend) {
    let world = World::new(backend);
    let mut shell = world.start("family").await;
    let env = shell.run("env").await;
    assert!(env.contains("ANTHROPIC_API_KEY=placeholder") && env.contains("GIVEN=a=b c"), "{env}");
    assert!(!env.contains("CARGO") && !env.contains("ROCKPOOL_TEST"), "{env}");
    let port = !matches!(backend, Backend::Landlock | Backend::None);
    assert_eq!(env.contains("ANTHROPIC_BASE_URL=http://127.0.0.1:3001"), port);
    assert_eq!(shell.run("echo $$").await == "1", port);
    assert!(shell.can(r#"[ . -ef "$ROCKPOOL_WORKSPACE/group" ] && mktemp"#).await);
    shell.stop().await;
}

pub async fn host_and_agent_can_use_each_others_files_at_every_start(backend: Backend) {
    let world = World::new(backend);
    let (group, secret) = (world.home.join("groups/family"), world.home.join("secrets/key"));
    symlink(&secret, group.join("file-link")).unwrap();
    symlink(world.home.join("secrets"), group.join("folder-link")).unwrap();
    for _ in 0..2 {
        fs::create_dir_all(world.home.join("data/ipc/family/input")).unwrap();
        fs::write(world.home.join("data/ipc/family/input/1"), "hello").unwrap();
        fs::write(group.join("AGENTS.md"), "a").unwrap();
        let mut shell = world.start("family").await;
        let script = r#"mkdir made; mv "$ROCKPOOL_WORKSPACE/ipc/input/1" made; echo b >>AGENTS.md"#;
        assert_eq!(shell.run(script).await, "");
        assert_eq!(shell.stop().await, Exit::Stopped);
        assert_eq!(fs::read_to_string(group.join("made/1")).unwrap(), "hello");
        fs::remove_dir_all(group.join("made")).unwrap();
        fs::remove_dir_all(world.home.join("data/ipc/family/input")).unwrap();
        fs::remove_file(group.join("AGENTS.md")).unwrap();
    }
    assert_eq!(secret.metadata().unwrap().uid(), world.home.metadata().unwrap().uid());
    assert_eq!(group.metadata().unwrap().mode() & 0o002, 0);
}

pub async fn stopping_ends_every_process_and_spares_other_groups(backend: Backend) {
    let world = World::new(backend);
    let (mut family, mut work) = tokio::join!(world.start("family"), world.start("work"));
    let name = family.linger(&world).await;
    assert!(matches!(world.sandboxes.start(&world.plan("family")).await, Err(Error::AlreadyLive(_))));
    assert_eq!(world.sandboxes.reap().await.unwrap(), 0);
    assert_eq!(family.stop().await, Exit::Stopped);
    assert_eq!(count(&name), 0);
    assert_eq!(work.run("cat diary").await, "canary");
    work.stop().await;
}

pub async fn a_death_is_reported_with_its_last_words(backend: Backend) {
    let world = World::new(backend);
    let mut shell = world.start("family").await;
    shell.linger(&world).await;
    shell.send("yes flood | head -n 50000 >&2; echo no link >&2; exit 7").await;
    let exit = shell.ends().await;
    assert!(
        matches!(&exit, Exit::Died { status: 7, stderr } if stderr.ends_with("flood\nno link")),
        "{exit}"
    );
}

pub async fn memory_and_processes_are_limited(backend: Backend) {
    let world = World::new(backend);
    let mut shell = world.start("family").await;
    assert!(shell.can("head -c 9M /dev/zero | tail").await);
    assert!(!shell.can("head -c 200M /dev/zero | tail").await);
    let many = "for n in $(seq 60); do sleep 20 & done; wait";
    assert!(!shell.can(&format!("sh -c '{many}'")).await);
    shell.stop().await;
}

/// Needs cgroups, or no engine.
pub async fn memory_is_limited_in_total(backend: Backend) {
    let world = World::new(backend);
    let mut shell = world.start("family").await;
    let holder = "(head -c 25M /dev/zero; sleep 4) | tail >/dev/null & all+=($!)";
    assert!(
        !shell
            .can(&format!(
                "for n in 1 2 3 4; do {holder}; done; for p in ${{all[@]}}; do wait $p || exit; done"
            ))
            .await
    );
    shell.stop().await;
}

/// Runs this same test again as the daemon, which starts a sandbox and waits to be killed.
pub async fn nothing_outlives_a_killed_daemon(backend: Backend) {
    if let Some(home) = std::env::var_os("ROCKPOOL_TEST_DAEMON_HOME") {
        let world = World::at(home.into(), config(backend));
        let mut shell = world.start("family").await;
        let name = shell.linger(&world).await;
        shell.run(&format!("echo {name} >name; mv name ready")).await;
        panic!("the sandbox ended before its daemon: {}", shell.ends().await);
    }
    let world = World::new(backend);
    let mut daemon = Command::new(std::env::current_exe().unwrap());
    daemon.args(["--include-ignored", "--exact", std::thread::current().name().unwrap()]);
    daemon.env("ROCKPOOL_TEST_DAEMON_HOME", &world.home).stdout(Stdio::null());
    let ready = world.home.join("groups/family/ready");
    for reap in [false, true] {
        let mut daemon = daemon.spawn().unwrap();
        until(|| ready.exists()).await;
        let name = fs::read_to_string(&ready).unwrap();
        fs::remove_file(&ready).unwrap();
        assert_eq!(count(name.trim()), 2);
        daemon.kill().unwrap();
        daemon.wait().unwrap();
        if reap {
            until(|| count(name.trim()) == 0).await;
            let engine = matches!(backend, Backend::Docker | Backend::Podman);
            assert_eq!(world.sandboxes.reap().await.unwrap(), usize::from(engine));
        } else {
            let next = world.start("family").await;
            assert_eq!(count(name.trim()), 0);
            next.stop().await;
        }
    }
}
