//! What the supervisor holds: the proxy, and one session of it for each sandbox.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rockpool_ipc::ModelProfile;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::web::Turn;
use crate::{Credentials, Fault, Gate, LinkError, Provider, ProviderError, WebError, WebRules, link};

pub struct Routing {
    pub provider: Arc<dyn Provider>,
    pub credentials: Credentials,
}

#[derive(Clone)]
pub struct Proxy {
    routing: Arc<Mutex<Routing>>,
}

impl Proxy {
    pub fn new(routing: Routing) -> Self {
        Self { routing: Arc::new(Mutex::new(routing)) }
    }

    /// Takes effect from the next request, in every session.
    pub fn configure(&self, routing: Routing) {
        *lock(&self.routing) = routing;
    }

    pub fn session(&self, group: &str) -> Session {
        Session { proxy: self.clone(), group: group.into(), state: Arc::default() }
    }
}

/// One sandbox's standing with the proxy. The link that a request arrives on is its identity.
#[derive(Clone)]
pub struct Session {
    proxy: Proxy,
    group: Arc<str>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    turn: Option<Arc<Turn>>,
    fault: Option<Fault>,
}

impl Session {
    /// Serves the link until it closes. Dropping the future ends all of its requests.
    pub async fn serve(
        self,
        link: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), LinkError> {
        link::serve(self, link).await
    }

    pub fn profile(&self) -> ModelProfile {
        self.provider().profile()
    }

    /// Opens the model routes and the web, and clears the fault.
    pub fn begin_turn(&self, gate: Arc<dyn Gate>, rules: WebRules) {
        self.end_turn();
        let mut state = lock(&self.state);
        state.fault = None;
        state.turn = Some(Arc::new(Turn { ended: CancellationToken::new(), gate, rules }));
    }

    /// Closes every route, drops the gate, and ends the requests and tunnels still running.
    pub fn end_turn(&self) {
        let turn = lock(&self.state).turn.take();
        if let Some(turn) = turn {
            turn.ended.cancel();
        }
    }

    /// Why the latest model request failed, if only the owner can mend it.
    pub fn fault(&self) -> Option<Fault> {
        lock(&self.state).fault.clone()
    }

    pub(crate) fn provider(&self) -> Arc<dyn Provider> {
        lock(&self.proxy.routing).provider.clone()
    }

    pub(crate) fn credentials(&self) -> Credentials {
        lock(&self.proxy.routing).credentials.clone()
    }

    pub(crate) fn group(&self) -> &str {
        &self.group
    }

    pub(crate) fn web_turn(&self) -> Result<Arc<Turn>, WebError> {
        self.turn().ok_or_else(WebError::no_turn)
    }

    pub(crate) fn turn(&self) -> Option<Arc<Turn>> {
        lock(&self.state).turn.clone()
    }

    pub(crate) fn record(&self, failure: Option<&ProviderError>) {
        if let Some(error) = failure {
            tracing::debug!(group = &*self.group, error.status, ?error.message, "a model request failed");
        }
        lock(&self.state).fault = failure.and_then(|error| error.fault.clone());
    }
}

/// These locks guard plain assignments and are never held across an await.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
