//! The socket to the broker, which neither side may hold a small packet on.
//!
//! Mosquitto, unless told otherwise, sends nothing more until its last packet is acknowledged, and Linux delays that
//! by 40 ms in the hope of an answer. An event that came right behind another message would wait that long.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rumqttc::NetworkOptions;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

pub(super) struct Prompt(TcpStream);

pub(super) async fn connect(host: String, options: NetworkOptions) -> io::Result<Prompt> {
    let stream = rumqttc::default_socket_connect(host, options).await?;
    // Else a command that follows an acknowledgement would wait for the broker's delayed ACK.
    stream.set_nodelay(true)?;
    Ok(Prompt(stream))
}

impl AsyncRead for Prompt {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        // This sends the pending ACK. The setting does not last, and without it a message is only late.
        #[cfg(target_os = "linux")]
        self.0.set_quickack(true).ok();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Prompt {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
