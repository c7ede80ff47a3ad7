//! Connections: how many, how long, and one request on each.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::ConnectInfo;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;

use crate::{GatewayConfig, Services};

const MAX_HEAD_BYTES: usize = 32 << 10;
/// Further ones wait in the system's queue.
const MAX_CONNECTIONS: usize = 32;
/// For the head, the body and the answer together. An upgraded connection leaves this limit and the count.
const DEADLINE: Duration = Duration::from_secs(10);
/// For the answer to an owner, whose request may be for long work.
const LONG_DEADLINE: Duration = Duration::from_secs(600);
/// Callers that wait for a turn are counted apart, so that they can't keep others out.
const MAX_WAITING: usize = 128;

/// Among each request's extensions. Once granted, its connection has the long deadline.
#[derive(Clone)]
pub(crate) struct Patience {
    granted: Arc<AtomicBool>,
    /// Its place among the connections, or among those that wait.
    place: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
    waiting: Arc<Semaphore>,
}

impl Patience {
    pub fn grant(&self) {
        self.granted.store(true, Ordering::Relaxed);
    }

    /// Grants it, and frees the connection's place for another. Returns false if too many wait already.
    pub fn wait_aside(&self) -> bool {
        let Ok(place) = Arc::clone(&self.waiting).try_acquire_owned() else { return false };
        self.move_to(Some(place));
        self.grant();
        true
    }

    fn move_to(&self, place: Option<OwnedSemaphorePermit>) {
        *rockpool_ipc::lock(&self.place) = place;
    }
}

pub struct Gateway {
    listener: TcpListener,
    config: GatewayConfig,
}

impl Gateway {
    /// Must be called within the runtime.
    pub fn bind(config: &GatewayConfig) -> Result<Self> {
        let address = config.checked_address()?;
        let listener = std::net::TcpListener::bind(address).with_context(|| {
            format!("gateway.bind: cannot listen on {address}; stop what is using it, or choose another")
        })?;
        listener.set_nonblocking(true)?;
        tracing::info!("the gateway listens on {}", listener.local_addr()?);
        Ok(Self { listener: TcpListener::from_std(listener)?, config: config.clone() })
    }

    /// Serves until the future is dropped, which also ends its connections.
    pub async fn serve(self, services: Services) {
        let router = crate::router(&self.config, services);
        let [places, waiting] = [MAX_CONNECTIONS, MAX_WAITING].map(|count| Arc::new(Semaphore::new(count)));
        let mut connections = JoinSet::new();
        loop {
            let place = Arc::clone(&places).acquire_owned().await.ok();
            match self.listener.accept().await {
                Ok((stream, peer)) => {
                    let (place, waiting) = (Arc::new(Mutex::new(place)), Arc::clone(&waiting));
                    let patience = Patience { granted: Arc::default(), place, waiting };
                    connections.spawn(converse(stream, peer, router.clone(), patience));
                }
                Err(error) => {
                    tracing::warn!("the gateway cannot take a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
            while connections.try_join_next().is_some() {}
        }
    }
}

async fn converse(stream: TcpStream, peer: SocketAddr, router: Router, patience: Patience) {
    let (router, shared) = (TowerToHyperService::new(router), patience.clone());
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        request.extensions_mut().insert(shared.clone());
        let answer = router.call(request);
        async move {
            let mut response = answer.await?;
            // Turning keep-alive off in hyper would put this on an upgrade too.
            if response.status() != StatusCode::SWITCHING_PROTOCOLS {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }
    });
    let connection = http1::Builder::new()
        .max_buf_size(MAX_HEAD_BYTES)
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    let mut ended = tokio::time::timeout(DEADLINE, &mut connection).await;
    if ended.is_err() && patience.granted.load(Ordering::Relaxed) {
        ended = tokio::time::timeout(LONG_DEADLINE, connection).await;
    }
    patience.move_to(None);
    // Anyone may call, so a caller's faults stay out of the usual log.
    match ended {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::debug!("a call to the gateway failed: {error}"),
        Err(_) => tracing::debug!("a call to the gateway was too slow"),
    }
}
