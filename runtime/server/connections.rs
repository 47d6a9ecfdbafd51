//! Tells when a client has gone. poem goes on with a handler whose connection has closed, and does not tell it.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use poem::Request;
use poem::http::uri::Scheme;
use poem::listener::{Acceptor, TcpAcceptor};
use poem::web::{LocalAddr, RemoteAddr};
use tokio::io::{AsyncRead, Join, ReadBuf};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::sync::CancellationToken;

/// The open ones, by their client's address.
#[derive(Clone, Default)]
pub struct Connections(Arc<Mutex<HashMap<Option<SocketAddr>, CancellationToken>>>);

pub struct Watching(pub TcpAcceptor, pub Connections);

pub struct Watched {
    reader: OwnedReadHalf,
    client: Option<SocketAddr>,
    gone: CancellationToken,
    all: Connections,
}

impl Connections {
    /// Cancelled once the request's client has gone.
    pub fn of(&self, request: &Request) -> CancellationToken {
        self.0.lock().get(&request.remote_addr().as_socket_addr().copied()).cloned().unwrap_or_default()
    }
}

impl Acceptor for Watching {
    type Io = Join<Watched, OwnedWriteHalf>;

    fn local_addr(&self) -> Vec<LocalAddr> {
        self.0.local_addr()
    }

    async fn accept(&mut self) -> io::Result<(Self::Io, LocalAddr, RemoteAddr, Scheme)> {
        let (stream, local, remote, scheme) = self.0.accept().await?;
        let (client, gone, (reader, writer)) =
            (remote.as_socket_addr().copied(), CancellationToken::new(), stream.into_split());
        self.1.0.lock().insert(client, gone.clone());
        Ok((tokio::io::join(Watched { reader, client, gone, all: self.1.clone() }, writer), local, remote, scheme))
    }
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let read = ready!(Pin::new(&mut self.reader).poll_read(context, buffer));
        if room > 0 && buffer.remaining() == room {
            self.gone.cancel();
        }
        Poll::Ready(read)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.gone.cancel();
        // A later connection may have come from the same address.
        let mut all = self.all.0.lock();
        if all.get(&self.client).is_some_and(CancellationToken::is_cancelled) {
            all.remove(&self.client);
        }
    }
}
