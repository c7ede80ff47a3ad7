//! The runner as a real process, on pipes and on a socket, with the workspace made of links.

use std::os::fd::OwnedFd;
use std::process::{ExitCode, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::{Method, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rockpool_ipc::{Batch, Input, Limits, Mailbox, Message, ModelProfile, Turn};
use rustix::process::{Pid, test_kill_process};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};

/// Leaves an orphan that exits, and a daemon that doesn't.
const COMMAND: &str =
    "(sleep 0.1 & echo $! >orphan); (setsid sh -c 'echo $$ >daemon; exec sleep 600' &); sleep 600";

fn main() -> Result<ExitCode> {
    if env::var_os("ROCKPOOL_WORKSPACE").is_some() {
        return Ok(agent_runner::main());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ((stdin, to_runner), (from_runner, stdout)) = (io::pipe()?, io::pipe()?);
    let pipes = [stdin.into(), stdout.into(), from_runner.into(), to_runner.into()];
    let (near, far) = std::os::unix::net::UnixStream::pair()?;
    let socket = [far.try_clone()?, far, near.try_clone()?, near].map(OwnedFd::from);
    for ends in [pipes, socket] {
        let test = it_tunnels_reaps_and_leaves_nothing_behind(ends);
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), test).await })??;
    }
    println!("the first process tunnels, reaps and leaves nothing behind: ok");
    Ok(ExitCode::SUCCESS)
}

async fn it_tunnels_reaps_and_leaves_nothing_behind([stdin, stdout, from, to]: [OwnedFd; 4]) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let path = |name: &str| dir.path().join(name);
    for folder in "ws group global state ipc/input ipc/messages ipc/requests ipc/responses".split(' ') {
        fs::create_dir_all(path(folder))?;
    }
    for name in ["group", "global", "state", "ipc"] {
        std::os::unix::fs::symlink(path(name), path("ws").join(name))?;
    }
    let turn = Turn {
        conversation: "c".into(),
        batch: Batch { messages: vec![Message { seq: 1, ..Message::default() }], ..Batch::default() },
        model: ModelProfile { context_window: 9000, max_tokens: 100, ..ModelProfile::default() },
        limits: Limits { steps: 1, tool_seconds: 60 },
        ..Turn::default()
    };
    Mailbox::open(&path("ipc/input"))?.post("a", &Input::Turn(turn.into()))?;
    let allowed = rockpool_ipc::Response { id: "0".into(), ok: true, content: String::new(), receipt: None };
    Mailbox::open(&path("ipc/responses"))?.post("a", &allowed)?;
    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut runner = tokio::process::Command::new(env::current_exe()?)
        .env("ROCKPOOL_WORKSPACE", path("ws"))
        .env("ROCKPOOL_PORT", address.port().to_string())
        .stdin(Stdio::from(stdin))
        .stdout(Stdio::from(stdout))
        .spawn()?;
    rustix::io::ioctl_fionbio(&from, true)?;
    rustix::io::ioctl_fionbio(&to, true)?;
    let link =
        tokio::io::join(Receiver::from_owned_fd_unchecked(from)?, Sender::from_owned_fd_unchecked(to)?);
    let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    let host = tokio::spawn(server.serve_connection(TokioIo::new(link), hyper::service::service_fn(host)));

    let pid = |name| Pid::from_raw(fs::read_to_string(path("group").join(name)).ok()?.trim().parse().ok()?);
    while pid("daemon").is_none() || pid("orphan").is_none_or(|orphan| test_kill_process(orphan).is_ok()) {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let daemon = pid("daemon").context("no daemon")?;
    assert!(test_kill_process(daemon).is_ok());

    let mut client = tokio::net::TcpStream::connect(address).await?;
    let mut echoed = String::new();
    client.write_all(b"ping").await?;
    client.shutdown().await?;
    client.read_to_string(&mut echoed).await?;
    assert_eq!(echoed, "ping");

    host.abort();
    assert!(runner.wait().await?.success());
    assert!(test_kill_process(daemon).is_err());
    Ok(())
}

/// Echoes tunnels, and answers model calls with [`COMMAND`].
async fn host(request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    if request.method() == Method::CONNECT {
        assert_eq!(request.uri(), "link:3001");
        tokio::spawn(async {
            let (mut from, mut to) = tokio::io::split(TokioIo::new(hyper::upgrade::on(request).await?));
            tokio::io::copy(&mut from, &mut to).await?;
            anyhow::Ok(to.shutdown().await?)
        });
        return Ok(Response::default());
    }
    let call = json!({"type": "tool_use", "id": "t", "name": "shell", "input": {"command": COMMAND}});
    let start = json!({"type": "content_block_start", "index": 0, "content_block": call});
    Ok(Response::new(format!("data: {start}\n\ndata: {}\n\n", json!({"type": "message_stop"})).into()))
}
