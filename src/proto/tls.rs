//! TLS for the connections that are not gRPC.

use std::sync::Arc;

use anyhow::Result;
use tokio_rustls::rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use crate::Certificate;

/// Shows this certificate, and asks for none.
pub fn server(own: &Certificate) -> Result<Arc<ServerConfig>> {
    let chain = vec![CertificateDer::from_pem_slice(own.certificate.as_bytes())?];
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(own.key.as_bytes())?)?;
    Ok(Arc::new(config))
}

/// Trusts this authority alone.
pub fn client(authority: &str) -> Result<Arc<ClientConfig>> {
    let mut trusted = RootCertStore::empty();
    trusted.add(CertificateDer::from_pem_slice(authority.as_bytes())?)?;
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(trusted)
        .with_no_client_auth();
    Ok(Arc::new(config))
}

#[allow(deprecated)] // The Kubernetes and gRPC clients use ring too, which builds without CMake.
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}
