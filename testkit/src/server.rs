//! What the stand-ins share: a loopback server, and state that can be waited on.

use std::net::SocketAddr;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::serve::ListenerExt;
use tokio::sync::{Notify, oneshot};

use crate::PATIENCE;

/// Runs on a thread of its own. Dropping it closes the port and every connection.
pub struct Server {
    pub address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Port 0 takes any free one.
    pub fn start(port: u16, router: Router) -> Self {
        let listener = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel();
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
            tokio::spawn(axum::serve(listener, router.layer(DefaultBodyLimit::max(32 << 20))).into_future());
            stopped.await.ok();
        };
        let thread = std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve);
        });
        Self { address, running: Some((stop, thread)) }
    }

    pub fn stop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// State whose every change wakes both the test's thread and the server's tasks.
#[derive(Default)]
pub struct Watched<T> {
    state: Mutex<T>,
    threads: Condvar,
    tasks: Notify,
}

impl<T> Watched<T> {
    pub fn read(&self) -> MutexGuard<'_, T> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.read());
        self.threads.notify_all();
        self.tasks.notify_waiters();
        result
    }

    #[track_caller]
    pub fn wait<R>(&self, what: &str, mut find: impl FnMut(&T) -> Option<R>) -> R {
        let mut found = None;
        drop(self.threads.wait_timeout_while(self.read(), PATIENCE, |state| {
            found = find(state);
            found.is_none()
        }));
        let Some(found) = found else { panic!("gave up waiting for {what}") };
        found
    }

    pub async fn until(&self, condition: impl Fn(&T) -> bool) {
        loop {
            let changed = self.tasks.notified();
            if condition(&self.read()) {
                return;
            }
            changed.await;
        }
    }
}
