//! The REST API, with Swagger UI and the web console. A handler decodes, calls an [`Actor`](crate::actor::Actor) and encodes.

mod api;
mod connections;
mod extract;
mod fault;
mod guard;
mod pages;
mod reply;
mod spec;
mod upload;

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use poem::listener::TcpAcceptor;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::connections::{Connections, Watching};
use crate::app::{Error, Runtime};
use crate::protocol::ConversationId;
use crate::registry::Change;

const BACKLOG: u32 = 4096;
/// A silent connection is then closed, once any request on it has been answered.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// After the drain, for the cancelled calls to be recorded and answered.
const LAST_REPLIES: Duration = Duration::from_secs(3);

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    runtime: Runtime,
}

/// What every request can reach.
struct State {
    runtime: Runtime,
    is_on_loopback: bool,
    connections: Connections,
    /// The drain has begun.
    stop: CancellationToken,
    /// Cancels the calls that outlast the drain.
    abort: CancellationToken,
    turns: TaskTracker,
    /// The conversations in which a turn is under way.
    talking: Mutex<HashSet<ConversationId>>,
}

impl Server {
    pub fn bind(runtime: Runtime, address: SocketAddr) -> Result<Self, Error> {
        runtime.admin_token()?;
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            // Connections inherit this. Without it each streamed event waits for the last one's acknowledgement.
            socket.set_nodelay(true)?;
            socket.bind(address)?;
            let listener = socket.listen(BACKLOG)?;
            Ok((listener.local_addr()?, listener))
        };
        let unbound = |error: std::io::Error| {
            Error::Invalid(format!("cannot listen on {address}: {error}; --listen names another address"))
        };
        listen().map(|(address, listener)| Self { listener, address, runtime }).map_err(unbound)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`. Then it takes on nothing new, and lets what is under way end; that is cancelled after
    /// `[server] drain_seconds`, or at `abort`. `report` hears of edits to the folders, and of failures of the store.
    pub async fn run(
        self,
        stop: CancellationToken,
        abort: CancellationToken,
        report: impl Fn(Result<Vec<Change>, Error>) + Sync,
    ) -> Result<(), Error> {
        let (Self { listener, address, runtime }, failed) =
            (self, |error: std::io::Error| Error::Failed(error.to_string()));
        let state = Arc::new(State {
            runtime: runtime.clone(),
            is_on_loopback: address.ip().is_loopback(),
            connections: Connections::default(),
            stop: stop.clone(),
            abort: abort.clone(),
            turns: TaskTracker::new(),
            talking: Mutex::default(),
        });
        let acceptor = Watching(TcpAcceptor::from_tokio(listener).map_err(failed)?, state.connections.clone());
        let server = poem::Server::new_with_acceptor(acceptor).idle_timeout(IDLE_TIMEOUT);
        let serving = server.run_with_graceful_shutdown(
            guard::Guarded::new(state.clone(), spec::routes()),
            stop.cancelled(),
            None,
        );
        let drained = async {
            let too_late = async {
                abort.cancelled().await;
                tokio::time::sleep(LAST_REPLIES).await;
            };
            let serving = async {
                tokio::select! { served = serving => served, () = too_late => Ok(()) }
            };
            let (served, ()) = tokio::join!(serving, runtime.run_jobs(&stop, &abort, |error| report(Err(error))));
            state.turns.close();
            state.turns.wait().await;
            runtime.shut_down().await;
            served.map_err(failed)
        };
        let abort_in_time = async {
            stop.cancelled().await;
            tokio::time::sleep(runtime.config().server.drain).await;
            abort.cancel();
            std::future::pending().await
        };
        tokio::select! {
            served = drained => served,
            never = abort_in_time => never,
            never = runtime.watch(&report) => match never {},
        }
    }
}
