//! Whom to trust for an `https` receiver, and what to show it.

use crate::settings::{Destination, Variable};
use anyhow::{Context, Result, ensure};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::ring,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use std::{fs::File, io::Read};

const MAX_FILE_BYTES: u64 = 4 << 20;

pub fn config(destination: &Destination) -> Result<ClientConfig> {
    #[allow(deprecated, reason = "the other provider needs aws-lc, which the packages do without")]
    let builder = ClientConfig::builder_with_provider(ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions()?;
    if destination.url.scheme_str() != Some("https") {
        return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    }
    let builder = builder.with_root_certificates(roots(destination.certificate.as_ref())?);
    let Some((certificate, key)) = &destination.client_certificate_and_key else {
        return Ok(builder.with_no_client_auth());
    };
    // The parser's error could quote the file.
    let secret = PrivateKeyDer::from_pem_slice(&read(key)?).ok().with_context(|| {
        format!("{} names no private key; give one in PEM, without a passphrase", key.name)
    })?;
    (builder.with_client_auth_cert(certificates(certificate)?, secret))
        .with_context(|| format!("give {} the key that goes with {}", key.name, certificate.name))
}

fn roots(given: Option<&Variable>) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match given {
        Some(file) => certificates(file)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    ensure!(
        !roots.is_empty(),
        "there is no certificate to check the receiver of --otlp against; set {} to a file with \
         that of its authority",
        given.map_or("OTEL_EXPORTER_OTLP_CERTIFICATE", |it| &it.name)
    );
    Ok(roots)
}

fn certificates(file: &Variable) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(&read(file)?).collect::<Result<Vec<_>, _>>();
    let found = found.ok().filter(|it| !it.is_empty());
    found.with_context(|| format!("{} names no certificate; give a file in PEM", file.name))
}

/// The path is not shown, as it may be the key itself by mistake.
fn read(Variable { name, value }: &Variable) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(value).and_then(|it| it.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    read.with_context(|| format!("give {name} the path of a file that can be read"))?;
    Ok(bytes)
}
