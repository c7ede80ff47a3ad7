//! The streams that a sandbox's first process offers, one for each MCP server. They wait here, unread.

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;

use hyper::Request;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use rockpool_ipc::MAX_MCP_SERVERS;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;

use crate::reply::{self, Response};
use crate::{ProviderError, Session};
use rockpool_ipc::lock;

#[derive(Default)]
pub(crate) struct Streams {
    waiting: Mutex<HashMap<String, OnUpgrade>>,
    offered: Notify,
}

impl Streams {
    pub fn offer(&self, server: String, request: Request<Incoming>) -> Response {
        let mut waiting = lock(&self.waiting);
        if waiting.len() >= MAX_MCP_SERVERS {
            return reply::error(&ProviderError::new(
                429,
                format!("{MAX_MCP_SERVERS} MCP servers are on offer already; offer fewer"),
            ));
        }
        waiting.insert(server, hyper::upgrade::on(request));
        self.offered.notify_waiters();
        Response::default()
    }
}

impl Session {
    /// Takes the stream to a server's stdin and stdout, once there is one. The first write starts the server.
    pub async fn stream(&self, server: &str) -> io::Result<impl AsyncRead + AsyncWrite + Send + use<>> {
        loop {
            let offered = self.streams.offered.notified();
            let waiting = lock(&self.streams.waiting).remove(server);
            match waiting {
                Some(stream) => return stream.await.map(TokioIo::new).map_err(io::Error::other),
                None => offered.await,
            }
        }
    }
}
