//! The settings of our TLS connections.

use std::sync::Arc;

use anyhow::Result;
use tokio_rustls::rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, ServerConfig,
    client::{Resumption, WantsClientCert},
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};

use crate::Certificate;

/// Shows this certificate, and asks for none.
pub fn server(own: &Certificate) -> Result<Arc<ServerConfig>> {
    serving(own, WebPkiClientVerifier::no_client_auth())
}

/// Takes only callers with a certificate from this authority.
pub(crate) fn mutual_server(authority: &str, own: &Certificate) -> Result<Arc<ServerConfig>> {
    serving(own, WebPkiClientVerifier::builder_with_provider(roots(authority)?.into(), provider()).build()?)
}

fn serving(own: &Certificate, callers: Arc<dyn ClientCertVerifier>) -> Result<Arc<ServerConfig>> {
    let (chain, key) = parse(own)?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(callers)
        .with_single_cert(chain, key)?;
    Ok(Arc::new(config))
}

/// Trusts this authority alone.
pub fn client(authority: &str) -> Result<Arc<ClientConfig>> {
    Ok(Arc::new(trusting(authority)?.with_no_client_auth()))
}

/// For one connection to a port that asks for a certificate.
pub(crate) fn caller(authority: &str, own: &Certificate) -> Result<Arc<ClientConfig>> {
    let (chain, key) = parse(own)?;
    let mut config = trusting(authority)?.with_client_auth_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    // The cache for that would take 15 KiB for each of the operator's sessions.
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

fn trusting(authority: &str) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots(authority)?))
}

fn roots(authority: &str) -> Result<RootCertStore> {
    let mut trusted = RootCertStore::empty();
    trusted.add(CertificateDer::from_pem_slice(authority.as_bytes())?)?;
    Ok(trusted)
}

fn parse(own: &Certificate) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let chain = vec![CertificateDer::from_pem_slice(own.certificate.as_bytes())?];
    Ok((chain, PrivateKeyDer::from_pem_slice(own.key.as_bytes())?))
}

#[allow(deprecated)] // The Kubernetes and gRPC clients use ring too, which builds without CMake.
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}
