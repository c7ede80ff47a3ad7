//! What holds on Docker and Podman.

use std::process::Command;

use rockpool_container::{Backend, Config, Error, Exit};

use crate::world::{World, config, variable};

fn with_image(backend: Backend, image: &str) -> World {
    World::under(&std::env::temp_dir(), "a: home", Config { image: Some(image.into()), ..config(backend) })
}

pub async fn a_dynamically_linked_runner_works_in_an_image_without_libraries(backend: Backend) {
    let world = with_image(backend, &variable("ROCKPOOL_TEST_IMAGE"));
    let mut plan = world.plan("family");
    plan.env.push(("TZ".into(), "Europe/Berlin".into()));
    let mut shell = world.try_start(&plan).await.unwrap();
    // This image has neither zones nor a hosts file.
    let clock = "date -d @1767225600 +%H%Z; date -d @1782864000 +%H%Z; hostname -i; nc localhost 9";
    let seen = shell.run(clock).await;
    assert!(
        seen.starts_with("01CET\n02CEST\n127.0.0.1") && seen.contains("(127.0.0.1): Connection refused"),
        "{seen}"
    );
    assert!(shell.can(r#"[ "$BASH_VERSION" ] && [ ! -e /usr/lib ] && touch a && ! touch ../global/a"#).await);
    shell.stop().await;
}

pub async fn only_this_homes_strays_are_reaped(backend: Backend) {
    let (ours, theirs) = (World::new(backend), World::new(backend));
    let (stray, mut other) = (ours.start("family").await, theirs.start("family").await);
    let next_daemon = World::at(ours.home.clone(), config(backend));
    assert_eq!(next_daemon.sandboxes.reap().await.unwrap(), 1);
    stray.ends().await;
    assert_eq!(other.run("echo alive").await, "alive");
    other.stop().await;
    assert!(!ours.sandboxes.floor().await.unwrap().is_zero());
    assert_eq!(ours.sandboxes.reap().await.unwrap(), 0);
}

pub async fn a_built_image_is_used_once_it_exists(backend: Backend) {
    let name = format!("localhost/rockpool-test-built:{}", std::process::id());
    let world = with_image(backend, &name);
    assert!(matches!(world.sandboxes.start(&world.plan("family")).await, Err(Error::NoImage(..))));
    let engine = |arguments: &[&str]| {
        let output = Command::new(backend.to_string()).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    // Another user's run of this test shares the engine's cache. On the same base, each would remove the other's image.
    let base = format!("{name}-base");
    let container = engine(&["create", &variable("ROCKPOOL_TEST_IMAGE"), "true"]);
    engine(&["commit", &container, &base]);
    engine(&["rm", &container]);
    let options =
        |packages: &str| [("BASE_IMAGE".into(), base.clone()), ("PACKAGES".into(), packages.into())];
    let mut log = String::new();
    // Busybox has no package manager, so the first build fails.
    assert!(world.sandboxes.build_image(&mut |line| log += line, &options("jq")).await.is_err());
    assert!(log.contains("apt-get: not found"), "{log}");
    let built = world.sandboxes.build_image(&mut |_| {}, &options("")).await;
    assert_eq!(built.unwrap(), name);
    let mut shell = world.start("family").await;
    assert!(shell.can("[ -e /bin/busybox ] && [ ! -e /usr/lib ]").await);
    shell.stop().await;
    engine(&["rmi", "--force", &name]);
    engine(&["rmi", "--force", &base]);
}

/// Needs cgroups.
pub async fn running_out_of_memory_is_told_apart(backend: Backend) {
    // Podman does not always say why a container was killed, and now and then Docker doesn't. We then give a hint.
    for _ in 0..3 {
        let world = World::new(backend);
        let mut shell = world.start("family").await;
        shell.send("exec tail /dev/zero").await;
        let exit = shell.ends().await;
        if exit == Exit::OutOfMemory {
            return;
        }
        assert!(exit.to_string().contains("out of memory"), "{exit}");
        if backend == Backend::Podman {
            return;
        }
    }
    panic!("Docker never said that it ran out of memory");
}
