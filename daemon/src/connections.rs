//! The limit on connections. Each listener has its own, so that the network cannot crowd out the local socket.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_stream::{Stream, StreamExt};
use tonic::transport::server::{Connected, TlsConnectInfo};

/// This many connections over the limit are kept open, to be told why they are refused. Later ones are just closed.
const REFUSALS_AT_ONCE: usize = 64;

pub struct Connection<T> {
    stream: T,
    admission: Admission,
    _count: Arc<()>,
}

/// Reaches each call of a connection as an extension.
#[derive(Clone, Copy)]
pub struct Admission {
    /// The limit, if the connection is over it.
    exceeds: Option<usize>,
}

pub fn limited<T>(
    incoming: impl Stream<Item = io::Result<T>>,
    limit: usize,
) -> impl Stream<Item = io::Result<Connection<T>>> {
    let count = Arc::new(());
    incoming.filter_map(move |stream| {
        let others = Arc::strong_count(&count) - 1;
        let admission = Admission { exceeds: (others >= limit).then_some(limit) };
        let connection = stream.map(|stream| Connection { stream, admission, _count: count.clone() });
        (others < limit.saturating_add(REFUSALS_AT_ONCE)).then_some(connection)
    })
}

pub fn check(extensions: &tonic::Extensions) -> Result<(), tonic::Status> {
    let over_tls = || extensions.get::<TlsConnectInfo<Admission>>().map(TlsConnectInfo::get_ref);
    match extensions.get::<Admission>().or_else(over_tls).and_then(|admission| admission.exceeds) {
        Some(limit) => {
            Err(tonic::Status::resource_exhausted(format!("the daemon is at its limit of {limit} connections")))
        }
        None => Ok(()),
    }
}

impl<T> Connected for Connection<T> {
    type ConnectInfo = Admission;

    fn connect_info(&self) -> Admission {
        self.admission
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Connection<T> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Connection<T> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
