//! TLS settings for HTTP, gRPC and PostgreSQL.

use std::{
    error::Error,
    io,
    sync::{Arc, LazyLock},
};

use rustls::{
    ClientConfig, RootCertStore,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};

use crate::event::{Fault, Result};

/// What sets one peer apart, as PEM.
#[derive(Clone, Copy, Default)]
pub struct Tls<'a> {
    /// The authorities to trust, in place of the system's.
    pub ca: Option<&'a str>,
    /// Our certificate chain, and its key.
    pub identity: Option<(&'a str, &'a str)>,
}

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(aws_lc_rs::default_provider()));

/// The system's authorities, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`. All clients share them.
static SYSTEM: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let found = rustls_native_certs::load_native_certs();
    for error in &found.errors {
        tracing::warn!(%error, "cannot load trusted certificates; check SSL_CERT_FILE and SSL_CERT_DIR");
    }
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(found.certs);
    Arc::new(store)
});

/// It offers no ALPN protocol; that is the caller's to add.
pub fn tls_config(tls: &Tls) -> Result<ClientConfig> {
    let fault = |what, cause| Fault::new("net.tls", format!("the {what} {cause}"), "Replace it.");
    let roots = match tls.ca {
        Some(pem) => Arc::new(authorities(pem).map_err(|cause| fault("CA", cause))?),
        None => SYSTEM.clone(),
    };
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .expect("the default provider has the default versions")
        .with_root_certificates(roots);
    Ok(match tls.identity {
        Some(pems) => {
            let key = identity(pems).map_err(|cause| fault("client key", cause))?;
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key)))
        }
        None => builder.with_no_client_auth(),
    })
}

/// The authorities in `pem`, or what is wrong with it.
pub fn authorities(pem: &str) -> Result<RootCertStore, String> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    if store.is_empty() { Err("holds no usable certificate".to_owned()) } else { Ok(store) }
}

/// A certificate chain with its key, or what is wrong with the key.
pub fn identity((chain, key): (&str, &str)) -> Result<CertifiedKey, String> {
    let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).flatten().collect();
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| "is not a private key as PEM")?;
    CertifiedKey::from_der(chain, key, &PROVIDER)
        .map_err(|error| format!("does not fit its certificate: {error}"))
}

/// Whether one side refused the other's certificate or protocol, which waiting will not cure.
pub fn is_tls_error(error: &(dyn Error + 'static)) -> bool {
    // An I/O error's `source` skips the error that it wraps.
    let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    error.is::<rustls::Error>()
        || wrapped.map(|inner| inner as _).or(error.source()).is_some_and(is_tls_error)
}
