//! An `https` receiver that asks for the client's certificate.

use super::{log_of, receiver::Receiver, sample, send};
use crate::support::{fails_with, output_of};
use std::{path::Path, process::Command, sync::Arc, thread};
use tempfile::TempDir;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    runtime::Builder,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

/// NAME.crt, signed by itself, and NAME.key.
fn make_certificate(folder: &Path, name: &str) {
    let arguments = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
         -keyout {name}.key -out {name}.crt"
    );
    output_of(Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder));
}

/// Returns its URL.
#[allow(deprecated, reason = "these take ring, the only provider that is built")]
fn in_front_of(port: u16, folder: &Path) -> String {
    let certificate = |name| CertificateDer::from_pem_file(folder.join(name)).unwrap();
    let mut clients = RootCertStore::empty();
    clients.add(certificate("client.crt")).unwrap();
    let verifier = WebPkiClientVerifier::builder(clients.into()).build().unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    let config = ServerConfig::builder().with_client_cert_verifier(verifier);
    let config = config.with_single_cert(vec![certificate("server.crt")], key).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let serving = async move {
        while let Ok((stream, _)) = listener.accept().await {
            let handshake = acceptor.accept(stream);
            tokio::spawn(async move {
                let mut outer = handshake.await?;
                let mut inner = TcpStream::connect(("127.0.0.1", port)).await?;
                copy_bidirectional(&mut outer, &mut inner).await
            });
        }
    };
    thread::spawn(move || runtime.block_on(serving));
    url
}

#[test]
fn both_ends_show_their_certificates_and_a_stranger_gets_nothing() {
    let (folder, receiver) = (TempDir::new().unwrap(), Receiver::start());
    ["server", "client", "stranger"].iter().for_each(|it| make_certificate(folder.path(), it));
    let url = in_front_of(receiver.port, folder.path());
    let with = |files: [&str; 3]| {
        let mut command = send(&sample(), &url);
        for (end, file) in ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].iter().zip(files) {
            command.env(format!("OTEL_EXPORTER_OTLP_{end}"), folder.path().join(file));
        }
        command
    };
    for (files, words) in [
        (["stranger.crt", "client.crt", "client.key"], "invalid peer certificate"),
        (["missing.crt", "client.crt", "client.key"], "OTLP_CERTIFICATE the path of a file"),
        (["server.key", "client.crt", "client.key"], "OTLP_CERTIFICATE names no certificate"),
        (["server.crt", "client.crt", "client.crt"], "CLIENT_KEY names no private key"),
        (["server.crt", "client.crt", "stranger.key"], "the key that goes with"),
    ] {
        fails_with(with(files).env("OTEL_EXPORTER_OTLP_TIMEOUT", "2500"), &[words]);
    }
    assert!(receiver.all().is_empty());
    log_of(&mut with(["server.crt", "client.crt", "client.key"]));
    assert_eq!((receiver.exports().len(), receiver.all().len()), (1, 2));
}
