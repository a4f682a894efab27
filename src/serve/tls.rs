//! TLS on the hub's port, from a certificate and a key that can be read again.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::Listener;
use stratum_kit::lock;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

pub struct Identity {
    /// The certificate's, and the key's.
    pub files: [PathBuf; 2],
    acceptor: Mutex<TlsAcceptor>,
}

pub struct TlsListener<L> {
    inner: L,
    identity: Arc<Identity>,
    /// They run side by side, so that a slow one holds up no other.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Identity {
    pub fn read(files: [PathBuf; 2]) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { acceptor: acceptor(&files)?.into(), files }))
    }

    pub fn reload(&self) -> Result<()> {
        *lock(&self.acceptor) = acceptor(&self.files)?;
        Ok(())
    }

    pub fn guard<L>(self: &Arc<Self>, inner: L) -> TlsListener<L> {
        TlsListener { inner, identity: Arc::clone(self), handshakes: JoinSet::new() }
    }
}

fn acceptor([certificate, key]: &[PathBuf; 2]) -> Result<TlsAcceptor> {
    let pem = |file| {
        fs_err::read_to_string(file)
            .map(|text| text.trim_start_matches('\u{FEFF}').as_bytes().to_vec())
    };
    let chain = CertificateDer::pem_slice_iter(&pem(certificate)?).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain =
        chain.with_context(|| format!("{} has no certificate in PEM", certificate.display()))?;
    let private = PrivateKeyDer::from_pem_slice(&pem(key)?).ok();
    let private = private
        .with_context(|| format!("{} has no unencrypted private key in PEM", key.display()))?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, private)
        .with_context(|| {
            format!("{} is not the key of {}", key.display(), certificate.display())
        })?;
    Ok(Arc::new(config).into())
}

impl<L: Listener<Io = TcpStream, Addr = SocketAddr>> Listener for TlsListener<L> {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, address) = self.inner.accept() => {
                    let handshake = timeout(HANDSHAKE_TIME, lock(&self.identity.acceptor).accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, address)) });
                }
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = done {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }
}
