//! Who is who. One authority signs every certificate, and a certificate's name says what it is good for.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use prost::Message;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, Error,
    ExtendedKeyUsagePurpose::{self, ClientAuth, ServerAuth},
    IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use tez_api::names::{Application, gateway_name, history_name};

use crate::{Certificate, MasterConfig};

const CLOCK_SKEW: Duration = Duration::from_mins(10);
const AUTHORITY_LIFETIME: Duration = Duration::from_hours(24 * 365 * 50);

pub struct Authority {
    certificate: String,
    issuer: Issuer<'static, KeyPair>,
    /// Of the certificates that it signs.
    pub lifetime: Duration,
}

/// A process's credentials, by file name.
pub type Files = BTreeMap<String, Vec<u8>>;

impl Authority {
    pub fn generate() -> Result<Certificate, Error> {
        let key = KeyPair::generate()?;
        Ok(Certificate { certificate: authority_parameters().self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    pub fn load(own: Certificate, lifetime: Duration) -> Result<Self, Error> {
        let issuer = Issuer::new(authority_parameters(), KeyPair::from_pem(&own.key)?);
        Ok(Self { certificate: own.certificate, issuer, lifetime })
    }

    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    pub fn for_client(&self, name: &str) -> Result<Certificate, Error> {
        self.sign(name, &[ClientAuth])
    }

    pub fn for_master(&self, application: &Application) -> Result<Certificate, Error> {
        self.sign(&application.master_name(), &[ServerAuth])
    }

    /// A worker calls its master, and is called by the operator and for shuffle data.
    pub fn for_worker(&self, application: &Application) -> Result<Certificate, Error> {
        self.sign(&application.worker_name(), &[ClientAuth, ServerAuth])
    }

    pub fn for_gateway(&self, namespace: &str) -> Result<Certificate, Error> {
        self.sign(&gateway_name(namespace), &[ServerAuth])
    }

    /// Nothing renews this one, so it lasts as long as the authority.
    pub fn for_history(&self, namespace: &str) -> Result<Certificate, Error> {
        self.sign_for(AUTHORITY_LIFETIME, &history_name(namespace), &[ServerAuth])
    }

    pub fn master_files(&self, application: &Application, config: &MasterConfig) -> Result<Files, Error> {
        let mut files = self.files("master", self.for_master(application)?);
        files.insert("master.pb".into(), config.encode_to_vec());
        Ok(files)
    }

    pub fn worker_files(&self, application: &Application) -> Result<Files, Error> {
        Ok(self.files("worker", self.for_worker(application)?))
    }

    fn files(&self, role: &str, own: Certificate) -> Files {
        Files::from([
            ("ca.crt".into(), self.certificate.clone().into_bytes()),
            (format!("{role}.crt"), own.certificate.into_bytes()),
            (format!("{role}.key"), own.key.into_bytes()),
        ])
    }

    fn sign(&self, name: &str, purposes: &[ExtendedKeyUsagePurpose]) -> Result<Certificate, Error> {
        self.sign_for(self.lifetime, name, purposes)
    }

    fn sign_for(
        &self,
        lifetime: Duration,
        name: &str,
        purposes: &[ExtendedKeyUsagePurpose],
    ) -> Result<Certificate, Error> {
        let key = KeyPair::generate()?;
        let mut parameters = parameters(name, lifetime);
        parameters.subject_alt_names = vec![rcgen::SanType::DnsName(name.try_into()?)];
        parameters.extended_key_usages = purposes.to_vec();
        Ok(Certificate { certificate: parameters.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }
}

fn authority_parameters() -> CertificateParams {
    let mut parameters = parameters("tez-operator", AUTHORITY_LIFETIME);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    parameters
}

fn parameters(name: &str, lifetime: Duration) -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.not_before = (SystemTime::now() - CLOCK_SKEW).into();
    parameters.not_after = (SystemTime::now() + lifetime).into();
    parameters
}
